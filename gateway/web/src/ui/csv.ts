import type { Cell, Row, Table } from "../report";

function csvField(cell: Cell): string {
  if (typeof cell !== "string") return String(cell ?? "");
  // A spreadsheet would run text that starts like a formula.
  const text = /^\s*[=+\-@]|^[\t\r]/.test(cell) ? `'${cell}` : cell;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** Every column, with full names and numbers. The byte-order mark tells Excel that it is UTF-8. */
export function toCsv(table: Table, rows: Row[]): Blob {
  const lines = [table.columns.map((column) => column.name), ...rows].map(
    (row) => `${row.map(csvField).join(",")}\n`,
  );
  return new Blob(["\ufeff", ...lines], { type: "text/csv" });
}
