// What is selected in the views of one job: the job, its ranks, kernels, dispatches and steps, a
// baseline and corrections. It lives only in the address, so every tab and link has the same.
//
//   loadReport("report", selection.query("member", "rank"));
//   h("a", { href: selection.link("overview", onlyKernel(name)) }, "This kernel's counters");
//   linkToJob({ source: "job:nightly-412", team, kernel: name });  // from outside the job
import { boot, offline } from "./backend";
import { caller } from "./caller";
import { tableOf } from "./report";
import { linkTo, type Params, pick } from "./route";

/** Each part's parameters in the address, with the flag that each one becomes in a query. */
const PARTS = {
  /** One job of a bundle. */
  member: { member: "member" },
  rank: { rank: "rank" },
  /** Whole names, and patterns as they were typed. A row's number would not last. */
  kernels: { "kernel-name": "kernel-name", kernel: "kernel" },
  dispatches: { dispatch: "dispatch" },
  gpus: { "gpu-id": "gpu-id" },
  operators: { "torch-operator": "torch-operator", "triton-operator": "triton-operator" },
  /** The ranges that are steps, where the recording marks none. */
  steps: { "step-range": "step-range" },
  /** The GPU model, where the files do not settle it. */
  arch: { arch: "arch" },
  corrections: { specs: "specs-correction" },
} satisfies Record<string, Record<string, string>>;

export type Filter = keyof typeof PARTS;
export type Part = Filter | "baseline";
export const FILTERS = Object.keys(PARTS) as Filter[];
/** Those that `analyze` takes. */
export const KERNEL_FILTERS = FILTERS.filter((filter) => filter !== "steps");

/** Before a parameter, it gives the baseline a value of its own. */
export const OF_BASELINE = "baseline-";
/** As a value, it lifts a filter that the baseline would otherwise share. */
const ALL = "all";
/** These describe one source, so they say nothing about another. */
const NOT_SHARED: Filter[] = ["member", "arch", "corrections"];
/** Where a link to a whole job leads. */
const OPENING_VIEW = "job";

export function parametersOf(filter: Filter, prefix = ""): string[] {
  return Object.keys(PARTS[filter]).map((name) => prefix + name);
}

/** A kernel or a range may be called "all". For operators, it means what any operator launches. */
export function liftsFilter(parameter: string, value: string): boolean {
  const literal = ["kernel-name", ...parametersOf("operators"), ...parametersOf("steps")];
  return value.toLowerCase() === ALL && !literal.includes(parameter);
}

const PARAMETERS = ["source", "team", "baseline"].concat(
  FILTERS.flatMap((filter) => [...parametersOf(filter), ...parametersOf(filter, OF_BASELINE)]),
);

/** A filter that a file was made with. It names its source, unless all of them have it. */
export interface SavedFilter {
  name: string;
  value: string;
  source: string;
}

/** From the table that commands/client/page_selection.h describes. */
export function savedFilters(): SavedFilter[] {
  const rows = boot.report ? tableOf(boot.report, "selection").rows : [];
  return rows.map(([name, value, source]) => ({
    name: String(name),
    value: String(value),
    source: String(source ?? ""),
  }));
}

export class Selection {
  private readonly params: URLSearchParams;

  constructor(address: URLSearchParams) {
    const shared = savedFilters().filter(({ source }) => source === "");
    this.params = offline
      ? new URLSearchParams(shared.map(({ name, value }) => [name, value]))
      : address;
  }

  get source(): string {
    return this.params.get("source") ?? boot.sources?.[0] ?? "";
  }

  /** A bare name means a job. */
  get baseline(): string | undefined {
    const [name] = this.values("baseline");
    return name === undefined || /^(job|jobs|bundle):/.test(name) ? name : `job:${name}`;
  }

  get rank(): string | undefined {
    return this.values("rank").find((rank) => rank.toLowerCase() !== ALL);
  }

  /** Those chosen by their whole names. kernel_choice.ts adds those that a pattern matches. */
  get kernelNames(): string[] {
    return this.values("kernel-name");
  }

  values(parameter: string): string[] {
    return this.params.getAll(parameter).filter(Boolean);
  }

  has(filter: Filter, prefix = ""): boolean {
    return parametersOf(filter, prefix).some((name) => this.values(name).length > 0);
  }

  /** The source and these filters, as the parameters of a command. */
  query(...filters: Filter[]): Params {
    return { source: this.source, ...this.flags(filters, () => "", "") };
  }

  /** The same for the baseline alone, which has the job's filters unless it has its own. */
  baselineQuery(...filters: Filter[]): Params {
    return {
      source: this.baseline,
      ...this.flags(filters, (each) => this.baselinePrefix(each), ""),
    };
  }

  /** For a command that sets the baseline, if there is one, beside the job. */
  comparedQuery(...filters: Filter[]): Params {
    if (this.baseline === undefined) return this.query(...filters);
    // A query takes operators only for all its sources at once.
    const apart = filters.filter((each) => each !== "operators");
    return {
      ...this.query(...filters.filter((each) => each === "operators")),
      source: [this.baseline, this.source],
      ...this.flags(apart, (each) => this.baselinePrefix(each), ".0"),
      ...this.flags(apart, () => "", ".1"),
    };
  }

  /** A view of this selection. `changes` may alter it, and may hold that view's own parameters. */
  link(view: string, changes: Params = {}): string {
    const kept = offline ? {} : { ...pick(this.params, ...PARAMETERS), source: this.source };
    return linkTo(view, { ...kept, ...changes });
  }

  private baselinePrefix(filter: Filter): string {
    const apart = NOT_SHARED.includes(filter) && this.baseline !== this.source;
    return apart || this.has(filter, OF_BASELINE) ? OF_BASELINE : "";
  }

  private flags(filters: Filter[], prefixOf: (filter: Filter) => string, suffix: string): Params {
    const flags: Params = {};
    for (const filter of filters) {
      for (const [name, flag] of Object.entries(PARTS[filter])) {
        const values = this.values(prefixOf(filter) + name);
        flags[flag + suffix] = values.filter((value) => !liftsFilter(name, value));
      }
    }
    return flags;
  }
}

/** The change that chooses these kernels and no others; with no name, all of them. */
export function onlyKernel(...names: string[]): Params {
  return { "kernel-name": names, kernel: undefined, offset: undefined };
}

/** The change that chooses a rank. In a bundle, `member` is the rank's job. */
export function onlyRank(rank: number, member?: string): Params {
  return { rank: String(rank), offset: undefined, ...(member ? { member } : {}) };
}

/** The default team needs no naming, unless the user's own is another. */
export function teamParam(team: string | undefined): string | undefined {
  return team === "default" && (caller()?.team ?? team) === team ? undefined : team;
}

/** A fresh selection, or the one that `--gui` was given. `kernel` is a whole name, and leads to that kernel's times and counters. */
export function linkToJob(
  to: { source: string; team?: string; kernel?: string; rank?: number },
  view = to.kernel === undefined ? OPENING_VIEW : "overview",
): string {
  const { source, team, kernel, rank } = to;
  const given = new URLSearchParams(boot.selections?.[boot.sources?.indexOf(source) ?? -1]);
  const chosen = {
    ...(kernel === undefined ? {} : onlyKernel(kernel)),
    ...(rank === undefined ? {} : onlyRank(rank)),
  };
  return linkTo(view, { source, team: teamParam(team), ...chosen }, given);
}
