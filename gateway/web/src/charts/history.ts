// One figure over the runs of a series, with its change points.
import { duration } from "../format";
import { extent } from "../report";
import { colour } from "../ui/theme";
import { Chart, tip, tooltip } from "./chart";

export interface RunPoint {
  job: string;
  time: string;
  labels: string;
  nanoseconds: number;
  mark: "" | "first slow" | "accepted";
  link?: string;
}

export function historyChart(description: string, runs: RunPoint[]): HTMLElement {
  const describe = ({ dataIndex }: { dataIndex: number }): HTMLElement => {
    const run = runs[dataIndex];
    return tip(run?.job ?? "", [
      ["Time", duration(run?.nanoseconds ?? NaN)],
      ["Ran", run?.time ?? ""],
      ["Labels", run?.labels ?? ""],
    ]);
  };
  const marks = (): object[] =>
    runs.flatMap(({ mark }, xAxis) => {
      const color = colour(mark === "accepted" ? "good" : "bad");
      return mark ? [{ xAxis, lineStyle: { color }, label: { color, formatter: mark } }] : [];
    });
  // One unit of a label's third digit, or the noise of a steady series would fill the chart.
  const [, highest] = extent(runs.map((run) => run.nanoseconds));
  const minInterval = highest > 0 ? 10 ** (Math.floor(Math.log10(highest)) - 2) : 0;
  return new Chart(
    description,
    230,
    () => ({
      grid: { top: 24, right: 30 },
      xAxis: { type: "category", data: runs.map((run) => run.time.slice(5, 10)) },
      yAxis: {
        type: "value",
        scale: true,
        minInterval,
        splitNumber: 4,
        axisLabel: { formatter: duration },
      },
      tooltip: tooltip(describe, "axis"),
      series: [
        {
          type: "line",
          symbol: "circle",
          symbolSize: 7,
          data: runs.map((run) => run.nanoseconds),
          markLine: { silent: true, symbol: "none", data: marks() },
        },
      ],
    }),
    ({ dataIndex }) => (location.hash = runs[dataIndex]?.link ?? location.hash),
  ).element;
}
