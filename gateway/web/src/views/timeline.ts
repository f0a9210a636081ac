// The ranks, streams and threads of a job on one clock, with its critical path.
import { loadReport, offline } from "../backend";
import { counted, duration, formatCell } from "../format";
import { type Cell, findTable, firstRow, type Report, tableOf, texts } from "../report";
import { navigate, type Params } from "../route";
import type { Selection } from "../selection";
import { Board } from "../timeline/board";
import { detailsPanel } from "../timeline/details";
import { fileSource } from "../timeline/file_source";
import { watchKeys } from "../timeline/keys";
import { type Details, ranksIn } from "../timeline/model";
import { PATH_COLOUR, sliceColour } from "../timeline/paint";
import { keepPlace } from "../timeline/place";
import { watchPointer } from "../timeline/pointer";
import { serverSource } from "../timeline/source";
import { awaiting, card, fold, note, warnings } from "../ui/blocks";
import { button, field, select, toolbar } from "../ui/controls";
import { type Child, fill, h, styled } from "../ui/dom";
import { dataTable } from "../ui/table";
import { perfettoButton } from "./perfetto";
import { sourceName } from "./source";
import { prose } from "./tables";

const HELP =
  "Drag to move, scroll to zoom, and Shift-drag to choose a stretch. Keys: ← → move, + − zoom, " +
  "0 shows all, ↑ ↓ choose a row, Enter opens a rank, comma and period go from slice to slice, " +
  "F zooms to the selected one, and L follows its launch.";
const READING =
  "A rank's row shows its kernels, and its communication and copies where no kernel runs. Slices " +
  "too short to see are summed: each kind is drawn as high as its share of that time.";

function controls(board: Board, report: Report, perfetto: Child): HTMLElement {
  const search = h("input", { type: "search", placeholder: "kernel, operator or range", size: 24 });
  const onsubmit = (event: Event): void => {
    event.preventDefault();
    const rank = board.selected?.rank ?? [...board.open.keys()].at(-1);
    if (search.value.trim()) void board.find(search.value.trim(), rank);
  };
  const jobs = offline ? [] : tableOf(report, "timeline_jobs").rows.map(([job]) => String(job));
  const chooseJob = (member: string): void => navigate({ member });
  return toolbar(
    jobs.length > 0 &&
      field(
        "Job",
        select(
          jobs.map((job) => [job, job]),
          jobs[0] ?? "",
          chooseJob,
        ),
      ),
    h("form", { onsubmit }, field("Find the longest", search)),
    h(
      "div",
      { class: "actions" },
      button("−", () => board.zoom(0.5), { "aria-label": "Zoom out" }),
      button("+", () => board.zoom(2), { "aria-label": "Zoom in" }),
      button("Show all", () => board.show(board.whole())),
    ),
    h("span", { class: "spacer" }),
    perfetto,
  );
}

/** The kinds in the rows that are in sight. */
function legend(board: Board): Child {
  const lines = [...board.layout.pinned, ...board.lines()].filter(({ type }) => type !== "steps");
  const kinds = new Set<string>();
  for (const { row } of lines)
    for (const slice of board.loader.rows.get(row)?.slices ?? []) kinds.add(slice.kind);
  const key = (text: string, colour: string, shape?: string): HTMLElement =>
    h("span", {}, styled(h("i", { class: shape }), { background: `var(--${colour})` }), text);
  return [
    board.job.ranks.some((rank) => rank.onPath) && key("critical path", PATH_COLOUR, "underline"),
    [...kinds].sort().map((kind) => key(kind, sliceColour(kind))),
  ];
}

function status(board: Board): Child {
  const { loader, mark, message } = board;
  const retry = (): void => {
    loader.failure = undefined;
    board.redraw();
  };
  const unmark = (): void => {
    board.mark = undefined;
    board.redraw();
  };
  return [
    loader.failure instanceof Error && [
      h("span", { class: "rise" }, loader.failure.message),
      button("Try again", retry),
    ],
    message && h("span", { class: "rise" }, message),
    mark && [h("span", {}, "Marked: ", h("b", {}, mark.text)), button("Unmark", unmark)],
  ];
}

