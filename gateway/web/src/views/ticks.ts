// The jobs that the user has ticked. They stay through searches, other views and reloads of this
// tab, until they are cleared or the user signs out.
import { roleIn } from "../caller";

export interface Ticked {
  name: string;
  team: string;
  time: string;
}

const KEY = `purlin.ticks:${location.pathname}`;

/** The oldest first. */
export function ticks(): Ticked[] {
  const all = JSON.parse(sessionStorage.getItem(KEY) ?? "[]") as Ticked[];
  return all.filter(({ team }) => roleIn(team) !== undefined);
}

function isSame(a: Ticked, b: Ticked): boolean {
  return a.name === b.name && a.team === b.team;
}

export function isTicked(job: Ticked): boolean {
  return ticks().some((each) => isSame(each, job));
}

export function setTick(job: Ticked, on: boolean): void {
  const all = [...ticks().filter((each) => !isSame(each, job)), ...(on ? [job] : [])];
  sessionStorage.setItem(KEY, JSON.stringify(all.sort((a, b) => a.time.localeCompare(b.time))));
}

export function clearTicks(): void {
  sessionStorage.removeItem(KEY);
}
