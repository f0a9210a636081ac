// Numbers and names as people read them, in the same way as the terminal shows them.
import type { Cell, Column, Report, Style } from "./report";

const whole = new Intl.NumberFormat("en-US");
const twoPlaces = new Intl.NumberFormat("en-US", {
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
});
const twoDigits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 2 });
const shortNames = new Map<string, string>();

export const MISSING = "–";

export function learnShortNames(report: Report): void {
  report.names.forEach((name, i) => shortNames.set(name, report.short_names[i] ?? name));
}

export function shortName(name: string): string {
  return shortNames.get(name) ?? name;
}

export function cut(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

/** Long names often differ only at their ends. */
export function cutInMiddle(text: string, length: number): string {
  const kept = Math.max(1, Math.floor((length - 1) / 2));
  return text.length > length ? `${text.slice(0, kept)}…${text.slice(-kept)}` : text;
}

/** Without an exponent: 1.7e-6 is "0.0000017". One that needs more than nine zeros is "~0". */
function small(value: number): string {
  return Math.abs(value) < 1e-10 ? "~0" : twoDigits.format(value);
}

export function threeDigits(value: number): string {
  if (!Number.isFinite(value)) return MISSING;
  const size = Math.abs(value);
  if (size > 0 && size < 0.1) return small(value);
  return size >= 99.95 || size === 0
    ? whole.format(Math.round(value))
    : value.toFixed(size >= 9.995 ? 1 : 2);
}

export function duration(nanoseconds: number): string {
  if (!Number.isFinite(nanoseconds)) return MISSING;
  let value = nanoseconds;
  for (const unit of ["ns", "µs", "ms"]) {
    if (Math.abs(value) < 999.5) return `${threeDigits(value)} ${unit}`;
    value /= 1000;
  }
  if (Math.abs(value) < 600) return `${threeDigits(value)} s`;
  if (Math.abs(value) < 7200) return `${threeDigits(value / 60)} min`;
  return `${threeDigits(value / 3600)} h`;
}

export function quantity(value: number, unit: string): string {
  if (!Number.isFinite(value)) return MISSING;
  const power = Math.min(6, Math.max(0, Math.floor(Math.log10(Math.abs(value) / 0.9995) / 3)));
  return `${threeDigits(value / 1000 ** power)} ${" kMGTPE".charAt(power).trim()}${unit}`;
}

export function percent(value: number): string {
  return Number.isFinite(value) ? `${threeDigits(value)}%` : MISSING;
}

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${whole.format(count)} ${count === 1 ? noun : plural}`;
}

/** `fractional` keeps the points of a column in line when some of its values are whole. */
export function formatCell(cell: Cell, style: Style = "plain", fractional = false): string {
  if (cell === null) return MISSING;
  if (typeof cell === "string") return style === "name" ? shortName(cell) : cell;
  if (typeof cell === "boolean") return cell ? "yes" : "no";
  if (style === "nanoseconds") return duration(cell);
  if (style === "identifier") return String(cell);
  const size = Math.abs(cell);
  if (style === "change")
    return `${cell >= 0.005 ? "+" : ""}${twoPlaces.format(size < 0.005 ? 0 : cell)}`;
  if (size > 0 && size < 0.005) return small(cell);
  if (size >= 1e15) return size < 1e21 ? whole.format(cell) : cell.toExponential(1);
  return (Number.isInteger(cell) && !fractional ? whole : twoPlaces).format(cell);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function headOf(column: Column): string {
  const name =
    column.style === "nanoseconds" ? column.name.replace(/\s*(\(ns\)|Ns|_ns)$/, "") : column.name;
  return name.replaceAll("_", " ").replace(/(\w)\(/, "$1 (");
}
