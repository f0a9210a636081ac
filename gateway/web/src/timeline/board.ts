// A timeline on the page: where it looks, which ranks are open, and what is selected.
import { messageOf } from "../format";
import { type Child, fill, h, styled } from "../ui/dom";
import { Layout, type Line, topOf } from "./layout";
import { cellFor, Loader } from "./loader";
import { type Details, type Lane, pathRowOf, type Placed, type Rank, rankOfRow } from "./model";
import type { Span } from "./model";
import { type Mark, paint } from "./paint";
import type { TimelineSource } from "./source";

export interface Job {
  length: number;
  ranks: Rank[];
  hasSteps: boolean;
}

/** No tracer tells moments apart that are closer than a pixel of this. */
const SHORTEST_VIEW_NS = 100;
/** A slice that is brought into view takes a quarter of it. */
const CONTEXT = 4;

/** It fires "change" on its element after each drawing. */
export class Board {
  readonly canvas = h("canvas", {
    tabindex: 0,
    role: "application",
    "aria-label": "Timeline",
    "aria-describedby": "timeline-keys",
  });
  private readonly labels = h("div", { class: "timeline-labels" });
  private readonly frame = h("div", { class: "timeline-frame" }, this.labels, this.canvas);
  private readonly extent = h("div", {}, this.frame);
  readonly element = h("div", { class: "timeline", "aria-busy": "true" }, this.extent);
  readonly loader: Loader;

  view: Span;
  layout: Layout;
  readonly open = new Map<number, Lane[]>();
  selected?: Details;
  mark?: Mark;
  range?: Span;
  /** The row that the keyboard is on. */
  cursor?: string;
  /** Why something that the user asked for is not shown. */
  message = "";

  private tasks = 0;
  private latestChoice = 0;
  private frameAsked = false;
  private labelled = "";
  /** A row to scroll to, once the element has its height. */
  private wanted?: { row: string; toTop: boolean };

  constructor(
    readonly job: Job,
    private readonly source: TimelineSource,
  ) {
    this.view = this.whole();
    this.layout = new Layout(job.ranks, job.hasSteps, this.open);
    this.loader = new Loader(source, job.length, this.redraw);
    this.element.addEventListener("scroll", this.redraw);
    new ResizeObserver(() => {
      if (this.element.isConnected) window.addEventListener("theme", this.redraw);
      else window.removeEventListener("theme", this.redraw);
      this.redraw();
    }).observe(this.element);
  }

  whole(): Span {
    return { from: 0, to: Math.max(SHORTEST_VIEW_NS, this.job.length) };
  }

  /** The view stays within the recording. */
  show({ from, to }: Span): void {
    const all = this.whole().to;
    const length = Math.min(all, Math.max(SHORTEST_VIEW_NS, to - from));
    const start = Math.min(all - length, Math.max(0, (from + to - length) / 2));
    this.view = { from: start, to: start + length };
    this.redraw();
  }

  /** By a share of the view. */
  pan(share: number): void {
    const { from, to } = this.view;
    this.show({ from: from + share * (to - from), to: to + share * (to - from) });
  }

  /** A factor above 1 comes closer. The selected slice stays in place, if it is in view. */
  zoom(factor: number, around = this.focusTime()): void {
    const { from, to } = this.view;
    const by = Math.min(factor, (to - from) / SHORTEST_VIEW_NS);
    this.show({ from: around - (around - from) / by, to: around + (to - around) / by });
  }

  zoomTo({ from, to }: Span, context = CONTEXT): void {
    const margin = ((context - 1) * (to - from)) / 2;
    this.show({ from: from - margin, to: to + margin });
  }

  private focusTime(): number {
    const middle = (span: Span): number => (span.from + span.to) / 2;
    const chosen = this.selected && middle(this.selected);
    const inView = chosen !== undefined && chosen > this.view.from && chosen < this.view.to;
    return inView ? chosen : middle(this.view);
  }

  timeAt(x: number): number {
    return this.view.from + (x / this.canvas.clientWidth) * (this.view.to - this.view.from);
  }

  /** The scrolled lines in sight. */
  lines(): Line[] {
    return this.layout.inSight(this.element.scrollTop, this.element.clientHeight);
  }

  scrollTo(row: string, toTop = false): void {
    this.wanted = { row, toTop };
    this.redraw();
  }

  async openRanks(numbers: number[]): Promise<void> {
    const known = new Set(this.job.ranks.map((rank) => rank.number));
    const closed = numbers.filter((rank) => known.has(rank) && !this.open.has(rank));
    if (closed.length === 0) return;
    await this.attempt(async () => {
      const lanes = await this.source.lanes(closed);
      for (const rank of closed) {
        const own = lanes.filter((lane) => rankOfRow(lane.row) === rank);
        if (own.length === 0)
          this.message = `There are no streams or threads of rank ${rank} here.`;
        else this.open.set(rank, own);
      }
      this.layout = new Layout(this.job.ranks, this.job.hasSteps, this.open);
    });
  }

  toggle(rank: number): void {
    if (!this.open.delete(rank)) return void this.openRanks([rank]);
    this.layout = new Layout(this.job.ranks, this.job.hasSteps, this.open);
    this.redraw();
  }

  /** Without an address, nothing stays selected. */
  select(address?: string): Promise<Details | undefined> {
    return this.choose(async () => (address ? this.source.describe(address) : undefined));
  }

