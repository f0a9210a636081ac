// A comparison by cause: the two critical paths on one scale, and what each cause costs.
import { causeColour, kindColour } from "../diagnosis/kinds";
import type { PathPart } from "../diagnosis/model";
import { pathBar, swatch, totalOf } from "../diagnosis/path_bar";
import { duration } from "../format";
import { type Cell, numbers, type Table, texts } from "../report";
import { badge, card, type Tone } from "../ui/blocks";
import { type Child, h } from "../ui/dom";
import { causeLink } from "../ui/links";
import { dataTable } from "../ui/table";

const TONES: Record<string, Tone> = { grew: "bad", shrank: "good", exposed: "warn" };
const TRENDS =
  "An exposed or a hidden cause does the same work as before, but the step waits more or less for it.";
const FIGURES = ["Verdict", "Before(ms)", "After(ms)", "Change(ms)", "Noise(ms)"];

function trend(verdict: Cell): Child {
  return badge(String(verdict), TONES[String(verdict)]);
}

function pathBars(path: Table): HTMLElement {
  const sides = ["Before", "After"].map((side) => {
    const [kind, time] = [texts(path, "Kind"), numbers(path, `${side}(ms)`)];
    const parts = path.rows
      .map((row): PathPart => ({ kind: kind(row), nanoseconds: 1e6 * time(row) }))
      .filter((part) => part.nanoseconds > 0);
    return { side, parts, total: totalOf(parts) };
  });
  const scale = Math.max(...sides.map(({ total }) => total));
  return h(
    "div",
    { class: "step-bars" },
    sides.map(({ side, parts, total }) => [
      h("span", { class: "muted" }, side),
      pathBar(parts, scale),
      h("b", {}, duration(total)),
    ]),
  );
}

/** The arguments are one candidate's rows of the tables `critical_path` and `causes`. */
export function causeChanges(path: Table, causes: Table): Child {
  return [
    path.rows.length > 0 &&
      card(
        "The change on the critical path",
        pathBars(path),
        dataTable(path, {
          columns: ["Kind", ...FIGURES],
          render: {
            Kind: (kind) => [swatch(kindColour(String(kind))), String(kind)],
            Verdict: trend,
          },
        }),
      ),
    causes.rows.length > 0 &&
      card(
        causes.title,
        dataTable(
          { ...causes, note: `${causes.note ?? ""} ${TRENDS}` },
          {
            columns: ["Cause", "Subject", ...FIGURES],
            render: {
              Cause: (cause) => [swatch(causeColour(String(cause))), causeLink(String(cause))],
              Subject: (subject) =>
                subject !== null &&
                h("span", { class: "text", title: String(subject) }, String(subject)),
              Verdict: trend,
            },
          },
        ),
      ),
  ];
}
