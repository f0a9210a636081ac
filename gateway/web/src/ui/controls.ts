// Form controls. Each has a label, and a `data-key` by which it keeps the focus over a redraw.
import { currentRoute, navigate, type Params } from "../route";
import { type Attributes, type Child, h } from "./dom";
import { applyTyped } from "./typed_filter";

export type Choice = [value: string, label: string];

export function button(
  label: Child,
  onclick: () => void,
  attributes: Attributes = {},
): HTMLButtonElement {
  return h("button", { type: "button", onclick, ...attributes }, label);
}

export function field(label: string, control: HTMLElement): HTMLElement {
  control.dataset.key ??= label;
  return h("label", { class: "field" }, h("span", {}, label), control);
}

export function select(
  choices: Choice[],
  value: string,
  change: (value: string) => void,
): HTMLSelectElement {
  const element = h(
    "select",
    { onchange: () => change(element.value) },
    choices.map(([each, label]) => h("option", { value: each, selected: each === value }, label)),
  );
  return element;
}

/** A few exclusive choices, all in sight. */
export function segmented(
  label: string,
  choices: Choice[],
  value: string,
  change: (value: string) => void,
): HTMLElement {
  const options = choices.map(([each, text]) =>
    h(
      "label",
      {},
      h("input", {
        type: "radio",
        name: label,
        checked: each === value,
        "data-key": `${label}:${each}`,
        onchange: () => change(each),
      }),
      h("span", {}, text),
    ),
  );
  return h(
    "div",
    { class: "field", role: "radiogroup", "aria-label": label },
    h("span", {}, label),
    h("div", { class: "segmented" }, options),
  );
}

/** A text field that sets a parameter of the address on Enter or on leaving it. `also` goes with a value. */
export function textFilter(
  label: string,
  name: string,
  placeholder: string,
  size = 12,
  also: Params = {},
): HTMLElement {
  const input = h("input", {
    type: "text",
    value: currentRoute().params.getAll(name).join(", "),
    placeholder,
    size,
    spellcheck: "false",
    "data-key": name,
    onchange: () => {
      const value = input.value.trim();
      applyTyped({ [name]: value, offset: undefined, ...(value ? also : {}) });
    },
  });
  return field(label, input);
}

export function choiceFilter(
  label: string,
  name: string,
  choices: Choice[],
  also: Params = {},
): HTMLElement {
  const value = currentRoute().params.get(name) ?? "";
  const known = choices.some(([each]) => each === value);
  const all: Choice[] = known ? choices : [...choices, [value, value]];
  const control = select(all, value, (chosen) => navigate({ [name]: chosen, ...also }));
  control.dataset.key = name;
  return field(label, control);
}

export function toolbar(...controls: Child[]): HTMLElement {
  return h("div", { class: "toolbar" }, controls);
}
