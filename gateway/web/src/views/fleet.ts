// Where the GPU hours go.
import { loadReport } from "../backend";
import { barChart } from "../charts/bars";
import { formatCell, percent, shortName, threeDigits } from "../format";
import { firstRow, numbers, tableOf, texts } from "../report";
import { pick } from "../route";
import { awaiting, card, emptyState, figures, warnings } from "../ui/blocks";
import { type Choice, choiceFilter, textFilter } from "../ui/controls";
import type { Child } from "../ui/dom";
import { filters } from "./source";
import { tableCard } from "./tables";

export const AGES: Choice[] = [
  ["", "all time"],
  ["1d", "last day"],
  ["7d", "last week"],
  ["30d", "last 30 days"],
  ["365d", "last year"],
];
const GROUPS = ["family", "team", "series", "user", "partition", "gpu", "job"].map((by): Choice => [
  by,
  by,
]);

export function fleetView(params: URLSearchParams): Child {
  const content = async (): Promise<Child> => {
    const report = await loadReport("top", {
      ...pick(params, "by", "since", "label"),
      limit: "5000",
    });
    const table = tableOf(report, "top");
    if (table.rows.length === 0)
      return [
        warnings(report.warnings),
        emptyState("No GPU time here", "No stored job with timings matches."),
      ];
    const total = firstRow(tableOf(report, "fleet"));
    const [group, hours, recoverable] = [
      texts(table, "Group"),
      numbers(table, "GPU_Hours"),
      numbers(table, "Recoverable_Hours"),
    ];
    const top = table.rows.slice(0, 12).filter((row) => numbers(table, "Percent")(row) >= 0.1);
    const series = [
      {
        name: "Needed, or not known",
        values: top.map((row) => hours(row) - (recoverable(row) || 0)),
      },
      { name: "Recoverable at the roofline", values: top.map((row) => recoverable(row) || 0) },
    ];
    return [
      warnings(report.warnings),
      figures(
        ["GPU hours", threeDigits(total("GPU_Hours"))],
        ["In kernels", threeDigits(total("Kernel_Hours"))],
        ["Recoverable, at most", threeDigits(total("Recoverable_Hours"))],
        ["Observed", percent(total("Observed(%)"))],
        ["Jobs", formatCell(total("Jobs"))],
      ),
      card(
        "The costliest",
        barChart(
          table.title,
          top.map((row) => shortName(group(row)) || "(none)"),
          series,
          { unit: "GPU hours", stacked: true },
        ),
      ),
      tableCard(table),
    ];
  };
  return [
    filters(
      choiceFilter("Group by", "by", [["", "kernel"], ...GROUPS]),
      choiceFilter("Time", "since", AGES),
      textFilter("Label", "label", "partition=mi300", 18),
    ),
    awaiting(content),
  ];
}
