// A list from which to isolate one item, or tick several.
import { shortName } from "../format";
import { button } from "../ui/controls";
import { type Child, fill, h } from "../ui/dom";

const MOST_LISTED = 200;

export interface Item<Key> {
  key: Key;
  /** A search looks in it, and in its short form. */
  name: string;
  content: Child;
  shown: boolean;
}

export interface Picking<Key> {
  items: () => Item<Key>[];
  /** With `add`, one more or one fewer; otherwise this alone. */
  pick: (key: Key, add: boolean) => void;
  reset: () => void;
}

export function picker<Key>(
  title: string,
  picking: Picking<Key>,
  searchable: boolean,
): { element: HTMLElement; draw: () => void } {
  const list = h("ul");
  const search = h("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": `Search ${title}`,
    oninput: () => draw(),
  });
  const draw = (): void => {
    const focused = [...list.querySelectorAll("input, button")].findIndex(
      (control) => control === document.activeElement,
    );
    const items = picking
      .items()
      .filter((item) =>
        [item.name, shortName(item.name)].some((text) =>
          text.toLowerCase().includes(search.value.trim().toLowerCase()),
        ),
      );
    const rows = items.slice(0, MOST_LISTED).map(({ key, name, content, shown }) =>
      h(
        "li",
        { class: !shown && "muted" },
        h("input", {
          type: "checkbox",
          checked: shown,
          "aria-label": `Show ${name}`,
          onchange: () => picking.pick(key, true),
        }),
        h(
          "button",
          {
            type: "button",
            title: name,
            onclick: (event) =>
              picking.pick(
                key,
                event instanceof MouseEvent && (event.ctrlKey || event.metaKey || event.shiftKey),
              ),
          },
          content,
        ),
      ),
    );
    fill(
      list,
      rows,
      items.length > MOST_LISTED &&
        h("li", { class: "muted" }, `${items.length - MOST_LISTED} more; search for them`),
    );
    list.querySelectorAll<HTMLElement>("input, button")[focused]?.focus({ preventScroll: true });
  };
  const head = h(
    "header",
    {},
    h("h3", {}, title),
    searchable && search,
    button("Reset", picking.reset, { class: "small", "aria-label": `Reset ${title}` }),
  );
  return { element: h("section", { class: "picker", "aria-label": title }, head, list), draw };
}
