// Where a timeline's slices come from: the server, which sends only what a view needs.
import { loadReport, request } from "../backend";
import { type Report, spellNames } from "../report";
import type { Params } from "../route";
import { type Details, detailsIn, type Lane, lanesIn, type Slice, slicesIn } from "./model";
import type { Span } from "./model";

export interface TimelineSource {
  /** Short slices are summed in cells of `cell` ns, which is a power of two. */
  view(rows: string[], span: Span, cell: number): Promise<Map<string, Slice[]>>;
  lanes(ranks: number[]): Promise<Lane[]>;
  describe(address: string): Promise<Details | undefined>;
  /** The longest slice of a name, on `rank` if it has one. */
  find(name: string, rank?: number): Promise<Details | undefined>;
}

/** The most cells in all rows of one query (commands/timeline/timeline_command.cc). */
export const MAX_CELLS = 100_000;

export function serverSource(query: Params): TimelineSource {
  const ask = (params: Params): Promise<Report> => loadReport("timeline", { ...query, ...params });
  return {
    // A view is large and is rarely asked for twice, so it is not kept among the recent reports.
    async view(rows, { from, to }, cell) {
      const response = await request("timeline", {
        ...query,
        rows: rows.join(),
        from: String(from),
        to: String(to),
        cells: String((to - from) / cell),
        "output-format": "page",
      });
      return slicesIn(spellNames((await response.json()) as Report));
    },
    lanes: async (ranks) => lanesIn(await ask({ lanes: ranks.join() })),
    describe: async (slice) => detailsIn(await ask({ slice })),
    find: async (find, rank) => detailsIn(await ask({ find, "find-rank": rank?.toString() })),
  };
}
