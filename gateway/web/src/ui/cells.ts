// One value in a table. Colour always comes with a sign, a mark or a word.
import { formatCell } from "../format";
import type { Cell, Column, Style } from "../report";
import { type Child, h, styled } from "./dom";
import { causeLink, hostLink, jobsWith, teamLink } from "./links";

export type Level = "" | "high" | "near-peak";

export function levelOf(percentOfPeak: number): Level {
  return percentOfPeak > 90 ? "near-peak" : percentOfPeak > 50 ? "high" : "";
}

const LEVEL_MARKS: Record<Level, string> = { "": "", high: "▲", "near-peak": "▲▲" };
export const LEVEL_LEGEND = "▲ above 50% of peak, ▲▲ above 90%";

export function bar(fraction: number, text: Child, level: Level = ""): HTMLElement {
  const width = `${Math.min(100, Math.max(0, 100 * fraction || 0))}%`;
  return h(
    "span",
    { class: `meter ${level}` },
    h("span", { class: "meter-text" }, text),
    h("span", { class: "meter-track" }, styled(h("span"), { width })),
  );
}

export function percentOfPeak(value: number): HTMLElement {
  const level = levelOf(value);
  const mark = level && h("span", { class: "mark", title: LEVEL_LEGEND }, LEVEL_MARKS[level]);
  return bar(value / 100, [mark, formatCell(value, "peak", true)], level);
}

/** A name that may be too long for its column. */
function longName(name: string, href?: string): HTMLElement {
  return h(href ? "a" : "span", { class: "name", title: name, href }, formatCell(name, "name"));
}

/** It leads to the jobs that ran the kernel. If it is to lead to `href`, a link beside it does. */
export function kernelName(name: string, href?: string): HTMLElement {
  const jobs = jobsWith({ "kernel-name": name });
  if (href === undefined || jobs === undefined) return longName(name, href ?? jobs);
  const title = "The jobs that ran this kernel";
  const beside = h("a", { class: "beside", href: jobs, title }, "jobs");
  return h("span", { class: "with-link" }, longName(name, href), beside);
}

const LINKED_COLUMNS = new Map<string, (text: string) => Child>([
  ...["Kernel_Name", "KernelName", "Kernel", "kernel"].map((name) => [name, kernelName] as const),
  ...["Host", "host"].map((name) => [name, hostLink] as const),
  ...["Team", "team"].map((name) => [name, teamLink] as const),
  ...["Cause", "cause"].map((name) => [name, causeLink] as const),
]);

/** In any table, a kernel, host, team or cause leads to the jobs that have it. */
export function linkedCell(cell: Cell, column: Column): Child {
  const link = LINKED_COLUMNS.get(column.name);
  if (typeof cell !== "string" || (link === kernelName && column.style !== "name"))
    return undefined;
  return link?.(cell);
}

export function renderCell(cell: Cell, style: Style, fractional: boolean): Child {
  const text = formatCell(cell, style, fractional);
  if (cell === null) return h("span", { class: "muted", title: "not measured" }, text);
  if (typeof cell === "number" && style === "peak") return percentOfPeak(cell);
  // Colour on every small difference would hide the large ones.
  if (typeof cell === "number" && style === "change" && Math.abs(cell) >= 1) {
    return h("span", { class: cell > 0 ? "rise" : "fall" }, text);
  }
  if (typeof cell !== "string") return text;
  if (style === "name") return longName(cell);
  return style === "prose"
    ? text
    : h("span", { class: "text", title: text.length > 40 && text }, text);
}
