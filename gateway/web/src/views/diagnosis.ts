// Why a job's step takes as long as it does, and what each fix would gain.
import { loadReport, offline } from "../backend";
import { Evidence } from "../diagnosis/evidence";
import { findingList, subjectOf } from "../diagnosis/findings";
import { type Diagnosis, type JobDiagnosis, readDiagnoses } from "../diagnosis/model";
import { pathBar, pathKey } from "../diagnosis/path_bar";
import { counted, duration, percent, quantity } from "../format";
import { type Report, type Row, type Table, tableOf } from "../report";
import { linkHere, navigate } from "../route";
import type { Selection } from "../selection";
import { badge, card, note, type Tone, warnings } from "../ui/blocks";
import { type Choice, segmented, textFilter, toolbar } from "../ui/controls";
import { type Child, h } from "../ui/dom";
import { dataTable } from "../ui/table";
import { withRows } from "./tables";
import { whenMerged } from "./stored_job";

const TONES: Record<string, Tone> = { healthy: "good", findings: "bad", inconclusive: "warn" };
const DROPPED =
  "The server has dropped this job's shards for their age, so its timeline, kernels and forecasts are gone.";

export function loadDiagnosis(selection: Selection): Promise<Report> {
  return loadReport("diagnose", selection.query("member", "steps", "arch"));
}

export function stepRangeField(): HTMLElement {
  return textFilter("Steps are the ranges named", "step-range", "such as timestep", 22);
}

/** Keeps each time on one line with its unit. */
function unbroken(text: string): string {
  return text.replace(/(\d) (?=[num]?s\b)/g, "$1\u00a0");
}

function headline({ verdict, findings }: Diagnosis): string {
  if (verdict === "healthy") return "No fix stands out";
  return verdict === "findings" && findings[0]
    ? findings[0].title
    : "This recording gives no clear answer";
}

function stepFigures(job: JobDiagnosis, part: Diagnosis): HTMLElement {
  const figure = (term: string, value: Child, detail: string): HTMLElement =>
    h("div", {}, h("dt", {}, term), h("dd", {}, value, h("small", {}, detail)));
  const ranks = counted(job.ranks, "rank");
  const error = percent(Math.abs(part.replayErrorPercent) < 0.005 ? 0 : part.replayErrorPercent);
  return h(
    "dl",
    { class: "step-figures" },
    job.markedSteps
      ? figure("Step", duration(part.stepNs), `${counted(part.steps, "step")} on ${ranks}`)
      : figure("Recording", duration(part.stepNs), `no steps marked, ${ranks}`),
    Number.isFinite(part.mfuPercent) &&
      figure("MFU", percent(part.mfuPercent), `${quantity(1e12 * part.tflop, "FLOP")} on a rank`),
    // One rank's replay keeps every recorded delay, so its error of zero would prove nothing.
    job.ranks === 1 && part.replayFits
      ? figure("Replay error", "no check", "one rank always fits")
      : figure(
          "Replay error",
          h("span", { class: !part.replayFits && "rise" }, error),
          part.replayFits ? "with nothing changed" : "the gains are rough",
        ),
  );
}

function verdictCard(job: JobDiagnosis, part: Diagnosis, evidence: Evidence): HTMLElement {
  const asksForSteps =
    !offline && evidence.hasShards && (!job.markedSteps || evidence.selection.has("steps"));
  const limits = part.limits
    .concat(evidence.hasShards ? [] : [DROPPED])
    .map((limit) => h("li", {}, evidence.text(limit)));
  return h(
    "section",
    { class: `card verdict ${TONES[part.verdict] ?? "plain"}` },
    h(
      "div",
      { class: "verdict-top" },
      h("div", {}, h("h2", {}, headline(part)), h("p", {}, unbroken(part.verdictText))),
      stepFigures(job, part),
    ),
    limits.length > 0 &&
      h(
        "div",
        { class: "limits" },
        h("b", {}, "What this source cannot show"),
        h("ul", {}, limits),
      ),
    asksForSteps && toolbar(stepRangeField()),
  );
}

