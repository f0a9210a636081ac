// Labels as chips, each of which leads to the jobs that have it.
import type { Cell } from "../report";
import { type Child, h } from "../ui/dom";
import { linkToJobs } from "../ui/links";

/** Reads a column that the server writes as JSON, since a label's value may hold any character. */
function entriesOf<Value>(json: Cell): [string, Value][] {
  return typeof json === "string" ? Object.entries(JSON.parse(json) as Record<string, Value>) : [];
}

function labelLink(name: string, value: string, text: string): Child {
  const label = `${name}=${value}`;
  return linkToJobs(text, { label }, `The jobs with the label ${label}`);
}

function chipList(chips: Child[]): HTMLElement {
  return h(
    "span",
    { class: "chips" },
    chips.map((chip) => h("span", {}, chip)),
  );
}

export function labelChips(json: Cell): HTMLElement {
  return chipList(
    entriesOf<string>(json).map(([name, value]) => labelLink(name, value, `${name}=${value}`)),
  );
}

/** "rocm: 7.0 → 7.1". The server writes "none" for a run that lacks the label. */
export function changedLabelChips(json: Cell): HTMLElement {
  const side = (name: string, value: string): Child =>
    value === "none" ? value : labelLink(name, value, value);
  return chipList(
    entriesOf<[string, string]>(json).map(([name, [before, after]]) => [
      `${name}: `,
      side(name, before),
      " → ",
      side(name, after),
    ]),
  );
}

export function labelValue(json: Cell, name: string): string | undefined {
  return new Map(entriesOf<string>(json)).get(name);
}
