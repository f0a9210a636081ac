// Rows in tree order, with a column `Depth` that counts from 1, as a table whose branches fold.
import { hasColumn, numbers, type Row, type Table, texts } from "../report";
import { bar } from "./cells";
import { button } from "./controls";
import { type Child, fill, h, styled } from "./dom";
import { percent } from "../format";
import { dataTable } from "./table";

/** Branches with less of the time than this start folded. */
const OPEN_PERCENT = 10;

export function treeTable(table: Table): HTMLElement {
  const nameColumn = hasColumn(table, "Operator") ? "Operator" : "Range";
  const [depth, share, name] = [
    numbers(table, "Depth"),
    numbers(table, "Percent"),
    texts(table, nameColumn),
  ];
  const parents = new Set(
    table.rows.filter((row, i) => depth(table.rows[i + 1] ?? []) > depth(row)),
  );
  const open = new Set([...parents].filter((row) => share(row) >= OPEN_PERCENT));
  const host = h("div", { class: "tree" });

  const branch = (_: unknown, row: Row): Child => {
    const key = `branch ${table.rows.indexOf(row)}`;
    const toggle = (): void => {
      if (!open.delete(row)) open.add(row);
      draw();
      host.querySelector<HTMLElement>(`[data-key="${key}"]`)?.focus();
    };
    const handle = parents.has(row)
      ? button(open.has(row) ? "▾" : "▸", toggle, {
          class: "quiet",
          "aria-expanded": String(open.has(row)),
          "aria-label": name(row),
          "data-key": key,
        })
      : h("i");
    return styled(
      h(
        "span",
        { class: "branch" },
        handle,
        h("span", { class: "text", title: name(row) }, name(row)),
      ),
      { "padding-left": `${16 * (depth(row) - 1)}px` },
    );
  };
  const draw = (): void => {
    let foldedAt = Infinity;
    const rows = table.rows.filter((row) => {
      if (depth(row) > foldedAt) return false;
      foldedAt = open.has(row) ? Infinity : depth(row);
      return true;
    });
    const render = {
      [nameColumn]: branch,
      Percent: (_: unknown, row: Row) => bar(share(row) / 100, percent(share(row))),
    };
    fill(
      host,
      dataTable(
        { ...table, rows },
        {
          columns: [nameColumn, "Percent", "Sum(ns)", "Self(ns)", "Calls", "Kernels", "Host(ns)"],
          render,
          pageSize: 500,
          exported: table.rows,
        },
      ),
    );
  };
  draw();
  return host;
}
