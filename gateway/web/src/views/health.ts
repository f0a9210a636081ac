// What has arrived, and what is stuck.
import { loadReport } from "../backend";
import { columnChart } from "../charts/bars";
import { formatCell, quantity } from "../format";
import { firstRow, numbers, tableOf, texts } from "../report";
import { awaiting, card, emptyState, figures } from "../ui/blocks";
import type { Child } from "../ui/dom";
import { jobColumns } from "./jobs";
import { tableCard } from "./tables";

export function healthView(): Child {
  return awaiting(async () => {
    const report = await loadReport("health");
    const total = firstRow(tableOf(report, "health"));
    const [arrivals, troubled] = [tableOf(report, "arrivals"), tableOf(report, "jobs")];
    const [day, jobs, ranks] = [
      texts(arrivals, "Day"),
      numbers(arrivals, "Jobs"),
      numbers(arrivals, "Ranks"),
    ];
    const columns = arrivals.rows.map((row) => ({
      label: day(row).slice(5),
      value: jobs(row),
      title: day(row),
      facts: [
        ["Jobs", formatCell(jobs(row))],
        ["Ranks", formatCell(ranks(row))],
      ] as [string, string][],
    }));
    return [
      tableCard(tableOf(report, "troubles")),
      figures(
        ...["Done", "Open", "Merging", "Failed"].map((state): [string, string] => [
          state,
          formatCell(total(state)),
        ]),
        ["Short of ranks", formatCell(total("Missing_Ranks"))],
        ["Stored", quantity(total("Stored_Bytes"), "B")],
      ),
      card(arrivals.title, columnChart("Jobs stored each day", "Jobs", columns)),
      tableCard(troubled, jobColumns(troubled)) ||
        emptyState("Nothing is stuck", "Every job is merged, with all its ranks."),
      tableCard(tableOf(report, "workers")),
      tableCard(tableOf(report, "replacements")),
    ];
  });
}
