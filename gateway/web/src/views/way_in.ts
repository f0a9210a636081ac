// #/job?source=..., the link to a job as a whole. It leads on to the view that says most about it.
import { RequestError } from "../backend";
import { readDiagnoses } from "../diagnosis/model";
import { linkTo } from "../route";
import { Selection } from "../selection";
import { type Child, h } from "../ui/dom";
import { loadDiagnosis } from "./diagnosis";
import { sourceName } from "./source";
import { type StoredJob, whenMerged } from "./stored_job";

/** Any other parameter is a filter or a baseline, which the overview shows. */
const OF_WHOLE_JOB = ["source", "team", "step-range"];

async function anyHasDependencies(selection: Selection): Promise<boolean> {
  try {
    const jobs = readDiagnoses(await loadDiagnosis(selection));
    return jobs.some((job) => job.hasDependencies);
  } catch (error) {
    // The server has the source, but finds no times in it.
    if (error instanceof RequestError && error.status === 422) return false;
    throw error;
  }
}

/** Counters, or kernels alone, do not show what a step waits for. Their answer is in the kernels. */
async function openingView(
  selection: Selection,
  params: URLSearchParams,
  job?: StoredJob,
): Promise<string> {
  if ([...params.keys()].some((name) => !OF_WHOLE_JOB.includes(name))) return "overview";
  if (job?.hasDependencies ?? (await anyHasDependencies(selection))) return "diagnosis";
  return job?.hasShards === false ? "ranks" : "overview";
}

export function wayIn(params: URLSearchParams): Child {
  const selection = new Selection(params);
  const address = location.hash;
  const title = sourceName(selection.source);
  document.title = `${title} · purlin`;
  return [
    h("div", { class: "heading" }, h("h1", {}, title)),
    whenMerged(selection, async (job) => {
      const view = await openingView(selection, params, job);
      // It takes this address's place in the history, so that Back leaves the job.
      if (location.hash === address) location.replace(linkTo(view, {}, params));
      return h("div", { "aria-busy": "true" });
    }),
  ];
}
