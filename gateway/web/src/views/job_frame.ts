// What stands above every view of one job: its name, the tabs, and the selection.
import { boot, offline } from "../backend";
import { hasKernelNumbers, namesForNumbers } from "../kernel_choice";
import { currentRoute, linkHere } from "../route";
import { type Part, Selection } from "../selection";
import { awaiting } from "../ui/blocks";
import { type Child, h } from "../ui/dom";
import { selectionBar, selectionFields } from "./selection_bar";
import { sourceName } from "./source";
import { sourceFacts } from "./source_facts";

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

/** Draws again what shows the selection, in the view that is open. */
let refresh = (): void => undefined;
// A view may change the selection in place, and a report brings the kernels' short names.
for (const type of ["remembered", "loaded"]) addEventListener(type, () => refresh());

async function replaceNumbers(selection: Selection): Promise<Child> {
  const address = location.hash;
  const changes = await namesForNumbers(selection);
  if (location.hash === address) location.replace(linkHere(changes));
  return h("div", { "aria-busy": "true" });
}

export function jobPage(view: JobView, tabs: JobView[], params: URLSearchParams): Child {
  const selection = new Selection(params);
  const names = (offline ? (boot.sources ?? []) : [selection.source]).map(sourceName).join(", ");
  document.title = `${names} · ${view.title} · purlin`;
  const links = tabs.map((tab) => ({
    tab,
    link: h("a", { "aria-current": tab === view && "page" }, tab.title),
  }));
  const toolbar = h(
    "div",
    { class: "toolbar" },
    !offline && [selectionFields(view.applies), view.controls?.(selection, params)],
  );
  const chips = selectionBar(view.applies);
  const show = (now: Selection): void => {
    for (const { tab, link } of links) link.href = now.link(tab.name);
    const pattern = toolbar.querySelector<HTMLInputElement>('[data-key="kernel"]:not(:focus)');
    if (pattern && now.values("kernel").length === 0) pattern.value = "";
    chips.draw(now);
  };
  show(selection);
  refresh = () => {
    if (toolbar.isConnected) show(new Selection(currentRoute().params));
  };
  return [
    h(
      "div",
      { class: "heading" },
      h("h1", {}, names || view.title),
      links.length > 1 &&
        h(
          "nav",
          { class: "tabs", "aria-label": "Views" },
          links.map(({ link }) => link),
        ),
    ),
    sourceFacts(selection.source),
    toolbar,
    chips.element,
    hasKernelNumbers(selection)
      ? awaiting(() => replaceNumbers(selection))
      : view.draw(selection, params),
  ];
}
