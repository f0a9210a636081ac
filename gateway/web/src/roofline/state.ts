// What the roofline shows. All of it stands in the address.
import { remember } from "../route";
import { onlyKernel } from "../selection";
import { LEVELS, type Kernel, type Model, type Roof, usualCeilings } from "./model";

/** Left, right, bottom and top, as powers of ten. */
export type Window = [number, number, number, number];

export class State {
  level: string;
  type: string;
  share: number;
  dispatches: boolean;
  /** The selection's kernels, by their whole names. Empty means all. */
  chosen: Set<string>;
  /** Those that are left out of all. Other views know nothing of them. */
  hidden: Set<string>;
  /** Empty means the usual ones. */
  roofs: Set<string>;
  window?: Window;

  constructor(
    private readonly model: Model,
    params: URLSearchParams,
    chosen: Set<string>,
  ) {
    const list = (name: string): string[] => params.get(name)?.split(",").filter(Boolean) ?? [];
    this.level = [...LEVELS, "all"].find((level) => level === params.get("level")) ?? "HBM";
    this.type = model.types.find(([type]) => type === params.get("type"))?.[0] ?? "";
    this.share = Math.min(100, Number(params.get("share")) || 100);
    this.dispatches = params.get("points") === "dispatches";
    this.chosen = chosen;
    this.hidden = new Set(params.getAll("hide"));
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
      hide: [...this.hidden],
      roofs: [...this.roofs].join(","),
      window: this.window?.map((edge) => edge.toFixed(3)).join(","),
    });
  }

  /** Changes the selection, which every other view of the job then has too. */
  choose(names: Iterable<string>): void {
    this.chosen = new Set(names);
    this.hidden = new Set();
    remember(onlyKernel(...this.chosen));
  }

  get isolated(): Kernel | undefined {
    return this.chosen.size === 1
      ? this.model.kernels.find(({ name }) => this.chosen.has(name))
      : undefined;
  }

  /** An isolated kernel is shown at every level. */
  get levels(): number[] {
    return LEVELS.flatMap((name, i) =>
      this.level === "all" || this.isolated || this.level === name ? i : [],
    );
  }

  shows(kernel: Kernel): boolean {
    if (this.chosen.size > 0) return this.chosen.has(kernel.name);
    return !this.hidden.has(kernel.name) && (this.share === 100 || kernel.shareBefore < this.share);
  }

  get shownKernels(): Kernel[] {
    return this.model.kernels.filter((kernel) => this.shows(kernel));
  }

  get shownRoofs(): Roof[] {
    const names =
      this.roofs.size > 0
        ? [...this.roofs]
        : [
            ...this.levels.map((i) => LEVELS[i]),
            ...(this.isolated && !this.type
              ? []
              : usualCeilings(
                  this.model,
                  this.model.points.filter(({ kernel }) => this.shows(kernel)),
                  this.type,
                )),
          ];
    return this.model.roofs.filter((roof) => names.includes(roof.name));
  }
}
