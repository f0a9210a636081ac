// Draws a timeline on a canvas. The area of a colour is the time that it stands for: slices too
// short to be seen are stacked by kind, each as high as its share of their stretch.
import { kindColour } from "../diagnosis/kinds";
import { colour } from "../ui/theme";
import { AXIS_HEIGHT, type Layout, type Line, topOf } from "./layout";
import type { Loaded } from "./loader";
import { addressOf, type Details, pathRowOf, type Slice, type Span, within } from "./model";

/** Slices that match stand out, and the others fade. */
export interface Mark {
  by: "name" | "kind";
  text: string;
}

export interface Scene {
  view: Span;
  width: number;
  height: number;
  scroll: number;
  layout: Layout;
  rows: Map<string, Loaded>;
  selected?: Details;
  mark?: Mark;
  /** What the user is dragging over. */
  range?: Span;
}

const HOST_COLOURS = new Map([
  ["ranges", "rule-strong"],
  ["operators", "operators"],
  ["other calls", "muted"],
]);
export const PATH_COLOUR = "bad";
const CHARACTER_WIDTH = 6.2;
/** Those of a graph's hundreds of kernels would hide everything else. */
const MAX_ARROWS = 4;
const FADED = 0.3;

export function sliceColour(kind: string): string {
  return HOST_COLOURS.get(kind) ?? kindColour(kind);
}

/** Neighbours of one kind are told apart by a shade that follows their name. */
function shadeOf(name: string): number {
  let hash = name.length;
  for (let i = 0; i < name.length; i += 3) hash = (hash * 31 + name.charCodeAt(i)) % 997;
  return 1 - 0.08 * (hash % 4);
}

/** A time with as many digits as tell it from its neighbours `step` away. */
export function clockText(time: number, step: number, size = time): string {
  const power = Math.min(3, Math.max(0, Math.floor(Math.log10(Math.max(1, size)) / 3)));
  const digits = Math.max(0, 3 * power - Math.floor(Math.log10(Math.max(1, step))));
  return `${(time / 1000 ** power).toFixed(digits)} ${["ns", "µs", "ms", "s"][power] ?? ""}`;
}

class Painter {
  private readonly colours = new Map<string, string>();
  private readonly scale: number;

  constructor(
    private readonly pen: CanvasRenderingContext2D,
    private readonly scene: Scene,
  ) {
    this.scale = scene.width / (scene.view.to - scene.view.from);
  }

  paint(): void {
    const { layout, scroll, width, height, range } = this.scene;
    this.box("surface", 0, 0, width, height);
    for (const time of this.ticks()) this.box("rule", Math.round(this.x(time)), 0, 1, height);
    for (const line of layout.inSight(scroll, height)) this.line(line);
    this.links();
    this.box("surface", 0, 0, width, layout.pinnedHeight);
    this.box("rule-strong", 0, layout.pinnedHeight - 1, width, 1);
    this.axis();
    for (const line of layout.pinned) this.line(line);
    if (range) {
      const left = this.x(range.from);
      this.box("accent", left, 0, this.x(range.to) - left, height, FADED);
    }
  }

  /** Kept near the canvas, since a browser draws far-off shapes wrongly. */
  private x(time: number): number {
    const { view, width } = this.scene;
    return Math.min(2 * width, Math.max(-width, (time - view.from) * this.scale));
  }

  private ink(name: string, alpha = 1): string {
    const known = this.colours.get(name) ?? colour(name);
    this.colours.set(name, known);
    this.pen.globalAlpha = alpha;
    return known;
  }

  private box(name: string, x: number, y: number, width: number, height: number, alpha = 1): void {
    this.pen.fillStyle = this.ink(name, alpha);
    this.pen.fillRect(x, y, width, height);
  }

  private text(name: string, text: string, x: number, y: number): void {
    this.pen.fillStyle = this.ink(name);
    this.pen.fillText(text, x, y);
  }

  private tickStep(): number {
    const { to, from } = this.scene.view;
    const digits = clockText(to, (to - from) / 10).length;
    const least = Math.max(1, (40 + 7 * digits) / this.scale);
    const power = 10 ** Math.floor(Math.log10(least));
    return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  }

