// A step's critical path as one bar, with a key below it.
import { duration, percent } from "../format";
import { note } from "../ui/blocks";
import { type Child, h, styled } from "../ui/dom";
import { kindColour, kindMeaning } from "./kinds";
import type { PathPart } from "./model";

/** A narrower part has no room for its name. */
const MIN_NAMED_SHARE = 0.1;
/** A narrower part is hardly visible, and shares one line of the key with the others like it. */
const MIN_KEYED_SHARE = 0.01;

export function totalOf(parts: PathPart[]): number {
  return parts.reduce((sum, part) => sum + part.nanoseconds, 0);
}

/** The full width stands for `widthNs`, so that two bars can share a scale. */
export function pathBar(parts: PathPart[], widthNs = totalOf(parts)): HTMLElement {
  const words = ({ kind, nanoseconds }: PathPart): string => `${kind}, ${duration(nanoseconds)}`;
  const segments = parts.map((part) => {
    const share = part.nanoseconds / widthNs;
    const name = share >= MIN_NAMED_SHARE && h("span", {}, part.kind);
    return styled(h("span", { title: words(part), "data-kind": part.kind }, name), {
      width: `${100 * share}%`,
      "background-color": `var(--${kindColour(part.kind)})`,
    });
  });
  return h(
    "div",
    { class: "path-bar", role: "img", "aria-label": parts.map(words).join("; ") },
    segments,
  );
}

export function swatch(colour: string): HTMLElement {
  return styled(h("i", { class: "swatch" }), { background: `var(--${colour})` });
}

export function pathKey(parts: PathPart[], linkOf: (kind: string) => string | undefined): Child {
  const total = totalOf(parts);
  const isKeyed = (part: PathPart): boolean => part.nanoseconds >= MIN_KEYED_SHARE * total;
  const entries = parts
    .filter(isKeyed)
    .map(({ kind, nanoseconds }) =>
      h(
        "li",
        {},
        swatch(kindColour(kind)),
        h("b", {}, percent((100 * nanoseconds) / total)),
        " ",
        h(linkOf(kind) ? "a" : "span", { href: linkOf(kind) }, kind),
        `, ${duration(nanoseconds)}`,
        h("small", {}, kindMeaning(kind)),
      ),
    );
  const rest = parts
    .filter((part) => !isKeyed(part))
    .map(({ kind, nanoseconds }) => `${kind} ${duration(nanoseconds)}`);
  return [
    h("ul", { class: "path-key" }, entries),
    rest.length > 0 && note(`Under 1%: ${rest.join(", ")}.`),
  ];
}
