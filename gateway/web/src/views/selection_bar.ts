// The selection on the screen: fields to change it, and a chip for each thing that is selected.
import { boot, offline } from "../backend";
import { cut, shortName } from "../format";
import { tableOf, texts } from "../report";
import { navigate, type Params } from "../route";
import {
  FILTERS,
  liftsFilter,
  OF_BASELINE,
  parametersOf,
  type Part,
  savedFilters,
  Selection,
} from "../selection";
import { chip } from "../ui/chip";
import { textFilter } from "../ui/controls";
import { type Child, fill, h } from "../ui/dom";
import { sourceName } from "./source";

const FIELDS: [part: Part, label: string, parameter: string, hint: string, size: number][] = [
  ["kernels", "Kernel", "kernel", "name, number or pattern", 20],
  ["dispatches", "Dispatch", "dispatch", "5, 7 or 3-7 or > 9", 15],
  ["gpus", "GPU", "gpu-id", "all", 4],
  ["rank", "Rank", "rank", "all", 4],
];
const LABELS: Record<string, string> = {
  member: "Job",
  rank: "Rank",
  "kernel-name": "Kernel",
  kernel: "Kernels matching",
  dispatch: "Dispatches",
  "gpu-id": "GPU",
  "torch-operator": "PyTorch operator",
  "triton-operator": "Triton operator",
  "step-range": "Steps named",
  arch: "GPU model",
  specs: "Correction",
  baseline: "Baseline",
};

/** Until a report has given its short form, a kernel's name may run to thousands of characters. */
const LONGEST_TEXT = 70;

export function selectionFields(parts: Part[], prefix = ""): Child {
  return FIELDS.filter(([part]) => parts.includes(part)).map(
    ([part, label, parameter, hint, size]) => {
      // What is typed takes the place of the kernels that were clicked.
      const also = part === "kernels" ? { [`${prefix}kernel-name`]: undefined } : {};
      return prefix
        ? textFilter(
            `Baseline's ${label === "GPU" ? label : label.toLowerCase()}`,
            prefix + parameter,
            "the same",
            Math.max(8, size),
            also,
          )
        : textFilter(label, parameter, hint, size, also);
    },
  );
}

interface Chip {
  label: string;
  text: string;
  title: string;
  applied: boolean;
  /** The change that takes it away. A file's filters have none. */
  clear?: Params;
}

function chipOf(name: string, value: string, where: string): Chip {
  const text = cut(name === "kernel-name" ? shortName(value) : value, LONGEST_TEXT);
  return {
    label: `${LABELS[name] ?? name}${where && ` in ${where}`}`,
    text,
    title: value,
    applied: true,
  };
}

function chipsOf(selection: Selection, applies: Part[], prefix: string): Chip[] {
  return FILTERS.flatMap((filter) =>
    parametersOf(filter).flatMap((name) => {
      const values = selection.values(prefix + name);
      return values
        .filter((value) => prefix !== "" || !liftsFilter(name, value))
        .map((value) => ({
          ...chipOf(name, value, prefix && "the baseline"),
          applied: applies.includes(filter) && (prefix === "" || applies.includes("baseline")),
          clear: { [prefix + name]: values.filter((each) => each !== value), offset: undefined },
        }));
    }),
  );
}

function baselineChips(selection: Selection, applies: Part[]): Chip[] {
  const { baseline } = selection;
  if (baseline === undefined) return [];
  const parameters = [
    "baseline",
    ...FILTERS.flatMap((filter) => parametersOf(filter, OF_BASELINE)),
  ];
  const whole = {
    ...chipOf("baseline", sourceName(baseline), ""),
    applied: applies.includes("baseline"),
    clear: Object.fromEntries(parameters.map((name) => [name, undefined])),
  };
  return [whole, ...chipsOf(selection, applies, OF_BASELINE)];
}

/** A kernel's number is spelt out, where the file has one table of kernels to look it up in. */
function savedChips(): Chip[] {
  const table = boot.report && boot.sources?.length === 1 ? tableOf(boot.report, "0.1") : undefined;
  const kernels = table?.rows.map(texts(table, "Kernel_Name")) ?? [];
  return savedFilters().map(({ name, value, source }) => {
    if (name !== "kernel" || !/^\d+$/.test(value)) return chipOf(name, value, source);
    const kernel = kernels[Number(value)];
    return kernel === undefined
      ? chipOf("kernel-name", `number ${value}`, source)
      : chipOf("kernel-name", kernel, source);
  });
}

function drawChip({ label, text, title, clear }: Chip): HTMLElement {
  return chip(label, text, title, clear && (() => navigate(clear)));
}

/** The chips, and those that a view which `applies` only some parts says it leaves aside. */
export function selectionBar(applies: Part[]): {
  element: HTMLElement;
  draw: (selection: Selection) => void;
} {
  const element = h("div", { class: "selection", role: "group", "aria-label": "Selection" });
  let drawn = "";
  const draw = (selection: Selection): void => {
    const chips = offline
      ? savedChips()
      : [...chipsOf(selection, applies, ""), ...baselineChips(selection, applies)];
    // Drawing the same again would take the focus, or a click, from a chip.
    if (drawn === JSON.stringify(chips)) return;
    drawn = JSON.stringify(chips);
    const group = (lead: string, applied: boolean): Child => {
      const own = chips.filter((chip) => chip.applied === applied);
      return (
        own.length > 0 &&
        h(
          "div",
          { class: applied ? "applied" : "unapplied" },
          h("span", { class: "muted" }, lead),
          own.map(drawChip),
        )
      );
    };
    fill(
      element,
      group(offline ? "This file was made with" : "Selected", true),
      group("Not applied in this view", false),
    );
  };
  return { element, draw };
}

/** For a file whose view is not one of a job. */
export function savedSelection(): HTMLElement {
  const bar = selectionBar([]);
  bar.draw(new Selection(new URLSearchParams()));
  return bar.element;
}
