// What has arrived, and what is stuck.
import { loadReport } from "../backend";
import { columnChart } from "../charts/bars";
import { formatCell, quantity } from "../format";
import { firstRow, numbers, type Table, tableOf, texts } from "../report";
import { pick } from "../route";
import { awaiting, card, emptyState, figures, warnings } from "../ui/blocks";
import { toolbar } from "../ui/controls";
import type { Child } from "../ui/dom";
import { linkToJobs } from "../ui/links";
import { teamFilter } from "./job_filters";
import { jobColumns } from "./job_table";
import { jobLink } from "./source";
import { markedText, tableCard } from "./tables";

/** A table whose rows may name a job, and say what to do. */
function remedies(table: Table): Child {
  return tableCard(table, {
    heads: { Missing: "Ranks", Remedy: "What to do" },
    render: {
      Job: (name, row) => jobLink(String(name), texts(table, "Team")(row)),
      Remedy: (text) => markedText(String(text)),
    },
  });
}

export function healthView(params: URLSearchParams): Child {
  const content = awaiting(async () => {
    const report = await loadReport("health", {}, { fresh: true });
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
      warnings(report.warnings),
      remedies(tableOf(report, "troubles")),
      figures(
        ...["Done", "Open", "Merging", "Failed"].map((state): [string, Child] => [
          state,
          linkToJobs(
            formatCell(total(state)),
            { ...pick(params, "team"), state: state.toLowerCase() },
            "List these jobs",
          ),
        ]),
        ["Short of ranks", formatCell(total("Missing_Ranks"))],
        ["Stored", quantity(total("Stored_Bytes"), "B")],
      ),
      remedies(tableOf(report, "missing_ranks")),
      card(arrivals.title, columnChart("Jobs stored each day", "Jobs", columns)),
      tableCard(troubled, jobColumns(troubled)) ||
        emptyState("Nothing is stuck", "Every job is merged, with all its ranks."),
      tableCard(tableOf(report, "workers")),
      remedies(tableOf(report, "replacements")),
    ];
  });
  return [toolbar(teamFilter()), content];
}
