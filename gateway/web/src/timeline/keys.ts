// What the keyboard does on a timeline.
import type { Board } from "./board";
import type { Line } from "./layout";
import { addressOf, within } from "./model";

const PAN_SHARE = 0.2;
const ZOOM_FACTOR = 1.6;
const LINES_PER_PAGE = 15;

function cursorLine(board: Board): Line | undefined {
  return (
    board.layout.find(board.cursor ?? "") ?? board.lines().find((line) => line.type !== "mark")
  );
}

function moveCursor(board: Board, by: number): void {
  const { pinned, scrolled } = board.layout;
  const lines = [...pinned, ...scrolled].filter((line) => line.type !== "mark");
  const from = lines.findIndex((line) => line === cursorLine(board));
  const to = board.cursor === undefined ? from : from + by;
  board.cursor = lines[Math.min(lines.length - 1, Math.max(0, to))]?.row;
  board.scrollTo(board.cursor ?? "");
}

/** To the next slice of the cursor's row, or with -1 the one before. Of a sum, to its longest. */
function step(board: Board, direction: 1 | -1): void {
  const line = cursorLine(board);
  if (!line) return;
  board.cursor = line.row;
  const { selected, view } = board;
  const loaded = board.loader.rows.get(line.row)?.slices ?? [];
  const inView = selected && selected.to >= view.from && selected.from <= view.to;
  const beyond = inView
    ? loaded.filter(({ start, end }) =>
        direction > 0 ? start > selected.from : end <= selected.from,
      )
    : within(loaded, view);
  const others = beyond.filter((slice) => addressOf(line.row, slice) !== selected?.address);
  const next = others.at(direction > 0 ? 0 : -1);
  if (!next) {
    board.pan(direction / 2);
    return;
  }
  if (next.start > view.to || next.end < view.from) {
    const half = (view.to - view.from) / 2;
    const edge = direction > 0 ? next.start : next.end;
    board.show({ from: edge - half, to: edge + half });
  }
  void board.select(addressOf(line.row, next));
}

function actionsOf(board: Board): [keys: string[], action: () => void][] {
  const toggle = (): void => {
    const rank = cursorLine(board)?.rank?.number;
    if (rank === undefined) return;
    board.cursor = String(rank);
    board.toggle(rank);
  };
  const follow = (): void => {
    const other = board.selected?.linked[0];
    if (other) void board.follow(other);
  };
  const clear = (): void => {
    board.mark = undefined;
    void board.select();
  };
  return [
    [["ArrowLeft", "a"], () => board.pan(-PAN_SHARE)],
    [["ArrowRight", "d"], () => board.pan(PAN_SHARE)],
    [["+", "=", "w"], () => board.zoom(ZOOM_FACTOR)],
    [["-", "s"], () => board.zoom(1 / ZOOM_FACTOR)],
    [["0"], () => board.show(board.whole())],
    [["ArrowUp"], () => moveCursor(board, -1)],
    [["ArrowDown"], () => moveCursor(board, 1)],
    [["PageUp"], () => moveCursor(board, -LINES_PER_PAGE)],
    [["PageDown"], () => moveCursor(board, LINES_PER_PAGE)],
    [["Enter", " "], toggle],
    [[","], () => step(board, -1)],
    [["."], () => step(board, 1)],
    [["f"], () => board.selected && board.zoomTo(board.selected)],
    [["l"], follow],
    [["Escape"], clear],
  ];
}

export function watchKeys(board: Board): void {
  const actions = actionsOf(board);
  board.canvas.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const action = actions.find(([keys]) => keys.includes(key))?.[1];
    if (!action) return;
    event.preventDefault();
    action();
  });
}
