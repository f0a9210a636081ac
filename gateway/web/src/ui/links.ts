// Links to the stored jobs that have something. Without a server there are none, and the text stays.
import { boot } from "../backend";
import { caller } from "../caller";
import { currentRoute, linkTo, type Params, pick } from "../route";
import { type Child, h } from "./dom";

/** The causes of a diagnosis (analysis/diagnose/diagnosis.h). */
export const CAUSES = [
  "straggler",
  "communication",
  "input",
  "sync",
  "launch",
  "allocator",
  "host",
  "copy",
  "kernel",
];

/** `filters` are flags of `purlin jobs`, such as { "kernel-name": name } or { label: "user=ann" }. */
export function jobsWith(filters: Params): string | undefined {
  if (boot.mode !== "server") return undefined;
  // An admin looks in every team, and anyone else in the one that is in view.
  const team = caller()?.allTeams ? {} : pick(currentRoute().params, "team");
  return linkTo("jobs", { ...team, ...filters });
}

export function linkToJobs(text: Child, filters: Params, title: string): Child {
  const href = jobsWith(filters);
  return href === undefined ? text : h("a", { href, title }, text);
}

export function hostLink(host: string): Child {
  return linkToJobs(host, { host }, `The jobs that ran on ${host}`);
}

export function teamLink(team: string): Child {
  return linkToJobs(team, { team }, `The jobs of team ${team}`);
}

/** Only a cause that a diagnosis can have becomes a link. */
export function causeLink(cause: string, text: Child = cause): Child {
  return CAUSES.includes(cause)
    ? linkToJobs(text, { cause, sort: "hours" }, `The jobs that lose time to the cause ${cause}`)
    : text;
}
