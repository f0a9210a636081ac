// Plain bars, lying or standing.
import { cutInMiddle, quantity, threeDigits } from "../format";
import { Chart, type Hovered, tip, tooltip } from "./chart";

export interface BarSeries {
  name: string;
  values: number[];
}

interface BarOptions {
  unit?: string;
  format?: (value: number) => string;
  stacked?: boolean;
  /** Where a click on each bar leads. */
  links?: (string | undefined)[];
}

/** In a narrower chart, the legend takes two lines. */
const LEGEND_WIDTH = 440;

export function compact(value: number): string {
  return Number.isInteger(value) && Math.abs(value) < 1000
    ? String(value)
    : Math.abs(value) < 1000
      ? threeDigits(value)
      : quantity(value, "").replace(/\.0+ /, " ");
}

export function barChart(
  description: string,
  labels: string[],
  series: BarSeries[],
  options: BarOptions,
): HTMLElement {
  const format = options.format ?? compact;
  const lanes = options.stacked ? 1 : series.length;
  const totals = labels.map((_, i) => series.reduce((sum, each) => sum + (each.values[i] ?? 0), 0));
  const height = 56 + (series.length > 1 ? 24 : 0) + labels.length * (12 + 14 * lanes);
  const follow = ({ dataIndex }: Hovered): void => {
    const link = options.links?.[dataIndex];
    if (link !== undefined) location.hash = link;
  };
  return new Chart(
    description,
    height,
    (width) => ({
      legend: { show: series.length > 1, selectedMode: false },
      grid: { top: series.length < 2 ? 4 : width < LEGEND_WIDTH ? 50 : 30, right: 70 },
      xAxis: { type: "value", name: options.unit, nameGap: 26, axisLabel: { formatter: format } },
      yAxis: {
        type: "category",
        inverse: true,
        data: labels,
        axisLabel: {
          interval: 0,
          formatter: (label: string) => cutInMiddle(label, Math.floor(width / 19)),
        },
      },
      tooltip: tooltip(
        ({ dataIndex }) =>
          tip(
            labels[dataIndex] ?? "",
            series.map(({ name, values }) => [name, format(values[dataIndex] ?? NaN)]),
          ),
        "axis",
      ),
      series: series.map(({ name, values }, index) => ({
        type: "bar",
        name,
        data: values,
        stack: options.stacked ? "all" : undefined,
        barMaxWidth: 16,
        barGap: "10%",
        label: {
          show: !options.stacked || index === series.length - 1,
          position: "right",
          formatter: ({ dataIndex }: { dataIndex: number }) =>
            format((options.stacked ? totals : values)[dataIndex] ?? NaN),
        },
      })),
    }),
    follow,
  ).element;
}

export interface ChartColumn {
  label: string;
  value: number;
  title: string;
  facts: [string, string][];
}

export function columnChart(
  description: string,
  unit: string,
  columns: ChartColumn[],
): HTMLElement {
  return new Chart(description, 200, () => ({
    xAxis: { type: "category", data: columns.map((column) => column.label) },
    yAxis: {
      type: "value",
      name: unit,
      nameGap: 44,
      minInterval: 1,
      splitNumber: 3,
      axisLabel: { formatter: compact },
    },
    tooltip: tooltip(
      ({ dataIndex }) => tip(columns[dataIndex]?.title ?? "", columns[dataIndex]?.facts ?? []),
      "axis",
    ),
    series: [
      {
        type: "bar",
        data: columns.map((column) => column.value),
        barCategoryGap: "12%",
        barMaxWidth: 60,
      },
    ],
  })).element;
}
