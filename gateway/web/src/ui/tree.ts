// Rows in tree order, with a column `Depth`, as a table whose branches fold. Sorting orders each
// row's children, and a search keeps the rows above what it finds.
import { percent } from "../format";
import { hasColumn, numbers, type Row, type Table, texts } from "../report";
import { bar } from "./cells";
import { button } from "./controls";
import { type Child, h, styled } from "./dom";
import { type Arrangement, DataTable } from "./table";

/** Branches with less of the time than this start folded. */
const OPEN_PERCENT = 10;
const USUAL_COLUMNS = ["Percent", "Sum(ns)", "Self(ns)", "Calls", "Kernels", "Host(ns)"];

export interface TreeOptions {
  /** By default `Operator`, or else `Range`. */
  nameColumn?: string;
  /** Those to show after the name. */
  columns?: string[];
  /** The `Depth` of the outermost rows, by default 1. A row with less stands among them. */
  firstDepth?: number;
  /** Rows of this name are opened up to, and marked. */
  reveal?: string;
  /** Draws a row's name. Returning undefined gives the usual look. */
  label?: (row: Row) => Child;
}

interface Branch {
  row: Row;
  level: number;
  children: Branch[];
}

function branchesOf(rows: Row[], levelOf: (row: Row) => number): Branch[] {
  const roots: Branch[] = [];
  const path: Branch[] = [];
  for (const row of rows) {
    const level = levelOf(row);
    const branch = { row, level: Math.max(0, level), children: [] };
    while ((path.at(-1)?.level ?? -1) >= branch.level) path.pop();
    (path.at(-1)?.children ?? roots).push(branch);
    if (level >= 0) path.push(branch);
  }
  return roots;
}

/** The rows that pass the test, and those above them. */
function withAncestors(
  branches: Branch[],
  test: (row: Row) => boolean,
  found = new Set<Row>(),
): Set<Row> {
  for (const { row, children } of branches) {
    const before = found.size;
    if (withAncestors(children, test, found).size > before || test(row)) found.add(row);
  }
  return found;
}

export function treeTable(table: Table, options: TreeOptions = {}): HTMLElement {
  const { nameColumn = hasColumn(table, "Operator") ? "Operator" : "Range", firstDepth = 1 } =
    options;
  const [depth, share] = [numbers(table, "Depth"), numbers(table, "Percent")];
  const [own, nested] = [texts(table, nameColumn), texts(table, `Nested_${nameColumn}`)];
  // What lies outside every range has only the second.
  const name = (row: Row): string => own(row) || nested(row);
  const level = (row: Row): number => depth(row) - firstDepth;
  const roots = branchesOf(table.rows, level);
  const parents = new Set(
    table.rows.filter((row, i) => level(row) >= 0 && depth(table.rows[i + 1] ?? []) > depth(row)),
  );
  const open = withAncestors(
    roots,
    (row) => share(row) >= OPEN_PERCENT || name(row) === options.reveal,
  );
  const positions = new Map(table.rows.map((row, i) => [row, i]));
  let searching = false;

  const arrange = ({ compare, matches }: Arrangement): Row[] => {
    const found = matches && withAncestors(roots, matches);
    searching = found !== undefined;
    const list = (branches: Branch[]): Row[] =>
      (compare ? [...branches].sort((a, b) => compare(a.row, b.row)) : branches)
        .filter(({ row }) => found?.has(row) ?? true)
        .flatMap(({ row, children }) => [
          row,
          ...(searching || open.has(row) ? list(children) : []),
        ]);
    return list(roots);
  };
  const handle = (row: Row): HTMLElement => {
    if (!parents.has(row) || searching) return h("i");
    const key = `branch ${positions.get(row) ?? ""}`;
    const toggle = (): void => {
      if (!open.delete(row)) open.add(row);
      rows.refresh();
      rows.element.querySelector<HTMLElement>(`[data-key="${key}"]`)?.focus();
    };
    return button(open.has(row) ? "▾" : "▸", toggle, {
      class: "quiet",
      "aria-expanded": String(open.has(row)),
      "aria-label": name(row),
      "data-key": key,
    });
  };
  const branch = (_: unknown, row: Row): Child => {
    const tag = name(row) === options.reveal ? "mark" : "span";
    const label = options.label?.(row) ?? h(tag, { class: "text", title: name(row) }, name(row));
    return styled(h("span", { class: "branch" }, handle(row), label), {
      "padding-left": `${16 * Math.max(0, level(row))}px`,
    });
  };
  const rows = new DataTable(table, {
    columns: [nameColumn, ...(options.columns ?? USUAL_COLUMNS)],
    render: {
      [nameColumn]: branch,
      Percent: (_, row) => bar(share(row) / 100, percent(share(row))),
    },
    pageSize: 500,
    searchable: true,
    exported: table.rows,
    arrange,
  });
  return h("div", { class: "tree" }, rows.element);
}
