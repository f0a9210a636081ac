// The tables of counter metrics, by hardware block, with each metric's meaning a click away.
import { barChart } from "../charts/bars";
import { channelChart } from "../charts/channels";
import { formatCell } from "../format";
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
import { currentRoute, linkHere, remember } from "../route";
import { dialog, facts, fold, note } from "../ui/blocks";
import { LEVEL_LEGEND, percentOfPeak } from "../ui/cells";
import { button } from "../ui/controls";
import { type Child, h } from "../ui/dom";
import { dataTable } from "../ui/table";
import { isPair, pairedHeads } from "./baseline";

const INSTRUCTION_MIX = "10";

export function isMetricTable(table: Table): boolean {
  return /^\d+\.\d+([#@].*)?$/.test(table.id) && hasColumn(table, "Metric_ID");
}

function blockOf(id: string): string {
  return id.split(".")[0] ?? "";
}

function blockTitle(tables: Table[]): string {
  return (
    (tables.find((table) => table.title.includes(": ")) ?? tables[0])?.title.split(": ")[0] ?? ""
  );
}

/** Those of every source and GPU model. */
function definitionsOf(report: Report): Table {
  const all = report.tables.filter((table) => table.id.startsWith("definitions"));
  return {
    ...(all[0] ?? tableOf(report, "definitions")),
    rows: all.flatMap((table) => table.rows),
  };
}

/** Each block's number, by the alias that -b takes. */
function blocksByAlias(report: Report): Map<string, string> {
  const table = definitionsOf(report);
  const [alias, id] = [texts(table, "Block_Alias"), texts(table, "Metric_ID")];
  return new Map(table.rows.map((row) => [alias(row), blockOf(id(row))]));
}

/** Gives the function that draws a link to a block of this report, by its alias. */
export function blockLinks(report: Report): (alias: string) => Child {
  const blocks = blocksByAlias(report);
  return (alias) => {
    const block = blocks.get(alias);
    const own = report.tables.filter(
      (table) => isMetricTable(table) && blockOf(table.id) === block,
    );
    const title = blockTitle(own) || `the block ${alias}`;
    return own.some((table) => table.rows.length > 0)
      ? h("a", { href: linkHere({ reveal: block }) }, title)
      : `${title} (not in this report)`;
  };
}

/** The page scrolls to a block once, when a link has asked for it. */
function revealOnce(element: HTMLElement, block: string, params: URLSearchParams): void {
  element.dataset.block = block;
  if (params.get("reveal") !== block) return;
  requestAnimationFrame(() => {
    if (!element.isConnected) return;
    element.scrollIntoView();
    remember({ reveal: undefined });
  });
}

/** For a block that is drawn apart from the others. */
export function asBlock(block: string, params: URLSearchParams, content: Child): HTMLElement {
  const element = h("div", { class: "stack" }, content);
  revealOnce(element, block, params);
  return element;
}

function explain(table: Table, row: Row, report: Report): void {
  const name = texts(table, "Name")(row);
  const definitions = definitionsOf(report);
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
      heads: { ...pairedHeads(table, report), Metric_ID: "ID" },
      render: {
        // A percentage is its own share of the peak, and the report leaves that cell empty.
        "Percent of Peak": (cell, row) =>
          cell === null &&
          texts(table, "Unit")(row) === "Percent" &&
          numbers(table, "Avg")(row) >= 0
            ? percentOfPeak(numbers(table, "Avg")(row))
            : undefined,
        "Change(%)": (cell) => formatCell(cell, "change"),
        Metric: (title, row) =>
          button(String(title), () => explain(table, row, report), {
            class: "term",
            title: "Meaning and formula",
          }),
      },
    },
  );
}

function mixBars(table: Table, report: Report): Child {
  const columns = table.columns
    .map((column) => column.name)
    .filter((name) => /^Avg( #\d+)?$/.test(name));
  const rows = table.rows.filter((row) => columns.some((name) => numbers(table, name)(row) > 0));
  const names = isPair(report) ? ["Baseline", "This job"] : columns.length > 1 ? [] : ["Mean"];
  const series = columns.map((name, i) => ({
    name: names[i] ?? `#${i + 1}`,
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
    `${table.id.replace(/[#@].*/, "")} ${table.title.slice(table.title.indexOf(": ") + 1).trim()}`,
  );
  if (!hasColumn(table, "Channel"))
    return [title, block === INSTRUCTION_MIX && mixBars(table, report), metricTable(table, report)];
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
  const aliases = blocksByAlias(report);
  const numberOf = (name: string): string => aliases.get(name.toLowerCase()) ?? name;
  const opened = [...params.getAll("block"), ...params.getAll("reveal")].map(numberOf);
  const blocks = [...groupBy(tables, (table) => blockOf(table.id))].map(([block, own]) => {
    const details = fold(
      [h("span", { class: "muted" }, `${block} `), blockTitle(own)],
      () => own.map((table) => section(table, block, report)),
      opened.includes(block),
    );
    revealOnce(details, block, params);
    details.addEventListener("toggle", () => {
      const others = currentRoute()
        .params.getAll("block")
        .filter((each) => numberOf(each) !== block);
      if (details.isConnected) remember({ block: details.open ? [...others, block] : others });
    });
    return details;
  });
  return (
    blocks.length > 0 && [
      h("h2", { class: "section" }, "Hardware blocks"),
      h("div", { class: "blocks" }, blocks),
    ]
  );
}
