// Forms for the figures that replace those of sysinfo.csv, and for the GPU's model.
import { offline } from "../backend";
import { groupBy } from "../report";
import { navigate, type Params } from "../route";
import { OF_BASELINE, type Selection } from "../selection";
import { dialog, note } from "../ui/blocks";
import { field } from "../ui/controls";
import { type Child, h } from "../ui/dom";

type Figures = Map<string, string>;

const MEANINGS = new Map([
  ["cu_per_gpu", "Compute units"],
  ["se_per_gpu", "Shader engines"],
  ["sqc_per_gpu", "Scalar caches"],
  ["num_xcd", "Compute dies"],
  ["total_l2_chan", "L2 channels"],
  ["num_memory_channels", "Memory channels"],
  ["max_sclk", "Engine clock in MHz"],
  ["max_mclk", "Memory clock in MHz"],
]);
/** The end of a warning about sysinfo.csv. Where the figure is not known, a word stands for it. */
export const SUGGESTED_CORRECTION = /, add --specs-correction (\S+)$/;

function figuresOf(texts: string[]): Figures {
  const pairs = texts.flatMap((text) => text.split(",")).filter((pair) => pair.trim());
  return new Map(
    pairs.map((pair) => {
      const [name = "", value = ""] = pair.split(":");
      return [name.trim(), value.trim()];
    }),
  );
}

/** Fields for the figures `asked`, and the change that they make to those that are `applied`. */
function figureFields(
  asked: Figures,
  required: boolean,
): { fields: Child; specs: (applied: Figures) => string } {
  const inputs = [...asked].map(([name, value]) => {
    const known = Number.isFinite(Number(value)) && value;
    return h("input", { type: "number", name, value: known, min: 0, step: "any", required });
  });
  const label = (name: string): string => `${MEANINGS.get(name) ?? "Figure"} (${name})`;
  const specs = (applied: Figures): string =>
    [...new Map([...applied, ...inputs.map(({ name, value }) => [name, value] as const)])]
      .filter(([, value]) => value !== "")
      .map((pair) => pair.join(":"))
      .join(",");
  return { fields: inputs.map((input) => field(label(input.name), input)), specs };
}

function form(fields: Child, label: string, changes: () => Params, done?: () => void): HTMLElement {
  const onsubmit = (event: Event): void => {
    event.preventDefault();
    navigate(changes());
    done?.();
  };
  return h("form", { class: "toolbar", onsubmit }, fields, h("button", {}, label));
}

/** A form for each correction that a warning suggests. */
export function suggestedCorrections(warnings: string[], selection: Selection): Child {
  if (offline) return undefined;
  const { baseline, source } = selection;
  const suggestions = new Map<string, string>();
  for (const warning of warnings) {
    const [, figures] = SUGGESTED_CORRECTION.exec(warning) ?? [];
    // Beside a baseline, a warning starts with its source's name, which --gui gives without "job:".
    const names = (name = ""): boolean =>
      [name, name.replace(/^job:/, "")].some((each) => warning.startsWith(`${each}: `));
    const prefix = baseline !== undefined && !names(source) ? OF_BASELINE : "";
    if (figures) suggestions.set(`${prefix}specs`, figures);
  }
  // To mend only one of two like GPUs would make them seem to differ.
  return [...groupBy(suggestions.keys(), (parameter) => suggestions.get(parameter) ?? "")].map(
    ([figures, parameters]) => {
      const { fields, specs } = figureFields(figuresOf([figures]), true);
      const whose =
        parameters.length > 1 ? " to both" : parameters[0] === "specs" ? "" : " to the baseline";
      return form(fields, `Apply that correction${whose}`, () =>
        Object.fromEntries(
          parameters.map((name) => [name, specs(figuresOf(selection.values(name)))]),
        ),
      );
    },
  );
}

/** `suggested`, such as "cu_per_gpu:N", names the figure to start at. */
export function askForCorrections(selection: Selection, suggested: string): void {
  const applied = figuresOf(selection.values("specs"));
  const asked = new Map([...MEANINGS.keys()].map((name) => [name, applied.get(name) ?? ""]));
  const { fields, specs } = figureFields(asked, false);
  const model = h("input", {
    type: "text",
    value: selection.values("arch")[0],
    placeholder: "MI300X",
  });
  const element = dialog(
    "Correct the GPU's description",
    note("An empty field keeps what the files say."),
    form(
      [field("GPU model", model), fields],
      "Apply",
      () => ({ arch: model.value.trim(), specs: specs(applied) }),
      () => element.close(),
    ),
  );
  const [first = ""] = figuresOf([suggested]).keys();
  (element.querySelector<HTMLElement>(`[name="${CSS.escape(first)}"]`) ?? model).focus();
}
