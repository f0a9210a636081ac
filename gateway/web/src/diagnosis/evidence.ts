// From a finding to what shows it: the other views, the fleet, and the rows of `report`.
import { boot, loadReport, offline } from "../backend";
import { shortFunction } from "../flame/python_names";
import { shortName } from "../format";
import { findTable, type Report, type Table, tableOf, texts } from "../report";
import type { Params } from "../route";
import { onlyKernel, type Selection } from "../selection";
import { awaiting, fold, note } from "../ui/blocks";
import { type Child, h } from "../ui/dom";
import { jobsWith } from "../ui/links";
import { dataTable } from "../ui/table";
import { advice } from "../views/advice";
import type { Finding } from "./model";

/** Of the ranks or hosts of one finding. The view of ranks has them all. */
const MOST_NAMED = 3;

/** What a diagnosis is of, so that its links stay with the same job and steps. */
export class Evidence {
  /** Draws a sentence, with links in place of the commands that it names. */
  readonly text: (sentence: string) => Child;

  constructor(
    readonly selection: Selection,
    readonly hasShards: boolean,
    private readonly oneOfSeveral?: string,
  ) {
    this.text = advice(selection);
  }

  /** For one job in the file of a bundle, whose other views cannot be narrowed to that job. */
  ofOneJob(job: string): Evidence {
    return new Evidence(this.selection, this.hasShards, job);
  }

  timeline(params: Params): string | undefined {
    return this.link("timeline", params, "timeline");
  }

  private whatIf(params: Params): string | undefined {
    return this.link("what-if", params);
  }

  /** The links of a finding, the most telling first. */
  links({ cause, leads }: Finding): Child[] {
    const [ranks, [kernel], [module], [source]] = [
      leads("rank"),
      leads("kernel"),
      leads("module"),
      leads("function"),
    ];
    const rank = ranks.length === 1 ? ranks[0] : undefined;
    const find = kernel ?? [...leads("collective"), ...leads("copy"), ...leads("code")][0];
    const ofKernel = kernel === undefined ? undefined : { ...onlyKernel(kernel), rank };
    return [
      lead("Timeline", this.timeline({ find, "focus-rank": ranks[0] })),
      (ranks.length > 0 || cause === "communication") && lead("All ranks", this.link("ranks", {})),
      ranks
        .slice(0, MOST_NAMED)
        .map((each) => lead("Rank", this.link("overview", { rank: each }), each)),
      ofKernel && lead("Kernel", this.link("overview", ofKernel), kernel, shortName(kernel ?? "")),
      // Without a shape, it is counters that tell how fast the kernel could be.
      ofKernel && leads("shape").length === 0 && lead("Roofline", this.link("roofline", ofKernel)),
      (cause === "launch" ? leads("code") : []).map((operator) =>
        lead("Operator", this.link("operators", { operator, rank }, "operator_tree"), operator),
      ),
      module && lead("Module", this.link("modules", { module, rank }, "module_tree"), module),
      source &&
        lead(
          "Call stack",
          this.link("modules", { function: source, rank }, "call_stacks"),
          source,
          shortFunction(source),
        ),
      kernel && lead("What if it were faster?", this.whatIf({ "speed-up": `${kernel}=2` })),
      cause === "communication" &&
        lead("What if the links were faster?", this.whatIf({ network: "2" })),
      leads("host")
        .slice(0, MOST_NAMED)
        .map((host) => lead("Jobs on", jobsWith({ host }), host)),
      lead("Jobs with this cause", jobsWith({ cause, sort: "hours" })),
    ];
  }

  /** They need a scan of the job, so they are asked for only when opened. */
  figures({ cause, leads }: Finding): Child {
    const [shape] = leads("shape");
    if (shape !== undefined) {
      return this.rows("This shape's rates", ["shapes", "simulated"], (table) => {
        const [operator, size] = [texts(table, "Operator"), texts(table, "Shape")];
        const rows = table.rows.filter((row) => `${operator(row)} ${size(row)}` === shape);
        return { ...table, rows };
      });
    }
    if (cause === "communication")
      return this.rows("The collectives", ["nccl_summary_implicit_sync", "send_recv_summary"]);
    return cause === "launch" && this.rows("The GPU's idle time", ["idle_causes"]);
  }

  private rows(title: string, ids: string[], keep = (table: Table): Table => table): Child {
    const tablesIn = (report: Report): Table[] =>
      ids.map((id) => keep(tableOf(report, id))).filter((table) => table.rows.length > 0);
    if (!this.hasShards) return undefined;
    if (boot.report && !(ids.some((id) => this.isSaved(id)) && tablesIn(boot.report).length > 0))
      return undefined;
    const load = async (): Promise<Child> => {
      const asked = this.selection.query("member", "steps", "arch");
      const tables = tablesIn(await loadReport("report", asked));
      return tables.length === 0
        ? note("The trace has no figures for this.")
        : tables.map((table) => [h("h3", {}, table.title), dataTable(table, { pageSize: 8 })]);
    };
    return fold(title, () => awaiting(load));
  }

  /** Whether the file has this table, and for this job alone. Its timeline is that of the first. */
  private isSaved(id: string): boolean {
    const table = boot.report && findTable(boot.report, id);
    if (!table || this.oneOfSeveral === undefined) return table !== undefined;
    return id === "timeline" && texts(table, "Job")(table.rows[0] ?? []) === this.oneOfSeveral;
  }

  /** A file has a view only if it holds the table `saved`. An earlier choice of launches goes. */
  private link(view: string, params: Params, saved = ""): string | undefined {
    if (offline && !this.isSaved(saved)) return undefined;
    // The ranks are drawn from the job's summary, which outlives its shards.
    if (!this.hasShards && view !== "ranks") return undefined;
    return this.selection.link(view, {
      ...onlyKernel(),
      rank: undefined,
      dispatch: undefined,
      ...params,
    });
  }
}

function lead(text: string, href: string | undefined, name?: string, shown = name): Child {
  return (
    href &&
    h("a", { class: "lead-link", href, title: name }, text, shown && [" ", h("b", {}, shown)])
  );
}
