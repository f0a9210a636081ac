// The roofline's drawing. Both axes hold powers of ten, so that panning and zooming are linear.
import { compact } from "../charts/bars";
import { Chart, type Option } from "../charts/chart";
import { quantity } from "../format";
import { extent, groupBy } from "../report";
import { colour, SERIES_COLOURS, seriesColour } from "../ui/theme";
import { type Kernel, LEVELS, type Model, type Point, type Roof } from "./model";
import type { State, Window } from "./state";

const HEIGHT = 470;
export const MARGIN = { left: 78, right: 16, top: 12, bottom: 46 };
const SYMBOLS = ["circle", "rect", "triangle", "diamond"];
/** Of dispatches that fall on one square of this many pixels, one is drawn. */
const GRAIN = 2;

export interface Mark {
  point: Point;
  level: number;
  x: number;
  y: number;
}

function kernelColour(kernel: Kernel): string {
  return kernel.index < SERIES_COLOURS ? seriesColour(kernel.index) : colour("muted");
}

export function rate(gigaOps: number): string {
  return quantity(1e9 * gigaOps, "op/s");
}

export class Plot {
  readonly chart = new Chart("Roofline: throughput against arithmetic intensity", HEIGHT, () =>
    this.option(),
  );
  /** Those in sight. */
  drawn: Mark[] = [];
  private marks: Mark[] = [];
  private fitted: Window = [-2, 4, 0, 6];

  constructor(
    private readonly model: Model,
    private readonly state: State,
  ) {}

  get window(): Window {
    return this.state.window ?? this.fitted;
  }

  /** The plotting area, in pixels. */
  get size(): [number, number] {
    return [
      this.chart.element.clientWidth - MARGIN.left - MARGIN.right,
      HEIGHT - MARGIN.top - MARGIN.bottom,
    ];
  }

  /** Returns how many of the points have a place. */
  show(points: Point[]): number {
    const { state } = this;
    const levels = state.levels;
    const shifts = this.model.kernels.map((kernel) =>
      state.shows(kernel) ? Math.log10(kernel.fraction(state.type)) : NaN,
    );
    let placed = 0;
    this.marks = [];
    for (const point of points) {
      const [shift = NaN, before] = [shifts[point.kernel.index], this.marks.length];
      const y = Math.log10(point.throughput) + shift;
      for (const level of levels) {
        const x = Math.log10(point.intensities[level] ?? NaN) + shift;
        if (Number.isFinite(x + y)) this.marks.push({ point, level, x, y });
      }
      if (this.marks.length > before) placed++;
    }
    this.fit();
    this.chart.draw();
    return placed;
  }

  private fit(): void {
    const logs = (memory: boolean): number[] =>
      this.roofs()
        .filter((roof) => roof.memory === memory)
        .map((roof) => Math.log10(roof.rate));
    const ridges = logs(false).flatMap((peak) => logs(true).map((bandwidth) => peak - bandwidth));
    const [left, right] = extent(this.marks.map((mark) => mark.x).concat(ridges));
    const [bottom, top] = extent(this.marks.map((mark) => mark.y).concat(logs(false)));
    // Over fewer than two powers of ten, the axis would have odd marks such as 631.
    if (left <= right && bottom <= top)
      this.fitted = [left - 0.5, right + 0.8, Math.min(bottom - 0.5, top - 1.6), top + 0.4];
  }

  private roofs(): Roof[] {
    const own = this.state.isolated?.computePeak ?? 0;
    return [
      ...this.state.shownRoofs,
      ...(own > 0 && !this.state.type
        ? [{ name: "this kernel's mix", rate: own, memory: false }]
        : []),
    ];
  }

  private thin(): Mark[] {
    const [left, right, bottom, top] = this.window;
    const [width, height] = this.size;
    const taken = new Set<number>();
    return this.marks.filter(({ point, x, y }) => {
      if (x < left || x > right || y < bottom || y > top) return false;
      if (point.dispatch === undefined) return true;
      const square =
        Math.floor(((x - left) / (right - left)) * (width / GRAIN)) * 4096 +
        Math.floor(((y - bottom) / (top - bottom)) * (height / GRAIN));
      return taken.size < taken.add(square).size;
    });
  }

