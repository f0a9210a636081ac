// The tables of `diagnose`, read into one object for each job and each of its phases.
import { cells, groupBy, numbers, type Report, type Row, tableOf, texts } from "../report";

/** commands/diagnose/finding_leads.h explains them. */
type LeadKind =
  "rank" | "host" | "kernel" | "shape" | "collective" | "copy" | "code" | "module" | "function";

export interface Finding {
  cause: string;
  title: string;
  subject: string;
  gainNs: number;
  evidence: string;
  advice: string;
  leads: (kind: LeadKind) => string[];
}

export interface PathPart {
  kind: string;
  nanoseconds: number;
}

/** Of a job's steps, or of those in one serving phase. */
export interface Diagnosis {
  /** Empty for all steps. */
  phase: string;
  verdict: string;
  verdictText: string;
  stepNs: number;
  steps: number;
  mfuPercent: number;
  tflop: number;
  replayErrorPercent: number;
  replayFits: boolean;
  allFixesGainNs: number;
  path: PathPart[];
  findings: Finding[];
  limits: string[];
}

export interface JobDiagnosis extends Diagnosis {
  /** Empty outside a bundle. */
  job: string;
  ranks: number;
  /** Without them, the whole recording is one step. */
  markedSteps: boolean;
  /** The source shows what waits for what, so that its step says more than its kernels do. */
  hasDependencies: boolean;
  phases: Diagnosis[];
}

interface Fields {
  text: (column: string) => string;
  number: (column: string) => number;
  flag: (column: string) => boolean;
}

/** The rows of a table, to be asked for by job and phase. */
function rowsByPart(report: Report, id: string): (job: string, phase: string) => Fields[] {
  const groups = groupBy(rowsOf(report, id), (row) => `${row.text("Phase")} ${row.text("Job")}`);
  return (job, phase) => groups.get(`${phase} ${job}`) ?? [];
}

function rowsOf(report: Report, id: string): Fields[] {
  const table = tableOf(report, id);
  return table.rows.map((row: Row) => ({
    text: (column) => texts(table, column)(row),
    number: (column) => numbers(table, column)(row),
    flag: (column) => cells(table, column)(row) === true,
  }));
}

function findingOf(row: Fields, leads: Fields[]): Finding {
  return {
    cause: row.text("Cause"),
    title: row.text("Title"),
    subject: row.text("Subject"),
    gainNs: 1e6 * row.number("Gain(ms)"),
    evidence: row.text("Evidence"),
    advice: row.text("Advice"),
    leads: (kind) =>
      leads.filter((lead) => lead.text("Kind") === kind).map((lead) => lead.text("Name")),
  };
}

function partReader(report: Report, prefix: string): (row: Fields) => Diagnosis {
  const findings = rowsByPart(report, `${prefix}findings`);
  const path = rowsByPart(report, `${prefix}critical_path`);
  const leads = rowsByPart(report, "finding_leads");
  const limits = rowsByPart(report, "diagnosis_limits");
  return (row) => {
    const [job, phase] = [row.text("Job"), row.text("Phase")];
    const leadsOf = groupBy(leads(job, phase), (lead) => lead.text("Finding"));
    return {
      phase,
      verdict: row.text("Verdict"),
      verdictText: row.text("Verdict_Text"),
      stepNs: 1e6 * row.number("Step(ms)"),
      steps: row.number("Steps"),
      mfuPercent: row.number("MFU(%)"),
      tflop: row.number("TFLOP"),
      replayErrorPercent: row.number("Replay_Error(%)"),
      replayFits: row.flag("Replay_Fits"),
      allFixesGainNs: 1e6 * row.number("All_Fixes_Gain(ms)"),
      path: path(job, phase).map((part) => ({
        kind: part.text("Kind"),
        nanoseconds: 1e6 * part.number("Time(ms)"),
      })),
      findings: findings(job, phase).map((each, i) =>
        findingOf(each, leadsOf.get(String(i + 1)) ?? []),
      ),
      limits: limits(job, phase).map((limit) => limit.text("Text")),
    };
  };
}

export function readDiagnoses(report: Report): JobDiagnosis[] {
  const [readJob, readPhase] = [partReader(report, ""), partReader(report, "phase_")];
  const phases = groupBy(rowsOf(report, "phases"), (row) => row.text("Job"));
  return rowsOf(report, "step").map((row) => ({
    ...readJob(row),
    job: row.text("Job"),
    ranks: row.number("Ranks"),
    markedSteps: row.flag("Marked_Steps"),
    hasDependencies: row.flag("Has_Dependencies"),
    phases: (phases.get(row.text("Job")) ?? []).map(readPhase),
  }));
}
