// Every series, what regressed in it, and its runs with their change points.
import { loadReport, offline } from "../backend";
import { counted } from "../format";
import { cells, numbers, type Report, type Row, type Table, tableOf, texts } from "../report";
import { linkHere, linkTo, pick } from "../route";
import { linkToJob, teamParam } from "../selection";
import { awaiting, badge, emptyState, warnings } from "../ui/blocks";
import { kernelName } from "../ui/cells";
import { textFilter } from "../ui/controls";
import { type Child, h } from "../ui/dom";
import type { TableOptions } from "../ui/table";
import { acceptButton, undoButton } from "./acceptance";
import { filterChips, labelFilter, scopeOf, teamFilter, timeFilter } from "./job_filters";
import { minuteOf } from "./job_table";
import { changedLabelChips, labelChips } from "./labels";
import { seriesCharts } from "./series_charts";
import { filters, jobLink } from "./source";
import { distinct, proseCard, tableCard, withRows } from "./tables";

/** A change needs two runs on each side (analysis/fleet/regressions.cc). */
const FEWEST_RUNS = 4;

/** The links that the tables of this view share. */
function linksIn(table: Table): NonNullable<TableOptions["render"]> {
  const [job, team] = [texts(table, "Job"), texts(table, "Team")];
  const toJob = (name: unknown, row: Row): Child => jobLink(String(name), team(row));
  return {
    Series: (name, row) =>
      offline
        ? undefined
        : h(
            "a",
            { class: "long", href: linkHere({ series: String(name), team: team(row) }) },
            String(name),
          ),
    Job: toJob,
    Latest_Job: toJob,
    Kernel_Name: (kernel, row) =>
      typeof kernel === "string" && job(row) && !offline
        ? kernelName(kernel, linkToJob({ source: `job:${job(row)}`, team: team(row), kernel }))
        : undefined,
  };
}

/** Those that began before the chosen time are open all the same. */
function allOpen(report: Report): { open: Table; isEarlier: (row: Row) => boolean } {
  const recent = tableOf(report, "regressions");
  const earlier = new Set(tableOf(report, "earlier_regressions").rows);
  return {
    open: { ...recent, note: undefined, rows: [...recent.rows, ...earlier] },
    isEarlier: (row) => earlier.has(row),
  };
}

function openRegressions(report: Report, team: string[]): Child {
  const { open: table, isEarlier } = allOpen(report);
  const text = (name: string, row: Row): string => texts(table, name)(row);
  const why = (row: Row): string =>
    linkTo("compare", {
      source: [`job:${text("Previous_Job", row)}`, `job:${text("Job", row)}`],
      team: teamParam(text("Team", row)),
    });
  const links = linksIn(table);
  return tableCard(table, {
    columns: ["Series", ...team, "Job", "Kernel_Name", "Change(%)", "Job_Change(%)"].concat(
      "GPU_Hours_Lost",
      "Labels_Changed",
      offline ? "Previous_Job" : [],
    ),
    heads: { Job: "First slow job" },
    render: {
      ...links,
      Job: (name, row) => [
        links.Job?.(name, row),
        isEarlier(row) && h("small", {}, "before the chosen time"),
      ],
      Kernel_Name: (name, row) =>
        name === null ? text("Cause", row) : links.Kernel_Name?.(name, row),
      Labels_Changed: (_, row) => changedLabelChips(cells(table, "Labels_Changed_JSON")(row)),
    },
    actions: (row) => !offline && [h("a", { href: why(row) }, "Why?"), acceptButton(table, row)],
  });
}

function acceptances(table: Table, team: string[]): Child {
  const links = linksIn(table);
  return tableCard(table, {
    columns: ["Series", ...team, "Job", "Kernel_Name", "Change(%)"],
    heads: { Kernel_Name: "What" },
    render: {
      ...links,
      Kernel_Name: (name, row) =>
        name === null
          ? texts(table, "Cause")(row) || "everything up to this job"
          : links.Kernel_Name?.(name, row),
    },
    actions: (row) => undoButton(table, row),
  });
}

/** Teams may each have a series of one name, and those have nothing to do with one another. */
function eachTeamsSeries(report: Report): Child {
  const history = tableOf(report, "history");
  const teams = history.rows.length > 0 ? distinct(history, "Team") : [];
  return teams.map((team) => {
    const own = (table: Table): Table => withRows(table, "Team", team);
    const runs = own(history);
    return [
      teams.length > 1 && h("h2", { class: "section" }, `Team ${team}`),
      seriesCharts({
        runs,
        kernels: own(tableOf(report, "kernel_history")),
        open: own(allOpen(report).open),
        accepted: own(tableOf(report, "accepted")),
      }),
      tableCard(
        { ...runs, rows: [...runs.rows].reverse() },
        {
          heads: { Time: "Time (UTC)" },
          render: {
            ...linksIn(runs),
            Time: minuteOf,
            Labels: (_, row) => labelChips(cells(runs, "Labels_JSON")(row)),
          },
        },
      ),
    ];
  });
}

/** `someRuns` says that a filter hides runs, and so perhaps the change. */
function seriesList(table: Table, team: string[], someRuns: boolean): Child {
  const [runs, incomplete] = [numbers(table, "Runs"), numbers(table, "Incomplete_Runs")];
  const calm = (row: Row): Child => {
    if (someRuns) return badge("none in these runs");
    return runs(row) - incomplete(row) < FEWEST_RUNS
      ? badge("too few runs")
      : badge("steady", "good");
  };
  return tableCard(table, {
    columns: ["Series", ...team, "Open_Regressions", "Runs", "Latest_Job"].concat(
      "Latest_Time",
      "Elapsed(ns)",
    ),
    render: {
      ...linksIn(table),
      Latest_Time: (time) => String(time).slice(0, 10),
      Open_Regressions: (count, row) =>
        count === 0 ? calm(row) : badge(counted(Number(count), "regression"), "bad"),
    },
  });
}

export function historyView(params: URLSearchParams): Child {
  const content = async (): Promise<Child> => {
    const asked = { ...scopeOf(params), ...pick(params, "series", "between") };
    const report = await loadReport("regressions", asked);
    const [all, between] = [tableOf(report, "series"), tableOf(report, "between")];
    if (all.rows.length === 0) {
      return [
        warnings(report.warnings),
        emptyState(
          "No series here",
          "Runs that should be alike share a label: ",
          h("code", {}, "purlin push --label series=NAME"),
          ".",
        ),
      ];
    }
    const team = distinct(all, "Team").length > 1 ? ["Team"] : [];
    const ofOneName = tableOf(report, "history").rows.length > 0;
    return [
      warnings(report.warnings),
      proseCard(tableOf(report, "findings")),
      tableCard(between, { render: linksIn(between) }),
      openRegressions(report, team),
      acceptances(tableOf(report, "accepted"), team),
      ofOneName
        ? eachTeamsSeries(report)
        : seriesList(all, team, params.has("label") || params.has("until")),
    ];
  };
  return [
    filters(
      textFilter("Series", "series", "all", 16),
      teamFilter(),
      timeFilter("Changes of"),
      labelFilter("gpu=MI300X"),
      textFilter("Between", "between", "rocm=7.0,rocm=7.1", 20),
    ),
    filterChips(params),
    awaiting(content),
  ];
}
