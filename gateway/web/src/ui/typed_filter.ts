// Applies what was typed into a field without losing the click by which the user left it.
//
// The field reports its change when the mouse button goes down. Drawing the view at that moment
// would replace the thing under the pointer before the button comes up, and no click would follow.
import { currentRoute, linkHere, linkTo, navigate, type Params, redraw, routeOf } from "../route";

/** What the mouse button is down on. */
let pressed: Element | undefined;
addEventListener(
  "mousedown",
  ({ target }) => (pressed = target instanceof Element ? target : undefined),
  true,
);
for (const type of ["mouseup", "dragend", "keydown"])
  addEventListener(type, () => (pressed = undefined), true);

/** A link that stays in this view or this job gets the change, unless it sets the same itself. */
function carry(changes: Params, link: HTMLAnchorElement): void {
  const [here, there] = [currentRoute(), routeOf(link.hash)];
  const same = (name: string): boolean =>
    here.params.getAll(name).join("\n") === there.params.getAll(name).join("\n");
  const related = same("source") && (here.view === there.view || here.params.has("source"));
  if (related && Object.keys(changes).every(same))
    link.href = linkTo(there.view, changes, there.params);
}

export function applyTyped(changes: Params): void {
  if (!pressed) {
    navigate(changes);
    return;
  }
  const link = pressed.closest<HTMLAnchorElement>('a[href^="#/"]');
  if (link) carry(changes, link);
  history.pushState(null, "", linkHere(changes));

  const waiting = new AbortController();
  const { signal } = waiting;
  const address = location.hash;
  // If the click has changed the address, that draws the view.
  const drawAfterClick = (): void => {
    setTimeout(() => {
      if (!signal.aborted && location.hash === address) redraw();
    });
  };
  addEventListener("hashchange", () => waiting.abort(), { signal });
  // A list stays open after the button is up.
  const list = pressed.closest("select");
  if (list) list.addEventListener("blur", drawAfterClick, { signal });
  else
    for (const type of ["mouseup", "dragend"]) addEventListener(type, drawAfterClick, { signal });
}
