// Bundles: their list, and the dialog that makes, weighs, edits and removes one.
import { loadReport, request } from "../backend";
import { mayChange } from "../caller";
import { counted, formatCell } from "../format";
import { numbers, type Report, type Row, tableOf, texts } from "../report";
import { redraw } from "../route";
import { linkToJob } from "../selection";
import { dialog, note } from "../ui/blocks";
import { changeForm } from "../ui/change_form";
import { button, field, segmented } from "../ui/controls";
import { type Child, fill, h } from "../ui/dom";
import { jobLink } from "./source";
import { tableCard } from "./tables";
import { ticks } from "./ticks";

/** Its weights are as they were typed, by job. A new one has no name yet. */
export interface Bundle {
  name?: string;
  team: string;
  weights: Map<string, string>;
}

const SHOWN_MEMBERS = 8;
const ADVICE = {
  weights: "A weight scales a job's totals and shares.",
  hours:
    "Each job gets the share of its allocation, however long its recording is. Leave a field empty for the GPU hours that the job was pushed with.",
};

export function bundleIn(report: Report, name: string, team: string): Bundle {
  const members = tableOf(report, "members");
  const [job, weight] = [texts(members, "Job"), numbers(members, "Weight")];
  const [bundleOf, teamOf] = [texts(members, "Bundle"), texts(members, "Team")];
  const own = members.rows.filter((row) => bundleOf(row) === name && teamOf(row) === team);
  return { name, team, weights: new Map(own.map((row) => [job(row), String(weight(row))])) };
}

export function memberChips({ team, weights }: Bundle): HTMLElement {
  const more = weights.size - SHOWN_MEMBERS;
  const chips = [...weights]
    .slice(0, SHOWN_MEMBERS)
    .map(([job, weight]) =>
      h("span", {}, jobLink(job, team), weight !== "1" && ` × ${formatCell(Number(weight))}`),
    );
  return h("span", { class: "chips" }, chips, more > 0 && `and ${formatCell(more)} more`);
}

class MemberEditor {
  readonly element = h("div", { class: "stack" });
  byHours = false;
  private readonly weights: Map<string, string>;
  private readonly hours = new Map<string, string>();
  private readonly list = h("div", { class: "members" });
  private readonly advice = h("p", { class: "note" });
  private readonly another = h("input", { type: "text", size: 30, spellcheck: "false" });

  constructor({ team, weights }: Bundle) {
    this.weights = new Map(weights);
    const ticked = ticks().filter((job) => job.team === team && !weights.has(job.name));
    const addTicked = button(`Add ${counted(ticked.length, "ticked job")}`, () => {
      this.add(ticked.map((job) => job.name));
      addTicked.remove();
    });
    this.another.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      this.addTyped();
    });
    const choose = (by: string): void => {
      this.byHours = by === "hours";
      this.draw();
    };
    // prettier-ignore
    const ways = segmented("Weigh by", [["weights", "weights"], ["hours", "GPU hours"]], "weights", choose);
    fill(
      this.element,
      h("div", { class: "toolbar" }, ways),
      this.advice,
      this.list,
      h(
        "div",
        { class: "toolbar" },
        field("Another job", this.another),
        button("Add", () => this.addTyped()),
        ticked.length > 0 && addTicked,
      ),
    );
    this.draw();
  }

  /** As the route `bundle` takes them. A name that was typed but not yet added counts too. */
  members(): { job: string[]; weight: string[] } {
    this.addTyped();
    const job = [...this.weights.keys()];
    const figures = this.byHours ? this.hours : this.weights;
    return { job, weight: job.map((name) => figures.get(name)?.trim() || "auto") };
  }

  private addTyped(): void {
    const name = this.another.value.trim().replace(/^job:/, "");
    this.another.value = "";
    if (name) this.add([name]);
  }

  private add(jobs: string[]): void {
    for (const job of jobs) this.weights.set(job, this.weights.get(job) ?? "1");
    this.draw();
  }

  private draw(): void {
    const figures = this.byHours ? this.hours : this.weights;
    const line = (job: string): Child => {
      const input = h("input", {
        type: "text",
        inputmode: "decimal",
        size: 10,
        value: figures.get(job),
        placeholder: this.byHours ? "as pushed" : "1",
        "aria-label": `${this.byHours ? "GPU hours" : "Weight"} of ${job}`,
        oninput: () => figures.set(job, input.value),
      });
      const remove = (): void => {
        this.weights.delete(job);
        this.draw();
      };
      return [
        h("span", {}, job),
        input,
        button("×", remove, { class: "quiet", "aria-label": `Take out ${job}` }),
      ];
    };
    this.advice.textContent = this.byHours ? ADVICE.hours : ADVICE.weights;
    fill(this.list, [...this.weights.keys()].map(line));
  }
}

export function editBundle(bundle: Bundle): void {
  const { name: existing, team } = bundle;
  const name = h("input", { type: "text", required: true, size: 30 });
  const editor = new MemberEditor(bundle);
  const save = async (): Promise<void> => {
    const asked = {
      name: existing ?? name.value.trim(),
      team,
      ...editor.members(),
      replace: String(existing !== undefined),
      "by-gpu-hours": String(editor.byHours),
    };
    await request("bundle", asked, "POST");
    if (existing === undefined) location.hash = linkToJob({ source: `bundle:${asked.name}`, team });
    else redraw();
  };
  dialog(
    existing === undefined ? "A new bundle" : `Edit the bundle ${existing}`,
    changeForm(
      [existing === undefined && field("Name", name), editor.element],
      existing === undefined ? "Create" : "Save",
      save,
    ),
  );
}

function askToRemove(name: string, team: string): void {
  const remove = async (): Promise<void> => {
    await request("remove-bundle", { name, team }, "POST");
    redraw();
  };
  dialog(`Remove the bundle ${name}?`, changeForm(note("Its jobs stay."), "Remove", remove));
}

export async function bundleList(): Promise<Child> {
  const report = await loadReport("bundles", {}, { fresh: true });
  const table = tableOf(report, "bundles");
  const [name, team] = [texts(table, "Bundle"), texts(table, "Team")];
  const bundle = (row: Row): Bundle => bundleIn(report, name(row), team(row));
  const action = (label: string, row: Row, act: () => void): HTMLElement =>
    button(`${label}…`, act, { class: "small", "aria-label": `${label} ${name(row)}` });
  return tableCard(table, {
    render: {
      Bundle: (_, row) =>
        h(
          "a",
          { class: "long", href: linkToJob({ source: `bundle:${name(row)}`, team: team(row) }) },
          name(row),
        ),
      Members: (_, row) => memberChips(bundle(row)),
    },
    actions: (row) =>
      mayChange(team(row)) && [
        action("Edit", row, () => editBundle(bundle(row))),
        action("Remove", row, () => askToRemove(name(row), team(row))),
      ],
  });
}
