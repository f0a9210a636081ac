import { button } from "./controls";
import { h } from "./dom";

/** Something that is chosen, with a button to clear it if that is possible. */
export function chip(label: string, text: string, title: string, clear?: () => void): HTMLElement {
  return h(
    "span",
    { class: "selected", title },
    h("span", {}, `${label} `, h("b", {}, text)),
    clear && button("×", clear, { class: "quiet", "aria-label": `Clear ${label} ${text}` }),
  );
}
