// Which kernels a selection means. The server reads the patterns, so that they match as -k does.
import { loadReport, offline } from "./backend";
import { type Table, tableOf, texts } from "./report";
import type { Selection } from "./selection";

/** The names in the rows of table 0.1 that the filters chose. */
export function chosenIn(table: Table): string[] {
  const selected = texts(table, "Selected");
  return table.rows.filter((row) => selected(row).trim()).map(texts(table, "Kernel_Name"));
}

/** Their whole names, for a view that marks or keeps them itself. It is empty if none is chosen. */
export async function chosenKernels(selection: Selection): Promise<Set<string>> {
  if (offline || selection.values("kernel").length === 0) return new Set(selection.kernelNames);
  const query = { ...selection.query("member", "rank", "kernels"), block: "0.1" };
  return new Set(chosenIn(tableOf(await loadReport("analyze", query), "0.1")));
}
