// A table that sorts, searches, pages and exports. Only the rows in sight become elements.
import { counted, formatCell, headOf, shortName } from "../format";
import { pageWords } from "../page_words";
import type { Cell, Column, Row, Table } from "../report";
import { note } from "./blocks";
import { linkedCell, renderCell } from "./cells";
import { button } from "./controls";
import { toCsv } from "./csv";
import { type Child, download, fill, h } from "./dom";

/** The user's order and search, each only if there is one. */
export interface Arrangement {
  compare?: (a: Row, b: Row) => number;
  matches?: (row: Row) => boolean;
}

/** How far the user has turned a table, and by which column it is sorted. */
export interface TablePlace {
  page?: number;
  order?: { name: string; direction: number };
}

export interface TableOptions {
  pageSize?: number;
  /** The columns to show, in this order. By default, all that are not hidden. */
  columns?: string[];
  /** Draws the cells of named columns. Returning undefined gives the usual look. */
  render?: Record<string, (cell: Cell, row: Row) => Child>;
  /** A control in front of each row. */
  lead?: (row: Row) => Child;
  /** Links and buttons after each row. */
  actions?: (row: Row) => Child;
  /** The table starts there and keeps it up to date, so that one drawn in its stead can go on. */
  place?: TablePlace;
  heads?: Record<string, string>;
  /** By default, a table of several pages is. */
  searchable?: boolean;
  /** The rows of the CSV file, if the table holds only some. */
  exported?: Row[];
  /** Gives the rows to show, where they are more than a flat list. */
  arrange?: (arrangement: Arrangement) => Row[];
}

interface ShownColumn extends Column {
  index: number;
  numeric: boolean;
  fractional: boolean;
}

const collator = new Intl.Collator("en", { numeric: true });

function shownColumns(table: Table, names?: string[]): ShownColumn[] {
  const all = table.columns.map((column, index) => {
    const values = table.rows.map((row) => row[index]).filter((cell) => typeof cell === "number");
    const fractional = values.some((value) => !Number.isInteger(value));
    return {
      ...column,
      index,
      numeric:
        values.length > 0 ||
        (column.style === "plain" && table.rows.every((row) => row[index] === null)),
      fractional,
    };
  });
  if (!names) return all.filter((column) => !column.hidden);
  return names.flatMap((name) => all.filter((column) => column.name === name));
}

/** Nulls go last in both directions. */
function compareCells(a: Cell, b: Cell, direction: number): number {
  if (a === null || b === null) return Number(a === null) - Number(b === null);
  if (typeof a === "number" && typeof b === "number") return direction * (a - b);
  return direction * collator.compare(String(a), String(b));
}

export class DataTable {
  readonly element: HTMLElement;
  private readonly columns: ShownColumn[];
  private readonly pageSize: number;
  private readonly heads: HTMLElement[];
  private readonly body = h("tbody");
  private readonly position = h("span", { class: "muted", role: "status" });
  private readonly previous = button("‹", () => this.turn(-1), { "aria-label": "Previous page" });
  private readonly next = button("›", () => this.turn(1), { "aria-label": "Next page" });
  private rows: Row[];
  private page = 0;
  private search = "";
  private order?: { column: ShownColumn; direction: number };

  constructor(
    private readonly table: Table,
    private readonly options: TableOptions,
  ) {
    this.rows = table.rows;
    this.pageSize = options.pageSize ?? 40;
    this.columns = shownColumns(table, options.columns);
    this.heads = this.columns.map((column) =>
      h(
        "th",
        { scope: "col", class: column.numeric && "number" },
        button(options.heads?.[column.name] ?? headOf(column), () => this.sortBy(column)),
      ),
    );
    const { page = 0, order } = options.place ?? {};
    const column = this.columns.find(({ name }) => name === order?.name);
    this.page = page;
    if (order && column) this.setOrder(column, order.direction);
    const actions = options.actions && h("td");
    const lead = options.lead && h("td", { class: "lead" });
    const grid = h(
      "table",
      { "aria-label": table.title },
      h("thead", {}, h("tr", {}, lead, this.heads, actions)),
      this.body,
    );
    this.element = h(
      "div",
      { class: "data-table", "data-table": table.id },
      h("div", { class: "scroller" }, grid),
      this.footer(),
    );
    this.refresh();
  }

