// Builds elements. Strings only ever become text nodes and attribute values, never markup.

export type Child = Node | string | false | null | undefined | Child[];
type Listener = (event: Event) => void;
export type Attributes = Record<string, string | number | boolean | undefined | Listener>;

function flatten(children: Child[]): (Node | string)[] {
  return children.flatMap((child) =>
    Array.isArray(child) ? flatten(child) : child ? [child] : [],
  );
}

function build<T extends Element>(element: T, attributes: Attributes, children: Child[]): T {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  element.append(...flatten(children));
  return element;
}

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  return build(document.createElement(tag), attributes, children);
}

export function fill(element: Element, ...children: Child[]): void {
  element.replaceChildren(...flatten(children));
}

/** The content security policy forbids style attributes, but not this. */
export function styled<T extends HTMLElement>(element: T, style: Record<string, string>): T {
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  return element;
}

export function download(name: string, contents: Blob | string): void {
  const href = typeof contents === "string" ? contents : URL.createObjectURL(contents);
  h("a", { href, download: name.replace(/[^\w.-]+/g, "_") }).click();
  if (typeof contents !== "string") setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
