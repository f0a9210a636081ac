// Where the GPU hours go, and why some are lost.
import { loadReport, offline } from "../backend";
import { barChart } from "../charts/bars";
import { formatCell, percent, shortName, threeDigits } from "../format";
import {
  firstRow,
  hasColumn,
  numbers,
  type Report,
  type Row,
  type Table,
  tableOf,
  texts,
} from "../report";
import type { Params } from "../route";
import { linkToJob } from "../selection";
import { awaiting, card, emptyState, figures, note, warnings } from "../ui/blocks";
import { type Choice, choiceFilter } from "../ui/controls";
import { type Child, h } from "../ui/dom";
import { jobsWith, linkToJobs } from "../ui/links";
import { dataTable } from "../ui/table";
import { filterChips, labelFilter, scopeOf, teamFilter, timeFilter } from "./job_filters";
import { filters, jobLink } from "./source";
import { withRows } from "./tables";

const GROUPS = ["family", "team", "series", "user", "partition", "gpu", "job"].map((by): Choice => [
  by,
  by,
]);
/** The filter of the list of jobs for each kind of group that is no label. */
const JOB_FILTERS = new Map([
  ["kernel", "kernel-name"],
  ["family", "family"],
  ["team", "team"],
  ["gpu", "gpu"],
  ["cause", "cause"],
]);
const MOST_BARS = 12;

/** Where a row of `top` leads: to the jobs whose hours it adds up. */
function groupLinks(table: Table, by: string, scope: Params): (row: Row) => string | undefined {
  const [group, team] = [texts(table, "Group"), texts(table, "Team")];
  const filter = JOB_FILTERS.get(by);
  return (row) => {
    if (offline || group(row) === "") return undefined;
    if (by === "job") return linkToJob({ source: `job:${group(row)}`, team: team(row) });
    const label = `${by.replace(/^label:/, "")}=${group(row)}`;
    return jobsWith({
      ...scope,
      ...(team(row) ? { team: team(row) } : {}),
      ...(filter ? { [filter]: group(row) } : { label: [scope.label ?? [], label].flat() }),
      sort: "hours",
    });
  };
}

/** A chart of the first rows, and the table of them all. */
function groupCard(
  table: Table,
  link: (row: Row) => string | undefined,
  bars: [name: string, hours: (row: Row) => number][],
  ...above: Child[]
): HTMLElement {
  const [group, team] = [texts(table, "Group"), texts(table, "Team")];
  const teams = table.columns.some(({ name, hidden }) => name === "Team" && !hidden);
  const name = (row: Row): string => shortName(group(row)) || "(none)";
  const top = table.rows.slice(0, MOST_BARS).filter((row) => numbers(table, "Percent")(row) >= 0.1);
  const chart = barChart(
    table.title,
    top.map((row) => (teams && team(row) ? `${name(row)} (${team(row)})` : name(row))),
    bars.map(([title, hours]) => ({ name: title, values: top.map(hours) })),
    { unit: "GPU hours", stacked: true, links: top.map(link) },
  );
  const others = table.columns
    .filter((column) => !column.hidden && column.name !== "Group" && column.name !== "Team")
    .map((column) => column.name);
  const list = dataTable(table, {
    pageSize: 15,
    columns: ["Group", ...(teams ? ["Team"] : []), ...others],
    render: {
      Group: (_, row) => h("a", { class: "long", title: group(row), href: link(row) }, name(row)),
      Worst_Job: (job, row) => jobLink(String(job), texts(table, "Worst_Job_Team")(row)),
    },
  });
  return card(table.title, above, top.length > 0 && chart, list);
}

function causeCard(report: Report, scope: Params): Child {
  const table = { ...tableOf(report, "top"), id: "lost" };
  const [lost] = withRows(tableOf(report, "findings"), "Heading", "Lost").rows;
  const verdict = note(String(lost?.[1] ?? ""));
  if (table.rows.length === 0) return card(table.title, verdict);
  const hours = numbers(table, "GPU_Hours");
  return groupCard(table, groupLinks(table, "cause", scope), [["Lost", hours]], verdict);
}

function hoursCard(table: Table, by: string, scope: Params): Child {
  const hours = numbers(table, "GPU_Hours");
  const recoverable = (row: Row): number => numbers(table, "Recoverable_Hours")(row) || 0;
  const link = groupLinks(table, by, scope);
  if (!table.rows.some(recoverable)) return groupCard(table, link, [["GPU hours", hours]]);
  return groupCard(table, link, [
    ["Needed, or not known", (row) => hours(row) - recoverable(row)],
    ["Recoverable at the roofline", recoverable],
  ]);
}

export function fleetView(params: URLSearchParams): Child {
  const [scope, by] = [scopeOf(params), params.get("by") ?? "kernel"];
  const content = async (): Promise<Child> => {
    const [groups, causes] = await Promise.all([
      loadReport("top", { ...scope, by, limit: "5000" }),
      loadReport("top", { ...scope, causes: "true" }),
    ]);
    const problems = warnings([...new Set([...groups.warnings, ...causes.warnings])]);
    const total = firstRow(tableOf(groups, "fleet"));
    if (!(total("Jobs") > 0))
      return [problems, emptyState("No GPU time here", "No stored job with timings matches.")];
    // A file has only one of the two reports.
    const isOfCauses = (report: Report): boolean => hasColumn(tableOf(report, "top"), "Worst_Job");
    return [
      problems,
      figures(
        ["GPU hours", threeDigits(total("GPU_Hours"))],
        ["In kernels", threeDigits(total("Kernel_Hours"))],
        ["Lost, at most", threeDigits(total("Lost_Hours"))],
        ["Recoverable, at most", threeDigits(total("Recoverable_Hours"))],
        ["Observed", percent(total("Observed(%)"))],
        ["Jobs", linkToJobs(formatCell(total("Jobs")), scope, "List these jobs")],
      ),
      isOfCauses(causes) && causeCard(causes, scope),
      !isOfCauses(groups) && hoursCard(tableOf(groups, "top"), by, scope),
    ];
  };
  return [
    filters(
      choiceFilter("Group by", "by", [["", "kernel"], ...GROUPS]),
      teamFilter(),
      timeFilter(),
      labelFilter("partition=mi300"),
    ),
    filterChips(params),
    awaiting(content),
  ];
}
