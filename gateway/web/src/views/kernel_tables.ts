// The overview's tables of kernels and dispatches, and its chart of their durations.
import { offline } from "../backend";
import { columnChart } from "../charts/bars";
import { counted, duration, formatCell, percent, shortName } from "../format";
import { chosenIn } from "../kernel_choice";
import { type Cell, numbers, type Row, type Table, texts } from "../report";
import { linkHere, navigate, type Params } from "../route";
import { OF_BASELINE, onlyKernel, type Selection } from "../selection";
import { card, fold, note } from "../ui/blocks";
import { bar, kernelName } from "../ui/cells";
import { button } from "../ui/controls";
import { type Child, h } from "../ui/dom";
import { dataTable } from "../ui/table";
import type { Side } from "./baseline";
import { tableCard } from "./tables";

/** How many dispatches are loaded at a time. */
export const DISPATCH_PAGE = 1000;
const TIMES = ["Sum(ns)", "Mean(ns)", "Median(ns)"];

/** Within a job, a kernel's name leads to that kernel's own times and counters. */
export function kernelInJob(selection: Selection): (name: Cell) => Child {
  return (name) =>
    typeof name === "string"
      ? kernelName(name, offline ? undefined : selection.link("overview", onlyKernel(name)))
      : undefined;
}

export function topKernels(table: Table, side: Side): Child {
  const name = texts(table, "Kernel_Name");
  const chosen = new Set(chosenIn(table));
  const choose = (names: string[]): Params =>
    side === "job"
      ? onlyKernel(...names)
      : { [`${OF_BASELINE}kernel-name`]: names, [`${OF_BASELINE}kernel`]: undefined };
  const tick = (row: Row): Child => {
    const others = [...chosen].filter((each) => each !== name(row));
    return h("input", {
      type: "checkbox",
      checked: chosen.has(name(row)),
      disabled: offline,
      "aria-label": `Choose ${shortName(name(row))}`,
      "data-key": `${side} ${name(row)}`,
      onchange: () => navigate(choose(chosen.has(name(row)) ? others : [...others, name(row)])),
    });
  };
  const link = (_: Cell, row: Row): Child => {
    const isAlone = chosen.size === 1 && chosen.has(name(row));
    return kernelName(
      name(row),
      offline ? undefined : linkHere(choose(isAlone ? [] : [name(row)])),
    );
  };
  const time = (cell: Cell): Child => (typeof cell === "number" ? duration(cell) : undefined);
  return tableCard(
    table,
    {
      pageSize: 10,
      columns: ["Index", "Kernel_Name", "Percent", "Count", ...TIMES, "Counters(%)"],
      heads: {
        Index: "#",
        Kernel_Name: "Kernel",
        "Sum(ns)": "Total",
        "Mean(ns)": "Mean",
        "Median(ns)": "Median",
      },
      lead: offline && chosen.size === 0 ? undefined : tick,
      render: {
        Kernel_Name: link,
        Percent: (share) =>
          typeof share === "number" ? bar(share / 100, percent(share)) : undefined,
        ...Object.fromEntries(TIMES.map((column) => [column, time])),
      },
    },
    chosen.size > 0 &&
      note(
        `The verdict, durations and metrics are of ${formatCell(chosen.size)} of these ${counted(table.rows.length, "kernel")}.`,
      ),
  );
}

export function dispatches(table: Table, params: URLSearchParams, narrowed: boolean): Child {
  const offset = Number(params.get("offset")) || 0;
  const total = table.total_rows ?? table.rows.length;
  const turn = (to: number): void => navigate({ offset: String(to) });
  const more =
    !offline &&
    total > DISPATCH_PAGE &&
    h(
      "div",
      { class: "actions" },
      h(
        "span",
        { class: "muted" },
        `${formatCell(offset + 1)}–${formatCell(offset + table.rows.length)} of ${formatCell(total)} are loaded`,
      ),
      button("Earlier", () => turn(Math.max(0, offset - DISPATCH_PAGE)), {
        class: "small",
        disabled: offset === 0,
        "data-key": "earlier",
      }),
      button("Later", () => turn(offset + DISPATCH_PAGE), {
        class: "small",
        disabled: offset + DISPATCH_PAGE >= total,
        "data-key": "later",
      }),
    );
  return (
    table.rows.length > 0 &&
    fold(
      `${table.title} (${formatCell(total)})`,
      () => [
        narrowed &&
          note("This list has the dispatches of every kernel, and not only of the chosen ones."),
        more,
        dataTable(table, { pageSize: 15 }),
      ],
      params.has("offset") || params.has("dispatch"),
    )
  );
}

export function histogram(table: Table): Child {
  const [from, to, count, sum] = [
    numbers(table, "From(ns)"),
    numbers(table, "To(ns)"),
    numbers(table, "Count"),
    numbers(table, "Sum(ns)"),
  ];
  const bins = table.rows.map((row) => ({
    label: duration(from(row)),
    value: count(row),
    title: `${duration(from(row))} to ${duration(to(row))}`,
    facts: [
      ["Launches", formatCell(count(row))],
      ["Total time", duration(sum(row))],
    ] as [string, string][],
  }));
  return (
    bins.length > 1 && card(table.title, columnChart("Launches by duration", "Launches", bins))
  );
}
