// A report of two sources marks them #1 and #2. The page calls them the baseline and this job.
import { type Report, type Table, tableOf, texts } from "../report";
import { sourceName } from "./source";

export type Side = "baseline" | "job";

const ROLES = { 1: "the baseline", 2: "this job" };
/** Not the mark in a kernel's name, such as "sum_functor#2". */
const MARK = /(^|\s)#([12])\b/g;

export function isPair(report: Report): boolean {
  return tableOf(report, "sources").rows.length === 2;
}

/** Whose table it is, of those that each source has for itself. */
export function sideOf(table: Table, report: Report): Side {
  return isPair(report) && !table.id.includes("#") ? "baseline" : "job";
}

function inWords(text: string): string {
  return text.replace(MARK, (_, before: string, mark: "1" | "2") =>
    before ? before + ROLES[mark] : ROLES[mark].replace("t", "T"),
  );
}

/** Heads for the columns that each of two sources has. */
export function pairedHeads(table: Table, report: Report): Record<string, string> {
  if (!isPair(report)) return {};
  return Object.fromEntries(
    table.columns.flatMap(({ name }) => {
      const [, own] = /^(.*) #2$/.exec(name) ?? [];
      return own === undefined
        ? []
        : [
            [own, `${own}, baseline`],
            [name, `${own}, this job`],
          ];
    }),
  );
}

/** The same report, with words in place of the marks in its titles and its summary. */
export function withRoles(report: Report): Report {
  if (!isPair(report)) return report;
  const sources = tableOf(report, "sources");
  const [baseline = "", job = ""] = sources.rows.map(texts(sources, "Source")).map(sourceName);
  const named = (table: Table): Table => {
    if (table.id === "differences_summary") {
      const rows = table.rows.map(([topic, text]) => [
        inWords(String(topic).replace(" #", " of #")),
        inWords(String(text)),
      ]);
      return { ...table, rows };
    }
    const title = table.title
      .replace(/ #1$/, () => ` of the baseline, ${baseline}`)
      .replace(/ #2$/, () => ` of this job, ${job}`);
    return { ...table, title };
  };
  return { ...report, tables: report.tables.map(named) };
}
