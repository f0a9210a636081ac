// Where a trace's time goes: timeline, call tree, simulated times and forecast.
import catalogue from "../../../../gpu/data/gpus.json";
import { loadReport, offline, request } from "../backend";
import { barChart } from "../charts/bars";
import { duration, formatCell, percent } from "../format";
import { findTable, firstRow, numbers, type Table, tableOf, texts } from "../report";
import type { Params } from "../route";
import type { Selection } from "../selection";
import { awaiting, card, dialog, figures, note, warnings } from "../ui/blocks";
import { button, type Choice, choiceFilter, toolbar } from "../ui/controls";
import { type Child, download, h, styled } from "../ui/dom";
import { dataTable } from "../ui/table";
import { treeTable } from "../ui/tree";
import { filters, sourceName } from "./source";
import { otherTables, tableCard } from "./tables";

/** The GPUs that `forecast` knows. */
const TARGETS = Object.entries(catalogue.gpus)
  .filter(([, gpu]) => "data_sheet" in gpu)
  .map(([name]): Choice => [name, name]);
const PARTS: [type: string, label: string, colour: string][] = [
  ["computation_time", "Compute", "series-0"],
  ["exposed_comm_time", "Exposed communication", "series-1"],
  ["exposed_memcpy_time", "Exposed copies", "series-2"],
  ["idle_time", "Idle", "rule-strong"],
];
const DRAWN = new Set(["gpu_timeline", "operator_tree", "range_tree", "simulated"]);

function timeline(table: Table): Child {
  const [type, time, share] = [
    texts(table, "type"),
    numbers(table, "time ms"),
    numbers(table, "percent"),
  ];
  const parts = PARTS.flatMap(([name, label, colour]) => {
    const row = table.rows.find((each) => type(each) === name);
    return row
      ? [
          {
            label,
            share: share(row),
            time: duration(1e6 * time(row)),
            background: `var(--${colour})`,
          },
        ]
      : [];
  });
  const strip = parts.map(({ label, share: grow, background }) =>
    styled(h("span", { title: label }), { "flex-grow": String(grow), background }),
  );
  const keys = parts.map((part) =>
    h(
      "span",
      {},
      styled(h("i"), { background: part.background }),
      h("b", {}, percent(part.share)),
      ` ${part.label}, ${part.time}`,
    ),
  );
  return (
    parts.length > 0 &&
    card(
      table.title,
      h("div", { class: "strip" }, strip),
      h("p", { class: "keys" }, keys),
      note(table.note),
    )
  );
}

function simulated(table: Table): Child {
  const [operator, shape] = [texts(table, "Operator"), texts(table, "Shape")];
  const top = table.rows.slice(0, 8);
  const series = [
    ["Measured", "Mean(ns)"],
    ["Simulated", "Simulated(ns)"],
  ].map(([name = "", column = ""]) => ({ name, values: top.map(numbers(table, column)) }));
  const labels = top.map(
    (row) => `${operator(row).replace("aten::", "").slice(0, 22)} ${shape(row)}`,
  );
  return tableCard(
    table,
    { pageSize: 10 },
    barChart("Measured against simulated time of a call", labels, series, { format: duration }),
  );
}

async function forecast(asked: Params): Promise<Child> {
  const report = await loadReport("forecast", asked);
  const total = firstRow(tableOf(report, "forecast"));
  const time = (name: string): string => duration(1e6 * total(name));
  return [
    figures(
      ["Measured busy time", time("Measured(ms)")],
      ["Forecast", `${time("Forecast(ms)")} (${formatCell(total("Change(%)"), "change")}%)`],
      ["Range", `${time("Low(ms)")} to ${time("High(ms)")}`],
      ["Modelled from shapes", percent(total("Modelled(%)"))],
    ),
    dataTable(tableOf(report, "forecast_kinds")),
    warnings(report.warnings),
  ];
}

function perfettoButton(asked: Params, name: string): HTMLElement {
  const save = async (): Promise<void> => {
    control.disabled = true;
    try {
      const response = await request("report", {
        ...asked,
        "perfetto-trace": "true",
        attachment: "true",
      });
      download(`${name}.pftrace`, await response.blob());
    } catch (error) {
      dialog("No trace", error instanceof Error ? error.message : "");
    }
    control.disabled = false;
  };
  const control = button("Download for Perfetto", () => void save(), {
    title: "One trace of the chosen ranks, for Perfetto's viewer",
  });
  return control;
}

export function operatorsView(selection: Selection, params: URLSearchParams): Child {
  const asked = selection.query("member", "rank", "arch");
  const to = params.get("to");
  const content = async (): Promise<Child> => {
    const report = await loadReport("report", asked);
    const trees = ["operator_tree", "range_tree"].map((id) => findTable(report, id));
    return [
      warnings(report.warnings),
      timeline(tableOf(report, "gpu_timeline")),
      trees.map((tree) => tree && tree.rows.length > 0 && card(tree.title, treeTable(tree))),
      simulated(tableOf(report, "simulated")),
      !offline &&
        card(
          "Forecast",
          toolbar(choiceFilter("On another GPU", "to", [["", "choose…"], ...TARGETS])),
          to && awaiting(() => forecast({ ...asked, to })),
        ),
      otherTables(report, (id) => DRAWN.has(id)),
    ];
  };
  return [filters(perfettoButton(asked, sourceName(selection.source))), awaiting(content)];
}
