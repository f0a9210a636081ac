// How a table of jobs looks, wherever it stands.
import { formatCell, shortName } from "../format";
import { cells, hasColumn, numbers, type Table, texts } from "../report";
import { linkTo } from "../route";
import { linkToJob, teamParam } from "../selection";
import { badge, type Tone } from "../ui/blocks";
import { type Child, h } from "../ui/dom";
import type { TableOptions } from "../ui/table";
import { labelChips } from "./labels";
import { jobLink } from "./source";

const COLUMNS = [
  ["Job", "Team", "Kernel_Name", "Kernel(%)", "Kernel_Hours", "Lost(%)", "Lost_Hours"],
  ["GPU_Hours", "State", "Ranks", "Launches", "Windowed", "Time", "Shards_Dropped"],
  ["Labels", "Error"],
].flat();
const TONES: Record<string, Tone> = { done: "good", failed: "bad", open: "warn", merging: "warn" };

/** "2026-03-01 14:05", in UTC. */
export function minuteOf(time: unknown): string {
  return String(time).slice(0, 16).replace("T", " ");
}

export function jobColumns(table: Table): TableOptions {
  const [job, team] = [texts(table, "Job"), texts(table, "Team")];
  const [expected, missing] = [numbers(table, "Expected_Ranks"), numbers(table, "Missing_Ranks")];
  // The columns of a kernel need the room.
  const spared = hasColumn(table, "Kernel_Name") ? ["State", "Launches"] : [];
  const shown = (name: string): boolean =>
    !spared.includes(name) &&
    table.columns.some((column) => column.name === name && !column.hidden);
  return {
    columns: COLUMNS.filter(shown),
    heads: { Time: "Time (UTC)", Kernel_Name: "The kernel in this job" },
    render: {
      Job: (name, row) => jobLink(String(name), team(row)),
      Kernel_Name: (name, row): Child => {
        const kernel = String(name);
        const href = linkToJob({ source: `job:${job(row)}`, team: team(row), kernel });
        return h("a", { class: "long", title: kernel, href }, shortName(kernel));
      },
      State: (state) => badge(String(state), TONES[String(state)]),
      Ranks: (ranks, row) =>
        missing(row) > 0
          ? h(
              "a",
              {
                href: linkTo("health", { team: teamParam(team(row)) }),
                title: "Which are missing",
              },
              badge(`${formatCell(ranks)} of ${formatCell(expected(row))}`, "warn"),
            )
          : undefined,
      Time: minuteOf,
      Shards_Dropped: (time) => (time === null ? undefined : String(time).slice(0, 10)),
      Labels: (_, row) => labelChips(cells(table, "Labels_JSON")(row)),
    },
  };
}
