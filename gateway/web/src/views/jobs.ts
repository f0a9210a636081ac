// The stored jobs, to open, compare or bundle.
import { loadReport, request } from "../backend";
import { counted, formatCell } from "../format";
import { numbers, type Row, type Table, tableOf, texts } from "../report";
import { linkTo, navigate, pick } from "../route";
import { awaiting, badge, card, dialog, emptyState, type Tone } from "../ui/blocks";
import { button, choiceFilter, field, textFilter, toolbar } from "../ui/controls";
import { type Child, h } from "../ui/dom";
import { dataTable, type TableOptions } from "../ui/table";
import { jobLink, teamParam } from "./source";
import { tableCard } from "./tables";

const MOST_JOBS = 2000;
const COLUMNS = [
  "Job",
  "Team",
  "State",
  "Ranks",
  "Launches",
  "Windowed",
  "Time",
  "Labels",
  "Error",
];
const TONES: Record<string, Tone> = { done: "good", failed: "bad", open: "warn", merging: "warn" };

interface Picked {
  name: string;
  team: string;
  time: string;
}

export function jobColumns(table: Table): TableOptions {
  const [team, labels] = [texts(table, "Team"), texts(table, "Labels")];
  const [expected, missing] = [numbers(table, "Expected_Ranks"), numbers(table, "Missing_Ranks")];
  const shown = (name: string): boolean =>
    table.columns.some((column) => column.name === name && !column.hidden);
  return {
    columns: COLUMNS.filter(shown),
    heads: { Time: "Time (UTC)" },
    render: {
      Job: (name, row) => jobLink(String(name), team(row)),
      State: (state) => badge(String(state), TONES[String(state)]),
      Ranks: (ranks, row) =>
        missing(row) > 0
          ? badge(`${formatCell(ranks)} of ${formatCell(expected(row))}`, "warn")
          : undefined,
      Time: (time) => String(time).slice(0, 16).replace("T", " "),
      Labels: (_, row) =>
        h(
          "span",
          { class: "chips" },
          labels(row)
            .split(", ")
            .filter(Boolean)
            .map((label) => h("span", { title: label }, label)),
        ),
    },
  };
}

function askForBundle(picked: Picked[]): void {
  const name = h("input", { type: "text", required: true, size: 30 });
  const problem = h("p", { class: "rise", role: "alert" });
  const team = teamParam(picked[0]?.team ?? "default");
  const onsubmit = (event: Event): void => {
    event.preventDefault();
    request("bundle", { name: name.value, job: picked.map((job) => job.name), team }, "POST").then(
      () => (location.hash = linkTo("job", { source: `bundle:${name.value}`, team })),
      (error: unknown) => (problem.textContent = error instanceof Error ? error.message : ""),
    );
  };
  dialog(
    `Bundle ${counted(picked.length, "job")}`,
    h(
      "form",
      { class: "stack", onsubmit },
      field("Name", name),
      h("button", { class: "primary" }, "Create"),
      problem,
    ),
  );
}

function jobList(table: Table): Child {
  const picked = new Map<Row, Picked>();
  const [name, team, time] = [texts(table, "Job"), texts(table, "Team"), texts(table, "Time")];
  const inOrder = (): Picked[] => [...picked.values()].sort((a, b) => a.time.localeCompare(b.time));
  const compare = button(
    "Compare",
    () => {
      location.hash = linkTo("compare", {
        source: inOrder().map((job) => `job:${job.name}`),
        team: teamParam(inOrder()[0]?.team ?? ""),
      });
    },
    { class: "primary" },
  );
  const bundle = button("Bundle…", () => askForBundle(inOrder()));
  const status = h("span", { class: "muted", role: "status" });
  const update = (): void => {
    const teams = new Set(inOrder().map((job) => job.team)).size;
    compare.disabled = picked.size < 2 || teams > 1;
    bundle.disabled = teams !== 1;
    status.textContent =
      teams > 1
        ? "Pick jobs of one team."
        : picked.size > 0
          ? `${picked.size} picked; the oldest is the baseline.`
          : "Tick jobs to compare or bundle them.";
  };
  update();
  const lead = (row: Row): Child =>
    h("input", {
      type: "checkbox",
      "aria-label": `Pick ${name(row)}`,
      checked: picked.has(row),
      onchange: () => {
        if (!picked.delete(row))
          picked.set(row, { name: name(row), team: team(row), time: time(row) });
        update();
      },
    });
  const note =
    table.total_rows === undefined
      ? undefined
      : `The newest ${formatCell(table.rows.length)} of ${formatCell(table.total_rows)}; search for others.`;
  return card(
    undefined,
    h("div", { class: "actions" }, compare, bundle, status),
    dataTable({ ...table, note }, { ...jobColumns(table), lead, pageSize: 20, searchable: false }),
  );
}

export function jobsView(params: URLSearchParams): Child {
  const asked = pick(params, "search", "label", "state");
  const states = ["done", "open", "merging", "failed"].map((state): [string, string] => [
    state,
    state,
  ]);
  const jobs = async (): Promise<Child> => {
    const table = tableOf(await loadReport("jobs", { ...asked, limit: String(MOST_JOBS) }), "jobs");
    if (table.rows.length > 0) return jobList(table);
    return params.size > 0
      ? emptyState(
          "No job matches",
          button("Clear the filters", () =>
            navigate({ search: "", label: "", state: "", team: "" }),
          ),
        )
      : emptyState(
          "No jobs yet",
          "Send one with ",
          h("code", {}, "purlin push FOLDER --job NAME"),
          ".",
        );
  };
  const bundles = async (): Promise<Child> =>
    tableCard(tableOf(await loadReport("bundles"), "bundles"), {
      render: {
        Bundle: (name) =>
          h(
            "a",
            { href: linkTo("job", { source: `bundle:${String(name)}`, ...pick(params, "team") }) },
            String(name),
          ),
      },
    });
  return [
    toolbar(
      textFilter("Search", "search", "name, team or label", 28),
      textFilter("Label", "label", "series=nightly", 18),
      choiceFilter("State", "state", [["", "any"], ...states]),
    ),
    awaiting(jobs),
    awaiting(bundles),
  ];
}
