// Advice is written for the command line. On the page, its flags and commands become links.
import { offline } from "../backend";
import { pageWords } from "../page_words";
import { onlyKernel, type Selection } from "../selection";
import { button } from "../ui/controls";
import { type Child, h } from "../ui/dom";
import { askForCorrections } from "./corrections";
import { markedText } from "./tables";

/** What the words of one piece of advice refer to. */
export interface Subject {
  /** The kernel that it is about, by its whole name. */
  kernel?: string;
  /** The whole name of the kernel that has a number in the table of kernels. */
  kernelAt?: (index: number) => string | undefined;
  /** A link to a hardware block in this view, by its alias. */
  block?: (alias: string) => Child;
}

type Rule = [words: RegExp, draw: (parts: string[]) => Child];

const VIEWS_OF_COMMANDS = new Map([
  ["analyze", { view: "overview", title: "Overview" }],
  ["diagnose", { view: "diagnosis", title: "Diagnosis" }],
  ["ranks", { view: "ranks", title: "Ranks" }],
  ["report", { view: "operators", title: "Operators" }],
  ["roofline", { view: "roofline", title: "Roofline" }],
]);

function listed(items: Child[]): Child {
  return items.map((item, i) => [i > 0 && (i < items.length - 1 ? ", " : " and "), item]);
}

/** A file has no other view to lead to, so there a command stays a command. */
function rulesOfServer(selection: Selection, subject: Subject): Rule[] {
  const own = subject.kernel === undefined ? {} : onlyKernel(subject.kernel);
  const link = (text: Child, href: string): Child => h("a", { href }, text);
  const correct = (text: string, suggested = ""): Child =>
    button(text, () => askForCorrections(selection, suggested), { class: "link" });
  return [
    [
      /`purlin analyze -b ([\d ]+)`/,
      ([ids = ""]) => {
        const block = ids.split(" ");
        const href = selection.link("overview", { ...own, block, reveal: block[0] });
        return link(["the Overview of blocks ", listed(block)], href);
      },
    ],
    [
      /`purlin (analyze|diagnose|ranks|report|roofline)`/,
      ([command = ""]) => {
        const { view = "", title = "" } = VIEWS_OF_COMMANDS.get(command) ?? {};
        return link(title, selection.link(view));
      },
    ],
    [
      /-k (\d+) keeps kernel \d+ alone/,
      ([index = ""]) => {
        const name = subject.kernelAt?.(Number(index));
        const text = `keep kernel ${index} alone`;
        return name === undefined ? text : link(text, selection.link("overview", onlyKernel(name)));
      },
    ],
    [/--specs-correction(?: (\w+:\w+))?/, ([suggested]) => correct("a correction", suggested)],
    [/--arch\b/, () => correct("the GPU model")],
  ];
}

function apply(text: string, [rule, ...others]: Rule[]): Child {
  if (!rule) return markedText(text);
  const [words, draw] = rule;
  const found = words.exec(text);
  if (!found) return apply(text, others);
  return [
    apply(text.slice(0, found.index), others),
    draw(found.slice(1)),
    apply(text.slice(found.index + found[0].length), [rule, ...others]),
  ];
}

/** Gives the function that draws a text. */
export function advice(selection: Selection, subject: Subject = {}): (text: string) => Child {
  const { block } = subject;
  const rules = offline ? [] : rulesOfServer(selection, subject);
  if (block)
    rules.push([
      /-b (\w+(?: \w+)*?)(?= shows? )/,
      ([aliases = ""]) => listed(aliases.split(" ").map(block)),
    ]);
  return (text) => apply(offline ? text : pageWords(text), rules);
}
