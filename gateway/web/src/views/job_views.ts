// The views of one job, in the order of their tabs.
import { KERNEL_FILTERS, type Part } from "../selection";
import { diagnosisView } from "./diagnosis";
import type { JobView } from "./job_frame";
import { memoryView } from "./memory";
import { modulesView } from "./modules";
import { operatorsControls, operatorsView } from "./operators";
import { overviewControls, overviewView } from "./overview";
import { ranksView } from "./ranks";
import { rooflineControls, rooflineView } from "./roofline";
import { jobSqlView } from "./sql";
import { timelineView } from "./timeline";
import { whatIfView } from "./what_if";

/** A replay needs every rank, so it keeps them all. */
const REPLAYED: Part[] = ["member", "steps", "arch"];

// prettier-ignore
export const JOB_VIEWS: JobView[] = [
  { name: "diagnosis", title: "Diagnosis", draw: diagnosisView, applies: REPLAYED, commands: ["diagnose", "report"], needs: ["step"] },

  { name: "timeline", title: "Timeline", draw: timelineView, applies: ["member", "rank", "kernels", "steps"], commands: ["timeline", "diagnose", "report"], needs: ["timeline"] },

  { name: "overview", title: "Overview", draw: overviewView, controls: overviewControls, applies: [...KERNEL_FILTERS, "baseline"], commands: ["analyze"] },

  { name: "roofline", title: "Roofline", draw: rooflineView, controls: rooflineControls, applies: ["member", "rank", "kernels", "arch"], commands: ["roofline"] },

  { name: "operators", title: "Operators", draw: operatorsView, controls: operatorsControls, applies: ["member", "rank", "steps", "arch"], commands: ["report"] },

  { name: "modules", title: "Modules", draw: modulesView, applies: ["member", "rank", "arch"], commands: ["report"], needs: ["module_tree", "call_stacks"] },

  { name: "memory", title: "Memory", draw: memoryView, applies: ["member", "rank", "arch"], commands: ["report"], needs: ["memory"] },

  { name: "ranks", title: "Ranks", draw: ranksView, applies: ["member", "rank"], commands: ["ranks"] },

  { name: "what-if", title: "What if", draw: whatIfView, applies: REPLAYED, commands: ["forecast"], needs: ["forecast_step"] },

  { name: "job-sql", title: "SQL", draw: jobSqlView, applies: ["member", "rank", "steps", "arch"], commands: [] },
];
