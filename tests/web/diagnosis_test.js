// A job's diagnosis, and the views that it leads to, on a real server and in files.
import assert from "node:assert/strict";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { executablePath, finish, go, settled, Workbench } from "./browser.js";
import { writeCounterJob } from "./inputs.js";
import { writeManyStacks, writeServing, writeTraining } from "./step_inputs.js";

const KERNEL = `gemm<img src=x onerror=alert(1)>, a=b ${"Long".repeat(150)}`;

describe("the diagnosis", { skip: !executablePath && "Chromium is not installed" }, () => {
  const bench = new Workbench();
  let site;
  const open = (hash, options) => bench.open(`${site}&${hash}`, options);
  const text = (page, selector = "main") => page.locator(selector).first().innerText();
  const tab = (page) => text(page, ".tabs [aria-current]");
  const finding = (page, cause) => page.locator(`.finding[data-cause="${cause}"]`).first();
  const follow = async (page, within, name) => {
    await within.getByRole("link", { name }).first().click();
    await settled(page);
  };
  const back = async (page) => {
    await page.goBack();
    await settled(page);
  };
  const enter = async (page, label, value) => {
    await page.getByLabel(label).fill(value);
    await page.keyboard.press("Enter");
    await settled(page);
  };
  const table = (id, ...command) =>
    JSON.parse(bench.purlin(...command, "--output-format", "json")).tables.find(
      (each) => each.id === id,
    ).rows;
  const file = (...command) => {
    bench.purlin(...command, "--output-format", "html", "--output-name", "out");
    return bench.open(pathToFileURL(join(bench.folder, "out.html")).href, { offline: true });
  };
  const tabs = (page) => page.locator(".tabs a").allInnerTexts();
  /** The browser logs each request that the server turns down. */
  const expectRefusals = (page) => {
    page.problems = page.problems.filter((problem) => !/status of 400/.test(problem));
  };

  const serve = async (folder, ...flags) => {
    const [, server, url] = await bench.start(
      /gRPC on (\S+) and the page on (\S+)\n/,
      ...[
        "serve",
        "--data-dir",
        folder,
        "--grpc",
        "127.0.0.1:0",
        "--http",
        "127.0.0.1:0",
        ...flags,
      ],
    );
    const token = readFileSync(join(bench.folder, folder, "admin.token"), "utf8").trim();
    return { server, token, site: `${url}#token=${token}` };
  };

  before(async () => {
    const started = await serve("store");
    site = started.site;
    Object.assign(bench.environment, {
      PURLIN_SERVER: started.server,
      PURLIN_TOKEN: started.token,
    });
    for (const job of [
      writeTraining(bench, "train", { kernel: KERNEL }),
      writeTraining(bench, "starved", { kernel: KERNEL, inputMs: 12 }),
      writeTraining(bench, "unmarked", { marked: false }),
      writeServing(bench, "serve"),
      writeCounterJob(bench, "counters"),
    ])
      bench.purlin("push", job, "--job", job, "--wait");
    bench.purlin("bundle", "create", "pair", "train", "starved");
  });
  after(() => bench.close());

  it("opens a job on the answer, the critical path and the gains", async () => {
    const page = await open("/jobs");
    await follow(page, page, /^train$/);
    assert.equal(await tab(page), "Diagnosis");
    const findings = table("findings", "diagnose", "job:train");
    assert.equal(await text(page, ".verdict h2"), findings[0].Title);
    assert.match(await text(page, ".verdict"), /Gains do not add[^]*14\.1 ms[^]*Replay error\s+0%/);
    const bar = await page.locator(".path-bar").boundingBox();
    for (const [kind, ms] of Object.entries({ kernels: 10.1, input: 3, communication: 1 })) {
      const { width } = await page.locator(`[data-kind="${kind}"]`).boundingBox();
      assert.ok(Math.abs(width / bar.width - ms / 14.14) < 0.01, kind);
    }
    assert.deepEqual(
      await page.locator(".finding-name code").allInnerTexts(),
      findings.map((row) => row.Cause),
    );
    assert.match(
      await finding(page, "straggler").innerText(),
      /^Rank 2 holds the others up[^]*−6\.00 ms[^]*How it was seen[^]*What to try/,
    );
    assert.match(await text(page, ".together"), /not the sum/);
    await back(page);
    assert.match(page.url(), /#\/jobs$/);
    await finish(page);
  });

  it("leads from each finding to its evidence", async () => {
    const page = await open("/job?source=job:train");
    await follow(page, finding(page, "straggler"), "Rank 2");
    assert.match(await text(page, ".selection .applied"), /Rank 2/);
    // One rank alone would have another diagnosis, and a wrong one.
    await follow(page, page, "Diagnosis");
    assert.match(await text(page, ".selection .unapplied"), /Rank 2/);
    assert.match(await text(page, ".step-figures"), /4 ranks/);

    await follow(page, finding(page, "kernel"), /^Kernel gemm/);
    assert.equal(await tab(page), "Overview");
    assert.equal(await page.locator(".applied .selected").getAttribute("title"), KERNEL);
    await back(page);
    await follow(page, finding(page, "kernel"), "Module Linear_1");
    assert.deepEqual(await page.locator(".flame .match").allInnerTexts(), ["Linear_1"]);
    await back(page);
    await follow(page, finding(page, "kernel"), /^Call stack/);
    assert.deepEqual(await page.locator(".flame .match").allInnerTexts(), ["forward · net.py(7)"]);
    await back(page);
    await finding(page, "kernel").getByText("This shape's rates").click();
    await settled(page);
    assert.match(await text(page, '[data-table="simulated"]'), /aten::mm\s+bf16 4096x4096x4096/);

    await finding(page, "communication").locator("summary").first().press("Enter");
    await finding(page, "communication").getByText("The collectives").click();
    await settled(page);
    assert.match(await text(page, '[data-table="nccl_summary_implicit_sync"]'), /allreduce/);
    await follow(page, finding(page, "sync"), "Timeline");
    assert.equal(await tab(page), "Timeline");
    assert.match(await text(page), /aten::item/);
    await back(page);
    await follow(page, finding(page, "straggler"), "Jobs with this cause");
    const jobs = await text(page, '[data-table="jobs"]');
    assert.ok(jobs.includes("starved") && !jobs.includes("counters"), jobs);
    assert.match(await text(page), /the diagnosis that is stored with each job/);
    await finish(page);
  });

  it("opens counters, and links that carry a filter, on the kernels", async () => {
    const page = await open("/job?source=job:counters");
    assert.equal(await tab(page), "Overview");
    await follow(page, page, "Diagnosis");
    assert.match(await text(page, ".limits"), /no host calls/);
    for (const [name, flag] of [
      ["Modules", "with_stack=True"],
      ["Memory", "profile_memory=True"],
    ]) {
      await follow(page, page.locator(".tabs"), name);
      assert.equal(await text(page, ".state code"), flag);
    }
    await go(page, "#/job?source=job:train&rank=1");
    assert.equal(await tab(page), "Overview");
    await finish(page);
  });

  it("does not call a recording a step, and takes the name of one", async () => {
    const page = await open("/job?source=job:unmarked");
    assert.match(await text(page, ".step-figures"), /^Recording\s+5\d\.\d ms/);
    await enter(page, "Steps are the ranges named", "timestep");
    assert.match(await text(page, ".step-figures"), /^Step\s+14\.1 ms/);
    await follow(page, finding(page, "kernel"), "What if it were faster?");
    assert.match(await text(page, ".verdict"), /It took 14\.1 ms/);
    for (const [name, group] of [
      ["Overview", "unapplied"],
      ["Timeline", "applied"],
      ["Operators", "applied"],
      ["Diagnosis", "applied"],
    ]) {
      await follow(page, page.locator(".tabs"), name);
      assert.match(await text(page, `.selection .${group}`), /Steps named\s+timestep/);
    }
    assert.match(await text(page, ".step-figures"), /^Step\s+14\.1 ms/);
    await finish(page);

    const saved = await file("diagnose", "unmarked", "--step-range", "timestep");
    assert.match(await text(saved, ".selection"), /made with\s+Steps named\s+timestep/);
    await finish(saved);
  });

  it("lists a bundle's jobs, and opens one", async () => {
    const page = await open("/job?source=bundle:pair");
    assert.match(await text(page, '[data-table="step"]'), /starved[^\n]*\s+findings\s+input: /);
    await follow(page, page, "starved");
    assert.equal(await text(page, ".verdict h2"), "The step waits for its data");
    await finish(page);
  });

  it("waits for a job that is still arriving", async () => {
    const deliver = (rank) => {
      const folder = join(bench.folder, `capture/slurm-41.0.0.${rank}`);
      mkdirSync(folder, { recursive: true });
      copyFileSync(join(bench.folder, `train/rank${rank}.json`), join(folder, "trace.json"));
      const job = "JOB_NAME=late JOB_ID=41 STEP_ID=0 CLUSTER_NAME=test STEP_NUM_TASKS=4";
      const variables = `${job} PROCID=${rank}`.split(" ").map((each) => `SLURM_${each}\n`);
      writeFileSync(join(folder, ".purlin-env"), variables.join(""));
      writeFileSync(join(folder, ".purlin-done"), "");
      bench.purlin(
        "agent",
        "--capture-dir",
        "capture",
        "--spool",
        "spool",
        "--settle",
        0,
        "--once",
      );
    };
    deliver(0);
    const page = await open("/job?source=job:late-41.0@test");
    assert.match(await text(page), /still arriving/);
    [1, 2, 3].forEach(deliver);
    await page.getByText("Rank 2 holds the others up").waitFor();
    await finish(page);
  });

  it("keeps the diagnosis of a job whose shards were dropped, and no link to them", async () => {
    const old = await serve("old", "--retain-shards", "1s", "--clean-up-every", "1s");
    const access = ["--server", old.server, "--token-file", "old/admin.token"];
    for (const job of ["counters", "train"])
      bench.purlin("push", job, "--job", job, "--wait", ...access);
    while (table("jobs", "jobs", ...access).some((job) => job.Shards_Dropped === null))
      await sleep(300);
    const page = await bench.open(`${old.site}&/job?source=job:train`);
    assert.match(await text(page, ".limits"), /dropped this job's shards/);
    assert.deepEqual(await finding(page, "straggler").getByRole("link").allInnerTexts(), [
      "All ranks",
      "Jobs on node1",
      "Jobs with this cause",
    ]);
    await follow(page, page, "All ranks");
    assert.equal(await page.locator(".heat-map .rank").count(), 4);
    await go(page, "#/job?source=job:counters");
    assert.equal(await tab(page), "Ranks");
    await finish(page);
  });

  it("diagnoses each phase of a server", async () => {
    const page = await open("/job?source=job:serve");
    assert.match(
      await text(page, '[data-table="phases"]'),
      /prefill[^]*healthy[^]*decode[^]*host: schedule/,
    );
    await follow(page, page, "decode");
    assert.match(await text(page, ".verdict"), /^The GPU waits for host code[^]*Step\s+4\.\d\d ms/);
    await page.getByRole("radio", { name: "prefill" }).check();
    await page.reload();
    await settled(page);
    assert.match(await text(page, ".verdict"), /healthy[^]*Step\s+20\.0 ms/);
    await finish(page);
  });

  it("forecasts the step, and keeps the changes in the link", async () => {
    const page = await open("/what-if?source=job:train");
    assert.match(await text(page), /Nothing is changed yet/);
    await page.getByLabel(/^Speed up gemm/).press("Space");
    await settled(page);
    assert.match(await text(page, ".verdict"), /about 9\.\d\d ms[^]*not a measurement[^]*no range/);
    await enter(page, /^Speed of gemm/, "5");
    await enter(page, "Speed of the links", "0.5");
    assert.match(await text(page, ".verdict h2"), /about 7\.\d\d ms/);
    await page.getByRole("combobox").selectOption("MI355X");
    await page.reload();
    await settled(page);
    const flags = ["--to", "MI355X", "--network", 0.5, "--speed-up", `${KERNEL}=5`];
    const [step] = table("forecast_step", "forecast", "job:train", ...flags);
    const [forecast, low, high] = ["Forecast", "Low", "High"].map((name) =>
      step[`${name}_Step(ms)`].toFixed(2),
    );
    assert.match(
      await text(page, ".verdict"),
      new RegExp(`${forecast} ms on MI355X\\s+The range is ${low} ms to ${high} ms`),
    );
    await enter(page, "Kernels whose full name contains", "absent");
    assert.match(await text(page), /No kernel's name contains 'absent'/);
    await page.getByRole("button", { name: "Undo all" }).click();
    await page.getByText("Nothing is changed yet").waitFor();
    expectRefusals(page);
    await finish(page);
  });

  it("says which other kernels a ticked one's speed holds for", async () => {
    const page = await bench.open(
      await bench.gui(writeTraining(bench, "alike", { kernel: "scale_rows" })),
    );
    await follow(page, page, "What if");
    await page.getByLabel("Speed up scale", { exact: true }).press("Space");
    await settled(page);
    assert.match(await text(page), /scale also holds for 1 other kernel[^.]*: scale_rows\./);
    await finish(page);
  });

  it("walks, zooms and searches a flame graph of 33,000 frames", async () => {
    const page = await file("report", writeManyStacks(bench, "stacks"));
    await follow(page, finding(page, "launch"), "Operator aten::mul");
    assert.equal(await text(page, ".tree mark"), "aten::mul");
    await follow(page, page, "Modules");
    const frames = page.locator(".flame-rows button");
    assert.equal(await frames.count(), 1 + 30 * 12);
    await frames.first().focus();
    for (const key of ["ArrowDown", "ArrowRight", "Enter"]) await page.keyboard.press(key);
    assert.equal(await text(page, ".flame-detail"), "2.00 ms, 3.33% main.py(1): part1");
    assert.equal(await frames.count(), 1 + 100 * 11);
    await page.keyboard.press("Escape");
    assert.match(await text(page, ".flame-detail"), /100% all kernels/);
    await page.getByLabel("Search call stacks").fill("LEAF7_99");
    assert.match(await text(page, ".flame [role=status]"), /^1 match: 10\.0 µs/);
    await page.getByRole("button", { name: "Zoom to the largest" }).click();
    assert.equal(await page.locator(".flame .match").count(), 11);
    await finish(page);
  });

  it("shows PyTorch's own functions on request, and each rank's memory", async () => {
    const page = await open("/modules?source=job:train");
    const linear = page.getByRole("button", { name: "forward · linear.py(9)" });
    assert.equal(await linear.count(), 0);
    await page.getByRole("radio", { name: "all" }).check();
    await linear.waitFor();
    await follow(page, page, "Memory");
    assert.match(
      await text(page, ".figures"),
      /5\.00 GB\s+on rank 3[^]*2\.00 GB\s+on rank 0[^]*8\.00 GB\s+on 4 GPUs/,
    );
    await finish(page);
  });

  it("shows a comparison by cause", async () => {
    const page = await open("/compare?source=job:train&source=job:starved");
    const [was, is] = await Promise.all(
      (await page.locator('[data-kind="input"]').all()).map((part) => part.boundingBox()),
    );
    assert.ok(Math.abs(is.width / was.width - 4) < 0.05);
    assert.match(await text(page, '[data-table="causes"] tbody tr'), /^input[^]*grew[^]*\+9\.00/);
    await finish(page);
  });

  it("fits a narrow window, with names as text", async () => {
    const page = await open("/jobs", { viewport: { width: 400, height: 800 } });
    const speedUp = `speed-up=${encodeURIComponent(KERNEL)}=2`;
    for (const view of ["diagnosis?", `what-if?${speedUp}&`, "modules?", "memory?"]) {
      await go(page, `#/${view}source=job:train`);
      assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= 400, view);
      assert.equal(await page.locator("img").count(), 0);
    }
    await finish(page);
  });

  it("is in the files of diagnose and report, and on the page of --gui", async () => {
    let page = await file("diagnose", "train");
    assert.deepEqual(await tabs(page), ["Diagnosis", "Timeline"]);
    assert.deepEqual(await finding(page, "kernel").getByRole("link").allInnerTexts(), ["Timeline"]);
    await follow(page, finding(page, "straggler"), "Timeline");
    assert.equal(await tab(page), "Timeline");
    await finish(page);

    page = await file("report", "train");
    assert.deepEqual(await tabs(page), ["Diagnosis", "Timeline", "Operators", "Modules", "Memory"]);
    await follow(page, finding(page, "kernel"), "Module Linear_1");
    assert.equal(await tab(page), "Modules");
    await finish(page);

    page = await file("report", "serve");
    assert.match(await text(page, '[data-table="phases"]'), /decode/);
    await finish(page);

    page = await file("diagnose", "bundle:pair");
    await follow(page, page, "starved");
    assert.equal(await text(page, ".verdict h2"), "The step waits for its data");
    // The file has the timeline of its first job alone.
    const [{ Job: first }] = table("timeline", "timeline", "bundle:pair");
    for (const job of ["train", "starved"]) {
      await go(page, `#/diagnosis?job=${job}`);
      const links = await page.locator('.findings a[href^="#/timeline"]').count();
      assert.equal(links > 0, job === first, job);
    }
    await finish(page);

    page = await bench.open(await bench.gui("train"));
    assert.equal(await tab(page), "Diagnosis");
    assert.equal(await page.getByText("Jobs with this cause").count(), 0);
    await finish(page);
  });
});
