// A forecast step beside the measured one, with its range and what it rests on.
import { duration, percent } from "../format";
import { pageWords } from "../page_words";
import { numbers, type Report, type Table, tableOf, texts } from "../report";
import { type Child, h, styled } from "../ui/dom";

/** A smaller error of the replay is lost in the three digits that are shown. */
const MIN_NOTED_ERROR_PERCENT = 0.1;

interface Times {
  measured: number;
  forecast: number;
  low: number;
  high: number;
}

function hasRange({ low, high }: Times): boolean {
  return duration(low) !== duration(high);
}

function change({ measured, forecast }: Times): string {
  const share = 100 * (forecast / measured - 1);
  if (Math.abs(share) < 0.5) return "about the same";
  return `${Math.abs(share).toFixed(0)}% ${share < 0 ? "shorter" : "longer"}`;
}

function stepBars(step: Times): HTMLElement {
  const at = (time: number): string =>
    `${(100 * time) / Math.max(step.measured, step.forecast, step.high)}%`;
  const whisker =
    hasRange(step) && styled(h("i"), { left: at(step.low), width: at(step.high - step.low) });
  const row = (label: string, time: number, ...more: Child[]): Child => [
    h("span", { class: "muted" }, label),
    h(
      "span",
      { class: `step-bar ${label.toLowerCase()}` },
      styled(h("span"), { width: at(time) }),
      more,
    ),
    h("b", {}, duration(time)),
  ];
  return h(
    "div",
    { class: "step-bars" },
    row("Measured", step.measured),
    row("Forecast", step.forecast, whisker),
  );
}

function noteOnRange(step: Times, gpuStays: boolean): string {
  if (hasRange(step))
    return "The range holds the error of the kernels' and transfers' models, and not that of the replay.";
  return gpuStays
    ? "There is no range, because the factors are given. Kernels that overlap slow each other down, and the replay leaves that out."
    : "The step is the same at both ends of the kernels' range, so something else decides it.";
}

/** `index` is the forecast's row. Only a file has several. */
export function forecastCard(report: Report, index: number): HTMLElement {
  const [steps, totals] = [tableOf(report, "forecast_step"), tableOf(report, "forecast")];
  const timesIn = (table: Table, suffix: string): Times => {
    const read = (name: string): number =>
      1e6 * numbers(table, name + suffix)(table.rows[index] ?? []);
    return {
      measured: read("Measured"),
      forecast: read("Forecast"),
      low: read("Low"),
      high: read("High"),
    };
  };
  const [step, busy] = [timesIn(steps, "_Step(ms)"), timesIn(totals, "(ms)")];
  const gpu = (column: string): string => texts(totals, column)(totals.rows[index] ?? []);
  const gpuStays = gpu("From") === gpu("To");
  const on = (column: string): string => (gpuStays ? "" : ` on ${gpu(column)}`);
  const isBundle = tableOf(report, "forecast_jobs").rows.length > 0;
  const subject = isBundle ? "The jobs' steps, weighted and added," : "The step";
  const error = Math.abs(numbers(steps, "Replay_Error(%)")(steps.rows[index] ?? []));
  const notes = [
    `${steps.note ?? ""} A recording without steps counts as one step.`,
    noteOnRange(step, gpuStays),
    !gpuStays &&
      "The other machine's host may be faster or slower, and the forecast does not allow for that.",
    error >= MIN_NOTED_ERROR_PERCENT &&
      `With nothing changed, the replay misses the step by ${percent(error)}.`,
    ...report.warnings.map(pageWords),
  ];
  return h(
    "section",
    { class: "card verdict", role: "status" },
    h(
      "div",
      {},
      h("h2", {}, `${subject} would take about ${duration(step.forecast)}${on("To")}`),
      h(
        "p",
        {},
        hasRange(step) && `The range is ${duration(step.low)} to ${duration(step.high)}. `,
        `It took ${duration(step.measured)}${on("From")}, so it would be ${change(step)}. `,
        hasRange(step) &&
          step.low < step.measured &&
          step.measured < step.high &&
          "Within that range it could go either way. ",
        `The time for which the GPU is busy would be ${change(busy)}.`,
      ),
    ),
    stepBars(step),
    h(
      "div",
      { class: "limits" },
      h("b", {}, "This is a model, not a measurement"),
      h(
        "ul",
        {},
        notes.map((text) => text && h("li", {}, text)),
      ),
    ),
  );
}
