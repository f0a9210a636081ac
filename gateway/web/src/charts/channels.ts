// A figure of every L2 channel, so that an uneven one stands out.
import { numbers, type Table } from "../report";
import { note } from "../ui/blocks";
import type { Child } from "../ui/dom";
import { compact } from "./bars";
import { Chart, tip, tooltip } from "./chart";

const NOT_FIGURES =
  /^(Channel|Metric|Metric_ID|Min|Max|Q1|Q3|Coverage\(%\)|Estimated)( #\d+)?$|Change\(%\)|Abs Diff/;
const DASHES = ["solid", "dashed", "dotted"];

export function channelChart(table: Table): Child {
  const series = table.columns
    .filter((column) => !NOT_FIGURES.test(column.name))
    .map(({ name }) => ({ name, data: table.rows.map(numbers(table, name)) }))
    .filter(({ data }) => data.some(Number.isFinite));
  if (series.length === 0) return note("Not measured.");
  return new Chart(table.title, 190, () => ({
    legend: { show: true },
    grid: { top: 30 },
    xAxis: { type: "category", name: "Channel", nameGap: 24, data: table.rows.map((_, i) => i) },
    yAxis: { type: "value", splitNumber: 3, axisLabel: { formatter: compact } },
    tooltip: tooltip(
      ({ dataIndex }) =>
        tip(
          `Channel ${dataIndex}`,
          series.map(({ name, data }) => [name, compact(data[dataIndex] ?? NaN)]),
        ),
      "axis",
    ),
    series: series.map((each, i) => ({
      ...each,
      type: "line",
      step: "middle",
      symbol: "none",
      lineStyle: { type: DASHES[i % DASHES.length] },
    })),
  })).element;
}
