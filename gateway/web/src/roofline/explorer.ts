// The roofline's plot with its controls, and its lists of kernels and roofs.
import { counted, messageOf, percent, quantity, shortName } from "../format";
import { card } from "../ui/blocks";
import { button, type Choice, field, segmented, select, toolbar } from "../ui/controls";
import { download, h, styled } from "../ui/dom";
import { colour, SERIES_COLOURS } from "../ui/theme";
import { type Kernel, LEVELS, type Model, type Point } from "./model";
import { picker } from "./picker";
import { Plot, rate } from "./plot";
import { interactive } from "./pointer";
import type { State } from "./state";

export const MOST_DISPATCHES = 250_000;

/** A click isolates an item, or ends its isolation. Adding starts from what is in sight. */
function picked<Key>(chosen: Set<Key>, inSight: Key[], key: Key, add: boolean): Set<Key> {
  if (!add) return new Set(chosen.size === 1 && chosen.has(key) ? [] : [key]);
  const next = new Set(chosen.size > 0 ? chosen : inSight);
  if (!next.delete(key)) next.add(key);
  return next;
}

export class Explorer {
  private readonly plot: Plot;
  /** Counts the drawings, so that a slow answer does not replace a later one. */
  private turn = 0;
  private readonly status = h("p", { class: "note", role: "status" });
  private readonly panels: { element: HTMLElement; draw: () => void }[];

  constructor(
    private readonly model: Model,
    private readonly state: State,
    private readonly loadDispatches: () => Promise<Point[]>,
    /** Draws what else follows the chosen kernels. */
    private readonly chose: () => void,
  ) {
    this.plot = new Plot(model, this.state);
    this.panels = [this.kernelPanel(), this.roofPanel()];
  }

  async element(name: string): Promise<HTMLElement> {
    await this.draw();
    const plot = interactive(this.plot, this.model, this.state, (kernel, add) =>
      this.pickKernel(kernel, add),
    );
    return card(
      undefined,
      this.controls(name),
      h(
        "div",
        { class: "roofline" },
        h("div", {}, plot, this.status),
        h(
          "aside",
          {},
          this.panels.map((panel) => panel.element),
        ),
      ),
    );
  }

  private change(
    changes: Partial<
      Pick<State, "level" | "type" | "share" | "dispatches" | "hidden" | "roofs" | "window">
    >,
  ): void {
    Object.assign(this.state, changes).save();
    void this.draw();
  }

  private choose(names: Iterable<string>): void {
    this.state.choose(names);
    this.change({ window: undefined });
    this.chose();
  }

  private async draw(): Promise<void> {
    const { state, model } = this;
    for (const panel of this.panels) panel.draw();
    let dispatches: Point[] = [];
    const turn = ++this.turn;
    if (state.dispatches) {
      this.status.textContent = "Loading the dispatches…";
      try {
        dispatches = await this.loadDispatches();
        if (turn !== this.turn) return;
      } catch (error) {
        this.status.textContent = messageOf(error);
        return;
      }
    }
    const points = state.dispatches ? dispatches : model.points;
    const placed = this.plot.show(points);
    const share = state.shownKernels.reduce((sum, kernel) => sum + kernel.share, 0);
    this.status.textContent = [
      `${counted(placed, state.dispatches ? "dispatch" : "kernel", state.dispatches ? "dispatches" : "kernels")} shown; the chosen kernels take ${percent(share)} of the runtime.`,
      points.length >= MOST_DISPATCHES &&
        "These are only the first; choose a rank or a kernel for others.",
      state.dispatches && state.type && "A dispatch's share of this type is taken from its kernel.",
      state.levels.length > 1 && "● HBM  ■ L2  ▲ vL1d  ◆ LDS.",
      "Drag to pan, scroll to zoom, double-click to reset.",
    ]
      .filter(Boolean)
      .join(" ");
  }

  private pickKernel({ name }: Kernel, add: boolean): void {
    const { chosen, hidden, shownKernels } = this.state;
    const inSight = shownKernels.map((kernel) => kernel.name);
    // Leaving one out of thousands does not choose all the others.
    if (add && chosen.size === 0 && (inSight.includes(name) || hidden.has(name)))
      this.change({ hidden: picked(hidden, [], name, true), window: undefined });
    else this.choose(picked(chosen, inSight, name, add));
  }

  private kernelPanel(): ReturnType<typeof picker> {
    return picker(
      "Kernels",
      {
        items: () =>
          this.model.kernels.map((kernel) => ({
            key: kernel,
            name: kernel.name,
            shown: this.state.shows(kernel),
            get content() {
              const background = `var(--${kernel.index < SERIES_COLOURS ? `series-${kernel.index}` : "muted"})`;
              return [
                styled(h("i"), { background }),
                h("span", {}, `${kernel.index}  ${shortName(kernel.name)}`),
                h("small", {}, percent(kernel.share)),
              ];
            },
          })),
        pick: (kernel, add) => this.pickKernel(kernel, add),
        reset: () => this.choose([]),
      },
      this.model.kernels.length > 12,
    );
  }

  private roofPanel(): ReturnType<typeof picker> {
    const inSight = (): string[] => this.state.shownRoofs.map((roof) => roof.name);
    return picker(
      "Roofs",
      {
        items: () => {
          const shown = inSight();
          return this.model.roofs.map(({ name, rate: peak, memory }) => ({
            key: name,
            name,
            shown: shown.includes(name),
            content: [
              h("span", {}, name),
              h("small", {}, memory ? quantity(1e9 * peak, "B/s") : rate(peak)),
            ],
          }));
        },
        pick: (name, add) => this.change({ roofs: picked(this.state.roofs, inSight(), name, add) }),
        reset: () => this.change({ roofs: new Set() }),
      },
      false,
    );
  }

  private controls(name: string): HTMLElement {
    const { state } = this;
    const levels = [...LEVELS, "all"].map((level): Choice => [
      level,
      level === "all" ? "All" : level,
    ]);
    const shown = h("output", {}, `${state.share}%`);
    const slider = h("input", {
      type: "range",
      min: 1,
      max: 100,
      value: state.share,
      "aria-label": "Share of runtime",
      oninput: () => {
        shown.value = `${slider.value}%`;
        if (state.chosen.size > 0) this.choose([]);
        this.change({ share: slider.valueAsNumber });
      },
    });
    const save = (): void =>
      download(
        `${name}_roofline.png`,
        this.plot.chart.instance?.getDataURL({
          pixelRatio: 2,
          backgroundColor: colour("surface"),
        }) ?? "",
      );
    return toolbar(
      segmented("Memory level", levels, state.level, (level) =>
        this.change({ level, window: undefined }),
      ),
      segmented(
        "Points",
        [
          ["", "Kernels"],
          ["dispatches", "Dispatches"],
        ],
        state.dispatches ? "dispatches" : "",
        (points) => this.change({ dispatches: points !== "" }),
      ),
      field(
        "Data type",
        select(this.model.types, state.type, (type) => this.change({ type, window: undefined })),
      ),
      field("Share of runtime", h("span", { class: "slider" }, slider, shown)),
      h("span", { class: "spacer" }),
      button("Save as PNG", save),
    );
  }
}
