// The roofline report as kernels, points and roofs. Rates are Gop/s and GB/s, and roofs are the
// corrected ones, by which the guided reading judges.
import {
  extent,
  findTable,
  hasColumn,
  numbers,
  type Report,
  type Table,
  tableOf,
  texts,
} from "../report";
import type { Choice } from "../ui/controls";

export const LEVELS = ["HBM", "L2", "vL1d", "LDS"];

/** A kernel's mean launch, or one dispatch. */
export interface Point {
  kernel: Kernel;
  dispatch?: string;
  throughput: number;
  /** For each of LEVELS; NaN or 0 if no bytes moved there. */
  intensities: number[];
  percent: number;
  limiter: string;
  nanoseconds: number;
}

export interface Kernel {
  index: number;
  name: string;
  /** Percent of the runtime, and that of the longer kernels. */
  share: number;
  shareBefore: number;
  computePeak: number;
  roof: number;
  /** The part of its operations that are of a type. */
  fraction: (type: string) => number;
}

export interface Roof {
  name: string;
  rate: number;
  memory: boolean;
}

export interface Model {
  kernels: Kernel[];
  points: Point[];
  roofs: Roof[];
  types: Choice[];
}

/** Each type's column suffix, label and ceiling. */
const TYPES = [
  ["VALU_F16", "FP16 vector", "fma_f16"],
  ["VALU_F32", "FP32 vector", "fma_f32"],
  ["VALU_F64", "FP64 vector", "fma_f64"],
  ["VALU_I32", "INT32 vector", "int32"],
  ["VALU_I64", "INT64 vector", "int64"],
  ...["F6F4", "F8", "I8", "F16", "BF16", "F32", "F64"].map((type) => [
    `MOPS_${type}`,
    `${type.replace(/^F/, "FP").replace(/^I/, "INT")} matrix`,
    `mfma_${type.toLowerCase()}`,
  ]),
] as [string, string, string][];

/** With less of its operations on the matrix cores, a kernel stays about under the vector roofs. */
const MATRIX_FRACTION = 0.05;

function pointReader(
  table: Table,
  time: string,
  share: string,
): (row: Table["rows"][number], kernel: Kernel) => Point {
  const intensities = LEVELS.map((level) => numbers(table, `AI_${level}_TOT`));
  const [throughput, percent, nanoseconds] = [
    numbers(table, "Throughput"),
    numbers(table, share),
    numbers(table, time),
  ];
  const limiter = texts(table, "LIMITER");
  return (row, kernel) => ({
    kernel,
    throughput: throughput(row),
    intensities: intensities.map((read) => read(row)),
    percent: percent(row),
    limiter: limiter(row),
    nanoseconds: nanoseconds(row),
  });
}

export function modelOf(report: Report, gpu: string): Model {
  const [table, ceilings] = [tableOf(report, "roofline"), tableOf(report, "roofline_ceilings")];
  const rows = table.rows.filter((row) => texts(table, "GPU")(row) === gpu);
  const [name, runtime, operations] = [
    texts(table, "KernelName"),
    numbers(table, "RuntimeNs"),
    numbers(table, "TOTAL_OPS"),
  ];
  const [computePeak, roof, read] = [
    numbers(table, "Corrected_Compute_Peak"),
    numbers(table, "Corrected_Roof"),
    pointReader(table, "AverageNs", "Roof(%)"),
  ];
  const typed = new Map(TYPES.map(([type]) => [type, numbers(table, `TOTAL_${type}`)]));
  const total = rows.reduce((sum, row) => sum + (runtime(row) || 0), 0);
  let before = 0;
  const points = rows.map((row, index) => {
    const share = (100 * runtime(row)) / total || 0;
    const fraction = (type: string): number =>
      type ? (typed.get(type)?.(row) ?? NaN) / operations(row) : 1;
    before += share;
    return read(row, {
      index,
      name: name(row),
      share,
      shareBefore: before - share,
      computePeak: computePeak(row),
      roof: roof(row),
      fraction,
    });
  });
  const roofs = ceilings.rows
    .filter((row) => texts(ceilings, "GPU")(row) === gpu)
    .map((row) => ({
      name: texts(ceilings, "Ceiling")(row),
      rate: numbers(ceilings, "Corrected_Rate")(row),
      memory: LEVELS.includes(texts(ceilings, "Ceiling")(row)),
    }));
  const kernels = points.map((point) => point.kernel);
  const used = TYPES.filter(
    ([type]) =>
      hasColumn(table, `TOTAL_${type}`) && kernels.some((kernel) => kernel.fraction(type) > 0),
  );
  return {
    kernels,
    points,
    roofs,
    types: [["", "all operations"], ...used.map(([type, label]): Choice => [type, label])],
  };
}

export function dispatchesOf(report: Report, model: Model, gpu: string): Point[] {
  const table = findTable(report, "dispatch_points");
  if (!table) return [];
  const kernels = new Map(model.kernels.map((kernel) => [kernel.name, kernel]));
  const [name, own, rank, id] = [
    texts(table, "KernelName"),
    texts(table, "GPU"),
    texts(table, "Rank"),
    texts(table, "Dispatch_ID"),
  ];
  const read = pointReader(table, "RuntimeNs", "PercentAchieved");
  return table.rows.flatMap((row) => {
    const kernel = kernels.get(name(row));
    return kernel && own(row) === gpu
      ? Object.assign(read(row, kernel), { dispatch: `${id(row)} of rank ${rank(row)}` })
      : [];
  });
}

/**
 * The type's own ceiling. Without a type, those of the types that take the most time, of every
 * matrix type that a kernel relies on, and of a kernel's main type if it would lie above the rest.
 */
export function usualCeilings(model: Model, points: Point[], type: string): string[] {
  const ceilingsOf = (types: string[]): string[] =>
    TYPES.filter(([each]) => types.includes(each)).map(([, , ceiling]) => ceiling);
  if (type) return ceilingsOf([type]);
  const types = TYPES.map(([each]) => each);
  const ranked = (weight: (each: string) => number): [string, number][] =>
    types.map((each): [string, number] => [each, weight(each) || 0]).sort((a, b) => b[1] - a[1]);
  const main = ranked((each) =>
    points.reduce((sum, { kernel }) => sum + (kernel.share * kernel.fraction(each) || 0), 0),
  )
    .filter(([, percent], i) => i === 0 || percent > 1)
    .slice(0, 3)
    .map(([each]) => each);
  const matrix = types.filter(
    (each) =>
      each.startsWith("MOPS_") &&
      points.some(({ kernel }) => kernel.fraction(each) >= MATRIX_FRACTION),
  );
  const usual = ceilingsOf([...main, ...matrix]);
  const [, highest] = extent(
    model.roofs.filter(({ name }) => usual.includes(name)).map(({ rate }) => rate),
  );
  const above = points.filter(({ throughput }) => throughput > highest);
  return [
    ...usual,
    ...ceilingsOf(above.map(({ kernel }) => ranked(kernel.fraction)[0]?.[0] ?? "")),
  ];
}
