// What stands above every view of one job: its name, the tabs, and the selection.
import { boot, offline } from "../backend";
import { type Part, Selection } from "../selection";
import { type Child, h } from "../ui/dom";
import { selectionChips, selectionFields } from "./selection_bar";
import { filters, sourceName } from "./source";

export interface JobView {
  /** In the address. */
  name: string;
  title: string;
  /** `params` has the view's own parameters, which do not follow the user to another tab. */
  draw: (selection: Selection, params: URLSearchParams) => Child;
  /** Its own controls, to stand beside the selection's fields. */
  controls?: (selection: Selection, params: URLSearchParams) => Child;
  /** The parts of the selection that it honours. The frame says that the others do not apply. */
  applies: Part[];
  /** Those whose saved report it draws. */
  commands: string[];
  /** A file has this view only if it holds one of these tables. */
  needs?: string[];
}

export function jobPage(view: JobView, tabs: JobView[], params: URLSearchParams): Child {
  const selection = new Selection(params);
  const names = (offline ? (boot.sources ?? []) : [selection.source]).map(sourceName).join(", ");
  document.title = `${names} · ${view.title} · purlin`;
  const links = tabs.map((tab) =>
    h("a", { href: selection.link(tab.name), "aria-current": tab === view && "page" }, tab.title),
  );
  return [
    h(
      "div",
      { class: "heading" },
      h("h1", {}, names || view.title),
      links.length > 1 && h("nav", { class: "tabs", "aria-label": "Views" }, links),
    ),
    filters(selectionFields(view.applies), view.controls?.(selection, params)),
    selectionChips(selection, view.applies),
    view.draw(selection, params),
  ];
}
