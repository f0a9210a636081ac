// The timeline of stored jobs, of --gui and of an HTML file.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { pathToFileURL } from "node:url";
import { executablePath, finish, go, settled, Workbench } from "./browser.js";
import { serve } from "./fleet_inputs.js";

const MARKUP = "<img src=x onerror=alert(1)>";

// In `late`, rank 2 needs 3 ms for a kernel that the others do in 1 ms, and every clock is different.
const INPUTS = `
import sys
from pathlib import Path
from job_files import Kernel, write_job
from lockstep_files import Lockstep
from pytorch_files import Trace
def step(job, number):
    job.compute(1000, [rank for rank in job.ranks if rank != 2], "fast_kernel")
    job.compute(3000, [2], "slow_kernel")
    job.all_reduce()
Lockstep(4).run(step, steps=3).write(Path("late"))
Lockstep(120).run(step, steps=1).write(Path("wide"))
write_job("bare", [Kernel("stencil", 9000), Kernel("halo", 2000)], 2, rounds=5)
dense = Trace()
for i in range(3000):
    with dense.operator(sys.argv[1] if i == 1500 else "aten::add"):
        dense.launch("needle" if i == 1500 else "hay", 3, at=1000 + 20 * i)
Path("dense.json").write_text(dense.text())
`;

const place = async (page) => {
  await page.waitForTimeout(300); // the address follows the view after a pause
  return new URLSearchParams(page.url().split("?")[1]);
};
const shownLength = (params) => params.get("to") - params.get("from");
const details = (page) => page.locator(".timeline-details");
const heading = (page) => details(page).locator("h3").innerText();
const rowNames = (page) =>
  page.locator(".timeline [data-row]").evaluateAll((all) => all.map((each) => each.dataset.row));

/** A point of a row, at a share of the view. */
async function pointOf(page, row, share) {
  const canvas = await page.locator("canvas").boundingBox();
  const line = await page.locator(`[data-row="${row}"]`).boundingBox();
  return [canvas.x + share * canvas.width, line.y + line.height / 2];
}

async function press(page, ...keys) {
  for (const key of keys) {
    await page.locator("canvas").press(key);
    await settled(page);
  }
}

async function click(page, role, name) {
  await page.getByRole(role, { name }).first().click();
  await settled(page);
}

/** For each column of a row's pixels, whether one of them has the theme's colour. */
function columnsIn(page, row, colour) {
  return page.evaluate(
    ([row, colour]) => {
      const line = document.querySelector(`[data-row="${row}"]`);
      const canvas = document.querySelector("canvas");
      const hex = getComputedStyle(canvas).getPropertyValue(`--${colour}`).trim();
      const rgb = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
      const { width } = canvas;
      const { data } = canvas
        .getContext("2d")
        .getImageData(0, line.offsetTop, width, line.offsetHeight);
      const found = new Array(width).fill(false);
      for (let i = 0; i < data.length; i += 4)
        found[(i / 4) % width] ||= rgb.every((value, j) => value === data[i + j]);
      return found;
    },
    [row, colour],
  );
}

/** In `late`, the two steady steps are 60% of the recording, and rank 2 computes for most of them. */
function assertOnPath(columns) {
  const share = columns.filter(Boolean).length / columns.length;
  assert.ok(share > 0.56 && share < 0.62, `${share} of the row is marked`);
}

