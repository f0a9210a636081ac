// The findings of a diagnosis: each with its gain, how it was seen, what to try and its evidence.
import { duration, percent, shortName } from "../format";
import { type Child, h, styled } from "../ui/dom";
import type { Evidence } from "./evidence";
import { causeColour } from "./kinds";
import type { Diagnosis, Finding } from "./model";

/** As many as the terminal explains. The others open on a click. */
const OPEN_FINDINGS = 3;

/** A kernel that has no operator is its own subject, and its whole name may fill the screen. */
export function subjectOf({ subject, leads }: Finding): string {
  const [kernel] = leads("kernel");
  return kernel !== undefined && subject.startsWith(kernel)
    ? shortName(kernel) + subject.slice(kernel.length)
    : subject;
}

/** Each bar is the whole step, so that no one is tempted to lay them end to end. */
function gain(gainNs: number, { stepNs, replayFits }: Diagnosis, colour: string): HTMLElement {
  const share = (100 * gainNs) / stepNs;
  const won = styled(h("span"), { width: `${share}%`, background: `var(--${colour})` });
  return h(
    "span",
    { class: "gain" },
    h(
      "span",
      { class: "gain-text" },
      h("b", {}, `${replayFits ? "" : "roughly "}−${duration(gainNs)}`),
      h("span", { class: "muted" }, `${percent(share)}, to ${duration(stepNs - gainNs)}`),
    ),
    h("span", { class: "gain-track" }, won),
  );
}

function explanation(finding: Finding, evidence: Evidence): HTMLElement {
  const links = h("dd", { class: "leads" }, evidence.links(finding));
  const row = (term: string, text: HTMLElement): HTMLElement =>
    h("div", {}, h("dt", {}, term), text);
  return h(
    "div",
    { class: "stack" },
    h(
      "dl",
      { class: "prose" },
      row("How it was seen", h("dd", {}, evidence.text(finding.evidence))),
      row("What to try", h("dd", {}, evidence.text(finding.advice))),
      links.childElementCount > 0 && row("Look further", links),
    ),
    evidence.figures(finding),
  );
}

export function findingList(diagnosis: Diagnosis, evidence: Evidence): Child {
  const open = diagnosis.verdict === "healthy" ? 0 : OPEN_FINDINGS;
  const items = diagnosis.findings.map((finding, i) =>
    h(
      "details",
      { class: "finding", open: i < open, "data-cause": finding.cause },
      h(
        "summary",
        {},
        h(
          "span",
          { class: "finding-name" },
          h("b", {}, finding.title),
          h("span", { title: finding.subject }, h("code", {}, finding.cause), subjectOf(finding)),
        ),
        gain(finding.gainNs, diagnosis, causeColour(finding.cause)),
      ),
      explanation(finding, evidence),
    ),
  );
  const together = h(
    "div",
    { class: "finding together" },
    h(
      "span",
      { class: "finding-name" },
      h("b", {}, "All fixes together"),
      h("span", {}, "From one replay without any of these causes. It is not the sum of the gains."),
    ),
    gain(diagnosis.allFixesGainNs, diagnosis, "muted"),
  );
  return h("div", { class: "findings" }, items, items.length > 1 && together);
}
