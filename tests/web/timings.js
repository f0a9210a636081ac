// Prints, as JSON, the milliseconds that large pages take to draw. tests/bench/web_bench.py runs it.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { settled, Workbench } from "./browser.js";
import { writeCounterJob } from "./inputs.js";

const runs = Number(process.argv[2]);
const bench = new Workbench();
const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

async function measure(command, input, hash, redraw) {
  bench.purlin(command, input, "--output-format", "html", "--output-name", "page");
  const [first, again] = [[], []];
  for (let run = 0; run < runs; run++) {
    const page = await bench.open(pathToFileURL(join(bench.folder, "page.html")).href + hash);
    first.push(await page.evaluate(() => performance.now()));
    again.push(
      await page
        .locator(redraw)
        .first()
        .evaluate(async (control) => {
          const start = performance.now();
          control.click();
          await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
          return performance.now() - start;
        }),
    );
    await settled(page);
    await page.context().close();
  }
  return { first: median(first), redraw: median(again) };
}

try {
  const cases = {
    roofline: [
      "roofline",
      "#/?points=dispatches",
      'input[data-key="Memory level:L2"]',
      { ranks: 1, kernels: 40, rounds: 1 },
      { ranks: 4, kernels: 40, rounds: 625 },
    ],
    table: [
      "analyze",
      "",
      '[data-table="0.1"] th:nth-child(2) button',
      { ranks: 1, kernels: 40, rounds: 1, counted: false },
      { ranks: 1, kernels: 5000, rounds: 1, counted: false },
    ],
    "heat map": [
      "ranks",
      "",
      'input[data-key="Colour by:Work(%)"]',
      { ranks: 8, rounds: 3, counted: false },
      { ranks: 1000, rounds: 3, counted: false },
    ],
  };
  const results = {};
  for (const [name, [command, hash, redraw, small, large]] of Object.entries(cases)) {
    results[name] = {
      small: await measure(command, writeCounterJob(bench, `${name} small`, small), hash, redraw),
      large: await measure(command, writeCounterJob(bench, `${name} large`, large), hash, redraw),
    };
  }
  console.log(JSON.stringify(results));
} finally {
  await bench.close();
}
