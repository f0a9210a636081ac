// Where a trace's time goes: its parts, the call tree, and simulated times.
import { loadReport, offline } from "../backend";
import { barChart } from "../charts/bars";
import { duration, percent } from "../format";
import { numbers, type Report, type Table, tableOf, texts } from "../report";
import type { Params } from "../route";
import type { Selection } from "../selection";
import { awaiting, card, note, warnings } from "../ui/blocks";
import { type Child, h, styled } from "../ui/dom";
import { treeTable } from "../ui/tree";
import { advice } from "./advice";
import { kernelInJob } from "./kernel_tables";
import { perfettoButton } from "./perfetto";
import { sourceName } from "./source";
import { otherTables, tableCard } from "./tables";

const PARTS: [type: string, label: string, colour: string][] = [
  ["computation_time", "Compute", "series-0"],
  ["exposed_comm_time", "Exposed communication", "series-1"],
  ["exposed_memcpy_time", "Exposed copies", "series-2"],
  ["idle_time", "Idle", "rule-strong"],
];
/** Here, or in another view of the job. */
const DRAWN =
  /^(gpu_timeline|(operator|range|module)_tree(_top)?|simulated|call_stacks|memory\w*|diagnosis\w*|findings|critical_path|step|phases)$/;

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

/** The tree of a rocprof-compute workload's PyTorch or Triton markers, down to the kernels. */
export function markerTree(table: Table, selection: Selection): Child {
  const kernel = texts(table, "Kernel_Name");
  const link = kernelInJob(selection);
  const tree = treeTable(
    { ...table, note: "Percent is of the time in this tree." },
    {
      nameColumn: "Name",
      columns: ["Percent", "Total", "Calls", "Dispatches"],
      firstDepth: 0,
      label: (row) => (kernel(row) ? link(kernel(row)) : undefined),
    },
  );
  return card(table.title, tree);
}

async function markerTrees(selection: Selection): Promise<Child> {
  const asked = { ...selection.query("member", "rank"), "list-operators": "true" };
  const { tables } = await loadReport("analyze", asked);
  return tables.map((table) =>
    table.id.endsWith("operator_tree")
      ? markerTree(table, selection)
      : !table.hidden && tableCard(table),
  );
}

function queryOf(selection: Selection): Params {
  return selection.query("member", "rank", "steps", "arch");
}

function operators(report: Report, selection: Selection, reveal?: string): Child {
  // A tree whose only row is the time outside it shows nothing.
  const trees = ["operator_tree", "range_tree"]
    .map((id) => tableOf(report, id))
    .filter((tree) => tree.rows.some((row) => numbers(tree, "Depth")(row) > 0));
  return [
    warnings(report.warnings, advice(selection)),
    timeline(tableOf(report, "gpu_timeline")),
    trees.map((tree) => card(tree.title, treeTable(tree, { reveal }))),
    !offline && trees[0]?.id !== "operator_tree" && awaiting(() => markerTrees(selection)),
    simulated(tableOf(report, "simulated")),
    otherTables(report, (id) => DRAWN.test(id), {
      render: { Kernel_Name: kernelInJob(selection) },
    }),
  ];
}

export function operatorsControls(selection: Selection): Child {
  return [
    h("span", { class: "spacer" }),
    perfettoButton(() => queryOf(selection), sourceName(selection.source)),
  ];
}

export function operatorsView(selection: Selection, params: URLSearchParams): Child {
  // Earlier links kept a forecast in this view.
  const to = params.get("to");
  if (to && !offline) location.replace(selection.link("what-if", { to }));
  return awaiting(async () =>
    operators(
      await loadReport("report", queryOf(selection)),
      selection,
      params.get("operator") ?? undefined,
    ),
  );
}
