// The frame around the views.
import { boot, offline } from "./backend";
import { drawHeader, header } from "./header";
import { currentRoute, linkTo, pick } from "./route";
import { linkToJob } from "./selection";
import { behindSignIn } from "./sign_in";
import { awaiting, emptyState } from "./ui/blocks";
import { type Child, fill, h } from "./ui/dom";
import { startTheme } from "./ui/theme";
import { captureView } from "./views/capture";
import { compareView } from "./views/compare";
import { fleetView } from "./views/fleet";
import { healthView } from "./views/health";
import { historyView } from "./views/history";
import { jobPage, type JobView } from "./views/job_frame";
import { JOB_VIEWS } from "./views/job_views";
import { jobsView } from "./views/jobs";
import { savedSelection } from "./views/selection_bar";
import { sourceName, sourceOf } from "./views/source";
import { siteSqlView } from "./views/sql";
import { tablesView } from "./views/tables";
import { wayIn } from "./views/way_in";

interface Page {
  title: string;
  draw: (params: URLSearchParams) => Child;
  /** Those whose saved report it draws. */
  commands: string[];
}

const pages = new Map<string, Page>([
  ["jobs", { title: "Jobs", draw: jobsView, commands: [] }],
  ["history", { title: "History", draw: historyView, commands: ["regressions"] }],
  ["fleet", { title: "Fleet", draw: fleetView, commands: ["top"] }],
  ["health", { title: "Health", draw: healthView, commands: [] }],
  ["sql", { title: "SQL", draw: siteSqlView, commands: [] }],
  ["capture", { title: "Capture", draw: captureView, commands: [] }],
  ["compare", { title: "Comparison", draw: compareView, commands: ["compare", "check"] }],
]);

const main = h("main", { tabindex: -1 });
let focusKey: string | undefined;
let shownView = "";

function link(text: string, href: string, current: boolean): HTMLElement {
  return h("a", { href, "aria-current": current && "page" }, text);
}

function topLinks(view: string, params: URLSearchParams): Child {
  if (boot.mode === "server") {
    const here = pages.has(view) && view !== "compare" ? view : "jobs";
    // A team that was chosen in one of these views stays chosen in the others.
    const kept = here === view ? pick(params, "team") : {};
    return [...pages]
      .filter(([name]) => name !== "compare")
      .map(([name, { title }]) => link(title, linkTo(name, kept), name === here));
  }
  const sources = boot.sources ?? [];
  if (offline || sources.length < 2) return undefined;
  return [
    sources.map((source) =>
      link(
        sourceName(source),
        linkToJob({ source }),
        view !== "compare" && source === sourceOf(params),
      ),
    ),
    link("Comparison", linkTo("compare"), view === "compare"),
  ];
}

function drawsSaved({ commands, needs }: Pick<JobView, "commands" | "needs">): boolean {
  const isSaved = (id: string): boolean =>
    boot.report?.tables.some((table) => table.id === id) === true;
  return commands.includes(boot.command ?? "") && (needs?.some(isSaved) ?? true);
}

/** A file has only the views that can draw its report. */
const jobViews = offline ? JOB_VIEWS.filter(drawsSaved) : JOB_VIEWS;

function savedView(asked: string): string {
  const ofJob = jobViews.find(({ name }) => name === asked) ?? jobViews[0];
  return ofJob?.name ?? [...pages].find(([, page]) => drawsSaved(page))?.[0] ?? "";
}

function content(view: string, params: URLSearchParams): Child {
  if (view === "job") return wayIn(params);
  const ofJob = jobViews.find(({ name }) => name === view);
  if (ofJob) return jobPage(ofJob, jobViews, params);
  const page = pages.get(view);
  if (!page && !offline)
    return emptyState("There is no such view", h("a", { href: "#/" }, "Go to the start"));
  const title = page?.title ?? `purlin ${boot.command ?? ""}`;
  document.title = `${title} · purlin`;
  return [
    h("div", { class: "heading" }, h("h1", {}, title)),
    offline && savedSelection(),
    page ? page.draw(params) : awaiting(tablesView),
  ];
}

function draw(): void {
  const { view: asked, params } = currentRoute();
  const view = offline ? savedView(asked) : asked || (boot.mode === "local" ? "job" : "jobs");
  focusKey =
    document.activeElement instanceof HTMLElement ? document.activeElement.dataset.key : undefined;
  const place = `${view} ${sourceOf(params)}`;
  // The page keeps its height while it loads, so that a changed filter does not scroll it.
  main.style.minHeight = place === shownView ? `${main.offsetHeight}px` : "";
  if (place !== shownView) scrollTo(0, 0);
  shownView = place;
  document.querySelector("dialog")?.close();
  drawHeader(topLinks(view, params));
  fill(main, content(view, params));
  restoreFocus();
}

function restoreFocus(): void {
  if (focusKey === undefined || document.activeElement !== document.body) return;
  main
    .querySelector<HTMLElement>(`[data-key="${CSS.escape(focusKey)}"]`)
    ?.focus({ preventScroll: true });
}

startTheme();
document.body.append(header, main);
main.addEventListener("loaded", () => {
  main.style.minHeight = "";
  restoreFocus();
});
const show = behindSignIn({ main, drawView: draw, drawBareHeader: drawHeader });
window.addEventListener("hashchange", show);
show();
