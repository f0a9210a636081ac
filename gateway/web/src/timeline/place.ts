// Where a timeline looks, as parameters of the address, so that a link restores it.
import { chosenKernels } from "../kernel_choice";
import { currentRoute, type Params, pick, remember, withParams } from "../route";
import type { Selection } from "../selection";
import type { Board } from "./board";

/** Browsers limit how often the address may change. */
const REMEMBER_AFTER_MS = 120;
/** With these, another view leads to a stretch. The place that they come to replaces them. */
const LEADS = { find: undefined, "focus-rank": undefined };

const PLACE = ["source", "from", "to", "open", "top", "slice"];

/** What was last put into the address, and with which selection. */
let last: { place: string; chosen: string } | undefined;

function placeOf(board: Board): Params {
  const { view, open, selected, mark } = board;
  const whole = view.to - view.from >= board.whole().to;
  return {
    from: whole ? undefined : String(Math.round(view.from)),
    to: whole ? undefined : String(Math.round(view.to)),
    open: [...open.keys()].join() || "none",
    top: board.element.scrollTop > 0 ? board.lines()[0]?.row : undefined,
    slice: selected?.address,
    name: mark?.by === "name" ? mark.text : undefined,
    kind: mark?.by === "kind" ? mark.text : undefined,
  };
}

function wholeNumber(text: string | null | undefined): number | undefined {
  return /^\d+$/.test(text ?? "") ? Number(text) : undefined;
}

async function restore(board: Board, params: URLSearchParams): Promise<void> {
  const [from, to] = [wholeNumber(params.get("from")), wholeNumber(params.get("to"))];
  if (from !== undefined && to !== undefined) board.show({ from, to });
  const name = params.get("name");
  if (name) board.mark = { by: "name", text: name };
  const open = (params.get("open") ?? "").split(",").flatMap((rank) => wholeNumber(rank) ?? []);
  await Promise.all([board.openRanks(open), board.select(params.get("slice") ?? undefined)]);
  board.scrollTo(params.get("top") ?? "", true);
}

/** Opens the chosen rank, or a job's only one, and goes to the chosen kernel or to what is sought. */
async function begin(board: Board, selection: Selection, params: URLSearchParams): Promise<void> {
  const { ranks } = board.job;
  const asked = params.get("focus-rank") ?? selection.rank;
  const chosen = ranks.find((each) => each.number === wholeNumber(asked));
  const rank = (ranks.length === 1 ? ranks[0] : chosen)?.number;
  if (rank !== undefined) {
    await board.openRanks([rank]);
    board.scrollTo(String(rank), true);
  }
  const kernels = params.has("find") ? [] : [...(await chosenKernels(selection))];
  const sought = params.get("find") ?? kernels[0];
  if (sought !== undefined) await board.find(sought, rank);
  if (asked !== undefined && !chosen) board.message = `There is no rank ${asked} here.`;
  else if (selection.has("kernels") && sought === undefined) board.message = "No kernel matches.";
  else if (kernels.length > 1) board.message ||= `This is the first of ${kernels.length} kernels.`;
}

/** Takes the place from the address, and from then on keeps the address up to date. */
export async function keepPlace(
  board: Board,
  selection: Selection,
  params: URLSearchParams,
): Promise<void> {
  const placeIn = (address: URLSearchParams): string =>
    withParams(pick(address, ...PLACE)).toString();
  const chosen = withParams(selection.query("member", "rank", "kernels")).toString();
  // The user has chosen another rank or kernel in this view, whose old place is still in the address.
  const chosenAnew = last?.place === placeIn(params) && last.chosen !== chosen;
  let address = location.hash;
  if (params.has("open") && !params.has("find") && !chosenAnew) await restore(board, params);
  else await begin(board, selection, params);
  const kind = params.get("kind");
  if (kind) board.mark = { by: "kind", text: kind };

  const record = (): void => {
    // The user may be on the way to another view.
    if (!board.element.isConnected || location.hash !== address) return;
    remember({ ...LEADS, ...placeOf(board) });
    address = location.hash;
    last = { place: placeIn(currentRoute().params), chosen };
  };
  let timer: number | undefined;
  board.element.addEventListener("change", () => {
    clearTimeout(timer);
    timer = window.setTimeout(record, REMEMBER_AFTER_MS);
  });
}
