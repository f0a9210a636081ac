// Every rank as a square, grouped by host.
import { boot, loadReport, offline } from "../backend";
import { counted, formatCell, MISSING } from "../format";
import { cells, groupBy, numbers, type Row, type Table, tableOf, texts } from "../report";
import { linkHere, pick, remember } from "../route";
import { onlyRank, type Selection } from "../selection";
import { awaiting, badge, card, note, warnings } from "../ui/blocks";
import { type Choice, segmented, toolbar } from "../ui/controls";
import { type Child, fill, h, styled } from "../ui/dom";
import { advice } from "./advice";
import { proseCard, tableCard } from "./tables";

/** A share of the rank's own time, where the other measures are differences from its peers. */
const WAITING = "Waiting(%)";
const MEASURES: Choice[] = [
  ["Slowdown(%)", "Slowdown"],
  ["Hardware(%)", "Hardware"],
  ["Work(%)", "Work"],
  ["Host_Gaps(%)", "Host gaps"],
  ["Network(%)", "Network"],
  [WAITING, "Waiting"],
];
/** Percent at which a square has its full colour, unless a rank is further out. */
const LEAST_SCALE = 10;
const MOST_NUMBERED = 128;

function shade(element: HTMLElement, value: number, scale: number): HTMLElement {
  const strength = Math.min(100, Math.round((100 * Math.abs(value)) / scale)) || 0;
  element.classList.toggle("strong", strength > 60);
  return styled(element, {
    background: `color-mix(in srgb, var(--${value > 0 ? "hot" : "cold"}) ${strength}%, var(--sunken))`,
  });
}

function heatMap(table: Table, measure: string, selection: Selection): Child {
  const [rank, value] = [numbers(table, "Rank"), numbers(table, measure)];
  const [host, job, cause] = [texts(table, "Host"), texts(table, "Job"), texts(table, "Cause")];
  const scale = table.rows.reduce(
    (most, row) => Math.max(most, Math.ceil(value(row)) || 0),
    LEAST_SCALE,
  );
  const waiting = measure === WAITING;
  const numbered = table.rows.length <= MOST_NUMBERED;
  const square = (row: Row): HTMLElement => {
    const shown = Number.isNaN(value(row))
      ? "not judged"
      : `${formatCell(value(row), waiting ? "plain" : "change")}%`;
    const title = `Rank ${rank(row)}: ${shown}${cause(row) && `, ${cause(row)}`}`;
    const href = !offline && selection.link("overview", onlyRank(rank(row), job(row)));
    const text = numbered
      ? String(rank(row))
      : cause(row)
        ? "!"
        : Number.isNaN(value(row)) && MISSING;
    // Among a thousand squares, the Tab key stops only at the stragglers and the chosen rank.
    const chosen = String(rank(row)) === selection.rank;
    const tabindex = !numbered && !cause(row) && !chosen && -1;
    return shade(
      h(
        "a",
        {
          class: `rank${cause(row) && " straggler"}`,
          title,
          "aria-label": title,
          "aria-current": chosen && "true",
          href,
          tabindex,
        },
        text,
      ),
      value(row),
      scale,
    );
  };
  const hostName = (name: string): Child =>
    boot.mode === "server" && name
      ? h(
          "a",
          {
            href: linkHere({ host: name }),
            title: `${name} in other jobs`,
            tabindex: !numbered && -1,
          },
          name,
        )
      : name || "host not recorded";
  const hosts = groupBy(
    [...table.rows].sort((a, b) => rank(a) - rank(b)),
    (row) => JSON.stringify([job(row), host(row)]),
  );
  const groups = [...hosts.values()].map((rows) => {
    const first = rows[0] ?? [];
    return h(
      "div",
      { class: "host" },
      h("span", {}, job(first) && `${job(first)}: `, hostName(host(first))),
      h("div", {}, rows.map(square)),
    );
  });
  const swatches = (waiting ? [0, 0.5, 1] : [-1, -0.5, 0, 0.5, 1]).map((share) =>
    shade(h("span", { class: "rank" }), share * scale, scale),
  );
  return [
    h("div", { class: `heat-map${numbered ? " numbered" : ""}` }, groups),
    h(
      "p",
      { class: "legend" },
      waiting ? "0%" : `−${scale}%`,
      h("span", {}, swatches),
      waiting ? `${scale}% of its time; late ranks wait least` : `+${scale}% against its peers`,
      h(
        "span",
        { class: "key" },
        h("span", { class: "rank straggler" }, !numbered && "!"),
        "straggler",
      ),
    ),
  ];
}

/** A rank is judged against its peers, so all stay in the map. */
function aboutChosenRank(table: Table, { rank }: Selection): Child {
  if (rank === undefined || offline) return undefined;
  const exists = table.rows.map(texts(table, "Rank")).includes(rank);
  return note(
    exists
      ? `Rank ${rank} has a dashed outline. It is shown among all its peers.`
      : `There is no rank “${rank}”. These are all ranks.`,
  );
}

export function ranksView(selection: Selection, params: URLSearchParams): Child {
  return awaiting(async () => {
    const report = await loadReport("ranks", {
      ...selection.query("member"),
      ...pick(params, "host"),
    });
    const table = tableOf(report, "ranks");
    const map = h("div");
    const draw = (measure: string): void => fill(map, heatMap(table, measure, selection));
    const waiting = numbers(table, WAITING);
    const matched = table.rows.some((row) => !Number.isNaN(waiting(row)));
    const measures = MEASURES.filter(([name]) => matched || name !== WAITING);
    const measure = measures.find(([name]) => name === params.get("measure"))?.[0] ?? "Slowdown(%)";
    draw(measure);
    const choose = (chosen: string): void => {
      remember({ measure: chosen });
      draw(chosen);
    };
    const straggles = cells(table, "Straggler");
    return [
      warnings(report.warnings),
      proseCard(tableOf(report, "findings"), undefined, advice(selection)),
      table.rows.length > 0 &&
        card(
          `${counted(table.rows.length, "rank")} by host`,
          toolbar(segmented("Colour by", measures, measure, choose)),
          aboutChosenRank(table, selection),
          map,
        ),
      tableCard(tableOf(report, "host_history")),
      tableCard(table, {
        render: {
          Rank: (rank, row) =>
            offline || typeof rank !== "number"
              ? undefined
              : h(
                  "a",
                  { href: selection.link("overview", onlyRank(rank, texts(table, "Job")(row))) },
                  String(rank),
                ),
          Straggler: (_, row) => (straggles(row) === true ? badge("yes", "bad") : undefined),
        },
      }),
    ];
  });
}