  /** Arranges the rows again, and stays on the page if it still exists. */
  refresh(): void {
    const { search, order } = this;
    const holds = (cell: Cell): boolean =>
      typeof cell === "string"
        ? [cell, shortName(cell)].some((text) => text.toLowerCase().includes(search))
        : String(cell) === search;
    const matches = search === "" ? undefined : (row: Row): boolean => row.some(holds);
    const compare =
      order &&
      ((a: Row, b: Row): number =>
        compareCells(
          a[order.column.index] ?? null,
          b[order.column.index] ?? null,
          order.direction,
        ));
    if (this.options.arrange) {
      this.rows = this.options.arrange({ compare, matches });
    } else {
      this.rows = this.table.rows.filter((row) => matches?.(row) ?? true);
      if (compare) this.rows.sort(compare);
    }
    this.page = Math.max(0, Math.min(this.page, Math.ceil(this.rows.length / this.pageSize) - 1));
    this.draw();
  }

  private footer(): HTMLElement {
    const paged = this.table.rows.length > this.pageSize;
    const search = h("input", {
      type: "search",
      placeholder: "Search rows",
      "aria-label": `Search ${this.table.title}`,
      oninput: () => {
        this.search = search.value.trim().toLowerCase();
        this.arrange();
      },
    });
    const save = (): void =>
      download(`${this.table.id}.csv`, toCsv(this.table, this.options.exported ?? this.rows));
    const { rows, total_rows: total = rows.length } = this.table;
    const part = `these ${formatCell(rows.length)} of ${counted(total, "row")}`;
    const cut = total > rows.length;
    return h(
      "footer",
      {},
      (this.options.searchable ?? paged) && search,
      note(pageWords(this.table.note ?? "")),
      cut && note(`Sorting, search and CSV cover ${part}.`),
      h("span", { class: "spacer" }),
      paged && [this.position, this.previous, this.next],
      button("CSV", save, {
        class: "quiet",
        title: cut ? `Download ${part}` : "Download every row and column",
      }),
    );
  }

  private turn(pages: number): void {
    this.page += pages;
    this.draw();
  }

  private sortBy(column: ShownColumn): void {
    const first = column.numeric && column.style !== "identifier" ? -1 : 1;
    this.setOrder(column, this.order?.column === column ? -this.order.direction : first);
    this.arrange();
  }

  private setOrder(column: ShownColumn, direction: number): void {
    this.order = { column, direction };
    this.heads.forEach((head, i) => {
      head.ariaSort =
        this.columns[i] !== column ? null : direction > 0 ? "ascending" : "descending";
    });
  }

  private arrange(): void {
    this.page = 0;
    this.refresh();
  }

  private drawRow(row: Row): HTMLElement {
    const { lead, render, actions } = this.options;
    const cells = this.columns.map((column) => {
      const cell = row[column.index] ?? null;
      const own = render && Object.hasOwn(render, column.name) ? render[column.name] : undefined;
      const content =
        own?.(cell, row) ??
        linkedCell(cell, column) ??
        renderCell(cell, column.style, column.fractional);
      return h("td", { class: column.numeric ? "number" : `is-${column.style}` }, content);
    });
    return h(
      "tr",
      {},
      lead && h("td", { class: "lead" }, lead(row)),
      cells,
      actions && h("td", {}, h("span", { class: "actions" }, actions(row))),
    );
  }

  private draw(): void {
    const { order, page } = this;
    Object.assign(this.options.place ?? {}, {
      page,
      order: order && { name: order.column.name, direction: order.direction },
    });
    const first = this.page * this.pageSize;
    const shown = this.rows.slice(first, first + this.pageSize);
    const none = h("td", { colspan: this.columns.length + 1, class: "muted" }, "No rows");
    fill(this.body, shown.length > 0 ? shown.map((row) => this.drawRow(row)) : h("tr", {}, none));
    const range = `${formatCell(first + Math.min(1, shown.length))}–${formatCell(first + shown.length)}`;
    this.position.textContent = `${range} of ${counted(this.rows.length, "row")}`;
    this.previous.disabled = this.page === 0;
    this.next.disabled = first + this.pageSize >= this.rows.length;
  }
}

export function dataTable(table: Table, options: TableOptions = {}): HTMLElement {
  return new DataTable(table, options).element;
}
