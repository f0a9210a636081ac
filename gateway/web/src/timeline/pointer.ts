// What the mouse and a finger do on a timeline.
import { tip } from "../charts/chart";
import { counted, duration, percent } from "../format";
import { fill, h, styled } from "../ui/dom";
import type { Board } from "./board";
import { type Line, topOf } from "./layout";
import { addressOf, type Slice, within } from "./model";

/** A press that moves less than this is a click, and a slice this near to it is hit. */
const NEAR_PIXELS = 3;
const WHEEL_PIXELS_TO_DOUBLE = 250;

interface Hit {
  line: Line;
  /** One slice, or the sums of one cell. */
  slices: [Slice, ...Slice[]];
}

function hitAt(board: Board, x: number, y: number): Hit | undefined {
  const lines = y < board.layout.pinnedHeight ? board.layout.pinned : board.lines();
  const line = lines.find((each) => {
    const below = y - topOf(each, board.element.scrollTop);
    return below >= 0 && below < each.height;
  });
  if (!line) return undefined;
  const around = { from: board.timeAt(x - NEAR_PIXELS), to: board.timeAt(x + NEAR_PIXELS) };
  const near = within(board.loader.rows.get(line.row)?.slices ?? [], around);
  const time = board.timeAt(x);
  const distance = (slice: Slice): number => Math.max(0, slice.start - time, time - slice.end);
  const [nearest, ...others] = near.sort((a, b) => distance(a) - distance(b));
  if (!nearest) return undefined;
  const ofCell = others.filter((each) => each.summed && each.start === nearest.start);
  return { line, slices: [nearest, ...ofCell] };
}

function describe({ line, slices }: Hit): HTMLElement {
  const [{ start, end, summed, name, kind, rank }] = slices;
  if (!summed) {
    const onPath = line.type === "path" || line.type === "mark";
    return tip(name || kind, [
      [line.type === "rank" ? `${kind}, in this row` : kind, duration(end - start)],
      ...(onPath ? [["On the critical path", `rank ${rank}`] as [string, string]] : []),
    ]);
  }
  const busy = slices.reduce((total, slice) => total + slice.busy, 0);
  const count = slices.reduce((total, slice) => total + slice.count, 0);
  const share = (time: number): string =>
    `${duration(time)} (${percent((100 * time) / Math.max(1, end - start))})`;
  return tip(`${counted(count, "slice")} in ${duration(end - start)}, summed`, [
    ...slices.flatMap((slice): [string, string][] => [
      [`${slice.kind} × ${slice.count}`, share(slice.busy)],
      ...(slice.name ? [["among them", slice.name] as [string, string]] : []),
    ]),
    ["nothing", share(end - start - busy)],
  ]);
}

/** Returns the tooltip, for the board's parent to hold. */
export function watchPointer(board: Board): HTMLElement {
  const { canvas, element } = board;
  const hover = h("div", { class: "hover", hidden: true });
  let press: { x: number; y: number; time: number; scroll: number; dragged: boolean } | undefined;

  const showHover = (event: PointerEvent): void => {
    const hit = hitAt(board, event.offsetX, event.offsetY);
    hover.hidden = !hit;
    canvas.classList.toggle("over-slice", hit !== undefined);
    if (!hit) return;
    fill(hover, describe(hit));
    const left = Math.min(event.clientX + 12, innerWidth - hover.offsetWidth - 20);
    const fitsBelow = event.clientY + 16 + hover.offsetHeight < innerHeight;
    const top = fitsBelow ? event.clientY + 16 : event.clientY - hover.offsetHeight - 8;
    styled(hover, { left: `${Math.max(0, left)}px`, top: `${top}px` });
  };

  const click = ({ offsetX, offsetY }: PointerEvent): void => {
    const hit = hitAt(board, offsetX, offsetY);
    if (!hit) return void board.select();
    const [slice] = hit.slices;
    if (hit.line.type !== "mark") board.cursor = hit.line.row;
    if (slice.summed) board.zoom(8, board.timeAt(offsetX));
    else void board.select(addressOf(hit.line.row, slice));
  };

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    const time = board.timeAt(event.offsetX);
    press = { x: event.offsetX, y: event.offsetY, time, scroll: element.scrollTop, dragged: false };
    board.range = event.shiftKey ? { from: time, to: time } : undefined;
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!press) {
      showHover(event);
      return;
    }
    const [x, y] = [event.offsetX, event.offsetY];
    press.dragged ||= Math.hypot(x - press.x, y - press.y) >= NEAR_PIXELS;
    if (!press.dragged) return;
    hover.hidden = true;
    const time = board.timeAt(x);
    if (board.range) {
      board.range = { from: Math.min(press.time, time), to: Math.max(press.time, time) };
      board.redraw();
    } else {
      element.scrollTop = press.scroll + press.y - y;
      board.pan((press.time - time) / (board.view.to - board.view.from));
    }
  });
  canvas.addEventListener("pointerup", (event) => {
    hover.hidden = true;
    if (press && !press.dragged) click(event);
    else if (board.range) board.show(board.range);
  });
  canvas.addEventListener("lostpointercapture", () => {
    press = board.range = undefined;
    board.redraw();
  });
  canvas.addEventListener("pointerleave", () => (hover.hidden = true));
  canvas.addEventListener("dblclick", ({ offsetX, offsetY }) => {
    const slice = hitAt(board, offsetX, offsetY)?.slices[0];
    if (slice && !slice.summed) board.zoomTo({ from: slice.start, to: slice.end }, 1.25);
  });
  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      hover.hidden = true;
      const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 20;
      if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
        board.pan((unit * event.deltaX) / canvas.clientWidth);
      else
        board.zoom(
          2 ** ((-unit * event.deltaY) / WHEEL_PIXELS_TO_DOUBLE),
          board.timeAt(event.offsetX),
        );
    },
    { passive: false },
  );
  return hover;
}
