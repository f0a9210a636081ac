// Every view of a populated server, driven as a person would.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, describe, it } from "node:test";
import { executablePath, finish, go, rows, settled, text, Workbench } from "./browser.js";
import { writeCounterJob, writeTrace } from "./inputs.js";

describe("the site", { skip: !executablePath && "Chromium is not installed" }, () => {
  const bench = new Workbench();
  let site;
  const open = (hash) => bench.open(`${site.url}#token=${site.token}&${hash}`);
  const type = async (page, key, value) => {
    await page.locator(`[data-key="${key}"]`).fill(value);
    await page.keyboard.press("Enter");
    await settled(page);
  };
  const click = async (page, role, name) => {
    await page
      .getByRole(role, { name, exact: typeof name === "string" })
      .first()
      .click();
    await settled(page);
  };

  before(async () => {
    site = await bench.demo();
    bench.purlin(
      "push",
      writeTrace(bench, "trace"),
      "--job",
      "trace",
      "--wait",
      "--expected-ranks",
      3,
    );
    bench.purlin(
      "push",
      writeCounterJob(bench, "counters"),
      "--job",
      "counters",
      "--wait",
      "--team",
      "default",
    );
    bench.purlin("push", "counters", "--job", "theirs", "--wait", "--team", "physics");
  });
  after(() => bench.close());

  it("asks for a token, refuses a wrong one, and signs out", async () => {
    const page = await bench.open(`${site.url}#/fleet`);
    await page.getByLabel("Token").fill("wrong");
    await page.keyboard.press("Enter");
    await page.getByText("not valid here").waitFor();
    assert.match(page.problems.splice(0).join(), /^([^,]*401[^,]*,?)+$/);
    await page.getByLabel("Token").fill(site.token);
    await page.keyboard.press("Enter");
    await page.getByText("GPU hours by kernel").waitFor();
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.getByLabel("Token").waitFor();
    await page.reload();
    assert.match(await text(page), /^Sign in/);
    await finish(page);
  });

  it("finds, sorts, exports, compares and bundles jobs", async () => {
    const page = await open("/");
    assert.doesNotMatch(page.url(), /token/);
    assert.match(await rows(page, "jobs").filter({ hasText: "trace" }).innerText(), /2 of 3/);
    await type(page, "search", "large compiler=19");
    assert.equal(await rows(page, "jobs").count(), 6);
    assert.equal(await page.evaluate(() => document.activeElement.dataset.key), "search");
    await click(page, "button", "Job");
    assert.match(await rows(page, "jobs").first().innerText(), /large-09/);
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      click(page, "button", "CSV"),
    ]);
    assert.match(
      readFileSync(await download.path(), "utf8"),
      /^\ufeffJob,Team,State.*\nsynthetic-large-09,default,done,16/,
    );
    await type(page, "search", "no such job");
    await click(page, "button", "Clear the filters");

    await type(page, "label", "data=synthetic");
    for (const name of ["after", "before"]) await page.getByLabel(`Pick synthetic-${name}`).check();
    await click(page, "button", "Compare");
    assert.match(await text(page), /synthetic-after takes [\d.]+% longer/);
    assert.match(
      await rows(page, "changes").first().innerText(),
      /ComputeFluxes[^]*slower[^]*scratch bytes 0 → 96/,
    );
    assert.equal(await page.locator('[aria-label="The change in parts"] canvas').count(), 1);
    await click(page, "button", "⇄ Reverse");
    assert.match(await text(page), /synthetic-before takes [\d.]+% less time/);

    await go(page, "#/jobs?search=small-0");
    for (const night of ["01", "02"])
      await page.getByLabel(`Pick synthetic-small-${night}`).check();
    await click(page, "button", "Bundle…");
    await page.getByLabel("Name").fill("pair");
    await click(page, "button", "Create");
    await page.getByRole("heading", { name: "bundle:pair" }).waitFor();
    await finish(page);
  });

  it("shows a job's metrics, filtered, normalised and against a baseline", async () => {
    const page = await open("/job?source=job:counters");
    assert.match(
      await text(page),
      /Verdict[^]*Top Kernels[^]*Dispatch List[^]*Launch Durations[^]*System Info[^]*Speed-of-Light[^]*Memory Chart[^]*Hardware blocks/,
    );
    const hitRate = () => rows(page, "2.1").filter({ hasText: "L2 Cache Hit Rate" });
    await type(page, "kernel", "flux");
    assert.match(await hitRate().locator(".near-peak").innerText(), /▲▲\s*95\.00/);
    await click(page, "link", /smooth/);
    assert.match(await hitRate().locator(".high").innerText(), /^▲\s*60\.00/);
    assert.match(
      await page.locator(".unit").filter({ hasText: /^L2/ }).innerText(),
      /Hit\s+60\.0%/,
    );
    await click(page, "button", "L2 Cache Hit Rate");
    assert.match(await page.locator("dialog").innerText(), /TCC_HIT_sum/);
    await page.keyboard.press("Escape");

    await page.locator('[data-block="10"] > summary').click();
    await page.locator('[data-block="18"] > summary').click();
    const valu = async () =>
      Number(
        (await rows(page, "10.1").first().locator("td").nth(2).innerText()).replaceAll(",", ""),
      );
    await page.locator('[data-block="10"] canvas').first().waitFor();
    await page.locator('[data-block="18"] canvas').first().waitFor();
    assert.equal(await valu(), 64000);
    const seen = new Set();
    for (const unit of ["per cycle", "per second", "per kernel", "per wave"]) {
      await page.getByLabel("Counts").selectOption({ label: unit });
      await settled(page);
      seen.add(await valu());
    }
    assert.equal(seen.size, 4);
    await page.reload();
    await settled(page);
    assert.equal(await valu(), 1000);

    await go(page, "#/job?source=job:counters");
    await type(page, "dispatch", "^[12]$");
    assert.equal(await rows(page, "0.2").count(), 4);
    await type(page, "rank", "1");
    await type(page, "gpu-id", "2");
    assert.equal(await rows(page, "0.2").count(), 2);
    await type(page, "kernel", "flux");
    await type(page, "baseline", "counters");
    await type(page, "baseline-kernel", "smooth");
    assert.match(await hitRate().innerText(), /60\.00\s+95\.00\s+\+58\.33/);
    await finish(page);
  });

  it("says why there is nothing to show", async () => {
    const page = await open("/roofline?source=job:trace");
    assert.match(await page.getByRole("alert").innerText(), /Nothing to show[^]*counters/);
    await go(page, "#/job?source=job:absent");
    assert.match(await page.getByRole("alert").innerText(), /no job named 'absent'/);
    await page.route("**/api/**", (route) => route.abort());
    await go(page, "#/health");
    assert.match(await page.getByRole("alert").innerText(), /cannot be reached/);
    await page.unroute("**/api/**");
    await click(page, "button", "Try again");
    assert.match(await text(page), /Short of ranks\s+1[^]*Arrivals[^]*trace/);
    assert.deepEqual(
      page.problems.splice(0).filter((problem) => !problem.startsWith("Failed to load resource")),
      [],
    );
    await finish(page);
  });

  it("shows operators, simulated times and a trace for Perfetto", async () => {
    const page = await open("/operators?source=job:trace");
    assert.match(await text(page), /Compute[^]*Idle[^]*Call Tree[^]*Could Be Won/);
    const before = await rows(page, "operator_tree").count();
    await click(page, "button", "aten::linear");
    assert.equal(await rows(page, "operator_tree").count(), before - 1);
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      click(page, "button", "Download for Perfetto"),
    ]);
    assert.equal(download.suggestedFilename(), "trace.pftrace");
    assert.match(readFileSync(await download.path(), "latin1"), /aten::linear/);
    await finish(page);
  });

  it("maps ranks by host", async () => {
    const page = await open("/ranks?source=job:synthetic-large-14");
    assert.equal(await page.locator(".heat-map .host").count(), 4);
    assert.match(
      await page.locator(".heat-map .straggler").getAttribute("title"),
      /^Rank 9: \+1[78]\.\d+%, slower hardware/,
    );
    assert.match(await text(page), /--exclude=node03/);
    await page.getByRole("radio", { name: "Work", exact: true }).check();
    await click(page, "link", "node03");
    assert.match(await text(page), /slower than its peers in 1 of 14/);
    assert.match(
      await page.locator(".heat-map .straggler").getAttribute("title"),
      /^Rank 9: 0\.00%/,
    );
    await finish(page);
  });

  it("draws history with its change points, and accepts one", async () => {
    const page = await open("/history");
    assert.match(await text(page), /ComputeFluxes.*slower in 2 series.*compiler: 18 → 19/);
    await type(page, "between", "compiler=18,compiler=19");
    assert.match(await text(page), /2 slower, 0 faster/);
    await click(page, "link", "synthetic-small");
    assert.equal(await page.locator(".chart canvas").count(), 2);
    assert.match(await rows(page, "regressions").innerText(), /synthetic-small-09/);
    await click(page, "button", "Accept…");
    await click(page, "button", "Accept");
    await page.getByText("No open regression").waitFor();
    await finish(page);
  });

  it("groups the fleet, opens another team's job, and changes theme", async () => {
    const page = await open("/fleet");
    assert.match(await rows(page, "top").first().innerText(), /ComputeFluxes/);
    await page.getByLabel("Group by").selectOption("team");
    await settled(page);
    assert.match((await rows(page, "top").allInnerTexts()).join(), /^default[^]*physics/);
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await click(page, "button", /Theme/);
    await click(page, "link", "Jobs");
    await click(page, "link", "theirs");
    await click(page, "link", "Ranks");
    await page.reload();
    await page.getByText("2 ranks by host").waitFor();
    assert.notEqual(await background(), light);
    await finish(page);
  });

  it("drives every control of the roofline, and restores them from the link", async () => {
    const page = await open("/roofline?source=job:synthetic-before");
    const plot = page.locator(".plot");
    const status = () => page.locator(".roofline [role=status]").innerText();
    const picture = () => page.locator(".plot canvas").evaluate((canvas) => canvas.toDataURL());
    const parameters = () => new URLSearchParams(page.url().split("?")[1]);
    const parameter = (name) => parameters().get(name);
    const chosenKernels = () => parameters().getAll("kernel-name").join("\n");
    const redraws = async (action) => {
      const old = await picture();
      await action();
      await page.waitForFunction(
        (data) => document.querySelector(".plot canvas").toDataURL() !== data,
        old,
      );
    };
    const radio = (name) => redraws(() => page.getByRole("radio", { name, exact: true }).check());
    const first = await picture();

    for (const level of ["L2", "vL1d", "LDS"]) await radio(level);
    assert.match(await status(), /^3 kernels/);
    await radio("All");
    await radio("HBM");
    await radio("Dispatches");
    assert.match(await status(), /^4,000 dispatches/);
    await radio("Kernels");
    await redraws(() => page.getByLabel("Data type").selectOption({ label: "FP64 matrix" }));
    assert.match(await status(), /^1 kernel shown/);
    await redraws(() => page.getByLabel("Data type").selectOption(""));
    await redraws(() => page.getByRole("slider").fill("60"));
    assert.match(await status(), /^2 kernels/);
    await redraws(() => page.getByRole("slider").fill("100"));

    const [kernels, roofs] = ["Kernels", "Roofs"].map((name) => page.getByRole("region", { name }));
    await redraws(() => kernels.getByRole("button", { name: /SparseMatVec/ }).click());
    assert.match(await status(), /^1 kernel shown.*■ L2/);
    await redraws(() =>
      kernels.getByRole("button", { name: /Reconstruct/ }).click({ modifiers: ["Control"] }),
    );
    await redraws(() => kernels.getByLabel(/Show .*PackHalo/).check());
    assert.match(chosenKernels(), /^[^\n]*SparseMatVec.*\n.*Reconstruct.*\n.*PackHalo.*$/);
    await redraws(() => roofs.getByRole("button", { name: /^L2/ }).click());
    await redraws(() => roofs.getByLabel("Show fma_f32").check());
    assert.equal(parameter("roofs"), "L2,fma_f32");
    const chosen = await picture();
    await page.reload();
    await settled(page);
    assert.equal(await picture(), chosen);
    for (const panel of [kernels, roofs])
      await redraws(() => panel.getByRole("button", { name: /^Reset/ }).click());
    assert.equal(await picture(), first);

    await plot.scrollIntoViewIfNeeded();
    const box = await plot.boundingBox();
    await page.mouse.move(box.x + 400, box.y + 100);
    await redraws(() => page.mouse.wheel(0, -200));
    await redraws(async () => {
      await page.mouse.down();
      await page.mouse.move(box.x + 300, box.y + 60, { steps: 3 });
      await page.mouse.up();
    });
    await page.waitForURL(/window=/);
    await redraws(() => page.mouse.dblclick(box.x + 100, box.y + 30));
    assert.equal(await picture(), first);
    for (const key of ["+", "ArrowLeft", "-", "0"]) await redraws(() => plot.press(key));
    assert.equal(await picture(), first);

    // The first kernel's point is the only thing in its colour.
    const [x, y] = await page.locator(".plot canvas").evaluate((canvas) => {
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      const at =
        data.findIndex(
          (red, i) =>
            i % 4 === 0 && Math.hypot(red - 0x2b, data[i + 1] - 0x6f, data[i + 2] - 0xd4) < 6,
        ) / 4;
      return [at % canvas.width, Math.floor(at / canvas.width) + 6];
    });
    await page.mouse.move(box.x + x, box.y + y);
    assert.match(
      await page.locator(".hover").innerText(),
      /ComputeFluxes[^]*runtime[^]*Intensity at HBM\s+16\.9[^]*Throughput[^]*roof[^]*Limiter[^]*HBM peak/,
    );
    await redraws(() => page.mouse.click(box.x + x, box.y + y));
    assert.match(chosenKernels(), /^.*ComputeFluxes.*$/);

    const [download] = await Promise.all([
      page.waitForEvent("download"),
      click(page, "button", "Save as PNG"),
    ]);
    assert.equal(readFileSync(await download.path(), "latin1").slice(1, 4), "PNG");
    await finish(page);
  });
});
