// ECharts in the page's theme. A chart follows its element's size, and ends with it.
import { BarChart, LineChart, ScatterChart } from "echarts/charts";
import {
  GridComponent,
  LegendComponent,
  MarkLineComponent,
  TooltipComponent,
} from "echarts/components";
import { type ECharts, type EChartsCoreOption, init, use } from "echarts/core";
import { CanvasRenderer } from "echarts/renderers";
import { facts } from "../ui/blocks";
import { h, styled } from "../ui/dom";
import { colour, SERIES_COLOURS, seriesColour } from "../ui/theme";

use([BarChart, LineChart, ScatterChart, CanvasRenderer]);
use([GridComponent, LegendComponent, MarkLineComponent, TooltipComponent]);

export type Option = EChartsCoreOption;
export interface Hovered {
  dataIndex: number;
}

function theme(): object {
  const text = { color: colour("muted"), fontSize: 12 };
  const axis = {
    axisLine: { lineStyle: { color: colour("rule-strong") }, onZero: false },
    axisTick: { show: false },
    axisLabel: { ...text, hideOverlap: true },
    nameTextStyle: text,
    nameLocation: "middle",
  };
  const scale = { ...axis, splitLine: { lineStyle: { color: colour("rule") } } };
  return {
    color: Array.from({ length: SERIES_COLOURS }, (_, i) => seriesColour(i)),
    textStyle: { fontFamily: getComputedStyle(document.body).fontFamily },
    bar: { label: { color: colour("text") } },
    categoryAxis: axis,
    valueAxis: scale,
    legend: { textStyle: { color: colour("text") }, top: 0, bottom: "auto", itemHeight: 10 },
    grid: {
      left: 8,
      right: 20,
      top: 16,
      bottom: 8,
      outerBoundsMode: "same",
      outerBoundsContain: "all",
    },
    tooltip: { backgroundColor: colour("surface"), borderColor: colour("rule-strong"), padding: 0 },
  };
}

export function tip(title: string, rows: [string, string][]): HTMLElement {
  return h("div", { class: "tip" }, h("strong", {}, title), facts(rows));
}

/** ECharts would read a string as HTML, so tooltips are elements. */
export function tooltip(
  describe: (at: Hovered) => HTMLElement,
  trigger: "item" | "axis" = "item",
): object {
  return {
    trigger,
    confine: true,
    transitionDuration: 0,
    axisPointer: { type: "shadow" },
    formatter: (at: Hovered | [Hovered]) => describe(Array.isArray(at) ? at[0] : at),
  };
}

export class Chart {
  readonly element: HTMLElement;
  instance?: ECharts;
  private readonly observer = new ResizeObserver(() => this.fit());
  private readonly restart = (): void => {
    this.instance?.dispose();
    this.instance = undefined;
    this.fit();
  };

  /** `option` is called for every drawing, and `onclick` with the item that was clicked. */
  constructor(
    description: string,
    height: number,
    private readonly option: (width: number) => Option,
    private readonly onclick?: (at: Hovered) => void,
  ) {
    const element = h("div", { class: "chart", role: "img", "aria-label": description });
    this.element = styled(element, { height: `${height}px` });
    this.observer.observe(this.element);
  }

  draw(): void {
    const option = { animation: false, ...this.option(this.element.clientWidth) };
    this.instance?.setOption(option, { notMerge: true });
  }

  private fit(): void {
    if (!this.element.isConnected) {
      window.removeEventListener("theme", this.restart);
      this.instance?.dispose();
      this.instance = undefined;
      return;
    }
    if (this.element.clientWidth === 0) return;
    if (this.instance) {
      this.instance.resize();
    } else {
      window.addEventListener("theme", this.restart);
      this.instance = init(this.element, theme());
      this.instance.on("click", (at) => this.onclick?.(at));
    }
    this.draw();
  }
}
