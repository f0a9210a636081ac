// Any table of a report, drawn as its `view` asks.
import { loadReport } from "../backend";
import { cells, type Report, type Table, texts } from "../report";
import { card, note, warnings } from "../ui/blocks";
import { type Child, h } from "../ui/dom";
import { dataTable, type TableOptions } from "../ui/table";

/** Commands in `backquotes` stand out. */
export function markedText(text: string): Child {
  return text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? h("code", {}, part) : part));
}

/** Rows of a heading and its text. */
export function prose(table: Table, render = markedText): HTMLElement {
  const rows = table.rows.map(([heading, text]) =>
    h("div", {}, h("dt", {}, String(heading ?? "")), h("dd", {}, render(String(text ?? "")))),
  );
  return h("dl", { class: "prose", "data-table": table.id }, rows);
}

export function proseCard(table: Table, title: Child = table.title, render = markedText): Child {
  return table.rows.length > 0 && card(title, prose(table, render), note(table.note));
}

export function tableCard(table: Table, options: TableOptions = {}, ...above: Child[]): Child {
  if (table.view === "labelled" || table.view === "prose") return proseCard(table);
  return (
    table.rows.length > 0 &&
    card(table.title, above, dataTable(table, { pageSize: 15, ...options }))
  );
}

/** The tables that are for people, and that the view has not drawn itself. */
export function otherTables(
  report: Report,
  drawn: (id: string) => boolean,
  options: TableOptions = {},
): Child {
  return report.tables
    .filter((table) => !table.hidden && !drawn(table.id))
    .map((table) => tableCard(table, options));
}

export function withRows(table: Table, name: string, value: string): Table {
  const read = texts(table, name);
  return { ...table, rows: table.rows.filter((row) => read(row) === value) };
}

export function distinct(table: Table, name: string): string[] {
  const read = cells(table, name);
  return [...new Set(table.rows.map((row) => String(read(row) ?? "")))];
}

export async function tablesView(): Promise<Child> {
  const report = await loadReport("");
  return [warnings(report.warnings), otherTables(report, () => false)];
}
