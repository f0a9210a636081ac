// What the server's record of a job says before any analysis. A link may arrive before its job does:
// the page then says so, and goes on once the job is merged.
import { boot, loadReport } from "../backend";
import { type Cell, cells, type Report, tableOf } from "../report";
import { currentRoute, linkTo, pick } from "../route";
import type { Selection } from "../selection";
import { awaiting, emptyState } from "../ui/blocks";
import { type Child, h } from "../ui/dom";
import { live } from "../ui/live";

const POLL_MS = 2000;
const DAY_MS = 24 * 3600 * 1000;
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

function storedJobIn(report: Report): StoredJob {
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

/**
 * As `awaiting`, but `load` is put off for as long as the job is on its way. It gets nothing for a
 * source that is not one stored job.
 */
export function whenMerged(
  { source }: Selection,
  load: (job?: StoredJob) => Promise<Child>,
): HTMLElement {
  if (boot.mode !== "server" || !source.startsWith("job:")) return awaiting(load);
  const record = (fresh: boolean): Promise<Report> =>
    loadReport("jobs", { name: source.slice("job:".length) }, { fresh });
  const draw = (report: Report): Child => {
    const job = storedJobIn(report);
    if (job.waiting === undefined) return awaiting(() => load(job));
    return emptyState(
      job.waiting,
      "It will appear here by itself. If that takes long, ",
      h("a", { href: linkTo("health", pick(currentRoute().params, "team")) }, "Health"),
      " says what the job is waiting for.",
    );
  };
  const pause = (report: Report): number => (storedJobIn(report).waiting ? POLL_MS : DAY_MS);
  return awaiting(async () => {
    const job = storedJobIn(await record(false));
    return job.waiting === undefined ? load(job) : live(() => record(true), draw, pause);
  });
}
