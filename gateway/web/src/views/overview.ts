// One source: its verdict, kernels, and every block of counter metrics, perhaps against a baseline.
import { boot, loadReport } from "../backend";
import { memoryChart } from "../charts/memory";
import { formatCell } from "../format";
import { chosenIn } from "../kernel_choice";
import { type Report, type Table, tableOf, texts } from "../report";
import type { Params } from "../route";
import { KERNEL_FILTERS, OF_BASELINE, type Selection } from "../selection";
import { awaiting, card, columns, facts, fold, warnings } from "../ui/blocks";
import { type Choice, choiceFilter, textFilter } from "../ui/controls";
import { type Child, h } from "../ui/dom";
import { dataTable } from "../ui/table";
import { advice } from "./advice";
import { isPair, pairedHeads, sideOf, withRoles } from "./baseline";
import { SUGGESTED_CORRECTION, suggestedCorrections } from "./corrections";
import { DISPATCH_PAGE, dispatches, histogram, topKernels } from "./kernel_tables";
import { asBlock, blockLinks, hardwareBlocks, isMetricTable, metricTable } from "./metrics";
import { markerTree } from "./operators";
import { selectionFields } from "./selection_bar";
import { filters, sourceName } from "./source";
import { otherTables, proseCard, tableCard } from "./tables";

const UNITS: Choice[] = [
  ["", "per kernel"],
  ["per_wave", "per wave"],
  ["per_cycle", "per cycle"],
  ["per_second", "per second"],
];
const DRAWN =
  /^(verdict|0\.[12]|1\.1|duration_histogram|memory_chart|operator_tree|definitions|sources|differences\w*|roofline_\w+)$/;

/** Without the marks of a source ("#2") and of a GPU model ("@MI300X"). */
function kindOf(id: string): string {
  return id.split(/[#@]/)[0] ?? "";
}

function queryOf(selection: Selection, params: URLSearchParams): Params {
  return {
    ...selection.comparedQuery(...KERNEL_FILTERS),
    histogram: "true",
    definitions: "true",
    limit: String(DISPATCH_PAGE),
    offset: params.getAll("offset"),
    "normal-unit": params.getAll("unit"),
  };
}

function systemInfo(table: Table, report: Report): Child {
  const content = (): Child =>
    table.columns.length > 2
      ? dataTable(table, { heads: pairedHeads(table, report) })
      : facts(
          table.rows.map(([name, value]) => [
            String(name),
            formatCell(value ?? null, "identifier"),
          ]),
        );
  return table.rows.length > 0 && fold(table.title, content);
}

/** A baseline's figures stand in the job's chart, if both GPUs have the same parts. */
function memoryCharts(charts: Table[], report: Report): Child {
  const [baseline, job] = charts;
  const parts = (table: Table): string => table.rows.map(texts(table, "Quantity")).join();
  if (isPair(report) && charts.length === 2 && baseline && job && parts(baseline) === parts(job))
    return card(job.title, memoryChart(job, baseline));
  return charts.map((table) => card(table.title, memoryChart(table)));
}

function overview(report: Report, selection: Selection, params: URLSearchParams): Child {
  const all = (kind: string): Table[] =>
    report.tables.filter((table) => kindOf(table.id) === kind && table.rows.length > 0);
  const jobFirst = (kind: string): Table[] => (isPair(report) ? all(kind).reverse() : all(kind));
  const kernels = tableOf(report, "0.1");
  const text = advice(selection, {
    kernelAt: (index) => kernels.rows.map(texts(kernels, "Kernel_Name"))[index],
    block: blockLinks(report),
  });
  const narrowed = all("0.1").some((table) => chosenIn(table).length > 0);
  const charts = all("memory_chart");
  // A chart has no room for the changes, so beside a baseline its tables stay.
  const isAbove = ({ id }: Table): boolean =>
    kindOf(id) === "2.1" ||
    (kindOf(id) === "3.1" && charts.length > 0 && all("sources").length === 0);
  const metrics = (table: Table): Child => card(table.title, metricTable(table, report));
  const corrections = suggestedCorrections(report.warnings, selection);
  return [
    warnings(report.warnings, (warning) =>
      text(
        corrections
          ? warning.replace(SUGGESTED_CORRECTION, ", apply the correction below.")
          : warning,
      ),
    ),
    corrections,
    !isPair(report) && all("sources").map((table) => tableCard(table)),
    all("differences_summary").map((table) => proseCard(table)),
    all("differences").map(metrics),
    !isPair(report) && columns(all("verdict").map((table) => proseCard(table, table.title, text))),
    jobFirst("0.1").map((table) => topKernels(table, sideOf(table, report))),
    jobFirst("operator_tree").map((table) => markerTree(table, selection)),
    jobFirst("0.2").map((table) => dispatches(table, params, narrowed)),
    columns(jobFirst("duration_histogram").map(histogram)),
    systemInfo(tableOf(report, "1.1"), report),
    asBlock("2", params, all("2.1").map(metrics)),
    asBlock("3", params, memoryCharts(charts, report)),
    hardwareBlocks(report, params, (table) => !isAbove(table)),
    otherTables(report, (id) => DRAWN.test(kindOf(id)) || isMetricTable(tableOf(report, id))),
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
  const about = "The baseline has the job's filters, unless it has its own here; “all” lifts one.";
  return [
    selection.baseline !== undefined &&
      filters(selectionFields(KERNEL_FILTERS, OF_BASELINE), h("span", { class: "muted" }, about)),
    awaiting(async () => {
      const report = await loadReport("analyze", queryOf(selection, params));
      return overview(withRoles(report), selection, params);
    }),
  ];
}
