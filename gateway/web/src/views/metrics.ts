// The tables of counter metrics, by hardware block, with each metric's meaning a click away.
import { barChart } from "../charts/bars";
import { channelChart } from "../charts/channels";
import {
  groupBy,
  hasColumn,
  numbers,
  type Report,
  type Row,
  type Table,
  tableOf,
  texts,
} from "../report";
import { currentRoute, remember } from "../route";
import { dialog, facts, fold, note } from "../ui/blocks";
import { LEVEL_LEGEND, percentOfPeak } from "../ui/cells";
import { button } from "../ui/controls";
import { type Child, h } from "../ui/dom";
import { dataTable } from "../ui/table";

const INSTRUCTION_MIX = "10";

export function isMetricTable(table: Table): boolean {
  return /^\d+\.\d+$/.test(table.id) && hasColumn(table, "Metric_ID");
}

function explain(table: Table, row: Row, report: Report): void {
  const name = texts(table, "Name")(row);
  const definitions = tableOf(report, "definitions");
  const definition =
    definitions.rows.find((each) => texts(definitions, "Name")(each) === name) ?? [];
  const known = (column: string): string =>
    texts(definitions, column)(definition) || texts(table, column)(row);
  const pairs: [string, string][] = [
    ["ID", known("Metric_ID")],
    ["Stable name", name],
    ["Unit", known("Unit")],
  ];
  dialog(
    texts(table, "Metric")(row),
    h("p", {}, known("Description")),
    known("Formula") && h("pre", {}, known("Formula")),
    facts(pairs.filter(([, value]) => value)),
  );
}

export function metricTable(table: Table, report: Report): HTMLElement {
  const peaks = table.columns.some((column) => column.style === "peak" && !column.hidden);
  const legend = [table.note, peaks && LEVEL_LEGEND].filter(Boolean).join(" ");
  return dataTable(
    { ...table, note: legend },
    {
      pageSize: table.id === "differences" ? 10 : 40,
      heads: { Metric_ID: "ID" },
      render: {
        // A percentage is its own share of the peak, and the report leaves that cell empty.
        "Percent of Peak": (cell, row) =>
          cell === null &&
          texts(table, "Unit")(row) === "Percent" &&
          numbers(table, "Avg")(row) >= 0
            ? percentOfPeak(numbers(table, "Avg")(row))
            : undefined,
        Metric: (title, row) =>
          button(String(title), () => explain(table, row, report), {
            class: "term",
            title: "Meaning and formula",
          }),
      },
    },
  );
}

function mixBars(table: Table): Child {
  const columns = table.columns
    .map((column) => column.name)
    .filter((name) => /^Avg( #\d+)?$/.test(name));
  const rows = table.rows.filter((row) => columns.some((name) => numbers(table, name)(row) > 0));
  const series = columns.map((name, i) => ({
    name: columns.length > 1 ? `#${i + 1}` : "Mean",
    values: rows.map(numbers(table, name)),
  }));
  return (
    rows.length > 0 &&
    barChart(table.title, rows.map(texts(table, "Metric")), series, {
      unit: texts(table, "Unit")(rows[0] ?? []),
    })
  );
}

function section(table: Table, block: string, report: Report): Child {
  const title = h(
    "h3",
    {},
    `${table.id} ${table.title.slice(table.title.indexOf(": ") + 1).trim()}`,
  );
  if (!hasColumn(table, "Channel"))
    return [title, block === INSTRUCTION_MIX && mixBars(table), metricTable(table, report)];
  const about = texts(table, "Description")(table.rows[0] ?? []);
  return [
    title,
    note(about),
    channelChart(table),
    fold("Values", () => dataTable(table, { pageSize: 16 })),
  ];
}

export function hardwareBlocks(
  report: Report,
  params: URLSearchParams,
  wanted: (table: Table) => boolean,
): Child {
  const tables = report.tables.filter(
    (table) => isMetricTable(table) && table.rows.length > 0 && wanted(table),
  );
  const blocks = [...groupBy(tables, (table) => table.id.split(".")[0] ?? "")].map(
    ([block, own]) => {
      const title =
        (own.find((table) => table.title.includes(": ")) ?? own[0])?.title.split(": ")[0] ?? "";
      const details = fold(
        [h("span", { class: "muted" }, `${block} `), title],
        () => own.map((table) => section(table, block, report)),
        params.getAll("block").includes(block),
      );
      details.dataset.block = block;
      details.addEventListener("toggle", () => {
        const others = currentRoute()
          .params.getAll("block")
          .filter((each) => each !== block);
        if (details.isConnected) remember({ block: details.open ? [...others, block] : others });
      });
      return details;
    },
  );
  return (
    blocks.length > 0 && [
      h("h2", { class: "section" }, "Hardware blocks"),
      h("div", { class: "blocks" }, blocks),
    ]
  );
}
