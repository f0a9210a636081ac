// The path from compute units to memory, as boxes and arrows. Figures are found by their Quantity.
import { MISSING, percent, quantity } from "../format";
import { numbers, type Row, type Table, texts } from "../report";
import { facts, note } from "../ui/blocks";
import { type Child, h, styled } from "../ui/dom";
import { compact } from "./bars";

/** `area` is a CSS grid area, and each figure is "Label=quantity". Arrows have no title. */
type Piece = [area: string, title: string, figures: string];

const INSTINCT: Piece[] = [
  [
    "1 / 1 / 5",
    "Compute units",
    "VALU=vector_instructions,Matrix=mfma_instructions,SALU=salu_instructions,VMEM=vmem_issued,SMEM=smem_instructions,LDS=lds_instructions,GWS=gws_instructions,Branch=branch_instructions,Active CUs=active_cus,Waves per CU=waves_per_active_cu,Wave life=wave_life,Wavefronts=wavefronts,Workgroups=workgroups,VGPRs=vgprs,SGPRs=sgprs,LDS bytes=lds_allocation,Scratch bytes=scratch_allocation",
  ],
  ["1 / 2", "", "Requests=lds_instructions"],
  ["1 / 3", "LDS", "Busy=lds_utilization,Latency=lds_latency"],
  ["2 / 2", "", "Read=vl1d_reads,Write=vl1d_writes,Atomic=vl1d_atomics"],
  [
    "2 / 3",
    "Vector L1",
    "Hit=vl1d_hit_rate,Coalesced=vl1d_coalescing,Stalled=vl1d_stall_l2_request,Latency=vl1d_latency",
  ],
  ["2 / 4", "", "Read=vl1d_l2_reads,Write=vl1d_l2_writes,Atomic=vl1d_l2_atomics"],
  ["3 / 2", "", "Read=sl1d_requests"],
  ["3 / 3", "Scalar L1", "Hit=sl1d_hits_of_requests,Latency=sl1d_latency_x100"],
  ["3 / 4", "", "Read=sl1d_l2_reads,Write=sl1d_l2_writes,Atomic=sl1d_l2_atomics"],
  ["4 / 2", "", "Read=l1i_requests"],
  ["4 / 3", "Instruction L1", "Hit=l1i_hits_of_requests,Latency=l1i_latency_x100"],
  ["4 / 4", "", "Read=l1i_l2_reads"],
  [
    "2 / 5 / 5",
    "L2",
    "Hit=l2_hit_rate,Reads=l2_reads,Writes=l2_writes,Atomics=l2_atomics,Read latency=vl1d_l2_read_latency,Write latency=vl1d_l2_write_latency",
  ],
  ["2 / 6 / 5", "", "Read=fabric_reads,Write=fabric_writes,Atomic=fabric_atomics"],
  [
    "2 / 7 / 5",
    "Fabric and HBM",
    "HBM reads=hbm_reads,HBM writes=hbm_writes,Read latency=fabric_read_latency,Write latency=fabric_write_latency,Atomic latency=fabric_atomic_latency",
  ],
];

const RDNA: Piece[] = [
  [
    "1 / 1",
    "LDS",
    "Issued=lds_instructions,Conflicts=lds_conflict_share,Traffic=lds_estimated_bandwidth",
  ],
  [
    "2 / 1",
    "GL0 (vector)",
    "Hit=gl0_hit_rate,Reads=gl0_reads,Writes=gl0_writes,Traffic=gl0_bandwidth",
  ],
  ["2 / 2", "", "Read=gl0_gl1_read_bandwidth,Write=gl0_gl1_write_bandwidth"],
  [
    "3 / 1",
    "Scalar cache",
    "Hit=sl1d_hit_rate,Requests=sl1d_requests,Busy=sl1d_utilization,Stalled=sl1d_stall",
  ],
  ["3 / 2", "", "Read=sl1d_gl1_bandwidth"],
  [
    "4 / 1",
    "Instruction cache",
    "Hit=l1i_hit_rate,Requests=l1i_requests,Busy=l1i_utilization,Stalled=l1i_stall",
  ],
  ["4 / 2", "", "Read=l1i_gl1_bandwidth"],
  [
    "2 / 3 / 5",
    "GL1",
    "Hit=gl1_hit_rate,Reads=gl1_reads,Writes=gl1_writes,Busy=gl1_utilization,Stalled=gl1_gl2_stall",
  ],
  ["2 / 4 / 5", "", "Read=gl1_gl2_read_bandwidth,Write=gl1_gl2_write_bandwidth"],
  [
    "2 / 5 / 5",
    "GL2",
    "Hit=l2_hit_rate,Reads=l2_reads,Writes=l2_writes,Atomics=l2_atomics,Busy=l2_utilization,Read latency=gl1_gl2_read_latency,Write latency=gl1_gl2_write_latency",
  ],
  ["2 / 6 / 5", "", "Read=dram_read_bandwidth,Write=dram_write_bandwidth"],
  [
    "2 / 7 / 5",
    "Memory",
    "Reads=dram_reads,Writes=dram_writes,Busy=arbiter_utilization,Stalled=arbiter_stall",
  ],
];

/** Each figure as it is shown, by its Quantity. */
function figuresOf(table: Table): Map<string, string> {
  const [name, value, unit] = [
    texts(table, "Quantity"),
    numbers(table, "Value"),
    texts(table, "Unit"),
  ];
  const shown = (row: Row): string => {
    const amount = value(row) / (name(row).endsWith("_x100") ? 100 : 1);
    if (Number.isNaN(amount)) return MISSING;
    return unit(row) === "Percent"
      ? percent(amount)
      : unit(row) === "Bytes/s"
        ? quantity(amount, "B/s")
        : compact(amount);
  };
  return new Map(table.rows.map((row) => [name(row), shown(row)]));
}

export function memoryChart(table: Table, baseline?: Table): Child {
  const [rows, former] = [figuresOf(table), baseline && figuresOf(baseline)];
  const shown = (key: string): Child => {
    const [now, before] = [rows.get(key), former?.get(key)];
    return before === undefined || before === now
      ? now
      : [h("span", { class: "former" }, `${before} → `), now];
  };
  const pieces = (rows.has("hbm_reads") ? INSTINCT : RDNA).map(([area, title, list]) => {
    const figures = list.split(",").flatMap((figure): [string, Child][] => {
      const [label = "", key = ""] = figure.split("=");
      return rows.has(key) ? [[label, shown(key)]] : [];
    });
    const arrow = ([label, text]: [string, Child]): HTMLElement =>
      h(
        "div",
        { class: `arrow ${label.toLowerCase()}${text === "0" ? " unused" : ""}` },
        `${label} `,
        h("b", {}, text),
      );
    const piece = title
      ? h("div", { class: "unit" }, h("h3", {}, title), facts(figures))
      : h("div", { class: "arrows" }, figures.map(arrow));
    return styled(piece, { "grid-area": area });
  });
  return [
    h("div", { class: "scroller" }, h("div", { class: "memory-chart" }, pieces)),
    note(table.note ?? "Latencies are in cycles."),
    baseline && note("Where the baseline differs, its figure stands before the arrow."),
  ];
}
