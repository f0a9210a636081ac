// A timeline's tables (docs/timeline.md) as objects. Times are nanoseconds from the job's start.
import { cells, findTable, numbers, type Report, type Row, tableOf, texts } from "../report";

export interface Span {
  from: number;
  to: number;
}

/** A slice as itself, or the slices of one kind that begin in one cell. */
export interface Slice {
  start: number;
  end: number;
  kind: string;
  summed: boolean;
  count: number;
  busy: number;
  /** These are of the longest slice in a sum. analysis/timeline/slices.h explains the last two. */
  name: string;
  id: number;
  link: number | undefined;
  rank: number | undefined;
}

export interface Rank {
  number: number;
  host: string;
  /** Another rank shares no collective with it, so its place in time is uncertain. */
  unaligned: boolean;
  onPath: boolean;
}

export interface Lane {
  row: string;
  of: "stream" | "thread";
  name: string;
  depth: number;
}

/** A slice that can be shown and selected. */
export interface Placed extends Span {
  /** As `timeline --slice` takes it. */
  address: string;
  row: string;
  rank: number;
  kind: string;
  name: string;
}

export interface Details extends Placed {
  /** By the name of their column, and only those that were recorded. */
  facts: Map<string, string>;
  /** The call that launched it, or the first events of those that it launched. */
  linked: Placed[];
  launched: number;
}

export const PATH_ROW = "path";
export const STEPS_ROW = "steps";
export const pathRowOf = (rank: number): string => `${rank}.path`;
export const isPathRow = (row: string): boolean => row.endsWith(PATH_ROW);
/** NaN for the job's own rows. */
export const rankOfRow = (row: string): number => parseInt(row, 10);

/** The slice of a rank that this one is, or stands for. */
export function addressOf(row: string, slice: Slice): string {
  const ofJob = isPathRow(row) || row === STEPS_ROW;
  if (ofJob) return slice.link === undefined ? `path:${slice.id}` : `${slice.rank}:${slice.link}`;
  return `${rankOfRow(row)}:${row.includes(".") ? slice.id : slice.link}`;
}

export function ranksIn(report: Report): Rank[] {
  const table = tableOf(report, "timeline_ranks");
  const saved = findTable(report, "timeline_saved")?.rows.map(([rank]) => rank);
  const [number, host] = [numbers(table, "Rank"), texts(table, "Host")];
  const [alignedBy, critical] = [texts(table, "Aligned_By"), numbers(table, "Critical(ns)")];
  return table.rows
    .filter((row) => saved?.includes(number(row)) ?? true)
    .map((row) => ({
      number: number(row),
      host: host(row),
      unaligned: table.rows.length > 1 && alignedBy(row) !== "collectives",
      onPath: critical(row) > 0,
    }));
}

export function lanesIn(report: Report): Lane[] {
  const table = tableOf(report, "timeline_lanes");
  const [row, of, name] = [texts(table, "Row"), texts(table, "Of"), texts(table, "Name")];
  const depth = numbers(table, "Depth");
  return table.rows.map((each) => ({
    row: row(each),
    of: of(each) === "stream" ? "stream" : "thread",
    name: name(each),
    depth: depth(each),
  }));
}

export function slicesIn(report: Report): Map<string, Slice[]> {
  const table = tableOf(report, "timeline_slices");
  const optional = (column: string): ((row: Row) => number | undefined) => {
    const read = cells(table, column);
    return (row) => (read(row) as number | null) ?? undefined;
  };
  const [rowOf, kind, named] = [texts(table, "Row"), texts(table, "Kind"), texts(table, "Name")];
  const saved = findTable(report, "timeline_names")?.rows;
  const name = saved ? (row: Row): string => String(saved[Number(named(row))]?.[0] ?? "") : named;
  const [start, length] = [numbers(table, "Start(ns)"), numbers(table, "Duration(ns)")];
  const [id, link, rank] = [numbers(table, "Id"), optional("Link"), optional("Rank")];
  const [count, busy] = [optional("Count"), optional("Busy(ns)")];
  const rows = new Map<string, Slice[]>();
  for (const row of table.rows) {
    const slices = rows.get(rowOf(row)) ?? [];
    rows.set(rowOf(row), slices);
    slices.push({
      start: start(row),
      end: start(row) + length(row),
      kind: kind(row),
      summed: count(row) !== undefined,
      count: count(row) ?? 1,
      busy: busy(row) ?? length(row),
      name: name(row),
      id: id(row),
      link: link(row),
      rank: rank(row),
    });
  }
  return rows;
}

function placedIn(report: Report, id: string): Placed[] {
  const table = tableOf(report, id);
  return table.rows.map((row) => {
    const text = (column: string): string => texts(table, column)(row);
    const from = Number(text("Start(ns)"));
    return {
      address: text("Slice"),
      row: text("Row"),
      rank: Number(text("Rank")),
      kind: text("Kind"),
      name: text("Name"),
      from,
      to: from + Number(text("Duration(ns)")),
    };
  });
}

export function detailsIn(report: Report): Details | undefined {
  const [placed] = placedIn(report, "timeline_slice");
  if (placed === undefined) return undefined;
  const { columns, rows } = tableOf(report, "timeline_slice");
  const pairs = columns.map(({ name }, i) => [name, String(rows[0]?.[i] ?? "")] as const);
  const facts = new Map(pairs.filter(([, value]) => value !== ""));
  const linked = placedIn(report, "timeline_linked");
  return { ...placed, facts, linked, launched: Number(facts.get("Launched") ?? 0) };
}

/** The index of the first slice that ends at `time` or later. */
function firstEndingFrom(slices: Slice[], time: number): number {
  let [low, high] = [0, slices.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((slices[middle]?.end ?? Infinity) < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function within(slices: Slice[], { from, to }: Span): Slice[] {
  const first = firstEndingFrom(slices, from);
  let last = first;
  while ((slices[last]?.start ?? Infinity) <= to) last++;
  return slices.slice(first, last);
}
