// The stored jobs, to open, compare or bundle.
import { loadReport } from "../backend";
import { mayChange } from "../caller";
import { formatCell } from "../format";
import { type Report, type Row, type Table, tableOf, texts } from "../report";
import { linkTo, navigate, pick } from "../route";
import { teamParam } from "../selection";
import { awaiting, card, emptyState, note, warnings } from "../ui/blocks";
import { chip } from "../ui/chip";
import { button, type Choice, choiceFilter, textFilter, toolbar } from "../ui/controls";
import { type Child, fill, h } from "../ui/dom";
import { CAUSES } from "../ui/links";
import { live } from "../ui/live";
import { DataTable, type TablePlace } from "../ui/table";
import { bundleList, editBundle } from "./bundles";
import { firstPush } from "./first_push";
import { filterChips, labelFilter, teamFilter, timeFilter } from "./job_filters";
import { jobColumns } from "./job_table";
import { clearTicks, isTicked, setTick, type Ticked, ticks } from "./ticks";

const MOST_JOBS = 2000;
const PAUSE_MS = { empty: 2000, filled: 10_000 };
/** Filters that come with a link from another view. */
const LINKED = { "kernel-name": "Kernel", family: "Family", host: "Host", gpu: "GPU" };
const FILTERS = ["search", "kernel", "cause", "state", "label", "since", "until"].concat(
  Object.keys(LINKED),
);

/** The page and order of the latest list, for when it is drawn again or the user comes back. */
let latest: { address: string; place: TablePlace } | undefined;

function anyOf(values: string[]): Choice[] {
  return [["", "any"], ...values.map((value): Choice => [value, value])];
}

/** Why a job whose own diagnosis names the cause may be missing from the list. */
function aboutCause(cause: string | null): Child {
  if (!cause) return undefined;
  return note([
    "This goes by the diagnosis that is stored with each job. That is of all its steps, and not of one phase or of ranges that you name. ",
    "A job is left out if it has only kernels or counters, lacks many of its records, or has a replay that does not fit.",
    cause === "sync" &&
      " Where a synchronising call only exposes a slow loader, host code or the allocator, the time counts for that cause.",
  ]);
}

/** The ticked jobs, and what can be done with them. `untick` tells of a change made here. */
function tickBar(untick: () => void): Child {
  const jobs = ticks();
  const teams = [...new Set(jobs.map((job) => job.team))];
  const [team = ""] = teams;
  const compare = (): void => {
    const source = jobs.map((job) => `job:${job.name}`);
    location.hash = linkTo("compare", { source, team: teamParam(team) });
  };
  const bundle = (): void =>
    editBundle({ team, weights: new Map(jobs.map((job) => [job.name, "1"])) });
  const clear = (): void => {
    clearTicks();
    untick();
  };
  const tickChip = (job: Ticked): HTMLElement =>
    chip(teams.length > 1 ? `${job.team}:` : "", job.name, `${job.team}, ${job.time}`, () => {
      setTick(job, false);
      untick();
    });
  const status =
    teams.length > 1
      ? "Tick jobs of one team."
      : jobs.length > 0
        ? `${jobs.length} ticked; the oldest is the baseline.`
        : `Tick jobs to compare${mayChange() ? " or bundle" : ""} them.`;
  return [
    h(
      "div",
      { class: "actions" },
      button("Compare", compare, {
        class: "primary",
        disabled: jobs.length < 2 || teams.length > 1,
      }),
      mayChange(teams[0]) && button("Bundle…", bundle, { disabled: teams.length !== 1 }),
      h("span", { class: "muted", role: "status" }, status),
      jobs.length > 0 && button("Clear the ticks", clear, { class: "quiet" }),
    ),
    h(
      "div",
      { class: "selection", role: "group", "aria-label": "Ticked jobs" },
      jobs.map(tickChip),
    ),
  ];
}

function jobList(table: Table, whenEmpty: Child): Child {
  const [name, team, time] = [texts(table, "Job"), texts(table, "Team"), texts(table, "Time")];
  const lead = (row: Row): Child => {
    const job = { name: name(row), team: team(row), time: time(row) };
    const box = h("input", {
      type: "checkbox",
      "aria-label": `Pick ${job.name}`,
      checked: isTicked(job),
      onchange: () => {
        setTick(job, box.checked);
        drawBar();
      },
    });
    return box;
  };
  const cutShort =
    table.total_rows === undefined
      ? undefined
      : `These are the first ${formatCell(table.rows.length)}; filter to find others.`;
  if (latest?.address !== location.hash) latest = { address: location.hash, place: {} };
  const list = new DataTable(
    { ...table, note: cutShort },
    { ...jobColumns(table), lead, pageSize: 20, searchable: false, place: latest.place },
  );
  const bar = h("div", { class: "stack ticks" });
  const drawBar = (): void =>
    fill(
      bar,
      tickBar(() => {
        drawBar();
        list.refresh();
      }),
    );
  drawBar();
  if (table.rows.length > 0) return card(undefined, list.element, bar);
  return [whenEmpty, ticks().length > 0 && card(undefined, bar)];
}

export function jobsView(params: URLSearchParams): Child {
  const filtered = FILTERS.some((name) => params.has(name));
  const asked = { ...pick(params, ...FILTERS, "sort"), limit: String(MOST_JOBS) };
  const clear = (): void => navigate(Object.fromEntries(FILTERS.map((name) => [name, undefined])));
  const draw = (report: Report): Child => {
    const table = tableOf(report, "jobs");
    return [
      warnings(report.warnings),
      table.rows.length === 0 && !filtered
        ? firstPush()
        : jobList(table, emptyState("No job matches", button("Clear the filters", clear))),
    ];
  };
  return [
    toolbar(
      textFilter("Search", "search", "name, team or label", 20),
      teamFilter(),
      timeFilter(),
      labelFilter("series=nightly"),
      textFilter("Kernel", "kernel", "part of a name", 14),
      choiceFilter("Loses time to", "cause", anyOf(CAUSES)),
      choiceFilter("State", "state", anyOf(["done", "open", "merging", "failed"])),
      // prettier-ignore
      choiceFilter("Order", "sort", [["", "newest"], ["hours", "costliest"]]),
    ),
    filterChips(params, LINKED),
    aboutCause(params.get("cause")),
    live(
      () => loadReport("jobs", asked, { fresh: true }),
      draw,
      (report) => (tableOf(report, "jobs").rows.length > 0 ? PAUSE_MS.filled : PAUSE_MS.empty),
    ),
    awaiting(bundleList),
  ];
}
