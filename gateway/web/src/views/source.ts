// The sources that a view is about, and the filters that several views share.
import { boot, offline } from "../backend";
import { linkToJob } from "../selection";
import { textFilter, toolbar } from "../ui/controls";
import { type Child, h } from "../ui/dom";

export function sourcesOf(params: URLSearchParams): string[] {
  return params.has("source") && !offline ? params.getAll("source") : (boot.sources ?? []);
}

export function sourceOf(params: URLSearchParams): string {
  return sourcesOf(params)[0] ?? "";
}

export function sourceName(source: string): string {
  return source.replace(/^job:/, "");
}

/** A saved report cannot be asked again, so it has no filters. */
export function filters(...controls: Child[]): Child {
  return !offline && toolbar(controls);
}

export function rankFilter(): HTMLElement {
  return textFilter("Rank", "rank", "all", 4);
}

export function jobLink(name: string, team: string): Child {
  return offline
    ? name
    : h("a", { class: "long", href: linkToJob({ source: `job:${name}`, team }) }, name);
}