  private ticks(): number[] {
    const [{ from, to }, step] = [this.scene.view, this.tickStep()];
    const first = Math.ceil(Math.max(0, from) / step);
    return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, i) => (first + i) * step);
  }

  private axis(): void {
    const step = this.tickStep();
    for (const time of this.ticks()) {
      const [x, text] = [Math.round(this.x(time)), clockText(time, step, this.scene.view.to)];
      this.box("rule-strong", x, 4, 1, AXIS_HEIGHT - 6);
      if (x + 4 + this.pen.measureText(text).width < this.scene.width)
        this.text("muted", text, x + 4, AXIS_HEIGHT / 2);
    }
  }

  /** The slices of a rank that lie on the critical path. */
  private onPath(line: Line): Set<number | undefined> {
    const ofRank = line.type === "stream" ? line.rank : undefined;
    const path = ofRank && this.scene.rows.get(pathRowOf(ofRank.number))?.slices;
    return new Set(within(path ?? [], this.scene.view).map((slice) => slice.link));
  }

  private line(line: Line): void {
    const { view, rows, scroll, width } = this.scene;
    const top = topOf(line, scroll);
    if (line.type === "rank") this.box("rule", 0, top, width, 1);
    if (line.type === "mark" && !line.rank?.onPath) return;
    const gap = line.type === "rank" || line.type === "path" ? 2 : 1;
    const [y, height] = [top + gap, line.height - gap - (line.type === "mark" ? 2 : 0)];
    const loaded = rows.get(line.row);
    // What has not arrived must not pass for idle time.
    const [from, to] = loaded ? [this.x(loaded.from), this.x(loaded.to)] : [width, width];
    if (from > 0 && loaded?.from !== 0) this.box("sunken", 0, y, from, height);
    if (to < width) this.box("sunken", to, y, width - to, height);

    const onPath = this.onPath(line);
    let stack = { start: NaN, height: 0 };
    for (const slice of within(loaded?.slices ?? [], view)) {
      const left = this.x(slice.start);
      const wide = Math.max(1, this.x(slice.end) - left);
      const fill = line.type === "mark" ? PATH_COLOUR : sliceColour(slice.kind);
      const alpha = this.isFaded(line, slice) ? FADED : 1;
      if (slice.summed || wide === 1) {
        if (stack.start !== slice.start) stack = { start: slice.start, height: 0 };
        const share = slice.busy / Math.max(slice.end - slice.start, 1 / this.scale);
        const part = Math.min(height - stack.height, Math.max(1, share * height));
        stack.height += part;
        this.box(fill, left, y + height - stack.height, wide, part, 0.85 * alpha);
      } else {
        const parted = line.type !== "mark" && wide > 4 ? wide - 0.75 : wide;
        const shade = line.type === "mark" ? 1 : shadeOf(slice.name);
        this.box(fill, left, y, parted, height, alpha * shade);
        if (line.type !== "mark") this.label(line, slice, alpha, y + height / 2);
      }
      if (slice.summed) continue;
      if (onPath.has(slice.id)) this.box(PATH_COLOUR, left, y + height - 3, wide, 3);
      if (line.type !== "mark") this.outline(addressOf(line.row, slice), left, y, wide, height);
    }
  }

  /** A sum may hold any name, so it fades by kind only. */
  private isFaded(line: Line, slice: Slice): boolean {
    const { mark } = this.scene;
    if (!mark || line.type === "steps" || line.type === "mark") return false;
    return slice[mark.by] !== mark.text && !(mark.by === "name" && slice.summed);
  }

  private label(line: Line, slice: Slice, alpha: number, middle: number): void {
    const left = Math.max(0, this.x(slice.start)) + 3;
    const room = Math.min(this.scene.width, this.x(slice.end)) - left - 2;
    if (room < 3 * CHARACTER_WIDTH) return;
    const name = slice.name || slice.kind;
    const whole = line.type === "path" ? `${name} · rank ${slice.rank}` : name;
    let text = whole.slice(0, Math.floor(room / (0.7 * CHARACTER_WIDTH)));
    const needed = this.pen.measureText(text).width;
    if (needed > room || text !== whole)
      text = `${text.slice(0, Math.floor(text.length * Math.min(1, (room - 12) / needed)))}…`;
    const ink = alpha < 1 ? "muted" : slice.kind === "ranges" ? "text" : "on-accent";
    this.text(ink, text, left, middle);
  }

  private outline(address: string, x: number, y: number, width: number, height: number): void {
    const { selected } = this.scene;
    const itself = selected?.address === address;
    if (!itself && !selected?.linked.some((other) => other.address === address)) return;
    this.pen.strokeStyle = this.ink("text");
    this.pen.lineWidth = itself ? 2 : 1;
    this.pen.strokeRect(x, y, width, height - 0.5);
  }

  /** From the start of a launch call to the start of what it launched. */
  private links(): void {
    const { selected, layout, scroll } = this.scene;
    const pointOf = ({
      row,
      from,
    }: {
      row: string;
      from: number;
    }): [number, number] | undefined => {
      const line = layout.find(row);
      return line && [this.x(from), topOf(line, scroll) + line.height / 2];
    };
    const own = selected && pointOf(selected);
    if (!own) return;
    this.pen.strokeStyle = this.pen.fillStyle = this.ink("text", 0.8);
    this.pen.lineWidth = 1.25;
    for (const other of selected.linked.slice(0, MAX_ARROWS).map(pointOf)) {
      if (!other) continue;
      const [[x0, y0], [x1, y1]] = selected.launched > 0 ? [own, other] : [other, own];
      this.pen.beginPath();
      this.pen.moveTo(x0, y0);
      this.pen.bezierCurveTo(x0 + 20, y0, x1 - 30, y1, x1, y1);
      this.pen.stroke();
      this.pen.fill(new Path2D(`M${x1} ${y1}l-7 -4v8z`));
    }
  }
}

export function paint(canvas: HTMLCanvasElement, scene: Scene): void {
  canvas.width = Math.round(scene.width * devicePixelRatio);
  canvas.height = Math.round(scene.height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  if (!pen) return;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  new Painter(pen, scene).paint();
}
