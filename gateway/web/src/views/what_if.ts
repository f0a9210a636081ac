// The step with faster or slower kernels, other links or another GPU. The link holds the changes.
import catalogue from "../../../../gpu/data/gpus.json";
import { loadReport, offline } from "../backend";
import { forecastCard } from "../diagnosis/forecast_card";
import { counted, percent, shortName } from "../format";
import { numbers, type Report, tableOf, texts } from "../report";
import { navigate, type Params, pick } from "../route";
import type { Selection } from "../selection";
import { awaiting, card, emptyState, fold, note } from "../ui/blocks";
import { bar } from "../ui/cells";
import { button, type Choice, choiceFilter, field, toolbar } from "../ui/controls";
import { type Child, h } from "../ui/dom";
import { dataTable } from "../ui/table";
import { stepRangeField } from "./diagnosis";
import { distinct } from "./tables";

/** The GPUs that `forecast` knows. */
const TARGETS = Object.entries(catalogue.gpus)
  .filter(([, gpu]) => "data_sheet" in gpu)
  .map(([name]): Choice => [name, name]);
/** Each is the flag of `forecast` with that name. */
const CHANGES = ["to", "network", "speed-up"];
const DETAILS = [
  "forecast",
  "forecast_jobs",
  "forecast_kinds",
  "forecast_methods",
  "forecast_kernels",
  "forecast_peaks",
];
const MOST_NAMED = 3;

type SpeedUps = Map<string, string>;

function speedUpsIn(params: URLSearchParams): SpeedUps {
  return new Map(
    params.getAll("speed-up").map((text): [string, string] => {
      const equals = text.lastIndexOf("=");
      return equals < 0 ? [text, ""] : [text.slice(0, equals), text.slice(equals + 1)];
    }),
  );
}

/** Without a factor, the pattern goes. */
function changeSpeedUp(speedUps: SpeedUps, pattern: string, factor?: string): void {
  const changed = new Map(speedUps);
  if (factor === undefined) changed.delete(pattern);
  else changed.set(pattern, factor);
  navigate({ "speed-up": [...changed].map((pair) => pair.join("=")) });
}

function factorInput(label: string, value: string, change: (factor: string) => void): HTMLElement {
  const input = h("input", {
    type: "number",
    class: "factor",
    value,
    min: 0.001,
    step: "any",
    required: true,
    "aria-label": label,
    "data-key": label,
    onchange: () => {
      if (input.reportValidity()) change(String(input.valueAsNumber));
    },
  });
  return h("span", { class: "actions" }, input, "times as fast");
}

function kernelChoice(report: Report, speedUps: SpeedUps): Child {
  const table = tableOf(report, "kernels");
  const [name, share] = [texts(table, "Kernel_Name"), numbers(table, "Percent")];
  return dataTable(
    { ...table, note: undefined },
    {
      columns: ["Kernel_Name", "Percent", "Sum(ns)"],
      pageSize: 8,
      render: { Percent: (_, row) => bar(share(row) / 100, percent(share(row))) },
      lead: (row) =>
        h("input", {
          type: "checkbox",
          checked: speedUps.has(name(row)),
          "aria-label": `Speed up ${shortName(name(row))}`,
          "data-key": `speed up ${name(row)}`,
          onchange: () =>
            changeSpeedUp(speedUps, name(row), speedUps.has(name(row)) ? undefined : "2"),
        }),
    },
  );
}

/** A ticked kernel's name is a pattern like any other, and may be a part of longer names. */
function alsoChanged(report: Report, speedUps: SpeedUps): Child {
  const names = distinct(tableOf(report, "kernels"), "Kernel_Name");
  return [...speedUps.keys()]
    .filter((pattern) => names.includes(pattern))
    .map((ticked) => {
      const others = names.filter((name) => name !== ticked && name.includes(ticked));
      const some = others.slice(0, MOST_NAMED).map((name) => shortName(name));
      return (
        others.length > 0 &&
        note(
          `The speed of ${shortName(ticked)} also holds for ${counted(others.length, "other kernel")} with that in the name: ${some.join(", ")}${others.length > some.length ? " and more" : ""}.`,
        )
      );
    });
}

function speedUpControls(speedUps: SpeedUps): Child {
  const rows = [...speedUps].map(([pattern, factor]) =>
    h(
      "li",
      {},
      h("code", { title: pattern }, shortName(pattern)),
      factorInput(`Speed of ${shortName(pattern)}`, factor, (to) =>
        changeSpeedUp(speedUps, pattern, to),
      ),
      button("×", () => changeSpeedUp(speedUps, pattern), {
        class: "quiet",
        "aria-label": `Remove ${shortName(pattern)}`,
      }),
    ),
  );
  const pattern = h("input", {
    type: "text",
    size: 24,
    placeholder: "such as Cijk",
    spellcheck: "false",
  });
  const onsubmit = (event: Event): void => {
    event.preventDefault();
    if (pattern.value.trim()) changeSpeedUp(speedUps, pattern.value.trim(), "2");
  };
  return [
    h(
      "form",
      { class: "toolbar", onsubmit },
      field("Kernels whose full name contains", pattern),
      h("button", {}, "Speed up"),
    ),
    rows.length > 0 && h("ul", { class: "speed-ups" }, rows),
  ];
}

function controls(selection: Selection, params: URLSearchParams): HTMLElement {
  const links = factorInput("Speed of the links", params.get("network") ?? "1", (factor) =>
    navigate({ network: factor === "1" ? undefined : factor }),
  );
  const speedUps = speedUpsIn(params);
  const reset: Params = Object.fromEntries(CHANGES.map((name) => [name, undefined]));
  const kernels = async (): Promise<Child> => {
    const report = await loadReport("report", selection.query("member", "arch"));
    return [alsoChanged(report, speedUps), kernelChoice(report, speedUps)];
  };
  return card(
    "What would change",
    toolbar(
      choiceFilter("GPU", "to", [["", "as recorded"], ...TARGETS]),
      h("div", { class: "field" }, h("span", {}, "Links between ranks"), links),
      selection.has("steps") && stepRangeField(),
      h("span", { class: "spacer" }),
      hasChanges(params) && button("Undo all", () => navigate(reset)),
    ),
    speedUpControls(speedUps),
    awaiting(kernels),
  );
}

function hasChanges(params: URLSearchParams): boolean {
  return CHANGES.some((name) => params.get(name));
}

function forecasts(report: Report): Child {
  return [
    tableOf(report, "forecast_step").rows.map((_, i) => forecastCard(report, i)),
    h(
      "div",
      { class: "blocks" },
      DETAILS.map((id) => tableOf(report, id))
        .filter((table) => table.rows.length > 0)
        .map((table) => fold(table.title, () => dataTable(table, { pageSize: 12 }), offline)),
    ),
  ];
}

export function whatIfView(selection: Selection, params: URLSearchParams): Child {
  const query = { ...selection.query("member", "steps", "arch"), ...pick(params, ...CHANGES) };
  const answer = (): HTMLElement =>
    awaiting(async () => forecasts(await loadReport("forecast", query)));
  if (offline) return answer();
  return h(
    "div",
    { class: "what-if" },
    controls(selection, params),
    hasChanges(params)
      ? answer()
      : emptyState(
          "Nothing is changed yet",
          "Choose another GPU, change the links or tick a kernel. The job is then replayed with that change. A factor below 1 slows down.",
        ),
  );
}