describe("the timeline", { skip: !executablePath && "Chromium is not installed" }, () => {
  const bench = new Workbench();
  let site;

  /** The page also records the views that it asks for. */
  async function open(query) {
    const page = await site.open("/health");
    page.views = [];
    page.on("request", (request) => {
      const params = new URL(request.url()).searchParams;
      if (params.has("rows")) page.views.push(params);
    });
    await go(page, `#/timeline?source=job:${query}`);
    return page;
  }

  before(async () => {
    bench.python(INPUTS, MARKUP);
    site = await serve(bench);
    for (const job of ["late", "wide", "bare", "dense.json"])
      bench.purlin("push", job, "--job", job.replace(".json", ""), "--wait");
  });
  after(() => bench.close());

  it("aligns the ranks, and marks the critical path on the late one", async () => {
    const page = await open("late");
    assert.match(
      await page.locator("main").innerText(),
      /Ranks 0-3 are aligned by their collectives/,
    );
    assert.equal(await page.locator(".timeline abbr").count(), 0);
    assertOnPath(await columnsIn(page, "2.path", "bad"));
    assert.ok(!(await columnsIn(page, "3.path", "bad")).includes(true));
    // In the middle of the second step, rank 2 still computes and the others wait.
    await page.mouse.move(...(await pointOf(page, "2", 0.6)));
    assert.match(await page.locator(".hover").innerText(), /slow_kernel/);
    await page.mouse.move(...(await pointOf(page, "3", 0.6)));
    assert.match(await page.locator(".hover").innerText(), /allreduce/);
    await click(page, "button", /^Rank 2/);
    assertOnPath(await columnsIn(page, "2.1", "bad"));
    await finish(page);
  });

  it("goes from a kernel to its launch and back, and on to the kernel's other views", async () => {
    const page = await open("late");
    await page.mouse.click(...(await pointOf(page, "2", 0.6)));
    await settled(page);
    assert.equal(await heading(page), "slow_kernel");
    assert.match(await details(page).innerText(), /Duration\s+3\.00 ms/);
    const { slice } = Object.fromEntries(await place(page));
    await click(page, "button", /^hipLaunchKernel.*earlier/);
    assert.equal(await heading(page), "hipLaunchKernel");
    assert.ok((await rowNames(page)).includes("2.1"));
    await press(page, "l");
    assert.equal((await place(page)).get("slice"), slice);
    await click(page, "link", "Times and counters");
    assert.match(page.url(), /#\/overview\?.*kernel-name=slow_kernel/);
    // The kernel stays chosen, and leads back to its longest launch.
    await click(page, "link", "Timeline");
    assert.equal(await heading(page), "slow_kernel");
    await finish(page);
  });

  it("zooms from sums to one kernel with the mouse, and the link holds the place", async () => {
    const page = await open("dense");
    const at = await pointOf(page, "0.1", (1000 + 20 * 1500 + 1.5) / 60_983);
    await page.mouse.move(...at);
    const summed = await page.locator(".hover").innerText();
    assert.match(summed, /\d+ slices in .*, summed[^]*nothing.*\s.*\(8\d\.\d%\)/);
    await page.mouse.wheel(0, -1200);
    await settled(page);
    assert.ok(shownLength(await place(page)) < 3e6);
    await page.getByLabel("Find the longest").fill("needle");
    await page.keyboard.press("Enter");
    await settled(page);
    const before = await place(page);
    assert.equal(shownLength(before), 12_000);
    assert.ok((await details(page).innerText()).includes(MARKUP));
    await page.mouse.move(...(await pointOf(page, "0.1", 0.5)));
    await page.mouse.down();
    await page.mouse.move(...(await pointOf(page, "0.1", 0.25)), { steps: 3 });
    await page.mouse.up();
    const moved = await place(page);
    assert.ok(Math.abs(moved.get("from") - before.get("from") - 3000) < 30);

    const other = await site.open(page.url().split("#")[1]);
    assert.equal(await heading(other), "needle");
    assert.equal((await place(other)).toString(), moved.toString());
    await finish(other);
    await finish(page);
  });

  it("does the same with the keyboard alone", async () => {
    const page = await open("late");
    await press(page, "ArrowDown", "ArrowDown", "ArrowDown", "Enter", "ArrowDown", ".", ".");
    assert.equal(await page.locator(".timeline [aria-current]").getAttribute("data-row"), "2.1");
    assert.equal(await heading(page), "slow_kernel");
    assert.match(await details(page).innerText(), /Start\s+4\.10 ms/);
    await press(page, "+", "+", "+");
    const closer = await place(page);
    assert.ok(shownLength(closer) < 3e6);
    await press(page, "ArrowRight");
    assert.ok((await place(page)).get("from") - closer.get("from") > 4e5);
    await press(page, "0", "Escape");
    const reset = await place(page);
    assert.deepEqual([reset.get("from"), reset.get("slice"), reset.get("open")], [null, null, "2"]);
    await finish(page);
  });

  it("asks only for the rows in sight, and follows the chosen rank", async () => {
    const page = await open("wide");
    const asked = () => page.views.flatMap((view) => view.get("rows").split(","));
    assert.ok(asked().length < 30 && !asked().includes("100"), asked().join());
    assert.ok(page.views.every((view) => view.get("cells") <= 1000));
    await place(page);
    await page.locator('[data-key="rank"]').fill("100");
    await page.keyboard.press("Enter");
    await settled(page);
    assert.deepEqual((await rowNames(page)).slice(0, 3), ["100", "100.path", "100.1"]);
    assert.ok(asked().includes("100.1") && !asked().includes("60"));
    await finish(page);
  });

  it("opens the stretch of a finding", async () => {
    const page = await open("late&find=slow_kernel");
    assert.match(await details(page).innerText(), /Rank\s+2/);
    assert.equal((await place(page)).has("find"), false);
    await go(page, "#/timeline?source=job:late&find=allreduce&focus-rank=1");
    assert.match(await details(page).innerText(), /allreduce[^]*Rank\s+1/);
    await go(page, "#/timeline?source=job:late&find=absent");
    assert.match(await page.locator("main").innerText(), /Nothing .* is called “absent”/);
    await go(page, "#/diagnosis?source=job:late");
    await page.locator(".finding summary").first().click();
    await page.locator(".finding").getByRole("link", { name: "Timeline" }).first().click();
    await settled(page);
    assert.equal(await heading(page), "allreduce of 4.10 kB");
    await finish(page);
  });

  it("drops the answer to a search that a later one has overtaken", async () => {
    const page = await open("late");
    const held = new Promise((hold) => page.route(/find=fast_kernel/, hold));
    for (const name of ["fast_kernel", "slow_kernel"]) {
      await page.getByLabel("Find the longest").fill(name);
      await page.keyboard.press("Enter");
    }
    await details(page).getByRole("heading", { name: "slow_kernel" }).waitFor();
    await (await held).continue();
    await settled(page);
    const status = await page.locator(".timeline-leads[role=status]").innerText();
    assert.match(status, /^Marked:\s+slow_kernel/);
    await finish(page);
  });

  it("leads from a bundle's timeline to the rank of the job that it shows", async () => {
    bench.purlin("bundle", "create", "both", "late", "wide");
    const page = await site.open("/timeline?source=bundle:both&find=slow_kernel");
    const [{ Job: shown }] = site.rows("timeline", "timeline", "bundle:both");
    const href = await page.getByRole("link", { name: "Only this dispatch" }).getAttribute("href");
    assert.equal(new URLSearchParams(href.split("?")[1]).get("member"), shown);
    await finish(page);
  });

  it("gives a kernel trace its streams, and says that its ranks cannot be aligned", async () => {
    const page = await bench.open(await bench.gui("bare"));
    await click(page, "link", "Timeline");
    assert.match(await page.locator("main").innerText(), /they cannot be aligned/);
    assert.equal(await page.locator(".timeline abbr").count(), 2);
    await click(page, "button", /^Rank 1/);
    assert.match(await page.locator('[data-row="1.1"]').innerText(), /stream/);
    await finish(page);
  });

  it("says when a view cannot be had, and tries again", async () => {
    const page = await open("dense");
    await page.route(/rows=/, (route) => route.abort());
    await press(page, "+", "+");
    assert.match(await page.locator("main").innerText(), /cannot be reached/);
    await page.unroute(/rows=/);
    await click(page, "button", "Try again");
    assert.doesNotMatch(await page.locator("main").innerText(), /cannot be reached/);
    await page.context().close();
  });

  it("is in the file of diagnose, which asks nothing of the network", async () => {
    bench.purlin("diagnose", "late", "--output-format", "html", "--output-name", "late");
    const page = await bench.open(pathToFileURL(join(bench.folder, "late.html")).href);
    const requests = [];
    page.on("request", (request) => requests.push(request.url()));
    await click(page, "link", "Timeline");
    assertOnPath(await columnsIn(page, "2.path", "bad"));
    await page.mouse.click(...(await pointOf(page, "2", 0.6)));
    await settled(page);
    assert.equal(await heading(page), "slow_kernel");
    await press(page, "l");
    assert.match(await details(page).innerText(), /hipLaunchKernel[^]*It launched\s+slow_kernel/);
    assert.deepEqual(requests, []);
    await finish(page);
  });
});
