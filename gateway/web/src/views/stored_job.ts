// What the server's record of a job says before any analysis. A link may arrive before its job does:
// the page then says so, and goes on once the job is merged.
import { boot, loadReport } from "../backend";
import { cells, type Cell, tableOf } from "../report";
import type { Selection } from "../selection";
import { awaiting, emptyState } from "../ui/blocks";
import { type Child, h } from "../ui/dom";

const POLL_MS = 2000;
const WAITING = new Map([
  ["open", "This job is still arriving"],
  ["merging", "This job's ranks are being merged"],
]);

export interface StoredJob {
  /** Why it has nothing to show yet, if that is so. */
  waiting?: string;
  /** As that of a diagnosis. */
  hasDependencies: boolean;
  /** Without them, only its summary and its diagnosis are left. */
  hasShards: boolean;
}

/** Nothing for a source that is not one stored job. */
async function loadStoredJob({ source }: Selection, fresh = false): Promise<StoredJob | undefined> {
  if (boot.mode !== "server" || !source.startsWith("job:")) return undefined;
  const report = await loadReport("jobs", { name: source.slice("job:".length) }, { fresh });
  const cell = (id: string, column: string): Cell => {
    const table = tableOf(report, id);
    return cells(table, column)(table.rows[0] ?? []);
  };
  const merged = cell("jobs", "Revision") !== null;
  return {
    waiting: merged ? undefined : WAITING.get(String(cell("jobs", "State"))),
    hasDependencies: cell("job_contents", "Has_Dependencies") === true,
    hasShards: cell("jobs", "Shards_Dropped") === null,
  };
}

/** As `awaiting`, but `load` is put off for as long as the job is on its way. */
export function whenMerged(
  selection: Selection,
  load: (job: StoredJob | undefined) => Promise<Child>,
): HTMLElement {
  const poll = async (reason: string): Promise<void> => {
    // A failure shows once the view is loaded again.
    const job = await loadStoredJob(selection, true).catch(() => undefined);
    if (job?.waiting === reason) pollLater(reason);
    else if (host.isConnected) host.replaceWith(whenMerged(selection, load));
  };
  const pollLater = (reason: string): void => {
    setTimeout(() => host.isConnected && void poll(reason), POLL_MS);
  };
  const host = awaiting(async () => {
    const job = await loadStoredJob(selection);
    if (job?.waiting === undefined) return load(job);
    pollLater(job.waiting);
    return emptyState(
      job.waiting,
      "It will appear here by itself. If that takes long, ",
      h("a", { href: "#/health" }, "Health"),
      " says what the job is waiting for.",
    );
  });
  return host;
}
