// One source: its verdict, kernels, and every block of counter metrics, perhaps against a baseline.
import { boot, loadReport, offline } from "../backend";
import { columnChart } from "../charts/bars";
import { memoryChart } from "../charts/memory";
import { duration, formatCell, percent } from "../format";
import { findTable, numbers, type Report, type Table, tableOf, texts } from "../report";
import { linkHere, navigate, type Params } from "../route";
import { FILTERS, OF_BASELINE, type Selection } from "../selection";
import { awaiting, card, columns, facts, fold, warnings } from "../ui/blocks";
import { bar, kernelName } from "../ui/cells";
import { button, type Choice, choiceFilter, textFilter } from "../ui/controls";
import { type Child, h } from "../ui/dom";
import { dataTable } from "../ui/table";
import { hardwareBlocks, isMetricTable, metricTable } from "./metrics";
import { selectionFields } from "./selection_bar";
import { filters, sourceName } from "./source";
import { otherTables, proseCard, tableCard } from "./tables";

const UNITS: Choice[] = [
  ["", "per kernel"],
  ["per_wave", "per wave"],
  ["per_cycle", "per cycle"],
  ["per_second", "per second"],
];
const PAGE = 1000;
const DRAWN =
  /^(verdict|0\.[12]|1\.1|duration_histogram|memory_chart|definitions|sources|differences\w*|roofline_\w+)(#\d+)?$/;

function queryOf(selection: Selection, params: URLSearchParams): Params {
  return {
    ...selection.comparedQuery(...FILTERS),
    histogram: "true",
    definitions: "true",
    limit: String(PAGE),
    offset: params.getAll("offset"),
    "normal-unit": params.getAll("unit"),
  };
}

function topKernels(table: Table, params: URLSearchParams, prefix: string): Child {
  const index = texts(table, "Index");
  const chosen = params.getAll(`${prefix}kernel`);
  return tableCard(table, {
    pageSize: 10,
    columns: [
      "Index",
      "Kernel_Name",
      "Percent",
      "Count",
      "Sum(ns)",
      "Mean(ns)",
      "Median(ns)",
      "Counters(%)",
    ],
    heads: {
      Index: "#",
      Kernel_Name: "Kernel",
      "Sum(ns)": "Total",
      "Mean(ns)": "Mean",
      "Median(ns)": "Median",
    },
    render: {
      Index: (_, row) => (chosen.includes(index(row)) ? h("b", {}, `✓ ${index(row)}`) : undefined),
      Kernel_Name: (name, row) =>
        kernelName(
          String(name),
          offline
            ? undefined
            : linkHere({
                [`${prefix}kernel`]: chosen.includes(index(row)) ? "" : index(row),
                offset: "",
              }),
        ),
      Percent: (share) =>
        typeof share === "number" ? bar(share / 100, percent(share)) : undefined,
      ...Object.fromEntries(
        ["Sum(ns)", "Mean(ns)", "Median(ns)"].map((name) => [
          name,
          (time: unknown) => (typeof time === "number" ? duration(time) : undefined),
        ]),
      ),
    },
  });
}

function dispatches(table: Table, params: URLSearchParams): Child {
  const offset = Number(params.get("offset")) || 0;
  const total = table.total_rows ?? table.rows.length;
  const turn = (to: number): void => navigate({ offset: String(to) });
  const more =
    !offline &&
    total > PAGE &&
    h(
      "div",
      { class: "actions" },
      h(
        "span",
        { class: "muted" },
        `${formatCell(offset + 1)}–${formatCell(offset + table.rows.length)} of ${formatCell(total)} are loaded`,
      ),
      button("Earlier", () => turn(Math.max(0, offset - PAGE)), {
        class: "small",
        disabled: offset === 0,
        "data-key": "earlier",
      }),
      button("Later", () => turn(offset + PAGE), {
        class: "small",
        disabled: offset + PAGE >= total,
        "data-key": "later",
      }),
    );
  return (
    table.rows.length > 0 &&
    fold(
      `${table.title} (${formatCell(total)})`,
      () => [more, dataTable(table, { pageSize: 15 })],
      params.has("offset") || params.has("dispatch"),
    )
  );
}

function histogram(table: Table): Child {
  const [from, to, count, sum] = [
    numbers(table, "From(ns)"),
    numbers(table, "To(ns)"),
    numbers(table, "Count"),
    numbers(table, "Sum(ns)"),
  ];
  const bins = table.rows.map((row) => ({
    label: duration(from(row)),
    value: count(row),
    title: `${duration(from(row))} to ${duration(to(row))}`,
    facts: [
      ["Launches", formatCell(count(row))],
      ["Total time", duration(sum(row))],
    ] as [string, string][],
  }));
  return (
    bins.length > 1 && card(table.title, columnChart("Launches by duration", "Launches", bins))
  );
}

function systemInfo(table: Table): Child {
  const content = (): Child =>
    table.columns.length > 2
      ? dataTable(table)
      : facts(
          table.rows.map(([name, value]) => [
            String(name),
            formatCell(value ?? null, "identifier"),
          ]),
        );
  return table.rows.length > 0 && fold(table.title, content);
}

/** A warning about sysinfo.csv names the correction that mends it. */
function specsOffer(report: Report, params: URLSearchParams): Child {
  const [, specs] = /--specs-correction (\S+)/.exec(report.warnings.join(" ")) ?? [];
  const applied = params.get("specs");
  if (offline || !(applied ?? specs)) return undefined;
  const label = applied ? `Undo the correction ${applied}` : "Apply that correction";
  return h(
    "div",
    { class: "actions" },
    button(label, () => navigate({ specs: applied ? "" : specs }), { "data-key": "specs" }),
  );
}

function overview(report: Report, params: URLSearchParams): Child {
  const all = (id: string): Table[] =>
    report.tables.filter((table) => table.id.split("#")[0] === id);
  const compared = all("0.1").length > 1;
  const [light, memory, differences] = [
    findTable(report, "2.1"),
    findTable(report, "memory_chart"),
    findTable(report, "differences"),
  ];
  return [
    warnings(report.warnings),
    specsOffer(report, params),
    compared && tableCard(tableOf(report, "sources")),
    proseCard(tableOf(report, "differences_summary")),
    differences &&
      differences.rows.length > 0 &&
      card(differences.title, metricTable(differences, report)),
    columns(all("verdict").map((table) => proseCard(table))),
    all("0.1").map((table, i) => topKernels(table, params, compared && i === 0 ? "baseline-" : "")),
    all("0.2").map((table) => dispatches(table, params)),
    columns(all("duration_histogram").map(histogram)),
    systemInfo(tableOf(report, "1.1")),
    light && card(light.title, metricTable(light, report)),
    memory && memory.rows.length > 0 && card(memory.title, memoryChart(memory)),
    hardwareBlocks(report, params, (table) => table !== light && !(memory && table.id === "3.1")),
    otherTables(report, (id) => DRAWN.test(id) || isMetricTable(tableOf(report, id))),
  ];
}

export function overviewControls(): Child {
  const others = (boot.sources ?? []).map((source): Choice => [source, sourceName(source)]);
  return [
    choiceFilter("Counts", "unit", UNITS),
    boot.mode === "local"
      ? choiceFilter("Baseline", "baseline", [["", "none"], ...others])
      : textFilter("Baseline", "baseline", "a job's name", 20),
  ];
}

export function overviewView(selection: Selection, params: URLSearchParams): Child {
  return [
    selection.baseline !== undefined &&
      filters(
        selectionFields(FILTERS, OF_BASELINE),
        h("span", { class: "muted" }, "for the baseline"),
      ),
    awaiting(async () => overview(await loadReport("analyze", queryOf(selection, params)), params)),
  ];
}