/** An element whose content is made again only when `keyOf` gives something else. */
function following(
  board: Board,
  element: HTMLElement,
  keyOf: () => unknown,
  content: () => Child,
): HTMLElement {
  let shown: unknown;
  board.element.addEventListener("change", () => {
    if (shown === keyOf()) return;
    shown = keyOf();
    fill(element, content());
  });
  return element;
}

function fileLimits(report: Report, board: Board): Child {
  const cell = firstRow(tableOf(report, "timeline_view"))("Cell(ns)");
  const [all, held] = [tableOf(report, "timeline_ranks").rows.length, board.job.ranks.length];
  const limits = [
    held < all && `holds ${held} of ${counted(all, "rank")}`,
    cell > 1 && `sums slices that are shorter than ${duration(cell)}`,
  ].filter(Boolean);
  return (
    limits.length > 0 &&
    note(`This file ${limits.join(", and ")}. A server or analyze --gui shows everything.`)
  );
}

function pathCard(board: Board, report: Report): Child {
  const table = findTable(report, "timeline_path");
  const goTo = (cell: Cell): Child => {
    if (typeof cell !== "string") return undefined;
    const go = (): void => {
      void board.find(cell);
      board.element.scrollIntoView({ block: "nearest" });
    };
    return button(formatCell(cell, "name"), go, { class: "timeline-name", title: cell });
  };
  return table && card(table.title, dataTable(table, { pageSize: 8, render: { Name: goTo } }));
}

/** A part of the diagnosis' path leads to the name that has most of that kind of time. */
function withLead(report: Report, params: URLSearchParams): URLSearchParams {
  const table = tableOf(report, "timeline_path");
  const ofKind = table.rows.filter((row) => texts(table, "Kind")(row) === params.get("kind"));
  const name = ofKind.map(texts(table, "Name")).find(Boolean);
  return name && !params.has("open") ? new URLSearchParams([...params, ["find", name]]) : params;
}

export function timelineView(selection: Selection, params: URLSearchParams): Child {
  const query = selection.query("member", "steps");
  return awaiting(async () => {
    const report = await loadReport("timeline", query);
    const about = tableOf(report, "timeline");
    const summary = firstRow(about);
    const board = new Board(
      { length: summary("Length(ns)"), ranks: ranksIn(report), hasSteps: summary("Steps") > 0 },
      offline ? fileSource(report) : serverSource(query),
    );
    watchKeys(board);
    await keepPlace(board, selection, withLead(report, params));
    // Of a bundle it shows the first job, unless another is chosen.
    const member = findTable(report, "timeline_jobs")
      ? texts(about, "Job")(about.rows[0] ?? [])
      : selection.values("member")[0];
    const forPerfetto = (): Params => ({
      ...query,
      member,
      "perfetto-ranks": [...board.open.keys()].join() || String(summary("Path_Rank")),
    });
    const panel = (details?: Details): Child =>
      details && detailsPanel(board, selection, details, member);
    return [
      warnings(report.warnings),
      card(
        undefined,
        controls(
          board,
          report,
          !offline && perfettoButton(forPerfetto, sourceName(selection.source)),
        ),
        following(
          board,
          h("div", { class: "timeline-leads", role: "status" }),
          () => [board.loader.failure !== undefined, board.message, board.mark?.text].join(),
          () => status(board),
        ),
        board.element,
        watchPointer(board),
        following(
          board,
          h("div", { class: "keys" }),
          () => board.loader.loads,
          () => legend(board),
        ),
        following(
          board,
          h("div", { class: "timeline-details", "aria-live": "polite" }),
          () => board.selected,
          () => panel(board.selected),
        ),
        h("p", { class: "note", id: "timeline-keys" }, HELP),
        note(READING),
        offline && fileLimits(report, board),
        prose(tableOf(report, "timeline_notes")),
      ),
      pathCard(board, report),
      board.job.ranks.length > 1 &&
        fold("How the ranks are aligned", () => dataTable(tableOf(report, "timeline_ranks"))),
    ];
  });
}
