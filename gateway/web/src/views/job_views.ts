// The views of one job, in the order of their tabs.
import { FILTERS } from "../selection";
import type { JobView } from "./job_frame";
import { operatorsView } from "./operators";
import { overviewControls, overviewView } from "./overview";
import { ranksView } from "./ranks";
import { rooflineView } from "./roofline";

// prettier-ignore
export const JOB_VIEWS: JobView[] = [
  { name: "overview", title: "Overview", draw: overviewView, controls: overviewControls, applies: [...FILTERS, "baseline"], commands: ["analyze"] },

  { name: "roofline", title: "Roofline", draw: rooflineView, applies: ["member", "rank", "arch"], commands: ["roofline"] },

  { name: "operators", title: "Operators", draw: operatorsView, applies: ["member", "rank", "arch"], commands: ["report"] },

  { name: "ranks", title: "Ranks", draw: ranksView, applies: ["member", "rank"], commands: ["ranks"] },
];
