// The rows of a timeline from top to bottom. The steps and the critical path stay in sight, and the
// ranks scroll below them.
import { type Lane, PATH_ROW, pathRowOf, type Rank, STEPS_ROW } from "./model";

export interface Line {
  /** As `timeline --rows` takes it. */
  row: string;
  type: "steps" | "path" | "rank" | "mark" | "stream" | "thread";
  /** Empty for a line that goes on from the one above. */
  label: string;
  rank?: Rank;
  /** In pixels from the top of the timeline, if it is not scrolled. */
  top: number;
  height: number;
}

export const AXIS_HEIGHT = 24;
const HEIGHTS = { steps: 20, path: 24, rank: 22, mark: 7, stream: 20, thread: 17 };

export class Layout {
  readonly pinned: Line[] = [];
  readonly scrolled: Line[] = [];
  readonly pinnedHeight: number;
  height = AXIS_HEIGHT;

  /** `lanes` has the ranks that are open. */
  constructor(ranks: Rank[], hasSteps: boolean, lanes: Map<number, Lane[]>) {
    if (hasSteps) this.add(this.pinned, STEPS_ROW, "steps", "Steps");
    if (ranks.some((rank) => rank.onPath)) this.add(this.pinned, PATH_ROW, "path", "Critical path");
    this.pinnedHeight = this.height += 3;
    for (const rank of ranks) {
      this.add(this.scrolled, String(rank.number), "rank", `Rank ${rank.number}`, rank);
      this.add(this.scrolled, pathRowOf(rank.number), "mark", "", rank);
      for (const { row, of, name, depth } of lanes.get(rank.number) ?? [])
        this.add(this.scrolled, row, of, depth === 0 ? name : "", rank);
    }
  }

  private add(to: Line[], row: string, type: Line["type"], label: string, rank?: Rank): void {
    to.push({ row, type, label, rank, top: this.height, height: HEIGHTS[type] });
    this.height += HEIGHTS[type];
  }

  find(row: string): Line | undefined {
    const named = (line: Line): boolean => line.row === row;
    return this.pinned.find(named) ?? this.scrolled.find(named);
  }

  /** The scrolled lines that show when the timeline is `height` high. */
  inSight(scroll: number, height: number): Line[] {
    let [low, high] = [0, this.scrolled.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      const line = this.scrolled[middle];
      if (line && line.top + line.height <= scroll + this.pinnedHeight) low = middle + 1;
      else high = middle;
    }
    while ((this.scrolled[high]?.top ?? Infinity) < scroll + height) high++;
    return this.scrolled.slice(low, high);
  }
}

/** Where a line is on the screen. */
export function topOf(line: Line, scroll: number): number {
  return line.rank ? line.top - scroll : line.top;
}
