// Every series, what regressed in it, and its runs with their change points.
import { loadReport, offline, request } from "../backend";
import { historyChart, type RunPoint } from "../charts/history";
import { counted, shortName } from "../format";
import { cells, numbers, type Report, type Row, type Table, tableOf, texts } from "../report";
import { linkHere, linkTo, pick } from "../route";
import { awaiting, badge, card, columns, dialog, emptyState, warnings } from "../ui/blocks";
import { button, choiceFilter, textFilter } from "../ui/controls";
import { type Child, h } from "../ui/dom";
import { AGES } from "./fleet";
import { filters, jobLink, teamParam } from "./source";
import { distinct, proseCard, tableCard, withRows } from "./tables";

function seriesLink(table: Table): (name: unknown, row: Row) => Child {
  const team = texts(table, "Team");
  return (name, row) =>
    !offline
      ? h("a", { href: linkHere({ series: String(name), team: team(row) }) }, String(name))
      : undefined;
}

function acceptButton(job: string, team: string): HTMLElement {
  const accept = (): void => {
    request("accept", { job, team: teamParam(team) }, "POST").then(
      () => window.dispatchEvent(new Event("hashchange")),
      (error: unknown) => dialog("Not accepted", error instanceof Error ? error.message : ""),
    );
  };
  return button("Accept", accept, {
    class: "small",
    title: "Make this the new normal of the series",
  });
}

function openRegressions(table: Table): Child {
  const [job, previous, team] = [
    texts(table, "Job"),
    texts(table, "Previous_Job"),
    texts(table, "Team"),
  ];
  const why = (row: Row): string =>
    linkTo("compare", {
      source: [`job:${previous(row)}`, `job:${job(row)}`],
      team: teamParam(team(row)),
    });
  return tableCard(
    { ...table, note: undefined },
    {
      columns: [
        "Series",
        "Job",
        "Kernel_Name",
        "Change(%)",
        "Job_Change(%)",
        "GPU_Hours_Lost",
        "Labels_Changed",
        "Previous_Job",
      ],
      heads: { Job: "First slow job", Previous_Job: offline ? "Previous job" : "Actions" },
      render: {
        Series: seriesLink(table),
        Job: (name, row) => jobLink(String(name), team(row)),
        Kernel_Name: (name, row) => (name === null ? texts(table, "Cause")(row) : undefined),
        Previous_Job: (_, row) =>
          offline
            ? undefined
            : h(
                "span",
                { class: "actions" },
                h("a", { href: why(row) }, "Why?"),
                acceptButton(job(row), team(row)),
              ),
      },
    },
  );
}

function seriesCharts(report: Report): Child {
  const [runs, kernels, open] = [
    tableOf(report, "history"),
    tableOf(report, "kernel_history"),
    tableOf(report, "regressions"),
  ];
  const [job, time, labels, team] = [
    texts(runs, "Job"),
    texts(runs, "Time"),
    texts(runs, "Labels"),
    texts(runs, "Team"),
  ];
  const chart = (title: string, value: (row: Row) => number, changes: Table): HTMLElement => {
    const slow = new Set(distinct(changes, "Job"));
    const points = runs.rows.map((row): RunPoint => ({
      job: job(row),
      time: time(row),
      labels: labels(row),
      nanoseconds: value(row),
      mark: slow.has(job(row))
        ? "first slow"
        : cells(runs, "Accepted")(row) === true
          ? "accepted"
          : "",
      link: offline
        ? undefined
        : linkTo("job", { source: `job:${job(row)}`, team: teamParam(team(row)) }),
    }));
    return card(title, historyChart(title, points));
  };
  const perStep = runs.rows.some((row) => cells(runs, "Per_Step")(row) === true);
  const windowed = runs.rows.some((row) => cells(runs, "Windowed")(row) === true);
  const figure = windowed ? "GPU time for the same work" : "Elapsed GPU time";
  const ofKernels = distinct(kernels, "Kernel_Name").map((name) => {
    const own = withRows(kernels, "Kernel_Name", name);
    const times = new Map(
      own.rows.map((row) => [texts(own, "Job")(row), numbers(own, "Per_Launch(ns)")(row)]),
    );
    return chart(
      `${shortName(name)}, per launch`,
      (row) => times.get(job(row)) ?? NaN,
      withRows(open, "Kernel_Name", name),
    );
  });
  return columns(
    chart(perStep ? "Time per step" : figure, numbers(runs, "Elapsed(ns)"), open),
    ofKernels,
  );
}

function seriesList(table: Table): Child {
  return tableCard(table, {
    columns: [
      "Series",
      ...(distinct(table, "Team").length > 1 ? ["Team"] : []),
      "Open_Regressions",
      "Runs",
      "Latest_Job",
      "Latest_Time",
      "Elapsed(ns)",
    ],
    render: {
      Series: seriesLink(table),
      Latest_Job: (name, row) => jobLink(String(name), texts(table, "Team")(row)),
      Latest_Time: (time) => String(time).slice(0, 10),
      Open_Regressions: (count) =>
        count === 0 ? badge("steady", "good") : badge(counted(Number(count), "regression"), "bad"),
    },
  });
}

export function historyView(params: URLSearchParams): Child {
  const content = async (): Promise<Child> => {
    const report = await loadReport(
      "regressions",
      pick(params, "series", "since", "label", "between"),
    );
    const [all, runs, between] = [
      tableOf(report, "series"),
      tableOf(report, "history"),
      tableOf(report, "between"),
    ];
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
    const runList = { ...runs, rows: [...runs.rows].reverse() };
    return [
      warnings(report.warnings),
      proseCard(tableOf(report, "findings")),
      tableCard(between, { render: { Series: seriesLink(between) } }),
      runs.rows.length > 0 && seriesCharts(report),
      openRegressions(tableOf(report, "regressions")),
      runs.rows.length > 0
        ? tableCard(runList, {
            render: { Job: (name, row) => jobLink(String(name), texts(runs, "Team")(row)) },
          })
        : seriesList(all),
    ];
  };
  return [
    filters(
      textFilter("Series", "series", "all", 20),
      choiceFilter("Changes of", "since", AGES),
      textFilter("Label", "label", "gpu=MI300X", 16),
      textFilter("Between", "between", "rocm=7.0,rocm=7.1", 22),
    ),
    awaiting(content),
  ];
}
