// A link may arrive before its job does. The page then says so, and goes on once the job is merged.
import { boot, request, RequestError } from "../backend";
import { firstRow, type Report, tableOf, texts } from "../report";
import type { Selection } from "../selection";
import { awaiting, emptyState } from "../ui/blocks";
import { type Child, h } from "../ui/dom";

const POLL_MS = 2000;
const WAITING = new Map([
  ["open", "This job is still arriving"],
  ["merging", "This job's ranks are being merged"],
]);

/** The server has the source, but cannot answer from it. */
export function lacksData(error: unknown): boolean {
  return error instanceof RequestError && error.status === 422;
}

/** Why a stored job has nothing to show yet, if that is so. */
export async function reasonToWait({ source }: Selection): Promise<string | undefined> {
  if (boot.mode !== "server" || !source.startsWith("job:")) return undefined;
  const asked = { name: source.slice("job:".length), "output-format": "page" };
  const table = tableOf((await (await request("jobs", asked)).json()) as Report, "jobs");
  const merged = Number.isFinite(firstRow(table)("Revision"));
  return merged ? undefined : WAITING.get(texts(table, "State")(table.rows[0] ?? []));
}

/** As `awaiting`, but it tries again for as long as the job is on its way. */
export function whenMerged(selection: Selection, load: () => Promise<Child>): HTMLElement {
  const waiting = (reason: string): HTMLElement => {
    const state = emptyState(
      reason,
      "Its diagnosis will appear here by itself. If that takes long, ",
      h("a", { href: "#/health" }, "Health"),
      " says what the job is waiting for.",
    );
    const poll = async (): Promise<void> => {
      if (!state.isConnected) return;
      // A failure shows once the view is loaded again.
      if ((await reasonToWait(selection).catch(() => undefined)) === reason)
        setTimeout(() => void poll(), POLL_MS);
      else host.replaceWith(whenMerged(selection, load));
    };
    setTimeout(() => void poll(), POLL_MS);
    return state;
  };
  const host = awaiting(() =>
    load().catch(async (error: unknown) => {
      const reason = lacksData(error) ? await reasonToWait(selection) : undefined;
      if (reason !== undefined) return waiting(reason);
      // The job may have been merged between the two questions.
      if (lacksData(error)) return load();
      throw error;
    }),
  );
  return host;
}
