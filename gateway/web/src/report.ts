// A report in the page's layout (gateway/web/page_json.h), and ways to read its tables.

export type Cell = string | number | boolean | null;
export type Row = Cell[];
export type Style = "plain" | "name" | "peak" | "change" | "nanoseconds" | "identifier" | "prose";

export interface Column {
  name: string;
  style: Style;
  hidden?: boolean;
}

export interface Table {
  id: string;
  title: string;
  columns: Column[];
  rows: Row[];
  note?: string;
  view?: string;
  hidden?: boolean;
  /** Set if `rows` is only a page. */
  total_rows?: number;
  shown_rows?: number;
}

export interface Report {
  tables: Table[];
  warnings: string[];
  /** The kernels' full names, and for each a short one that is distinct within the report. */
  names: string[];
  short_names: string[];
}

/** As it is sent, a kernel's cell is [N], for `names[N]`. */
export function spellNames(report: Report): Report {
  for (const table of report.tables) {
    table.columns.forEach(({ style }, index) => {
      if (style !== "name") return;
      for (const row of table.rows) {
        const cell: unknown = row[index];
        if (Array.isArray(cell)) row[index] = report.names[Number(cell[0])] ?? null;
      }
    });
  }
  return report;
}

/** The table, or one without rows. */
export function tableOf(report: Report, id: string): Table {
  return findTable(report, id) ?? { id, title: id, columns: [], rows: [], hidden: true };
}

/** Cells of a table's first row, by column. */
export function firstRow(table: Table): (name: string) => number {
  return (name) => numbers(table, name)(table.rows[0] ?? []);
}

export function findTable(report: Report, id: string): Table | undefined {
  return report.tables.find((table) => table.id === id);
}

export function hasColumn(table: Table, name: string): boolean {
  return table.columns.some((column) => column.name === name);
}

/** Reads a column by name; null in every row if the table lacks it. */
export function cells(table: Table, name: string): (row: Row) => Cell {
  const index = table.columns.findIndex((column) => column.name === name);
  return (row) => row[index] ?? null;
}

/** NaN where the cell is not a number. */
export function numbers(table: Table, name: string): (row: Row) => number {
  const read = cells(table, name);
  return (row) => {
    const cell = read(row);
    return typeof cell === "number" ? cell : NaN;
  };
}

export function texts(table: Table, name: string): (row: Row) => string {
  const read = cells(table, name);
  return (row) => String(read(row) ?? "");
}

export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}

/** The lowest and highest finite value. Spreading 100,000 values into Math.min would overflow. */
export function extent(values: Iterable<number>): [number, number] {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return [low, high];
}
