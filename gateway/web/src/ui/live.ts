// A part of a view that follows the server by itself.
import type { Report } from "../report";
import { awaiting } from "./blocks";
import { type Child, fill, h } from "./dom";

/** An open tab keeps the server busy for at most a twentieth of the time. */
const PAUSES_PER_ANSWER = 19;

/**
 * As `awaiting`, but it loads the report again after each pause, for as long as the view is shown.
 * It is drawn again only if it has changed.
 */
export function live(
  load: () => Promise<Report>,
  draw: (report: Report) => Child,
  pauseMs: (report: Report) => number,
): HTMLElement {
  return awaiting(async () => {
    let shown = await load();
    const host = h("div", { class: "stack" }, draw(shown));
    const update = async (): Promise<void> => {
      if (!host.isConnected) return;
      const start = performance.now();
      // A server that is away for a moment takes nothing off the screen.
      const report = document.hidden ? shown : await load().catch(() => shown);
      if (JSON.stringify(report) !== JSON.stringify(shown)) fill(host, draw(report));
      shown = report;
      const pause = Math.max(pauseMs(shown), PAUSES_PER_ANSWER * (performance.now() - start));
      setTimeout(() => void update(), pause);
    };
    setTimeout(() => void update(), pauseMs(shown));
    return host;
  });
}
