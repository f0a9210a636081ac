// One value in a table. Colour always comes with a sign, a mark or a word.
import { formatCell } from "../format";
import type { Cell, Style } from "../report";
import { type Child, h, styled } from "./dom";

export type Level = "" | "high" | "near-peak";

export function levelOf(percentOfPeak: number): Level {
  return percentOfPeak > 90 ? "near-peak" : percentOfPeak > 50 ? "high" : "";
}

export const LEVEL_MARKS: Record<Level, string> = { "": "", high: "▲", "near-peak": "▲▲" };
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

export function kernelName(name: string, href?: string): HTMLElement {
  return h(href ? "a" : "span", { class: "name", title: name, href }, formatCell(name, "name"));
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
  if (style === "name") return kernelName(cell);
  return style === "prose"
    ? text
    : h("span", { class: "text", title: text.length > 40 && text }, text);
}
