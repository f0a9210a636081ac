// Panning, zooming, hovering and picking in the roofline, by mouse, touch or keyboard.
import { tip } from "../charts/chart";
import { duration, percent, quantity, shortName, threeDigits } from "../format";
import { fill, h, styled } from "../ui/dom";
import { type Kernel, LEVELS, type Model } from "./model";
import { MARGIN, type Mark, type Plot, rate } from "./plot";
import type { State } from "./state";

const REACH = 14;
const PANS: Record<string, [number, number]> = {
  ArrowLeft: [40, 0],
  ArrowRight: [-40, 0],
  ArrowUp: [0, 40],
  ArrowDown: [0, -40],
};

function describe({ point, level, x, y }: Mark, model: Model): HTMLElement {
  const { kernel } = point;
  const name = LEVELS[level] ?? "";
  const bandwidth = model.roofs.find((roof) => roof.name === name)?.rate ?? NaN;
  return tip(`${kernel.index}  ${shortName(kernel.name)}`, [
    point.dispatch === undefined
      ? ["Share of runtime", percent(kernel.share)]
      : ["Dispatch", point.dispatch],
    [point.dispatch === undefined ? "Mean runtime" : "Runtime", duration(point.nanoseconds)],
    [`Intensity at ${name}`, `${threeDigits(10 ** x)} op/B`],
    ["Throughput", rate(10 ** y)],
    ["Of its roof", percent(point.percent)],
    ["Limiter", point.limiter.replace("_BW", " bandwidth").replace("KERNEL_COMPUTE", "compute")],
    ["Kernel's roof", rate(kernel.roof)],
    ["Compute peak of its mix", rate(kernel.computePeak)],
    [`${name} peak`, quantity(1e9 * bandwidth, "B/s")],
  ]);
}

/** The plot's element, wrapped so that it takes input. */
export function interactive(
  plot: Plot,
  model: Model,
  state: State,
  pickKernel: (kernel: Kernel, add: boolean) => void,
): HTMLElement {
  const hint = h("div", { class: "hover", hidden: true });
  const frame = h(
    "div",
    {
      class: "plot",
      tabindex: 0,
      role: "application",
      "aria-label": "Roofline. Arrow keys pan, plus and minus zoom, and 0 resets.",
    },
    plot.chart.element,
    hint,
  );
  let drag: { x: number; y: number; moved: boolean } | undefined;
  let [pending, saving] = [0, 0];

  const redraw = (): void => {
    hint.hidden = true;
    cancelAnimationFrame(pending);
    pending = requestAnimationFrame(() => plot.chart.draw());
    // Browsers limit how often the address may change.
    clearTimeout(saving);
    saving = setTimeout(() => frame.isConnected && state.save(), 150);
  };
  /** As fractions of the plotting area, from its lower left. */
  const place = (event: MouseEvent): [number, number] => {
    const [box, [width, height]] = [frame.getBoundingClientRect(), plot.size];
    return [
      (event.clientX - box.left - MARGIN.left) / width,
      1 - (event.clientY - box.top - MARGIN.top) / height,
    ];
  };
  const pan = (right: number, down: number): void => {
    const [[x0, x1, y0, y1], [width, height]] = [plot.window, plot.size];
    const [dx, dy] = [(-right / width) * (x1 - x0), (down / height) * (y1 - y0)];
    state.window = [x0 + dx, x1 + dx, y0 + dy, y1 + dy];
    redraw();
  };
  const zoom = (factor: number, [across, up]: [number, number]): void => {
    const [x0, x1, y0, y1] = plot.window;
    if ((x1 - x0) * factor < 0.05 || (x1 - x0) * factor > 24) return;
    const [dx, dy] = [(x1 - x0) * (1 - factor), (y1 - y0) * (1 - factor)];
    state.window = [x0 + dx * across, x1 - dx * (1 - across), y0 + dy * up, y1 - dy * (1 - up)];
    redraw();
  };
  const reset = (): void => {
    state.window = undefined;
    redraw();
  };
  const nearest = (event: MouseEvent): Mark | undefined => {
    const [[x0, x1, y0, y1], [width, height], [across, up]] = [
      plot.window,
      plot.size,
      place(event),
    ];
    let [best, least] = [undefined as Mark | undefined, REACH];
    for (const mark of plot.drawn) {
      const distance = Math.hypot(
        ((mark.x - x0) / (x1 - x0) - across) * width,
        ((mark.y - y0) / (y1 - y0) - up) * height,
      );
      if (distance < least) [best, least] = [mark, distance];
    }
    return best;
  };
  const hover = (event: MouseEvent): void => {
    const mark = nearest(event);
    hint.hidden = !mark;
    frame.classList.toggle("over-point", !!mark);
    if (!mark) return;
    const [box, [across, up]] = [frame.getBoundingClientRect(), place(event)];
    fill(hint, describe(mark, model));
    styled(hint, {
      left: `${event.clientX - box.left}px`,
      top: `${event.clientY - box.top}px`,
      translate: `${across > 0.55 ? "calc(-100% - 14px)" : "14px"} ${up < 0.5 ? "-100%" : "0"}`,
    });
  };

  frame.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    drag = { x: event.clientX, y: event.clientY, moved: false };
    frame.setPointerCapture(event.pointerId);
  });
  frame.addEventListener("pointermove", (event) => {
    if (!drag) hover(event);
    else if (drag.moved || Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > 3) {
      pan(event.clientX - drag.x, event.clientY - drag.y);
      drag = { x: event.clientX, y: event.clientY, moved: true };
    }
  });
  frame.addEventListener("pointerup", (event) => {
    const mark = drag?.moved === false && nearest(event);
    drag = undefined;
    if (!mark) return;
    hint.hidden = true;
    pickKernel(mark.point.kernel, event.ctrlKey || event.metaKey || event.shiftKey);
  });
  frame.addEventListener("pointercancel", () => (drag = undefined));
  frame.addEventListener("pointerleave", () => (hint.hidden = true));
  frame.addEventListener("dblclick", reset);
  frame.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      zoom(Math.exp(Math.max(-0.3, Math.min(0.3, event.deltaY / 400))), place(event));
    },
    { passive: false },
  );
  frame.addEventListener("keydown", (event) => {
    const step = PANS[event.key];
    if (event.ctrlKey || event.metaKey) return;
    if (step) pan(...step);
    else if ("+=-".includes(event.key)) zoom(event.key === "-" ? 1.25 : 0.8, [0.5, 0.5]);
    else if (event.key === "0") reset();
    else return;
    event.preventDefault();
  });
  return frame;
}
