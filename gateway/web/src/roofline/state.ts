// What the roofline shows. All of it stands in the address.
import { remember } from "../route";
import { LEVELS, type Kernel, type Model, type Roof, usualCeilings } from "./model";

/** Left, right, bottom and top, as powers of ten. */
export type Window = [number, number, number, number];

export class State {
  level: string;
  type: string;
  share: number;
  dispatches: boolean;
  /** Empty means all. */
  kernels: Set<number>;
  /** Empty means the usual ones. */
  roofs: Set<string>;
  window?: Window;

  constructor(
    private readonly model: Model,
    params: URLSearchParams,
  ) {
    const list = (name: string): string[] => params.get(name)?.split(",").filter(Boolean) ?? [];
    this.level = [...LEVELS, "all"].find((level) => level === params.get("level")) ?? "HBM";
    this.type = model.types.find(([type]) => type === params.get("type"))?.[0] ?? "";
    this.share = Math.min(100, Number(params.get("share")) || 100);
    this.dispatches = params.get("points") === "dispatches";
    this.kernels = new Set(
      list("kernels")
        .map(Number)
        .filter((index) => model.kernels[index]),
    );
    this.roofs = new Set(list("roofs"));
    const [left = NaN, right = NaN, bottom = NaN, top = NaN] = list("window").map(Number);
    if (left < right && bottom < top) this.window = [left, right, bottom, top];
  }

  save(): void {
    remember({
      level: this.level === "HBM" ? "" : this.level,
      type: this.type,
      share: this.share === 100 ? "" : String(this.share),
      points: this.dispatches ? "dispatches" : "",
      kernels: [...this.kernels].join(","),
      roofs: [...this.roofs].join(","),
      window: this.window?.map((edge) => edge.toFixed(3)).join(","),
    });
  }

  get isolated(): Kernel | undefined {
    return this.kernels.size === 1 ? this.model.kernels[[...this.kernels][0] ?? -1] : undefined;
  }

  /** An isolated kernel is shown at every level. */
  get levels(): number[] {
    return LEVELS.flatMap((name, i) =>
      this.level === "all" || this.isolated || this.level === name ? i : [],
    );
  }

  shows(kernel: Kernel): boolean {
    return this.kernels.size > 0
      ? this.kernels.has(kernel.index)
      : this.share === 100 || kernel.shareBefore < this.share;
  }

  get shownRoofs(): Roof[] {
    const names =
      this.roofs.size > 0
        ? [...this.roofs]
        : [
            ...this.levels.map((i) => LEVELS[i]),
            ...(this.isolated && !this.type ? [] : usualCeilings(this.model, this.type)),
          ];
    return this.model.roofs.filter((roof) => names.includes(roof.name));
  }
}
