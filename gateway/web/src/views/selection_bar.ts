// The selection on the screen: fields to change it, and a chip for each thing that is selected.
import { offline } from "../backend";
import { shortName } from "../format";
import { navigate } from "../route";
import { FILTERS, OF_BASELINE, parametersOf, type Part, type Selection } from "../selection";
import { button, textFilter } from "../ui/controls";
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
  arch: "GPU model",
  specs: "Correction",
};

export function selectionFields(parts: Part[], prefix = ""): Child {
  return FIELDS.filter(([part]) => parts.includes(part)).map(([, label, parameter, hint, size]) =>
    textFilter(label, prefix + parameter, prefix ? "the same" : hint, size),
  );
}

interface Chip {
  label: string;
  text: string;
  title: string;
  applied: boolean;
  clear: () => void;
}

function chipsOf(selection: Selection, applies: Part[], prefix: string): Chip[] {
  const applied = (part: Part): boolean =>
    applies.includes(part) && (prefix === "" || applies.includes("baseline"));
  return FILTERS.flatMap((filter) =>
    parametersOf(filter).flatMap((name) => {
      const values = selection.values(prefix + name);
      return values.map((value) => ({
        label: `${LABELS[name] ?? name}${prefix && " in the baseline"}`,
        text: name === "kernel-name" ? shortName(value) : value,
        title: value,
        applied: applied(filter),
        clear: () =>
          navigate({ [prefix + name]: values.filter((each) => each !== value), offset: undefined }),
      }));
    }),
  );
}

function baselineChips(selection: Selection, applies: Part[]): Chip[] {
  const { baseline } = selection;
  if (baseline === undefined) return [];
  const own = FILTERS.flatMap((filter) => parametersOf(filter, OF_BASELINE));
  const chip = {
    label: "Baseline",
    text: sourceName(baseline),
    title: baseline,
    applied: applies.includes("baseline"),
    clear: () =>
      navigate(Object.fromEntries(["baseline", ...own].map((name) => [name, undefined]))),
  };
  return [chip, ...chipsOf(selection, applies, OF_BASELINE)];
}

function drawChip({ label, text, title, clear }: Chip): HTMLElement {
  return h(
    "span",
    { class: "selected", title },
    h("span", {}, `${label} `, h("b", {}, text)),
    !offline && button("×", clear, { class: "quiet", "aria-label": `Clear ${label} ${text}` }),
  );
}

export function selectionChips(selection: Selection, applies: Part[]): HTMLElement {
  const element = h("div", { class: "selection", role: "group", "aria-label": "Selection" });
  const draw = (): void => {
    const chips = [...chipsOf(selection, applies, ""), ...baselineChips(selection, applies)];
    const group = (name: string, lead: string, own: Chip[]): Child =>
      own.length > 0 &&
      h("div", { class: name }, h("span", { class: "muted" }, lead), own.map(drawChip));
    fill(
      element,
      group(
        "applied",
        offline ? "This file was made with" : "Selected",
        chips.filter((chip) => chip.applied),
      ),
      group(
        "unapplied",
        "Not applied in this view",
        chips.filter((chip) => !chip.applied),
      ),
    );
  };
  draw();
  return element;
}
