// What a stored job or bundle is, above its views. Each fact leads to the other jobs that share it.
import { boot, loadReport } from "../backend";
import { mayChange, teamInView } from "../caller";
import { cells, tableOf, texts } from "../report";
import { linkTo } from "../route";
import { button } from "../ui/controls";
import { type Child, fill, h } from "../ui/dom";
import { linkToJobs, teamLink } from "../ui/links";
import { bundleIn, editBundle, memberChips } from "./bundles";
import { minuteOf } from "./job_table";
import { labelChips, labelValue } from "./labels";

async function factsOfJob(name: string): Promise<Child> {
  // Without rows of ranks, the server reads no summary.
  const table = tableOf(await loadReport("jobs", { name, limit: "0" }), "jobs");
  const row = table.rows[0] ?? [];
  const [team, labels] = [texts(table, "Team")(row), cells(table, "Labels_JSON")(row)];
  const series = labelValue(labels, "series");
  return [
    h("span", {}, `${minuteOf(texts(table, "Time")(row))} UTC`),
    h("span", {}, "team ", teamLink(team)),
    labelChips(labels),
    series && h("a", { href: linkTo("history", { series, team }) }, "History of this series"),
  ];
}

async function factsOfBundle(name: string): Promise<Child> {
  const bundle = bundleIn(await loadReport("bundles", { name }), name, teamInView());
  return [
    h("span", {}, "team ", teamLink(bundle.team)),
    memberChips(bundle),
    mayChange() && button("Edit…", () => editBundle(bundle), { class: "small" }),
  ];
}

async function factsOf(source: string): Promise<Child> {
  const [, kind, name = ""] = /^(\w+):(.*)$/s.exec(source) ?? [];
  if (kind === "jobs") return linkToJobs("List these jobs", { label: name }, name);
  return kind === "bundle" ? factsOfBundle(name) : factsOfJob(name);
}

export function sourceFacts(source: string): Child {
  if (boot.mode !== "server") return undefined;
  const element = h("div", { class: "source-facts", "aria-busy": "true" });
  // If the source is not there, the view says so.
  void factsOf(source)
    .catch(() => undefined)
    .then((facts) => {
      fill(element, facts);
      element.ariaBusy = "false";
    });
  return element;
}
