// Prints, as JSON, the milliseconds that the timelines of stored jobs take to draw:
// node timeline_timings.js RUNS LINK JOB... tests/bench/web_bench.py runs it.
import { Workbench } from "./browser.js";

const [runs, link, ...jobs] = process.argv.slice(2);
const bench = new Workbench();
const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

/** From a change of the address, or a key, until the timeline has drawn all that it asked for. */
function timed(page, { hash, key }) {
  return page.evaluate(
    async ([hash, key]) => {
      performance.clearResourceTimings();
      const old = hash && document.querySelector(".timeline");
      const start = performance.now();
      if (hash) location.hash = hash;
      else document.querySelector("canvas").dispatchEvent(new KeyboardEvent("keydown", { key }));
      for (let done; !done || done === old;) {
        await new Promise(requestAnimationFrame);
        if (document.querySelector('[role="alert"]')) throw new Error(document.body.innerText);
        done = document.querySelector('.timeline[aria-busy="false"]');
      }
      const views = performance
        .getEntriesByType("resource")
        .filter((e) => e.name.includes("rows="));
      const bytes = views.reduce((total, entry) => total + entry.decodedBodySize, 0);
      return { ms: performance.now() - start, bytes, asked: views.length > 0 };
    },
    [hash, key],
  );
}

async function measure(job) {
  const hash = `#/timeline?source=job:${job}`;
  const page = await bench.open(`${link}&/health`);
  const first = await timed(page, { hash });
  const [again, moves] = [[], []];
  for (let run = 0; run < Number(runs); run++) {
    // Another rank is open each time, so that no kept report is the answer.
    await page.evaluate(() => (location.hash = "#/health"));
    await page.reload();
    again.push((await timed(page, { hash: `${hash}&open=${run % 8}` })).ms);
    for (const key of "++d+a".repeat(5)) moves.push(await timed(page, { key }));
  }
  await page.context().close();
  const asked = moves.filter((move) => move.asked);
  return {
    first: first.ms,
    again: median(again),
    zoom: median(asked.map((move) => move.ms)),
    bytes: median(asked.map((move) => move.bytes)),
  };
}

try {
  const results = [];
  for (const job of jobs) results.push(await measure(job));
  console.log(JSON.stringify(results));
} finally {
  await bench.close();
}
