// A flame graph, with the outermost frame on top. It zooms and searches, by mouse and keyboard.
import { counted, duration, percent } from "../format";
import { note } from "../ui/blocks";
import { button, toolbar } from "../ui/controls";
import { fill, h, styled } from "../ui/dom";
import { SERIES_COLOURS } from "../ui/theme";
import { type Box, type Frame, layOut, outermost } from "./frames";

/** About four pixels of a wide window. */
const MIN_WIDTH = 0.003;
const ROW_PIXELS = 22;

export interface FlameOptions {
  label: string;
  /** What the search begins with. */
  search?: string;
  /** Frames of one family, such as a file, share a colour. */
  familyOf: (name: string) => string;
  /** A narrow box shows only its start, so this puts the telling part first. */
  textOf?: (name: string) => string;
}

function colourOf(family: string): string {
  let hash = 0;
  for (const character of family) hash = (31 * hash + character.charCodeAt(0)) % 1_000_003;
  return `var(--series-${hash % SERIES_COLOURS})`;
}

class FlameGraph {
  readonly element: HTMLElement;
  private readonly rows = h("div", {
    class: "flame-rows",
    onkeydown: (event) => this.onKey(event as KeyboardEvent),
  });
  private readonly detail = h("p", { class: "flame-detail" });
  private readonly found = h("span", { class: "muted", role: "status" });
  private readonly out = button("Zoom out", () => this.zoom(this.top.parent ?? this.root));
  private readonly reset = button("Show all", () => this.zoom(this.root));
  private readonly largest = button("Zoom to the largest", () =>
    this.zoom(this.matches[0] ?? this.root),
  );
  private readonly search: HTMLInputElement;
  private buttons = new Map<Box, HTMLElement>();
  private top: Frame;
  private isMatch: (name: string) => boolean = () => false;
  private matches: Frame[] = [];

  constructor(
    private readonly root: Frame,
    private readonly options: FlameOptions,
  ) {
    this.top = root;
    this.search = h("input", {
      type: "search",
      size: 36,
      value: options.search,
      placeholder: "Search",
      "aria-label": `Search ${options.label}`,
      oninput: () => this.find(),
    });
    this.element = h(
      "div",
      { class: "flame", role: "group", "aria-label": options.label },
      toolbar(
        this.search,
        this.largest,
        this.found,
        h("span", { class: "spacer" }),
        this.out,
        this.reset,
      ),
      this.detail,
      this.rows,
      note(
        "Width is kernel time, added over the ranks and the whole recording. Click or press Enter to zoom in, and Escape to zoom out; the arrow keys move. Frames under 0.3% of the width appear as you zoom.",
      ),
    );
    this.find();
  }

  /** A whole name finds only itself, or Linear_1 would find Linear_10 too. */
  private find(): void {
    const text = this.search.value.trim();
    const whole = (name: string): boolean => name === text;
    const part = (name: string): boolean =>
      text !== "" && name.toLowerCase().includes(text.toLowerCase());
    this.isMatch = outermost(this.root, whole).length > 0 ? whole : part;
    this.matches = outermost(this.root, this.isMatch).sort((a, b) => b.nanoseconds - a.nanoseconds);
    const time = this.matches.reduce((sum, frame) => sum + frame.nanoseconds, 0);
    this.largest.hidden = this.matches.length === 0;
    this.found.textContent =
      text &&
      (this.matches.length > 0
        ? `${counted(this.matches.length, "match", "matches")}: ${this.share(time)}`
        : "No frame with this name launched a kernel.");
    this.draw();
  }

  private share(nanoseconds: number): string {
    return `${duration(nanoseconds)}, ${percent((100 * nanoseconds) / this.root.nanoseconds)}`;
  }

  private describe(frame: Frame): void {
    fill(this.detail, h("b", {}, this.share(frame.nanoseconds)), " ", frame.name);
  }

  private zoom(frame: Frame): void {
    this.top = frame;
    this.draw();
    this.buttons.values().next().value?.focus();
  }

  private drawBox({ frame, depth, left, width }: Box): HTMLElement {
    const { familyOf, textOf = (name: string): string => name } = this.options;
    const show = (): void => this.describe(frame);
    const element = button(
      textOf(frame.name),
      () => this.zoom(depth === 0 ? (frame.parent ?? frame) : frame),
      {
        class: frame !== this.root && this.isMatch(frame.name) && "match",
        tabindex: depth === 0 ? 0 : -1,
        title: `${frame.name}\n${this.share(frame.nanoseconds)}`,
        onfocus: show,
        onpointerenter: show,
      },
    );
    return styled(element, {
      top: `${ROW_PIXELS * depth}px`,
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      // A name in brackets stands for the kernels that have no frame.
      "--ink":
        frame === this.root || frame.name.startsWith("(")
          ? "var(--muted)"
          : colourOf(familyOf(frame.name)),
    });
  }

  private draw(): void {
    const boxes = layOut(this.top, MIN_WIDTH);
    this.buttons = new Map(boxes.map((box) => [box, this.drawBox(box)]));
    fill(this.rows, [...this.buttons.values()]);
    styled(this.rows, { height: `${ROW_PIXELS * (1 + (boxes.at(-1)?.depth ?? 0))}px` });
    this.out.disabled = this.reset.disabled = this.top === this.root;
    this.describe(this.top);
  }

  private onKey(event: KeyboardEvent): void {
    const boxes = [...this.buttons.keys()];
    const at = boxes.find((box) => this.buttons.get(box) === event.target);
    if (!at) return;
    const row = boxes.filter((box) => box.depth === at.depth);
    const moves = new Map([
      ["ArrowUp", boxes.find((box) => box.frame === at.frame.parent)],
      ["ArrowDown", boxes.find((box) => box.frame.parent === at.frame)],
      ["ArrowLeft", row[row.indexOf(at) - 1]],
      ["ArrowRight", row[row.indexOf(at) + 1]],
    ]);
    const next = moves.get(event.key);
    if (next) this.buttons.get(next)?.focus();
    if (event.key === "Escape") this.zoom(this.top.parent ?? this.root);
    if (moves.has(event.key)) event.preventDefault();
  }
}

export function flameGraph(root: Frame, options: FlameOptions): HTMLElement {
  return new FlameGraph(root, options).element;
}
