// Keeps the slices of the rows in sight, and asks for more as the view moves. One query is under
// way at a time, so that a long drag asks only for where it has got to.
import type { Slice, Span } from "./model";
import { MAX_CELLS, type TimelineSource } from "./source";

export interface Loaded extends Span {
  cell: number;
  slices: Slice[];
  /** Nothing in it is summed, so it serves any closer view too. */
  exact: boolean;
}

/** A cell is this wide on the screen, or up to twice that. */
const CELL_PIXELS = 2;
/** Queries begin and end on multiples of this many cells, so that a small move needs none. */
const STEP_CELLS = 64;
const KEPT_ROWS = 500;

export function cellFor({ from, to }: Span, width: number): number {
  return 2 ** Math.max(0, Math.ceil(Math.log2(((to - from) * CELL_PIXELS) / width)));
}

export class Loader {
  readonly rows = new Map<string, Loaded>();
  busy = false;
  /** How many queries have been answered. */
  loads = 0;
  /** Nothing more is asked until this is cleared. */
  failure: unknown;

  constructor(
    private readonly source: TimelineSource,
    private readonly length: number,
    private readonly changed: () => void,
  ) {}

  need(rows: string[], view: Span, cell: number): void {
    if (this.busy || this.failure !== undefined) return;
    const seen = { from: Math.max(0, view.from), to: Math.min(this.length, view.to) };
    const lacking = rows.filter((row) => {
      const has = this.rows.get(row);
      if (!has || has.from > seen.from || has.to < seen.to) return true;
      return has.exact ? has.cell < cell / 2 : has.cell !== cell;
    });
    if (lacking.length === 0) return;
    const step = STEP_CELLS * cell;
    const from = Math.max(0, Math.floor(seen.from / step - 0.5) * step);
    const span = { from, to: Math.max(from + step, Math.ceil(seen.to / step + 0.5) * step) };
    const most = Math.floor((MAX_CELLS * cell) / (span.to - span.from));
    void this.load(lacking.slice(0, most), span, cell);
  }

  private async load(rows: string[], span: Span, cell: number): Promise<void> {
    this.busy = true;
    try {
      const found = await this.source.view(rows, span, cell);
      for (const row of rows) {
        const slices = found.get(row) ?? [];
        this.rows.delete(row);
        this.rows.set(row, { ...span, cell, slices, exact: !slices.some((each) => each.summed) });
      }
      for (const row of [...this.rows.keys()].slice(0, -KEPT_ROWS)) this.rows.delete(row);
    } catch (error) {
      this.failure = error;
    }
    this.busy = false;
    this.loads++;
    this.changed();
  }
}
