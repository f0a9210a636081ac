// The interactive roofline, its table and its guided reading.
import { loadReport } from "../backend";
import { counted, duration, headOf, percent, quantity, shortName } from "../format";
import { firstRow, type Report, type Table, tableOf } from "../report";
import { dispatchesOf, LEVELS, type Model, modelOf, type Point } from "../roofline/model";
import { picker } from "../roofline/picker";
import { Plot, rate } from "../roofline/plot";
import { interactive } from "../roofline/pointer";
import { State } from "../roofline/state";
import type { Params } from "../route";
import type { Selection } from "../selection";
import { awaiting, card, figures, fold, warnings } from "../ui/blocks";
import {
  button,
  type Choice,
  choiceFilter,
  field,
  segmented,
  select,
  toolbar,
} from "../ui/controls";
import { type Child, download, h, styled } from "../ui/dom";
import { colour, SERIES_COLOURS } from "../ui/theme";
import { sourceName, sourceOf } from "./source";
import { distinct, tableCard, withRows } from "./tables";

const MOST_DISPATCHES = 250_000;

/** A click isolates an item, or ends its isolation. Adding starts from what is in sight. */
function picked<Key>(chosen: Set<Key>, inSight: Key[], key: Key, add: boolean): Set<Key> {
  if (!add) return new Set(chosen.size === 1 && chosen.has(key) ? [] : [key]);
  const next = new Set(chosen.size > 0 ? chosen : inSight);
  if (!next.delete(key)) next.add(key);
  return next;
}

class Explorer {
  private readonly state: State;
  private readonly plot: Plot;
  private readonly status = h("p", { class: "note", role: "status" });
  private readonly panels: { element: HTMLElement; draw: () => void }[];
  private dispatches?: Promise<Point[]>;

  constructor(
    private readonly model: Model,
    params: URLSearchParams,
    private readonly loadDispatches: () => Promise<Point[]>,
  ) {
    this.state = new State(model, params);
    this.plot = new Plot(model, this.state);
    this.panels = [this.kernelPanel(), this.roofPanel()];
  }

  async element(name: string): Promise<HTMLElement> {
    await this.draw();
    const plot = interactive(this.plot, this.model, this.state, (kernel, add) =>
      this.pickKernel(kernel.index, add),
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
      Pick<State, "level" | "type" | "share" | "dispatches" | "kernels" | "roofs" | "window">
    >,
  ): void {
    Object.assign(this.state, changes).save();
    void this.draw();
  }

  private async draw(): Promise<void> {
    const { state, model } = this;
    for (const panel of this.panels) panel.draw();
    let dispatches: Point[] = [];
    if (state.dispatches) {
      this.status.textContent = "Loading the dispatches…";
      try {
        dispatches = await (this.dispatches ??= this.loadDispatches());
      } catch (error) {
        this.dispatches = undefined;
        this.status.textContent = error instanceof Error ? error.message : "";
        return;
      }
    }
    const points = state.dispatches ? dispatches : model.points;
    const placed = this.plot.show(points);
    const share = model.kernels.reduce(
      (sum, kernel) => sum + (state.shows(kernel) ? kernel.share : 0),
      0,
    );
    this.status.textContent = [
      `${counted(placed, state.dispatches ? "dispatch" : "kernel", state.dispatches ? "dispatches" : "kernels")} shown; the chosen kernels take ${percent(share)} of the runtime.`,
      points.length >= MOST_DISPATCHES && "These are only the first; choose a rank for others.",
      state.dispatches && state.type && "A dispatch's share of this type is taken from its kernel.",
      state.levels.length > 1 && "● HBM  ■ L2  ▲ vL1d  ◆ LDS.",
      "Drag to pan, scroll to zoom, double-click to reset.",
    ]
      .filter(Boolean)
      .join(" ");
  }

  private pickKernel(index: number, add: boolean): void {
    const inSight = this.model.kernels
      .filter((kernel) => this.state.shows(kernel))
      .map((kernel) => kernel.index);
    this.change({ kernels: picked(this.state.kernels, inSight, index, add), window: undefined });
  }

  private kernelPanel(): ReturnType<typeof picker> {
    return picker(
      "Kernels",
      {
        items: () =>
          this.model.kernels.map((kernel) => ({
            key: kernel.index,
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
        pick: (index, add) => this.pickKernel(index, add),
        reset: () => this.change({ kernels: new Set(), window: undefined }),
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
        this.change({ share: slider.valueAsNumber, kernels: new Set() });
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

function reading(table: Table): Child {
  const parts = table.columns.flatMap((column, i) =>
    i > 0 && !column.hidden ? [{ column, i }] : [],
  );
  const cards = table.rows.slice(0, table.shown_rows ?? 20).map((row, position) => {
    const lines = parts.map(
      ({ column, i }) =>
        row[i] &&
        h(
          "div",
          {},
          h("dt", {}, headOf(column)),
          h(
            "dd",
            { class: ["Traffic", "Work"].includes(column.name) && "aligned" },
            String(row[i]),
          ),
        ),
    );
    return fold(
      shortName(String(row[0])),
      () =>
        h(
          "dl",
          { class: "prose" },
          lines.map((line) => line || undefined),
        ),
      position === 0,
    );
  });
  return (
    cards.length > 0 && [
      h("h2", { class: "section" }, table.title),
      h("div", { class: "blocks" }, cards),
    ]
  );
}

async function roofline(report: Report, asked: Params, params: URLSearchParams): Promise<Child> {
  const gpus = distinct(tableOf(report, "roofline_summary"), "GPU");
  const gpu = gpus.find((each) => each === params.get("gpu")) ?? gpus[0] ?? "";
  const own = (id: string): Table => withRows(tableOf(report, id), "GPU", gpu);
  const model = modelOf(report, gpu);
  const dispatches = async (): Promise<Point[]> =>
    dispatchesOf(
      await loadReport("roofline", {
        ...asked,
        "per-dispatch": "true",
        limit: String(MOST_DISPATCHES),
      }),
      model,
      gpu,
    );
  const total = firstRow(own("roofline_summary"));
  return [
    warnings(report.warnings),
    gpus.length > 1 &&
      toolbar(
        choiceFilter(
          "GPU model",
          "gpu",
          gpus.map((each, i) => [i === 0 ? "" : each, each]),
          { kernels: "", window: "" },
        ),
      ),
    await new Explorer(model, params, dispatches).element(sourceName(sourceOf(params))),
    figures(
      ["GPU", gpu],
      ["Kernel time", duration(total("GPU_Time"))],
      ["With counters", percent(total("Covered(%)"))],
      ["Of the roofline", percent(total("Roof(%)"))],
      ["At stake, at most", duration(total("At_Stake"))],
    ),
    tableCard(own("roofline"), { heads: { KernelName: "Kernel" } }),
    reading(own("roofline_reading")),
  ];
}

export function rooflineView(selection: Selection, params: URLSearchParams): Child {
  const asked = selection.query("member", "rank", "arch");
  return awaiting(async () => roofline(await loadReport("roofline", asked), asked, params));
}
