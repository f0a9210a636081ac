// The pieces that views are laid out from, and their loading, empty and error states.
import { RequestError } from "../backend";
import { counted, messageOf } from "../format";
import { pageWords } from "../page_words";
import { button } from "./controls";
import { type Child, fill, h } from "./dom";

export function card(title: Child, ...children: Child[]): HTMLElement {
  return h("section", { class: "card" }, title && h("h2", {}, title), children);
}

export function columns(...children: Child[]): HTMLElement {
  return h("div", { class: "columns" }, children);
}

export function note(text: Child): Child {
  return text && h("p", { class: "note" }, text);
}

export function emptyState(title: string, ...advice: Child[]): HTMLElement {
  return h("div", { class: "state" }, h("strong", {}, title), h("p", {}, advice));
}

export type Tone = "good" | "bad" | "warn" | "plain";

export function badge(text: string, tone: Tone = "plain"): HTMLElement {
  return h("span", { class: `badge ${tone}` }, text);
}

export function figures(...items: ([label: string, value: Child] | false)[]): HTMLElement {
  return h(
    "dl",
    { class: "figures" },
    items.map((item) => item && h("div", {}, h("dt", {}, item[0]), h("dd", {}, item[1]))),
  );
}

export function facts(pairs: [label: string, value: Child][]): HTMLElement {
  return h(
    "dl",
    { class: "facts" },
    pairs.map(([label, value]) => h("div", {}, h("dt", {}, label), h("dd", {}, value))),
  );
}

export function warnings(messages: string[], render: (text: string) => Child = pageWords): Child {
  return (
    messages.length > 0 &&
    h(
      "details",
      { class: "warnings", open: messages.length <= 2 },
      h("summary", {}, `${counted(messages.length, "problem")} with the input`),
      h(
        "ul",
        {},
        messages.map((message) => h("li", {}, render(message))),
      ),
    )
  );
}

/** Content that is made only when it is first opened. */
export function fold(summary: Child, content: () => Child, open = false): HTMLDetailsElement {
  const details = h("details", { class: "fold", open }, h("summary", {}, summary));
  const reveal = (): void => {
    if (details.open && details.childElementCount === 1) details.append(h("div", {}, content()));
  };
  details.addEventListener("toggle", reveal);
  reveal();
  return details;
}

function sentence(text: string): string {
  return /^[a-z]+ /.test(text) ? text.charAt(0).toUpperCase() + text.slice(1) : text;
}

function failure(error: unknown, retry: () => void): HTMLElement {
  if (!(error instanceof RequestError)) console.error(error);
  const message = sentence(pageWords(messageOf(error)));
  const status = error instanceof RequestError ? error.status : 0;
  const busy = status === 429;
  const refused = status >= 400 && status < 500 && !busy;
  const title = busy ? "The server is busy" : "Something went wrong";
  return h(
    "div",
    { class: refused ? "state" : "state error", role: "alert" },
    h("strong", {}, refused ? "Nothing to show" : title),
    h("p", {}, message),
    !refused && button("Try again", retry),
  );
}

/** Shows a placeholder, and then what `load` gives or why it failed. */
export function awaiting(load: () => Promise<Child>): HTMLElement {
  const host = h("div", { class: "stack" });
  const run = (): void => {
    host.ariaBusy = "true";
    fill(host, h("div", { class: "state loading", role: "status" }, "Loading…"));
    void load()
      .catch((error: unknown) => failure(error, run))
      .then((content) => {
        fill(host, content);
        host.ariaBusy = "false";
        host.dispatchEvent(new Event("loaded", { bubbles: true }));
      });
  };
  run();
  return host;
}

export function dialog(title: string, ...children: Child[]): HTMLDialogElement {
  const element = h(
    "dialog",
    {
      "aria-label": title,
      onclose: () => element.remove(),
      onclick: (event) => {
        if (event.target === element) element.close();
      },
    },
    h(
      "header",
      {},
      h("h2", {}, title),
      button("Close", () => element.close()),
    ),
    h("div", { class: "stack" }, children),
  );
  document.body.append(element);
  element.showModal();
  return element;
}
