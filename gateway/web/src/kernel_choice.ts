// Which kernels a selection means. The server reads the patterns, so that they match as -k does.
import { loadReport, offline } from "./backend";
import { type Table, tableOf, texts } from "./report";
import type { Params } from "./route";
import { OF_BASELINE, type Selection } from "./selection";

/** The names in the rows of table 0.1 that the filters chose. */
export function chosenIn(table: Table): string[] {
  const selected = texts(table, "Selected");
  return table.rows.filter((row) => selected(row).trim()).map(texts(table, "Kernel_Name"));
}

async function chosenBy(query: Params): Promise<string[]> {
  return chosenIn(tableOf(await loadReport("analyze", { ...query, block: "0.1" }), "0.1"));
}

/** Their whole names, for a view that marks or keeps them itself. It is empty if none is chosen. */
export async function chosenKernels(selection: Selection): Promise<Set<string>> {
  if (offline || selection.values("kernel").length === 0) return new Set(selection.kernelNames);
  return new Set(await chosenBy(selection.query("member", "rank", "kernels")));
}

/** "2", or a list such as "0, 1" or "0-3". */
function isNumbers(pattern: string): boolean {
  return /^\d[\d\s,-]*$/.test(pattern);
}

export function hasKernelNumbers(selection: Selection): boolean {
  const patterns = [...selection.values("kernel"), ...selection.values(`${OF_BASELINE}kernel`)];
  return !offline && patterns.some(isNumbers);
}

/**
 * The change that puts whole names in place of kernels' numbers. A number is a place in the table of
 * kernels, and would mean another kernel as soon as a filter changed that table.
 */
export async function namesForNumbers(selection: Selection): Promise<Params> {
  const changes: Params = {};
  for (const prefix of ["", OF_BASELINE]) {
    const patterns = selection.values(`${prefix}kernel`);
    if (!patterns.some(isNumbers)) continue;
    const filters = ["member", "rank", "dispatches", "gpus"] as const;
    const query =
      prefix && selection.baseline
        ? selection.baselineQuery(...filters)
        : selection.query(...filters);
    const names = await chosenBy({ ...query, kernel: patterns.filter(isNumbers) });
    changes[`${prefix}kernel-name`] = [
      ...new Set([...selection.values(`${prefix}kernel-name`), ...names]),
    ];
    changes[`${prefix}kernel`] = patterns.filter((pattern) => !isNumbers(pattern));
  }
  return changes;
}
