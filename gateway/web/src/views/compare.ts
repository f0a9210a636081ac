// From before to after: the parts of the change, then the kernels with their evidence.
import { boot, loadReport, offline } from "../backend";
import { teamInView } from "../caller";
import { waterfall } from "../charts/waterfall";
import { counted, duration, shortName } from "../format";
import {
  cells,
  firstRow,
  numbers,
  type Report,
  type Row,
  type Table,
  tableOf,
  texts,
} from "../report";
import { navigate, pick } from "../route";
import { linkToJob } from "../selection";
import { awaiting, badge, card, note, type Tone, warnings } from "../ui/blocks";
import { kernelName } from "../ui/cells";
import { button, segmented } from "../ui/controls";
import { type Child, h } from "../ui/dom";
import { dataTable } from "../ui/table";
import { causeChanges } from "./cause_changes";
import { filters, rankFilter, sourceName, sourcesOf } from "./source";
import { distinct, proseCard, tableCard, withRows } from "./tables";

const TONES: Record<string, Tone> = { slower: "bad", faster: "good", new: "warn", gone: "warn" };
const COLUMNS = [
  "Kernel_Name",
  "Verdict",
  "Before(ns)",
  "After(ns)",
  "Change(%)",
  "Total_Change(ms)",
];

function kernelTable(table: Table, more: string): HTMLElement {
  const [was, pairedBy] = [texts(table, "Was"), texts(table, "Paired_By")];
  const withPairing = (name: unknown, row: Row): Child => {
    const [kernel, source] = [String(name), texts(table, "Source")(row)];
    // With a filter, the source is named like "job:a (rank 3)".
    const [, job = source, rank] = /^(.*) \(rank (\d+)\)$/s.exec(source) ?? [];
    const to = { source: job, kernel, team: teamInView(), ...(rank ? { rank: Number(rank) } : {}) };
    const isThere = boot.mode === "server" && texts(table, "Verdict")(row) !== "gone";
    return [
      kernelName(kernel, isThere ? linkToJob(to) : undefined),
      was(row) &&
        h("small", { title: was(row) }, `was ${shortName(was(row))}; paired by ${pairedBy(row)}`),
    ];
  };
  const withMean =
    (side: string) =>
    (trimmed: unknown, row: Row): Child => {
      const mean = numbers(table, `Mean_${side}(ns)`)(row);
      const differs = typeof trimmed === "number" && duration(mean) !== duration(trimmed);
      return differs
        ? [duration(trimmed), h("small", {}, `plain mean ${duration(mean)}`)]
        : undefined;
    };
  return dataTable(table, {
    columns: [...COLUMNS, more],
    pageSize: 15,
    render: {
      Kernel_Name: withPairing,
      "Before(ns)": withMean("Before"),
      "After(ns)": withMean("After"),
      Verdict: (verdict) => badge(String(verdict), TONES[String(verdict)]),
    },
  });
}

function candidate(report: Report, source: string, named: boolean): Child {
  const own = (id: string): Table => withRows(tableOf(report, id), "Source", source);
  const [totals, parts, changes] = [own("comparison"), own("breakdown"), own("changes")];
  const total = firstRow(totals);
  const steps = parts.rows.map((row) => ({
    label: texts(parts, "Part")(row),
    nanoseconds: 1e6 * numbers(parts, "Change(ms)")(row),
  }));
  const [verdict, evidence] = [texts(changes, "Verdict"), cells(changes, "Evidence")];
  const tells = (row: Row): boolean => verdict(row) !== "same" || evidence(row) !== null;
  const changed = { ...changes, rows: changes.rows.filter(tells) };
  const same = { ...changes, id: "unchanged", rows: changes.rows.filter((row) => !tells(row)) };
  return [
    named && h("h2", { class: "section" }, sourceName(source)),
    card(totals.title, waterfall(1e6 * total("Baseline(ms)"), steps)),
    causeChanges(own("critical_path"), own("causes")),
    card(
      "Kernels that changed",
      changed.rows.length > 0 ? kernelTable(changed, "Evidence") : note("None."),
    ),
    tableCard(own("evidence"), {
      columns: ["Kernel_Name", "Figure", "Before", "After", "Change(%)"],
    }),
    same.rows.length > 0 &&
      card(`${counted(same.rows.length, "kernel")} with no change`, kernelTable(same, "Share(%)")),
  ];
}

export function compareView(params: URLSearchParams): Child {
  const sources = sourcesOf(params);
  const asRuns = params.get("as") === "runs";
  const asked = asRuns
    ? { source: sources.slice(-1), baseline: sources.slice(0, -1) }
    : { source: sources };
  const content = async (): Promise<Child> => {
    const report = await loadReport("compare", { ...asked, ...pick(params, "rank") });
    const candidates = distinct(tableOf(report, "comparison"), "Source");
    return [
      warnings(report.warnings),
      proseCard(tableOf(report, "findings")),
      candidates.length > 1 && tableCard(tableOf(report, "kernels")),
      candidates.map((source) => candidate(report, source, candidates.length > 1)),
    ];
  };
  return [
    !offline &&
      h(
        "p",
        { class: "subtitle" },
        sources.map((source, i) => [
          i > 0 && (asRuns ? ", " : " → "),
          h(
            "a",
            { href: linkToJob({ source, team: params.get("team") ?? undefined }) },
            sourceName(source),
          ),
        ]),
      ),
    filters(
      sources.length > 2 &&
        segmented(
          "Baseline",
          [
            ["", "the first"],
            ["runs", "all but the last, as runs"],
          ],
          asRuns ? "runs" : "",
          (as) => navigate({ as }),
        ),
      rankFilter(),
      button("⇄ Reverse", () => navigate({ source: [...sources].reverse() }), {
        "data-key": "reverse",
      }),
    ),
    awaiting(content),
  ];
}
