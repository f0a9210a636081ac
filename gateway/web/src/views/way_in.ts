// #/job?source=..., the link to a job as a whole. It leads on to the view that says most about it.
import { readDiagnoses } from "../diagnosis/model";
import { linkTo } from "../route";
import { Selection } from "../selection";
import { type Child, h } from "../ui/dom";
import { loadDiagnosis } from "./diagnosis";
import { sourceName } from "./source";
import { lacksData, reasonToWait, whenMerged } from "./unmerged_job";

/** Any other parameter is a filter or a baseline, which the overview shows. */
const OF_WHOLE_JOB = ["source", "team"];

/** Counters, or kernels alone, do not show what a step waits for. Their answer is in the kernels. */
async function openingView(selection: Selection, params: URLSearchParams): Promise<string> {
  if ([...params.keys()].some((name) => !OF_WHOLE_JOB.includes(name))) return "overview";
  try {
    const jobs = readDiagnoses(await loadDiagnosis(selection, params));
    return jobs.some((job) => job.hasDependencies) ? "diagnosis" : "overview";
  } catch (error) {
    if (lacksData(error) && (await reasonToWait(selection)) === undefined) return "overview";
    throw error;
  }
}

export function wayIn(params: URLSearchParams): Child {
  const selection = new Selection(params);
  const address = location.hash;
  const title = sourceName(selection.source);
  document.title = `${title} · purlin`;
  return [
    h("div", { class: "heading" }, h("h1", {}, title)),
    whenMerged(selection, async () => {
      const view = await openingView(selection, params);
      // It takes this address's place in the history, so that Back leaves the job.
      if (location.hash === address) location.replace(linkTo(view, {}, params));
      return h("div", { "aria-busy": "true" });
    }),
  ];
}
