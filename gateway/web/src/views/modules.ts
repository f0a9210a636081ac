// Which part of a PyTorch program launched the kernels: by nn.Module, and by Python call stack.
import { loadReport } from "../backend";
import { mergeStacks, type Stack } from "../flame/frames";
import { flameGraph } from "../flame/graph";
import { fileOf, isOfPytorch, shortFunction } from "../flame/python_names";
import { percent } from "../format";
import { cells, numbers, type Table, tableOf, texts } from "../report";
import { navigate } from "../route";
import type { Selection } from "../selection";
import { awaiting, card, emptyState, warnings } from "../ui/blocks";
import { bar } from "../ui/cells";
import { type Choice, segmented, toolbar } from "../ui/controls";
import { type Child, h } from "../ui/dom";
import { dataTable } from "../ui/table";
import { treeTable } from "../ui/tree";

/** Between the names in the columns Path and Call_Stack. */
const SEPARATOR = " > ";
const ALL_KERNELS = "all kernels";
const PASSES: Choice[] = [
  ["", "both"],
  ["forward", "forward"],
  ["backward", "backward"],
];
const FUNCTIONS: Choice[] = [
  ["", "outside PyTorch"],
  ["all", "all"],
];
const NO_STACK = "(no call stack)";

function modules(table: Table, marked: string | undefined): Child {
  const [path, name, own] = [
    texts(table, "Path"),
    texts(table, "Module"),
    numbers(table, "Self(ns)"),
  ];
  const stacks = table.rows.map((row) => ({
    names: (path(row) || name(row)).split(SEPARATOR),
    nanoseconds: own(row),
  }));
  return card(
    table.title,
    flameGraph(mergeStacks(ALL_KERNELS, stacks), {
      label: "modules",
      search: marked,
      familyOf: (module) => module.replace(/_\d+$/, ""),
    }),
    treeTable(table, {
      nameColumn: "Module",
      columns: ["Percent", "Sum(ns)", "Self(ns)", "Backward(ns)", "Calls", "Kernels", "Host(ns)"],
      reveal: marked,
    }),
  );
}

function callStacks(all: Table, params: URLSearchParams): Child {
  const [stack, backward] = [texts(all, "Call_Stack"), cells(all, "Backward")];
  const [time, share] = [numbers(all, "Sum(ns)"), numbers(all, "Percent")];
  const [marked, pass] = [params.get("function") ?? undefined, params.get("pass") ?? ""];
  const functions = params.get("functions") ?? "";
  const rows = all.rows.filter((row) => pass === "" || backward(row) === (pass === "backward"));
  const isShown = (name: string): boolean =>
    functions === "all" || name === marked || !isOfPytorch(name);
  const stacks = rows.map((row): Stack => ({
    names: stack(row) ? stack(row).split(SEPARATOR).filter(isShown) : [NO_STACK],
    nanoseconds: time(row),
  }));
  return card(
    all.title,
    toolbar(
      segmented("Functions", FUNCTIONS, functions, (value) => navigate({ functions: value })),
      all.rows.some((row) => backward(row) === true) &&
        segmented("Pass", PASSES, pass, (value) => navigate({ pass: value })),
    ),
    flameGraph(mergeStacks(pass ? `all ${pass} kernels` : ALL_KERNELS, stacks), {
      label: "call stacks",
      search: marked,
      familyOf: fileOf,
      textOf: shortFunction,
    }),
    dataTable(
      {
        ...all,
        rows,
        note: "Function is the innermost one outside PyTorch. Point at it for the whole stack.",
      },
      {
        columns: ["Function", "Innermost", "Percent", "Sum(ns)", "Kernels", "Backward"],
        pageSize: 10,
        render: {
          Function: (name, row) =>
            h(
              "span",
              { class: "text", title: stack(row).replaceAll(SEPARATOR, "\n") },
              shortFunction(String(name ?? NO_STACK)),
            ),
          Innermost: (name) =>
            name !== null &&
            h("span", { class: "text", title: String(name) }, shortFunction(String(name))),
          Percent: (_, row) => bar(share(row) / 100, percent(share(row))),
        },
      },
    ),
  );
}

export function modulesView(selection: Selection, params: URLSearchParams): Child {
  return awaiting(async () => {
    const report = await loadReport("report", selection.query("member", "rank", "arch"));
    const [tree, stacks] = [tableOf(report, "module_tree"), tableOf(report, "call_stacks")];
    const cards = [
      tree.rows.length > 0 && modules(tree, params.get("module") ?? undefined),
      stacks.rows.length > 0 && callStacks(stacks, params),
    ];
    return [
      warnings(report.warnings),
      // What a link asks for comes first.
      params.has("function") ? cards.reverse() : cards,
      !cards.some(Boolean) &&
        emptyState(
          "No modules or call stacks were recorded",
          "Record a PyTorch program with ",
          h("code", {}, "with_stack=True"),
          " to see which of them launch its kernels.",
        ),
    ];
  });
}