/** A table with a row for each of `parts`, and columns for the verdict and the best fix. */
function partTable(
  table: Table,
  parts: Diagnosis[],
  columns: string[],
  linkOf: (name: string) => string,
): HTMLElement {
  const rows = table.rows.map((row, i): Row => {
    const [part, best] = [parts[i], parts[i]?.findings[0]];
    return part && best
      ? [...row, `${best.cause}: ${subjectOf(best)}`, (100 * best.gainNs) / part.stepNs]
      : [...row, null, null];
  });
  const added = ["Best_Fix", "Gain(%)"];
  const all = [...table.columns, ...added.map((name) => ({ name, style: "plain" as const }))];
  return dataTable(
    { ...table, columns: all, rows },
    {
      columns: [...columns, "Verdict", ...added],
      pageSize: 20,
      render: {
        [columns[0] ?? ""]: (name) => h("a", { href: linkOf(String(name)) }, String(name)),
        Verdict: (verdict) => badge(String(verdict), TONES[String(verdict)]),
      },
    },
  );
}

function phasesCard(report: Report, job: JobDiagnosis): Child {
  const table = withRows(tableOf(report, "phases"), "Job", job.job);
  const columns = [
    "Phase",
    "Time(%)",
    "Steps",
    "Step(ms)",
    "Batch",
    "Prefill_Tokens",
    "Decode_Tokens",
    "Tokens/s",
  ];
  return (
    job.phases.length > 0 &&
    card(
      table.title,
      partTable(table, job.phases, columns, (phase) => linkHere({ phase })),
    )
  );
}

function jobDiagnosis(
  report: Report,
  job: JobDiagnosis,
  evidence: Evidence,
  params: URLSearchParams,
): Child {
  const part = job.phases.find(({ phase }) => phase === params.get("phase")) ?? job;
  const phases = job.phases.map(({ phase }): Choice => [phase, phase]);
  return [
    phases.length > 1 &&
      toolbar(
        segmented("Phase", [["", "all steps"], ...phases], part.phase, (phase) =>
          navigate({ phase }),
        ),
      ),
    verdictCard(job, part, evidence),
    warnings(report.warnings, evidence.text),
    phasesCard(report, job),
    card(
      ["Critical path", h("small", {}, "the chain of work that decides how long a step takes")],
      pathBar(part.path),
      pathKey(part.path, (kind) => evidence.timeline({ kind })),
    ),
    card(
      [
        "What each fix would gain",
        h("small", {}, "predicted by replaying the job without its cause; gains do not add"),
      ],
      part.findings.length > 0
        ? findingList(part, evidence)
        : note("No fix that this source can show would gain 1% of the step."),
    ),
  ];
}

function diagnoses(report: Report, evidence: Evidence, params: URLSearchParams): Child {
  const jobs = readDiagnoses(report);
  // A file cannot change its selection, but it holds every job of its bundle.
  const parameter = offline ? "job" : "member";
  const chosen =
    jobs.length === 1 ? jobs[0] : jobs.find(({ job }) => job === params.get(parameter));
  if (chosen) {
    const back = h(
      "a",
      { href: linkHere({ [parameter]: undefined, phase: undefined }) },
      "All jobs",
    );
    return [
      jobs.length > 1 && h("h2", { class: "section" }, back, ` › ${chosen.job}`),
      jobDiagnosis(
        report,
        chosen,
        jobs.length > 1 ? evidence.ofOneJob(chosen.job) : evidence,
        params,
      ),
    ];
  }
  const columns = ["Job", "Step(ms)", "Ranks", "MFU(%)", "Replay_Error(%)"];
  return [
    warnings(report.warnings, evidence.text),
    card(
      [counted(jobs.length, "job"), h("small", {}, "open one for its critical path and findings")],
      partTable(tableOf(report, "step"), jobs, columns, (job) => linkHere({ [parameter]: job })),
    ),
  ];
}

export function diagnosisView(selection: Selection, params: URLSearchParams): Child {
  return whenMerged(selection, async (job) => {
    const evidence = new Evidence(selection, job?.hasShards ?? true);
    return diagnoses(await loadDiagnosis(selection), evidence, params);
  });
}
