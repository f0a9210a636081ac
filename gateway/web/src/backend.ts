// Where reports come from: a server, or the file itself.
import { learnShortNames } from "./format";
import { type Report, spellNames } from "./report";
import { currentRoute, type Params, withParams } from "./route";

/** What gateway/web/page.cc puts into the page. */
interface Boot {
  mode: "server" | "local" | "file";
  /** Those on the command line, for a file or `analyze --gui`. */
  sources?: string[];
  /** For `analyze --gui`: what the command line chose of each source, as the query of a link. */
  selections?: string[];
  /** For a file: its one report, and the command that made it. */
  command?: string;
  report?: Report;
  /** For a server that believes a proxy's word on who the user is. */
  proxy?: { sign_out?: string };
}

export const boot = JSON.parse(document.getElementById("boot")?.textContent ?? "") as Boot;
if (boot.report) spellNames(boot.report);
export const offline = boot.mode === "file";

export class RequestError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

// The folder of the page, so that it works under any path prefix.
const root = location.pathname.replace(/(\/index\.html|\/*)$/, "/");
const tokenKey = `purlin.token:${root}`;
const teamKey = `purlin.team:${root}`;
const recent = new Map<string, { time: number; report: Promise<Report> }>();
const RECENT_MS = 15_000;

let onRefusal = (): void => undefined;

// All tabs of this origin share the token. It is sent only as a header, so no other site can make
// use of it.
export function token(): string | null {
  return localStorage.getItem(tokenKey);
}

export function setToken(value: string | null): void {
  recent.clear();
  if (value === null) localStorage.removeItem(tokenKey);
  else localStorage.setItem(tokenKey, value);
}

/** For a proxy's user who is in several teams. */
export function chosenTeam(): string | null {
  return localStorage.getItem(teamKey);
}

export function chooseTeam(team: string): void {
  localStorage.setItem(teamKey, team);
}

/** The team that requests are for, unless they or the address name one. */
let usualTeam: string | undefined;

export function setUsualTeam(team: string | undefined): void {
  usualTeam = team;
}

export function watchSignIn(watcher: { refused: () => void; changedElsewhere: () => void }): void {
  onRefusal = watcher.refused;
  window.addEventListener("storage", ({ key }) => {
    if (key !== null && key !== tokenKey && key !== teamKey) return;
    recent.clear();
    watcher.changedElsewhere();
  });
}

async function causeOf(response: Response): Promise<string> {
  const text = await response.text();
  try {
    const { error } = JSON.parse(text) as { error?: string | { message: string } };
    if (error) return typeof error === "string" ? error : error.message;
  } catch {
    // A proxy may answer with a page of its own.
  }
  return `The server answered ${response.status} ${response.statusText}`;
}

/** With the team that the address names, for an admin who looks at another's job. */
function encode(params: Params): URLSearchParams {
  return withParams({ team: currentRoute().params.get("team") ?? undefined, ...params });
}

export async function request(
  command: string,
  params: Params = {},
  method = "GET",
): Promise<Response> {
  const url = `${location.origin}${root}api/v1/${command}`;
  // No other site can send a header of its own here, so this one shows that the page itself asks.
  const headers = new Headers({ "Purlin-Page": "1" });
  const bearer = token();
  if (bearer !== null) headers.set("Authorization", `Bearer ${bearer}`);
  if (usualTeam !== undefined) headers.set("Purlin-Team", usualTeam);
  const body = encode(params);
  // Thousands of jobs or a long name would not fit in an address.
  const posted = method === "POST" || body.toString().length > 4000;
  if (method === "POST") recent.clear();
  let response: Response;
  try {
    response = await (posted
      ? fetch(url, { method: "POST", headers, body })
      : fetch(`${url}?${body.toString()}`, { headers }));
  } catch {
    throw new RequestError("The server cannot be reached. Is it running, and the tunnel open?", 0);
  }
  if (response.status === 401 && bearer === token()) onRefusal();
  if (!response.ok) throw new RequestError(await causeOf(response), response.status);
  return response;
}

async function fetchReport(command: string, params: Params): Promise<Report> {
  const response = await request(command, { ...params, "output-format": "page" });
  return spellNames((await response.json()) as Report);
}

/**
 * The report of a command. A file has only one, whatever is asked. A report is used again for some
 * seconds, unless it must be `fresh`.
 */
export async function loadReport(
  command: string,
  params: Params = {},
  { fresh = false } = {},
): Promise<Report> {
  const key = `${command}?${encode(params).toString()}`;
  if (fresh) recent.delete(key);
  for (const [old, { time }] of recent) if (Date.now() - time > RECENT_MS) recent.delete(old);
  const entry = recent.get(key) ?? {
    time: Date.now(),
    report: boot.report ? Promise.resolve(boot.report) : fetchReport(command, params),
  };
  recent.set(key, entry);
  try {
    const report = await entry.report;
    learnShortNames(report);
    return report;
  } catch (error) {
    recent.delete(key);
    throw error;
  }
}
