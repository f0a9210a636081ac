// The view and its filters live in the address, after the #, so that a link restores them and no
// proxy needs to know of them.

export type Params = Record<string, string | string[] | undefined>;

export interface Route {
  view: string;
  params: URLSearchParams;
}

export function routeOf(hash: string): Route {
  const [, view = "", query = ""] = /^#?\/?([^?]*)\??(.*)$/s.exec(hash) ?? [];
  return { view, params: new URLSearchParams(query) };
}

export function currentRoute(): Route {
  return routeOf(location.hash);
}

/** `base` with each of `params` replaced. An empty or undefined value removes one. */
export function withParams(params: Params, base?: URLSearchParams): URLSearchParams {
  const merged = new URLSearchParams(base);
  for (const [name, value] of Object.entries(params)) {
    merged.delete(name);
    for (const each of [value ?? []].flat()) if (each !== "") merged.append(name, each);
  }
  return merged;
}

export function linkTo(view: string, params: Params = {}, base?: URLSearchParams): string {
  const query = withParams(params, base).toString().replaceAll("%3A", ":");
  return `#/${view}${query ? "?" : ""}${query}`;
}

/** This view, with some parameters changed. */
export function linkHere(params: Params): string {
  const route = currentRoute();
  return linkTo(route.view, params, route.params);
}

/** Changes parameters and draws the view again. */
export function navigate(params: Params): void {
  location.hash = linkHere(params);
}

/** Draws the view again, as after a change on the server. */
export function redraw(): void {
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** Records a change that the view has drawn itself. */
export function remember(params: Params): void {
  history.replaceState(null, "", linkHere(params));
  dispatchEvent(new Event("remembered"));
}

/** Those of the named parameters that are set, to pass on to a command. */
export function pick(params: URLSearchParams, ...names: string[]): Params {
  return Object.fromEntries(names.map((name) => [name, params.getAll(name)]));
}
