// Where reports come from: a server, or the file itself.
import { learnShortNames } from "./format";
import { type Report, spellNames } from "./report";
import { currentRoute, type Params, withParams } from "./route";
import { awaitAnswer, type Progress, Unanswered } from "./waiting";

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
const RECENT_MS = 15_000;
/** A view that is being drawn has asked by then for the reports that it shares with the last. */
const DRAWING_MS = 1000;

interface Recent {
  time: number;
  report: Promise<Report>;
  /** Set until it has arrived. */
  loading?: AbortController;
  wanted: boolean;
}
const recent = new Map<string, Recent>();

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

function apiUrl(command: string): string {
  return `${location.origin}${root}api/v1/${command}`;
}

function signedHeaders(): Headers {
  // No other site can send a header of its own here, so the first shows that the page itself asks.
  // The second has a proxy refuse an ended sign-in, and not answer with its own page.
  const headers = new Headers({ "Purlin-Page": "1", Accept: "application/json" });
  const bearer = token();
  if (bearer !== null) headers.set("Authorization", `Bearer ${bearer}`);
  if (usualTeam !== undefined) headers.set("Purlin-Team", usualTeam);
  return headers;
}

async function progressOf(
  id: string,
  team: string[],
  signal: AbortSignal,
): Promise<Progress | undefined> {
  const url = `${apiUrl("progress")}?${withParams({ id, team }).toString()}`;
  const response = await fetch(url, { headers: signedHeaders(), signal });
  return response.status === 200 ? ((await response.json()) as Progress) : undefined;
}

/** Only a change has the method POST. Aborting `signal` stops the server's work too. */
export async function request(
  command: string,
  params: Params = {},
  method = "GET",
  signal?: AbortSignal,
): Promise<Response> {
  const [bearer, headers, body] = [token(), signedHeaders(), encode(params)];
  // Thousands of jobs or a long name would not fit in an address.
  const posted = method === "POST" || body.toString().length > 4000;
  if (method === "POST") recent.clear();
  const send = (id: string, attempt: AbortSignal): Promise<Response> => {
    headers.set("Purlin-Request-Id", id);
    const options: RequestInit = { headers, signal: attempt, redirect: "manual" };
    return posted
      ? fetch(apiUrl(command), { ...options, method: "POST", body })
      : fetch(`${apiUrl(command)}?${body.toString()}`, options);
  };
  let response: Response;
  try {
    response = await awaitAnswer({
      send,
      progress: (id, attempt) => progressOf(id, body.getAll("team"), attempt),
      repeatable: method !== "POST",
      signal,
    });
  } catch (error) {
    const unreachable = "The server cannot be reached. Is it running, and the tunnel open?";
    throw new RequestError(error instanceof Unanswered ? error.message : unreachable, 0);
  }
  // Only a proxy redirects, to its sign-in.
  if (response.type === "opaqueredirect") {
    if (bearer === null) onRefusal();
    throw new RequestError(
      "Your sign-in at this site has ended. Load the page again.",
      bearer === null ? 401 : 0,
    );
  }
  if (response.status === 401 && bearer === token()) onRefusal();
  if (!response.ok) throw new RequestError(await causeOf(response), response.status);
  return response;
}

function startLoading(command: string, params: Params): Recent {
  const loading = new AbortController();
  const load = async (): Promise<Report> => {
    const asked = { ...params, "output-format": "page" };
    const response = await request(command, asked, "GET", loading.signal);
    return spellNames((await response.json()) as Report);
  };
  return { time: Date.now(), report: load(), loading, wanted: true };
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
  if (boot.report) {
    learnShortNames(boot.report);
    return boot.report;
  }
  const key = `${command}?${encode(params).toString()}`;
  if (fresh) recent.delete(key);
  for (const [old, { time, loading }] of recent)
    if (!loading && Date.now() - time > RECENT_MS) recent.delete(old);
  const entry = recent.get(key) ?? startLoading(command, params);
  entry.wanted = true;
  recent.set(key, entry);
  try {
    const report = await entry.report;
    learnShortNames(report);
    return report;
  } catch (error) {
    if (recent.get(key) === entry) recent.delete(key);
    throw error;
  } finally {
    entry.loading = undefined;
  }
}

// The server stops working on the reports of a view that the user has left.
window.addEventListener("hashchange", () => {
  const left = [...recent.values()];
  for (const entry of left) entry.wanted = false;
  setTimeout(() => {
    for (const entry of left) if (!entry.wanted) entry.loading?.abort();
  }, DRAWING_MS);
});
