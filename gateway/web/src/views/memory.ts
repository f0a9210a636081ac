// The most GPU memory that PyTorch held on each rank.
import { loadReport, offline } from "../backend";
import { columnChart } from "../charts/bars";
import { counted, MISSING, quantity } from "../format";
import { extent, numbers, type Row, type Table, tableOf, texts } from "../report";
import { onlyRank, type Selection } from "../selection";
import { awaiting, card, emptyState, figures, warnings } from "../ui/blocks";
import { bar } from "../ui/cells";
import { type Child, h } from "../ui/dom";
import { dataTable } from "../ui/table";

/** With no more GPUs than this, the table's bars show them all. */
const PAGE = 16;
const NOTE =
  "Tensors is the most that they held at once. Reserved is the most that PyTorch's allocator had taken from the driver, in use or not. The two peaks need not fall at the same time, and memory of other libraries, such as RCCL's buffers, is in neither. The longest bar is the largest figure here, and not the GPU's capacity.";

function bytes(value: number): string {
  return quantity(value, "B");
}

function memory(table: Table, selection: Selection): Child {
  const [peak, reserved] = [numbers(table, "Peak_Bytes"), numbers(table, "Reserved_Bytes")];
  const [job, rank, gpu] = [texts(table, "Job"), numbers(table, "Rank"), texts(table, "GPU")];
  const place = (row: Row): string =>
    [job(row), `rank ${rank(row)}`, gpu(row) && `GPU ${gpu(row)}`].filter(Boolean).join(", ");
  const [least, most] = extent(table.rows.map(peak));
  const [, mostReserved] = extent(table.rows.map(reserved));
  const where = (read: (row: Row) => number, value: number): Child => {
    const rows = table.rows.filter((row) => read(row) === value);
    const at = rows.length > 1 ? counted(rows.length, "GPU") : rows.map(place);
    return rows.length > 0 ? [bytes(value), h("small", {}, " on ", at)] : MISSING;
  };
  const meter = (value: unknown): Child =>
    typeof value === "number" ? bar(value / Math.max(most, mostReserved), bytes(value)) : undefined;
  const chart = table.rows.map((row) => ({
    label: String(rank(row)),
    value: peak(row) / 1e9,
    title: place(row),
    facts: [
      ["Tensors", bytes(peak(row))],
      ["Reserved", bytes(reserved(row))],
    ] as [string, string][],
  }));
  return [
    figures(
      ["Highest peak in tensors", where(peak, most)],
      least < most && ["Lowest peak in tensors", where(peak, least)],
      ["Most reserved", where(reserved, mostReserved)],
    ),
    card(
      table.title,
      chart.length > PAGE && columnChart("The peak of each rank", "GB in tensors", chart),
      dataTable(
        { ...table, note: NOTE },
        {
          pageSize: PAGE,
          heads: { Peak_Bytes: "Tensors", Reserved_Bytes: "Reserved" },
          render: {
            Rank: (_, row) =>
              offline
                ? undefined
                : h(
                    "a",
                    { href: selection.link("overview", onlyRank(rank(row), job(row))) },
                    String(rank(row)),
                  ),
            Peak_Bytes: meter,
            Reserved_Bytes: meter,
          },
        },
      ),
    ),
  ];
}

export function memoryView(selection: Selection): Child {
  return awaiting(async () => {
    const report = await loadReport("report", selection.query("member", "rank", "arch"));
    const table = tableOf(report, "memory");
    return [
      warnings(report.warnings),
      table.rows.length > 0
        ? h("div", { class: "stack memory-peaks" }, memory(table, selection))
        : emptyState(
            "No memory was recorded",
            "Record a PyTorch program with ",
            h("code", {}, "profile_memory=True"),
            " to see the peak of each rank.",
          ),
    ];
  });
}
