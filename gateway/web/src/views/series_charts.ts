// The runs of one team's series as charts, with the points at which it changed.
import { offline } from "../backend";
import { historyChart, type RunPoint } from "../charts/history";
import { cells, numbers, type Row, type Table, texts } from "../report";
import { linkToJob } from "../selection";
import { card, columns } from "../ui/blocks";
import { kernelName } from "../ui/cells";
import { type Child, h } from "../ui/dom";
import { distinct, withRows } from "./tables";

/** Tables of `regressions`, with only the rows of that team. */
export interface SeriesTables {
  runs: Table;
  kernels: Table;
  open: Table;
  accepted: Table;
}

export function seriesCharts({ runs, kernels, open, accepted }: SeriesTables): Child {
  const text = (name: string, row: Row): string => texts(runs, name)(row);
  const isSet = (name: string, row: Row): boolean => cells(runs, name)(row) === true;
  const chart = (title: Child, value: (row: Row) => number, kernel?: string): HTMLElement => {
    const jobsIn = (table: Table): string[] =>
      distinct(kernel === undefined ? table : withRows(table, "Kernel_Name", kernel), "Job");
    const [slow, agreed] = [jobsIn(open), jobsIn(accepted)];
    const points = runs.rows.map((row): RunPoint => {
      const job = text("Job", row);
      const isAccepted = isSet("Accepted", row) || agreed.includes(job);
      return {
        job,
        time: text("Time", row),
        labels: text("Labels", row),
        nanoseconds: value(row),
        mark: slow.includes(job) ? "first slow" : isAccepted ? "accepted" : "",
        link: offline
          ? undefined
          : linkToJob({ source: `job:${job}`, team: text("Team", row), kernel }),
      };
    });
    const marks = points.filter(({ mark }) => mark).map(({ job, mark }) => `${mark}: ${job}`);
    const description = [kernel ?? "The job's time", ...marks].join("; ");
    return card(title, historyChart(description, points));
  };
  const any = (name: string): boolean => runs.rows.some((row) => isSet(name, row));
  const figure = any("Windowed") ? "GPU time for the same work" : "Elapsed GPU time";
  const ofKernels = distinct(kernels, "Kernel_Name").map((name) => {
    const own = withRows(kernels, "Kernel_Name", name);
    const times = new Map(
      own.rows.map((row) => [texts(own, "Job")(row), numbers(own, "Per_Launch(ns)")(row)]),
    );
    const title = h("span", { class: "with-link" }, kernelName(name), h("span", {}, "per launch"));
    return chart(title, (row) => times.get(text("Job", row)) ?? NaN, name);
  });
  return columns(
    chart(any("Per_Step") ? "Time per step" : figure, numbers(runs, "Elapsed(ns)")),
    ofKernels,
  );
}
