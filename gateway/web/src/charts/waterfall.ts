// From the time before to the time after, part by part.
import { duration } from "../format";
import { extent } from "../report";
import { colour } from "../ui/theme";
import { Chart, tip, tooltip } from "./chart";

export interface Part {
  label: string;
  nanoseconds: number;
}

const OPPOSITES: Record<string, string> = {
  "slower launches": "faster launches",
  "more launches": "fewer launches",
  "less overlap": "more overlap",
};

export function waterfall(before: number, parts: Part[]): HTMLElement {
  let level = before;
  const steps = parts
    .filter((part) => part.nanoseconds !== 0)
    .map(({ label, nanoseconds }) => ({
      label: nanoseconds < 0 ? (OPPOSITES[label] ?? label) : label,
      low: Math.min(level, (level += nanoseconds)),
      size: Math.abs(nanoseconds),
      text: `${nanoseconds < 0 ? "−" : "+"}${duration(Math.abs(nanoseconds))}`,
      ink: nanoseconds < 0 ? "cold" : "hot",
    }));
  const whole = (label: string, size: number): (typeof steps)[number] => ({
    label,
    low: 0,
    size,
    text: duration(size),
    ink: "rule-strong",
  });
  const bars = [whole("before", before), ...steps, whole("after", level)];
  const [, longest] = extent(bars.map((bar) => bar.low + bar.size));
  return new Chart("The change in parts", 44 + 30 * bars.length, () => ({
    grid: { top: 4, right: 80 },
    xAxis: { type: "value", max: longest, axisLabel: { formatter: duration, showMaxLabel: false } },
    yAxis: { type: "category", inverse: true, data: bars.map((bar) => bar.label) },
    tooltip: tooltip(
      ({ dataIndex }) => tip(bars[dataIndex]?.label ?? "", [["Time", bars[dataIndex]?.text ?? ""]]),
      "axis",
    ),
    series: [
      {
        type: "bar",
        stack: "all",
        stackStrategy: "all",
        silent: true,
        itemStyle: { color: "transparent" },
        data: bars.map((bar) => bar.low),
      },
      {
        type: "bar",
        stack: "all",
        stackStrategy: "all",
        barWidth: 18,
        barMinHeight: 1.5,
        clip: false,
        label: {
          show: true,
          position: "right",
          formatter: ({ dataIndex }: { dataIndex: number }) => bars[dataIndex]?.text ?? "",
        },
        data: bars.map((bar) => ({ value: bar.size, itemStyle: { color: colour(bar.ink) } })),
      },
    ],
  })).element;
}
