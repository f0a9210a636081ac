// Asks the agents to record a running job, and follows the request until that job is stored.
import { loadReport, request } from "../backend";
import { mayChange } from "../caller";
import { type Report, type Row, type Table, tableOf, texts } from "../report";
import { navigate } from "../route";
import { linkToJob } from "../selection";
import { badge, card, note, type Tone, warnings } from "../ui/blocks";
import { changeForm } from "../ui/change_form";
import { field, toolbar } from "../ui/controls";
import { type Child, h } from "../ui/dom";
import { live } from "../ui/live";
import { teamFilter } from "./job_filters";
import { minuteOf } from "./job_table";
import { jobLink } from "./source";
import { distinct, markedText, tableCard, withRows } from "./tables";

const STAGES = new Map([
  ["asked", "Asked"],
  ["recording", "Recording"],
  ["recorded", "Sending"],
  ["done", "Stored"],
]);
const TONES: Record<string, Tone> = { done: "good", failed: "bad" };
const PAUSE_MS = { underWay: 1000, idle: 10_000 };

function requestForm(): HTMLElement {
  const id = h("input", { type: "text", required: true, size: 20, placeholder: "48213" });
  const steps = h("input", { type: "number", min: 1, max: 100, placeholder: "usual" });
  const ask = async (): Promise<void> => {
    const response = await request("capture", { id: id.value.trim(), steps: steps.value }, "POST");
    const made = (await response.json()) as { request: string };
    // The user may have gone on to another view meanwhile.
    if (id.isConnected) navigate(made);
  };
  const advice =
    "Give the id of a Slurm job, array task or step, or a Kubernetes job's `PURLIN_JOB`. The job must have `PURLIN_RECORD=policy` or `request`.";
  return card(
    "Record a running job",
    note(markedText(advice)),
    changeForm(toolbar(field("Job id", id), field("Steps", steps)), "Capture", ask),
  );
}

/** One of the runs that answered a request. A Slurm job has one for each of its steps. */
function progress(table: Table, row: Row): Child {
  const text = (name: string): string => texts(table, name)(row);
  const reached = [...STAGES.keys()].indexOf(text("State"));
  const stages = [...STAGES.values()].map((title, i) =>
    h("li", { class: i <= reached && "reached", "aria-current": i === reached && "step" }, title),
  );
  const href = linkToJob({ source: `job:${text("Job")}`, team: text("Team") });
  return [
    text("Run") && h("h3", {}, `${text("Run")}, of user ${text("User")}`),
    reached < 0
      ? h("strong", { class: "rise" }, "Not recorded")
      : h("ol", { class: "stages" }, stages),
    text("Note") && h("p", { role: "status" }, markedText(text("Note"))),
    text("State") === "done" &&
      h("p", { class: "long" }, h("a", { href }, `Open the diagnosis of ${text("Job")}`)),
  ];
}

function followed(table: Table): Child {
  const [first] = table.rows;
  if (!first) return note("That request is no longer kept. What it recorded is among the jobs.");
  const users = distinct(table, "User");
  return card(
    `Capture of ${texts(table, "Id")(first)}`,
    users.length > 1 &&
      warnings([`Jobs of ${users.length} users answer to this id. Check whose job you open.`]),
    table.rows.map((row) => progress(table, row)),
  );
}

function requestList(table: Table): Child {
  const text = (name: string, row: Row): string => texts(table, name)(row);
  return tableCard(table, {
    heads: { Asked: "Asked (UTC)" },
    render: {
      Asked: minuteOf,
      State: (state) => badge(String(state), TONES[String(state)] ?? "warn"),
      Job: (job, row) =>
        text("State", row) === "done" ? jobLink(String(job), text("Team", row)) : undefined,
      Note: (words) => markedText(String(words ?? "")),
    },
  });
}

export function captureView(params: URLSearchParams): Child {
  const chosen = params.get("request");
  const draw = (report: Report): Child => {
    const table = tableOf(report, "captures");
    const others = table.rows.filter((row) => texts(table, "Request")(row) !== chosen);
    return [
      chosen !== null && followed(withRows(table, "Request", chosen)),
      requestList({ ...table, title: "Recent requests", rows: others }),
    ];
  };
  const pause = (report: Report): number => {
    const states = distinct(
      withRows(tableOf(report, "captures"), "Request", chosen ?? ""),
      "State",
    );
    return states.every((state) => state in TONES) ? PAUSE_MS.idle : PAUSE_MS.underWay;
  };
  return [
    toolbar(teamFilter(false)),
    mayChange() ? requestForm() : note("Asking for a capture needs the role write."),
    live(() => loadReport("captures", {}, { fresh: true }), draw, pause),
  ];
}
