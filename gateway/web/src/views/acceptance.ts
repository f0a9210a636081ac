// Accepting a regression, and undoing that.
import { request } from "../backend";
import { mayChange } from "../caller";
import { counted, messageOf, percent, shortName } from "../format";
import { cells, numbers, type Row, type Table, texts } from "../report";
import { currentRoute, type Params, redraw } from "../route";
import { dialog, note } from "../ui/blocks";
import { changeForm } from "../ui/change_form";
import { button } from "../ui/controls";
import { type Child, h } from "../ui/dom";

/** A row of the regressions, or of those that were accepted. */
interface Regression {
  team: string;
  series: string;
  /** The first slow job, and its time. */
  job: string;
  time: string;
  /** As `purlin jobs accept --only` takes it. */
  subject: string;
  words: string;
}

function regressionIn(table: Table, row: Row): Regression {
  const text = (name: string): string => texts(table, name)(row);
  const [kernel, cause] = [text("Kernel_Name"), text("Cause")];
  const ofKernel = cause === "slower launches";
  const size = percent(numbers(table, "Change(%)")(row));
  return {
    team: text("Team"),
    series: text("Series"),
    job: text("Job"),
    time: text("Time"),
    subject: ofKernel ? kernel : cause,
    words: ofKernel ? `${shortName(kernel)} is ${size} slower` : `Time rose by ${size} (${cause})`,
  };
}

async function send(params: Params): Promise<void> {
  await request("accept", params, "POST");
  redraw();
}

function askToAccept(table: Table, row: Row): void {
  const { team, series, job, time, subject, words } = regressionIn(table, row);
  const others = table.rows
    .filter((each) => each !== row)
    .map((each) => regressionIn(table, each))
    .filter((each) => each.team === team && each.series === series && each.time <= time);
  const option = (checked: boolean, title: string, effect: string): [HTMLInputElement, Child] => {
    const input = h("input", { type: "radio", name: "extent", checked });
    return [input, h("label", { class: "option" }, input, h("div", {}, title, note(effect)))];
  };
  const [one, onlyThis] = option(
    true,
    "Only this regression",
    "The others stay open. Once none up to this job is open, checks start their baseline here.",
  );
  const closed = others.map((each) => `${each.words} since ${each.job}`).join("; ");
  const [, everything] = option(
    false,
    `Everything up to ${job}`,
    "That job becomes the new normal, and the runs before it no longer count." +
      (closed && ` This also closes ${counted(others.length, "other regression")}: ${closed}.`),
  );
  const label = currentRoute().params.getAll("label");
  dialog(
    "Accept this regression?",
    changeForm(
      [
        h("p", { class: "long" }, `${words} in the series ${series}, since ${job}.`),
        onlyThis,
        everything,
      ],
      "Accept",
      () => send({ job, team, ...(one.checked ? { only: subject, label } : {}) }),
      note("You can undo this under Accepted."),
    ),
  );
}

export function acceptButton(table: Table, row: Row): Child {
  return (
    mayChange(texts(table, "Team")(row)) &&
    button("Accept…", () => askToAccept(table, row), { class: "small" })
  );
}

export function undoButton(table: Table, row: Row): Child {
  const { team, job, subject } = regressionIn(table, row);
  const only = cells(table, "Whole_Job")(row) === true ? undefined : subject;
  const undo = (): void => {
    send({ job, team, only, accepted: "false" }).catch((error: unknown) =>
      dialog("Not undone", messageOf(error)),
    );
  };
  return mayChange(team) && button("Undo", undo, { class: "small" });
}