  /** Goes to the longest slice of a name, and marks the others of that name. */
  async find(name: string, rank?: number): Promise<void> {
    const answer = this.choose(() => this.source.find(name, rank));
    const choice = this.latestChoice;
    const found = await answer;
    if (choice !== this.latestChoice) return;
    this.mark = found && { by: "name", text: found.name };
    if (!found) {
      this.message ||= `Nothing on ${rank === undefined ? "the critical path or its rank" : `rank ${rank}`} is called “${name}”.`;
      return;
    }
    this.zoomTo(found);
    await this.reveal(found);
  }

  /** Selects a slice that is linked to the selected one, and shows the two together. */
  async follow(other: Placed): Promise<void> {
    const { from, to } = this.selected ?? other;
    const both = { from: Math.min(from, other.from), to: Math.max(to, other.to) };
    if (other.from < this.view.from || other.to > this.view.to) this.zoomTo(both, 1.5);
    await Promise.all([this.select(other.address), this.reveal(other)]);
  }

  private async reveal({ rank, row }: Placed): Promise<void> {
    await this.openRanks([rank]);
    // A stretch of the path is explained by what its rank's threads did meanwhile.
    const onPath = row === pathRowOf(rank);
    this.cursor = onPath ? String(rank) : row;
    this.scrollTo(this.cursor, onPath);
  }

  /** An answer that comes after that to a later choice is dropped. */
  private async choose(ask: () => Promise<Details | undefined>): Promise<Details | undefined> {
    const choice = ++this.latestChoice;
    const found = await this.attempt(ask);
    if (choice !== this.latestChoice) return undefined;
    return (this.selected = found);
  }

  private async attempt<T>(task: () => Promise<T>): Promise<T | undefined> {
    if (this.tasks++ === 0) this.message = "";
    this.redraw();
    try {
      return await task();
    } catch (error) {
      this.message = messageOf(error);
      return undefined;
    } finally {
      this.tasks--;
      this.redraw();
    }
  }

  readonly redraw = (): void => {
    this.element.ariaBusy = "true";
    if (this.frameAsked) return;
    this.frameAsked = true;
    requestAnimationFrame(() => {
      this.frameAsked = false;
      if (this.element.isConnected) this.draw();
    });
  };

  private scrollToWanted(): void {
    const line = this.wanted && this.layout.find(this.wanted.row);
    const toTop = this.wanted?.toTop;
    this.wanted = undefined;
    if (!line?.rank) return;
    const { scrollTop, clientHeight } = this.element;
    const highest = line.top - this.layout.pinnedHeight;
    const lowest = line.top + line.height - clientHeight;
    this.element.scrollTop = toTop ? highest : Math.min(highest, Math.max(lowest, scrollTop));
  }

  private draw(): void {
    const { view, layout, selected, mark, range, loader } = this;
    styled(this.extent, { height: `${layout.height}px` });
    this.scrollToWanted();
    const { scrollTop: scroll, clientHeight: height } = this.element;
    styled(this.frame, { height: `${height}px` });
    const width = Math.max(1, this.canvas.clientWidth);
    const lines = [...this.lines(), ...layout.pinned];
    // A stream marks its slices by the path on its rank, whose own line may be out of sight.
    const rows = lines.flatMap(({ row, type, rank }) => [
      ...(type === "mark" ? [] : [row]),
      ...(rank?.onPath ? [pathRowOf(rank.number)] : []),
    ]);
    loader.need([...new Set(rows)], view, cellFor(view, width));
    const scene = { view, width, height, scroll, layout, rows: loader.rows };
    paint(this.canvas, { ...scene, selected, mark, range });
    this.drawLabels(lines, scroll);
    this.element.ariaBusy = String(loader.busy || this.tasks > 0);
    this.element.dispatchEvent(new Event("change"));
  }

  private labelOf({ type, label, rank }: Line): Child {
    if (type !== "rank" || !rank) return h("span", { title: label }, label);
    const doubt = "No collective ties it to the other ranks, so its place in time is uncertain";
    return h(
      "button",
      {
        type: "button",
        title: rank.host,
        "data-rank": rank.number,
        "aria-expanded": String(this.open.has(rank.number)),
        onclick: () => this.toggle(rank.number),
      },
      h("b", {}, label),
      rank.unaligned && h("abbr", { title: doubt }, "≉"),
      h("small", {}, rank.host),
    );
  }

  private drawLabels(lines: Line[], scroll: number): void {
    const key = `${scroll} ${this.cursor} ${lines.map((line) => line.row).join()}`;
    if (key === this.labelled) return;
    this.labelled = key;
    const focused = this.labels.querySelector<HTMLElement>(":focus")?.dataset.rank;
    const elements = lines.map((line) => {
      const attributes = {
        class: `of-${line.type}`,
        "data-row": line.row,
        "aria-current": line.row === this.cursor && "true",
      };
      const place = { top: `${topOf(line, scroll)}px`, height: `${line.height}px` };
      return styled(h("div", attributes, this.labelOf(line)), place);
    });
    const cover = styled(h("div", { class: "cover" }), { height: `${this.layout.pinnedHeight}px` });
    fill(this.labels, cover, elements);
    this.labels
      .querySelector<HTMLElement>(`[data-rank="${focused}"]`)
      ?.focus({ preventScroll: true });
  }
}
