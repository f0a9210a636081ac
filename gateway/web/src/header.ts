// The bar at the top of every view: the way around the site, and who is signed in.
import { boot, token } from "./backend";
import { type Caller, caller, roleIn, teamInView } from "./caller";
import { signOut, switchTeam } from "./sign_in";
import { button, select } from "./ui/controls";
import { type Child, fill, h } from "./ui/dom";
import { themeButton } from "./ui/theme";

export const header = h("header", { class: "top" });

function teamName(who: Caller, team: string): Child {
  if (who.allTeams) return "all teams";
  if (who.roles.size < 2) return `team ${team}`;
  const choice = select(
    [...who.roles.keys()].map((name) => [name, `team ${name}`]),
    team,
    switchTeam,
  );
  choice.ariaLabel = "Your team";
  return choice;
}

function identity(who: Caller): HTMLElement {
  const team = roleIn(teamInView()) === undefined ? who.team : teamInView();
  return h(
    "span",
    { class: "identity", role: "group", "aria-label": "Signed in as" },
    who.user && h("strong", { title: who.user }, who.user),
    h("span", {}, teamName(who, team)),
    h("span", { class: "badge", title: "Your role" }, roleIn(team)),
  );
}

/** A proxy's sign-in can be ended only at the proxy. */
function wayOut(): Child {
  if (token() !== null) return button("Sign out", signOut, { class: "quiet" });
  return boot.proxy?.sign_out && h("a", { href: boot.proxy.sign_out }, "Sign out");
}

export function drawHeader(links?: Child): void {
  const who = boot.mode === "server" ? caller() : undefined;
  fill(
    header,
    h("span", { class: "brand" }, "purlin"),
    h("nav", { "aria-label": "Site" }, links),
    h("span", { class: "spacer" }),
    who && identity(who),
    themeButton(),
    who && wayOut(),
  );
}
