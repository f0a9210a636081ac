// The interactive roofline, its table and its guided reading.
import { loadReport, offline } from "../backend";
import { counted, duration, headOf, percent, shortName } from "../format";
import { chosenKernels } from "../kernel_choice";
import { firstRow, type Report, type Row, type Table, tableOf, texts } from "../report";
import { Explorer, MOST_DISPATCHES } from "../roofline/explorer";
import { dispatchesOf, type Model, modelOf, type Point } from "../roofline/model";
import { State } from "../roofline/state";
import { linkHere, type Params } from "../route";
import { onlyKernel, type Selection } from "../selection";
import { awaiting, figures, fold, note, warnings } from "../ui/blocks";
import { kernelName } from "../ui/cells";
import { choiceFilter, textFilter, toolbar } from "../ui/controls";
import { type Child, fill, h } from "../ui/dom";
import { advice } from "./advice";
import { sourceName } from "./source";
import { distinct, tableCard, withRows } from "./tables";

/** More readings than this would only make the page long. */
const MOST_READINGS = 20;

function queryOf(selection: Selection): Params {
  return selection.query("member", "rank", "arch");
}

function readingOf(table: Table, row: Row, selection: Selection): Child {
  const kernel = texts(table, "KernelName")(row);
  const text = advice(selection, { kernel });
  const lines = table.columns.map((column, i) => {
    const aligned = ["Traffic", "Work"].includes(column.name);
    return (
      column.style === "prose" &&
      row[i] !== null &&
      h(
        "div",
        {},
        h("dt", {}, headOf(column)),
        h("dd", { class: aligned && "aligned" }, text(String(row[i]))),
      )
    );
  });
  const counters = h(
    "a",
    { href: selection.link("overview", onlyKernel(kernel)) },
    "This kernel's counters",
  );
  return [h("dl", { class: "prose" }, lines), !offline && h("p", {}, counters)];
}

/** Of the chosen kernels, or else of those that take much of the time. */
function readings(table: Table, narrowed: boolean, selection: Selection): Child {
  const count = Math.min(MOST_READINGS, narrowed ? Infinity : (table.shown_rows ?? Infinity));
  const rows = table.rows.slice(0, count);
  const folds = rows.map((row, i) =>
    fold(
      shortName(texts(table, "KernelName")(row)),
      () => readingOf(table, row, selection),
      i === 0,
    ),
  );
  const rest = table.rows.length - rows.length;
  return (
    table.rows.length > 0 && [
      h("h2", { class: "section" }, table.title),
      h("div", { class: "blocks", "data-table": table.id }, folds),
      rest > 0 && note(`To read about any of ${counted(rest, "shorter kernel")}, click its name.`),
    ]
  );
}

/** The dispatches of all kernels, or of the chosen ones where all would be too many. */
function dispatchLoader(
  selection: Selection,
  model: Model,
  state: State,
  gpu: string,
): () => Promise<Point[]> {
  const load = async (kernels: string[]): Promise<Point[]> => {
    const limit = String(MOST_DISPATCHES);
    const asked = { ...queryOf(selection), "kernel-name": kernels, "per-dispatch": "true", limit };
    return dispatchesOf(await loadReport("roofline", asked), model, gpu);
  };
  let all: Point[] | undefined;
  return async () => {
    all ??= await load([]);
    return all.length < MOST_DISPATCHES || state.chosen.size === 0 ? all : load([...state.chosen]);
  };
}

async function roofline(
  report: Report,
  chosen: Set<string>,
  selection: Selection,
  params: URLSearchParams,
): Promise<Child> {
  const gpus = distinct(tableOf(report, "roofline_summary"), "GPU");
  const gpu = gpus.find((each) => each === params.get("gpu")) ?? gpus[0] ?? "";
  const own = (id: string): Table => withRows(tableOf(report, id), "GPU", gpu);
  const model = modelOf(report, gpu);
  const state = new State(model, params, chosen);
  const [above, below] = [h("div", { class: "stack" }), h("div", { class: "stack" })];

  const drawChosen = (): void => {
    const narrowed = state.chosen.size > 0;
    const kept = (table: Table): Table => {
      const name = texts(table, "KernelName");
      const rows = table.rows.filter((row) => !narrowed || state.chosen.has(name(row)));
      return { ...table, rows, note: undefined };
    };
    const known = new Set(model.kernels.map(({ name }) => name));
    const absent = [...state.chosen].filter((name) => !known.has(name));
    fill(
      above,
      warnings(
        absent.map((name) => `${shortName(name)} has no launch with a roofline's counters here.`),
      ),
    );
    const link = (name: unknown): Child =>
      kernelName(String(name), linkHere(onlyKernel(String(name))));
    fill(
      below,
      tableCard(kept(own("roofline")), {
        heads: { KernelName: "Kernel" },
        render: { KernelName: link },
      }),
      readings(kept(own("roofline_reading")), narrowed, selection),
    );
  };
  drawChosen();
  const explorer = new Explorer(
    model,
    state,
    dispatchLoader(selection, model, state, gpu),
    drawChosen,
  );
  const total = firstRow(own("roofline_summary"));
  const models = gpus.map((each, i): [string, string] => [i === 0 ? "" : each, each]);
  return [
    warnings(report.warnings, advice(selection)),
    above,
    gpus.length > 1 && toolbar(choiceFilter("Show the ranks on", "gpu", models, { window: "" })),
    await explorer.element(sourceName(selection.source)),
    figures(
      ["GPU", gpu],
      ["Time of all kernels", duration(total("GPU_Time"))],
      ["With counters", percent(total("Covered(%)"))],
      ["All kernels, of their roofs", percent(total("Roof(%)"))],
      ["At stake in all, at most", duration(total("At_Stake"))],
    ),
    below,
  ];
}

export function rooflineControls(): Child {
  return textFilter("GPU model", "arch", "from the files", 12);
}

export function rooflineView(selection: Selection, params: URLSearchParams): Child {
  return awaiting(async () => {
    // A file holds only its selection's kernels, among which the address chooses.
    const [report, chosen] = await Promise.all([
      loadReport("roofline", queryOf(selection)),
      offline ? new Set(params.getAll("kernel-name")) : chosenKernels(selection),
    ]);
    return roofline(report, chosen, selection, params);
  });
}
