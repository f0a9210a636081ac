// The filters by which the views of the whole site choose their jobs.
import { loadReport } from "../backend";
import { caller } from "../caller";
import { shortName } from "../format";
import { tableOf } from "../report";
import { currentRoute, navigate, type Params, pick } from "../route";
import { chip } from "../ui/chip";
import { type Choice, choiceFilter, field } from "../ui/controls";
import { type Child, h } from "../ui/dom";
import { applyTyped } from "../ui/typed_filter";
import { distinct } from "./tables";

const AGES: Choice[] = [
  ["", "all time"],
  ["1d", "last day"],
  ["7d", "last week"],
  ["30d", "last 30 days"],
  ["365d", "last year"],
];
const DATE = /^\d{4}-\d\d-\d\d$/;

/** These filters, for a request or for a link to the same jobs in another view. */
export function scopeOf(params: URLSearchParams): Params {
  return pick(params, "team", "label", "since", "until");
}

function dateFilter(label: string, name: string): HTMLElement {
  const given = currentRoute().params.get(name) ?? "";
  const shown = DATE.test(given) ? given : "";
  // The field reports a change with each digit of a year, so typing takes effect on leaving it.
  let typing = false;
  const apply = (): void => {
    if (input.isConnected && input.value !== shown) applyTyped({ [name]: input.value });
  };
  const input = h("input", {
    type: "date",
    value: shown,
    "data-key": `date ${name}`,
    onkeydown: (event) => {
      typing = true;
      if (event instanceof KeyboardEvent && event.key === "Enter") apply();
    },
    onpointerdown: () => (typing = false),
    onchange: () => typing || apply(),
    onblur: () => typing && apply(),
  });
  return field(label, input);
}

/** A recent stretch of time, or the days between two dates in UTC. */
export function timeFilter(label = "Time"): Child {
  const since = currentRoute().params.get("since") ?? "";
  const ages: Choice[] = DATE.test(since) ? [...AGES, [since, "from a date"]] : AGES;
  return [
    choiceFilter(label, "since", ages, { until: undefined }),
    dateFilter("From", "since"),
    dateFilter("Before", "until"),
  ];
}

/** Only for an admin, who sees several teams at once. Without `all`, one must be chosen. */
export function teamFilter(all = true): Child {
  const who = caller();
  if (!who?.allTeams) return undefined;
  const draw = (teams: string[]): HTMLElement =>
    choiceFilter("Team", "team", [
      ["", all ? "all teams" : who.team],
      ...teams.filter((team) => all || team !== who.team).map((team): Choice => [team, team]),
    ]);
  const filter = draw([]);
  // If the server fails, the view below says so.
  loadReport("site", { team: undefined }).then(
    (report) => {
      const options = draw(distinct(tableOf(report, "teams"), "Team")).querySelectorAll("option");
      const list = filter.querySelector("select");
      list?.replaceChildren(...options);
      if (list) list.value = currentRoute().params.get("team") ?? "";
    },
    () => undefined,
  );
  return filter;
}

/** Each entry adds one label, so a value may hold commas and spaces. `filterChips` shows them. */
export function labelFilter(example: string): HTMLElement {
  const input = h("input", {
    type: "text",
    placeholder: example,
    size: 18,
    spellcheck: "false",
    "data-key": "label",
    onchange: () => {
      const labels = [...currentRoute().params.getAll("label"), input.value.trim()];
      applyTyped({ label: [...new Set(labels)] });
    },
  });
  return field("Label", input);
}

/** The filters that no field shows. `titles` has them by parameter. */
export function filterChips(params: URLSearchParams, titles: Record<string, string> = {}): Child {
  const chips = Object.entries({ ...titles, label: "Label" }).flatMap(([name, title]) =>
    params
      .getAll(name)
      .map((value, _, values) =>
        chip(title, shortName(value), value, () =>
          navigate({ [name]: values.filter((other) => other !== value) }),
        ),
      ),
  );
  return h("div", { class: "selection", role: "group", "aria-label": "Filters" }, chips);
}
