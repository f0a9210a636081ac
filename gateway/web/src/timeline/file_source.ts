// The timeline of an HTML file, which holds each row once, as finely as it had room for.
import { groupBy, type Report } from "../report";
import {
  addressOf,
  type Details,
  isPathRow,
  lanesIn,
  pathRowOf,
  type Placed,
  rankOfRow,
  type Slice,
  slicesIn,
  within,
} from "./model";
import type { TimelineSource } from "./source";

/** The slices of one cell, kind by kind. A sum is named after its part with the longest mean. */
function sums(cell: Slice[]): Slice[] {
  const [start = 0, end = 0] = [cell[0]?.start, cell.at(-1)?.end];
  const byKind = [...groupBy(cell, (slice) => slice.kind)].sort(([a], [b]) => (a < b ? -1 : 1));
  return byKind.map(([, parts]) => ({
    ...parts.reduce((a, b) => (b.busy / b.count > a.busy / a.count ? b : a)),
    start,
    end,
    summed: true,
    count: parts.reduce((total, part) => total + part.count, 0),
    busy: parts.reduce((total, part) => total + part.busy, 0),
  }));
}

/** As analysis/timeline/slices.h does it. What the file has summed more coarsely stays as it is. */
function summed(slices: Slice[], cell: number): Slice[] {
  const shown: Slice[] = [];
  let open: Slice[] = [];
  const close = (): void => {
    shown.push(...(open.length > 1 ? sums(open) : open));
    open = [];
  };
  for (const slice of slices) {
    if (Math.floor(slice.start / cell) !== Math.floor((open[0]?.start ?? 0) / cell)) close();
    if (slice.end - slice.start < cell) {
      open.push(slice);
    } else {
      close();
      shown.push(slice);
    }
  }
  close();
  return shown;
}

function place(row: string, slice: Slice): Placed {
  const rank = slice.rank ?? rankOfRow(row);
  const { start: from, end: to, kind, name } = slice;
  const own = isPathRow(row) ? pathRowOf(rank) : row;
  return { address: addressOf(row, slice), row: own, rank, kind, name, from, to };
}

export function fileSource(report: Report): TimelineSource {
  const rows = slicesIn(report);
  const lanes = lanesIn(report);
  const streams = new Set(lanes.filter((lane) => lane.of === "stream").map((lane) => lane.row));
  // A slice in its own lane comes before its pieces in a summary or on the path.
  const order = [...new Set([...lanes.map((lane) => lane.row), ...rows.keys()])];

  function* all(ofRows: Iterable<string>): Iterable<[row: string, slice: Slice]> {
    for (const row of ofRows) for (const slice of rows.get(row) ?? []) yield [row, slice];
  }

  /** Only slices that the file holds unsummed can be linked. */
  const details = (row: string, slice: Slice): Details => {
    const own = lanes.filter((lane) => rankOfRow(lane.row) === rankOfRow(row));
    const isEvent = streams.has(row);
    const others = own.map((lane) => lane.row).filter((each) => streams.has(each) !== isEvent);
    const linked = [...all(own.some((lane) => lane.row === row) ? others : [])]
      .filter(([, each]) => !each.summed)
      .filter(([, each]) => (isEvent ? each.id === slice.link : each.link === slice.id))
      .map(([each, other]) => place(each, other));
    const launched = isEvent ? 0 : linked.length;
    return { ...place(row, slice), facts: new Map(), linked, launched };
  };

  const describe = (address: string): Details | undefined => {
    for (const [row, slice] of all(order))
      if (!slice.summed && addressOf(row, slice) === address) return details(row, slice);
    return undefined;
  };

  const find = (text: string, rank?: number): Details | undefined => {
    const onRank = order.filter((row) => rankOfRow(row) === rank);
    // A file has only the short names of kernels, which are a part of their whole ones.
    const tests = [
      (slice: Slice): boolean => slice.name === text,
      (slice: Slice): boolean => slice.name.toLowerCase().includes(text.toLowerCase()),
      (slice: Slice): boolean => slice.kind === "kernels" && text.includes(slice.name),
    ];
    for (const matches of tests) {
      for (const searched of [onRank, order.filter(isPathRow), order]) {
        const found = [...all(searched)].filter(([, each]) => !each.summed && matches(each));
        if (found.length === 0) continue;
        return describe(addressOf(...found.reduce((a, b) => (b[1].busy > a[1].busy ? b : a))));
      }
    }
    return undefined;
  };

  return {
    view: (asked, span, cell) =>
      Promise.resolve(
        new Map(asked.map((row) => [row, summed(within(rows.get(row) ?? [], span), cell)])),
      ),
    lanes: (ranks) => Promise.resolve(lanes.filter((lane) => ranks.includes(rankOfRow(lane.row)))),
    describe: (address) => Promise.resolve(describe(address)),
    find: (text, rank) => Promise.resolve(find(text, rank)),
  };
}
