// The selected slice of a timeline: what it is, what it is linked to, and where else to see it.
import { offline } from "../backend";
import { counted, duration, quantity } from "../format";
import { onlyKernel, onlyRank, type Selection } from "../selection";
import { facts } from "../ui/blocks";
import { button } from "../ui/controls";
import { type Child, h } from "../ui/dom";
import { hostLink, jobsWith, linkToJobs } from "../ui/links";
import type { Board } from "./board";
import type { Details } from "./model";
import { clockText } from "./paint";

const TEXT_FACTS = ["Operator", "Shapes", "Range", "Module", "Python", "Dispatch"];
const SHOWN_LINKS = 12;

function linked(board: Board, { linked: all, launched, from }: Details): Child {
  const buttons = all.slice(0, SHOWN_LINKS).map((other) => {
    const gap = duration(Math.abs(other.from - from));
    const when = `${gap} ${other.from < from ? "earlier" : "later"}`;
    const label = [h("span", {}, other.name), h("small", {}, when)];
    return button(label, () => void board.follow(other), { title: other.name });
  });
  const more = launched - buttons.length;
  return (
    buttons.length > 0 &&
    h(
      "div",
      { class: "timeline-leads" },
      h("span", { class: "muted" }, launched > 0 ? "It launched" : "Launched by"),
      buttons,
      more > 0 && h("span", { class: "muted" }, `and ${counted(more, "other")}`),
    )
  );
}

function elsewhere(selection: Selection, { facts: known, rank }: Details, member?: string): Child {
  const kernel = known.get("Kernel_Name");
  if (kernel === undefined || offline) return undefined;
  const all = { ...onlyKernel(kernel), member, dispatch: undefined };
  const one = { ...all, ...onlyRank(rank), dispatch: known.get("Dispatch") };
  return h(
    "div",
    { class: "timeline-leads" },
    h("span", { class: "muted" }, "This kernel"),
    h("a", { href: selection.link("overview", all) }, "Times and counters"),
    h("a", { href: selection.link("overview", one) }, "Only this dispatch"),
    h("a", { href: selection.link("roofline", all) }, "Roofline"),
    jobsWith({}) && linkToJobs("Jobs that ran it", { "kernel-name": kernel }, kernel),
  );
}

/** In a bundle, `member` is the job that the timeline shows. */
export function detailsPanel(
  board: Board,
  selection: Selection,
  details: Details,
  member?: string,
): Child {
  const { name, kind, from, to, rank, facts: known } = details;
  const host = board.job.ranks.find((each) => each.number === rank)?.host;
  const [bytes, kernel] = [known.get("Bytes"), known.get("Kernel_Name")];
  const pairs: [string, Child][] = [
    ["Duration", duration(to - from)],
    ["Start", clockText(from, Math.max(1, (to - from) / 100))],
    ["Kind", kind],
    ["Rank", [String(rank), host && [" on ", hostLink(host)]]],
    ["Size", bytes && quantity(Number(bytes), "B")],
    ...TEXT_FACTS.map((fact): [string, Child] => [fact, known.get(fact)]),
  ];
  return [
    h(
      "header",
      {},
      h("h3", {}, name || kind),
      button("Zoom to it", () => board.zoomTo(details)),
    ),
    kernel !== undefined && kernel !== name && h("code", { title: kernel }, kernel),
    facts(pairs.filter(([, value]) => value)),
    linked(board, details),
    elsewhere(selection, details, member),
  ];
}