  private roofSeries(): object[] {
    const [left, right, bottom, top] = this.window;
    const [width, height] = this.size;
    const roofs = this.roofs()
      .map((roof) => ({ ...roof, log: Math.log10(roof.rate) }))
      .sort((a, b) => b.log - a.log);
    const [peak, widest] = [
      roofs.find((roof) => !roof.memory)?.log ?? top,
      roofs.find((roof) => roof.memory)?.log ?? Infinity,
    ];
    const slope = (Math.atan2(height / (top - bottom), width / (right - left)) * 180) / Math.PI;
    const labels: object[] = [];
    let previous = { memory: Infinity, compute: Infinity, turn: 0 };
    const lines = roofs.map(({ name, log, memory, rate: own }) => {
      // A label that would cover the one before it moves along its line, or below it.
      const crowded =
        ((previous[memory ? "memory" : "compute"] - log) / (top - bottom)) * height < 18;
      previous = {
        ...previous,
        [memory ? "memory" : "compute"]: log,
        turn: crowded ? previous.turn + 1 : 0,
      };
      const along = (previous.turn * 150 * (right - left)) / width;
      const x = memory
        ? Math.max(left, bottom - log) + (12 * (right - left)) / width
        : right - along;
      const formatter = `${name} ${memory ? quantity(1e9 * own, "B/s") : rate(own)}`;
      labels.push({
        value: [x - (memory ? 0 : 1e-6), memory ? x + log : log],
        label: {
          formatter,
          rotate: memory ? slope : 0,
          align: memory ? "left" : "right",
          verticalAlign: memory && crowded ? "top" : "bottom",
        },
      });
      const data = memory
        ? [
            [left, left + log],
            [peak - log, peak],
          ]
        : [
            [Math.max(left, log - widest), log],
            [right, log],
          ];
      const inSight = (data[0]?.[0] ?? 0) < (data[1]?.[0] ?? 0);
      return {
        type: "line",
        data: inSight ? data : [],
        symbol: "none",
        silent: true,
        lineStyle: {
          color: colour("muted"),
          width: 1.5,
          type: name.includes(" ") ? "dashed" : "solid",
        },
      };
    });
    const label = {
      show: true,
      position: [0, 0],
      verticalAlign: "bottom",
      padding: [3, 4],
      color: colour("text"),
      fontSize: 11,
      opacity: 1,
    };
    return [...lines, { type: "scatter", data: labels, symbolSize: 0.01, silent: true, label }];
  }

  private pointSeries(): object[] {
    const groups = groupBy(
      this.drawn,
      ({ point, level }) => `${Math.min(point.kernel.index, SERIES_COLOURS)} ${level}`,
    );
    return [...groups.values()].reverse().flatMap((marks) => {
      const [first] = marks;
      if (!first) return [];
      const { point, level } = first;
      const few = point.dispatch === undefined && this.drawn.length <= 500;
      // Numbers tie points to the list, so that colour is not the only key.
      const text = this.state.isolated ? (LEVELS[level] ?? "") : String(point.kernel.index);
      return {
        type: "scatter",
        silent: true,
        z: 3,
        large: !few,
        largeThreshold: 1,
        progressive: 0,
        symbol: SYMBOLS[level],
        symbolSize: few
          ? (_: unknown, { dataIndex }: { dataIndex: number }) =>
              8 + 1.8 * Math.sqrt(marks[dataIndex]?.point.kernel.share ?? 0)
          : 5,
        itemStyle: {
          color: kernelColour(point.kernel),
          opacity: few ? 0.9 : 0.7,
          borderColor: colour("surface"),
          borderWidth: few ? 1 : 0,
        },
        label: {
          show: few && (point.kernel.index < SERIES_COLOURS || !!this.state.isolated),
          position: "bottom",
          distance: 2,
          formatter: text,
          color: colour("text"),
          fontSize: 11,
        },
        labelLayout: { hideOverlap: true },
        data: marks.map(({ x, y }) => [x, y]),
      };
    });
  }

  private option(): Option {
    const [left, right, bottom, top] = this.window;
    const axis = (min: number, max: number, format: (value: number) => string): object => ({
      type: "value",
      min,
      max,
      minInterval: max - min > 1.5 ? 1 : undefined,
      axisLabel: {
        formatter: (power: number) =>
          format(Number((10 ** power).toPrecision(3))).replace(/\.0+ /, " "),
        showMinLabel: false,
        showMaxLabel: false,
      },
    });
    const { levels } = this.state;
    const where = levels.length > 1 ? "" : ` at ${LEVELS[levels[0] ?? 0] ?? ""}`;
    this.drawn = this.thin();
    return {
      grid: { ...MARGIN, outerBoundsMode: "none" },
      xAxis: {
        ...axis(left, right, (value) => (value < 1 ? String(value) : compact(value))),
        name: `Arithmetic intensity${where} (operations per byte)`,
        nameGap: 28,
      },
      yAxis: axis(bottom, top, rate),
      series: [...this.roofSeries(), ...this.pointSeries()],
    };
  }
}
