// Who is signed in, and what they may do. The server decides; this only spares them refusals.
import { boot, chosenTeam, loadReport, setUsualTeam } from "./backend";
import { cells, tableOf, texts } from "./report";
import { currentRoute } from "./route";

export interface Caller {
  /** As a proxy named them. Empty for a token. */
  user: string;
  /** The team and role that hold where the address names no team. */
  team: string;
  role: string;
  /** For an admin, who may name any team. */
  allTeams: boolean;
  /** The role in each of their teams. */
  roles: Map<string, string>;
}

let known: Caller | undefined;

/** Set before any view is drawn, unless the page has no server behind it. */
export function caller(): Caller | undefined {
  return known;
}

export function forgetCaller(): void {
  known = undefined;
  setUsualTeam(undefined);
}

export async function learnCaller(): Promise<Caller> {
  // The address may name a team that they are not in, which is for the view to say.
  const report = await loadReport("whoami", { team: undefined }, { fresh: true });
  const own = tableOf(report, "caller");
  const teams = tableOf(report, "teams");
  const row = own.rows[0] ?? [];
  const [user, team, role] = [texts(own, "User"), texts(own, "Team"), texts(own, "Role")];
  const roles = new Map([[team(row), role(row)]]);
  for (const each of teams.rows) roles.set(texts(teams, "Team")(each), texts(teams, "Role")(each));
  const allTeams = cells(own, "All_Teams")(row) === true;
  // An admin may be in other teams too, but a request that named one would hide all the rest.
  const chooses = !allTeams && roles.size > 1;
  const chosen = chosenTeam() ?? "";
  const current = chooses && roles.has(chosen) ? chosen : team(row);
  if (chooses) setUsualTeam(current);
  return (known = {
    user: user(row),
    team: current,
    role: roles.get(current) ?? "",
    allTeams,
    roles,
  });
}

/** The team whose data the view shows. */
export function teamInView(): string {
  return currentRoute().params.get("team") ?? known?.team ?? "";
}

export function roleIn(team: string): string | undefined {
  return known?.role === "admin" ? "admin" : known?.roles.get(team);
}

/** Whether to offer changes to the jobs and bundles of a team. */
export function mayChange(team = teamInView()): boolean {
  return boot.mode === "server" && ["write", "admin"].includes(roleIn(team) ?? "");
}
