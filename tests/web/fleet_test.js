// The views of a whole server: every row leads somewhere, and what they change can be undone.
import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { executablePath, finish, go, rows, settled, text, Workbench } from "./browser.js";
import { click, serve, submit, type, writeSiteJobs } from "./fleet_inputs.js";

const LONG = `${"a-very-long-name_".repeat(14)}end`;
const COMMA = "flags=-O2, arch=native";

describe("the views of a server", { skip: !executablePath && "Chromium is not installed" }, () => {
  const bench = new Workbench();
  let site;
  const jobNames = (page) => rows(page, "jobs").locator("td:nth-child(2)").allInnerTexts();
  const choose = async (page, key, value) => {
    await page.locator(`[data-key="${key}"]`).selectOption(value);
    await settled(page);
  };
  const openNow = () =>
    site
      .rows("regressions", "regressions")
      .map((row) => row.Kernel_Name.split("(")[0])
      .sort();

  before(async () => {
    site = await serve(bench);
    writeSiteJobs(bench);
    const push = (folder, job, ...flags) =>
      bench.purlin("push", folder, "--job", job, "--wait", ...flags);
    const ofSeries = (day) => ["--label", "series=solver", "--time", `2025-01-${10 + day}`];
    for (let run = 0; run < 10; run++) {
      const rocm = `rocm=${run < 4 ? "6, old" : "7"}`;
      push(`run${run}`, `r${run}`, ...ofSeries(run), "--label", rocm, "--gpu-hours", 10);
    }
    for (let run = 0; run < 3; run++)
      push(`run${run}`, `r${run}`, ...ofSeries(run), "--team", "physics", "--gpu-hours", 7);
    push("lacking", "lacking", "--expected-ranks", 6);
    push("starved", "starved", "--gpu-hours", 300, "--label", "user=ann");
    push("starved", "hungry", "--gpu-hours", 30, "--label", "user=bo");
    push("fed", LONG, "--gpu-hours", 100, "--label", COMMA, "--label", `series=${LONG}`);
    bench.purlin("bundle", "create", "theirs", "r0=2", "r1", "--team", "physics");
  });
  after(() => bench.close());

  it("leads from a kernel of the fleet to its jobs, and on to that kernel in one", async () => {
    const page = await site.open("/fleet?team=physics");
    await click(rows(page, "top"), "link", /^restrict/);
    assert.deepEqual((await jobNames(page)).sort(), ["r0", "r1", "r2"]);
    await click(rows(page, "jobs").filter({ hasText: "r1" }), "link", /^restrict/);
    assert.match(page.url(), /overview\?source=job:r1&team=physics/);
    assert.match(await page.getByRole("group", { name: "Selection" }).innerText(), /restrict/);
    await click(rows(page, "0.1").filter({ hasText: "smooth" }), "link", "jobs");
    assert.equal(await rows(page, "jobs").count(), 14);
    await click(page, "button", /^Clear Kernel smooth/);
    assert.equal(await rows(page, "jobs").count(), 17);
    await finish(page);
  });

  it("shows the hours lost to each cause, and the jobs that lose them", async () => {
    const page = await site.open("/fleet");
    const [lost] = site.rows("top", "top", "--causes").filter((row) => row.Group === "input");
    const row = rows(page, "lost").filter({ hasText: "input" });
    assert.ok((await row.innerText()).includes(lost.GPU_Hours.toFixed(2)));
    await click(row, "link", "input");
    assert.deepEqual(await jobNames(page), ["starved", "hungry"]);
    const jobs = site.rows("jobs", "jobs", "--cause", "input");
    assert.ok(Math.abs(jobs[0].Lost_Hours + jobs[1].Lost_Hours - lost.GPU_Hours) < 1e-6);
    await finish(page);
  });

  it("leads from a team, a host, a GPU and a label to their jobs", async () => {
    const page = await site.open("/fleet?by=user");
    await click(rows(page, "top"), "link", "bo");
    assert.deepEqual(await jobNames(page), ["hungry"]);
    await go(page, "#/fleet?by=gpu&team=physics");
    await click(rows(page, "top"), "link", "MI300X");
    assert.equal(await rows(page, "jobs").count(), 3);
    await go(page, "#/jobs");
    await click(rows(page, "jobs"), "link", "physics");
    assert.equal(await rows(page, "jobs").count(), 3);
    await go(page, "#/ranks?source=job:lacking");
    await click(rows(page, "ranks"), "link", "node2");
    assert.deepEqual(await jobNames(page), ["lacking"]);
    await go(page, "#/overview?source=job:r2");
    await click(page.locator(".source-facts"), "link", "rocm=6, old");
    assert.deepEqual(await jobNames(page), ["r3", "r2", "r1", "r0"]);
    await finish(page);
  });

  it("takes a label with a comma as one label", async () => {
    const page = await site.open("/jobs");
    await type(page, "label", COMMA);
    assert.deepEqual(await jobNames(page), [LONG]);
    assert.deepEqual(await rows(page, "jobs").locator(".chips > span").allInnerTexts(), [
      COMMA,
      `series=${LONG}`,
    ]);
    await go(page, "#/history");
    await click(rows(page, "regressions"), "link", "6, old");
    assert.equal(await rows(page, "jobs").count(), 4);
    await finish(page);
  });

  it("filters jobs and the fleet by time", async () => {
    const page = await site.open("/jobs");
    await choose(page, "since", "7d");
    assert.equal(await rows(page, "jobs").count(), 4);
    await type(page, "date since", "2025-01-16");
    await type(page, "date until", "2025-01-18");
    assert.deepEqual(await jobNames(page), ["r7", "r6"]);
    await go(page, "#/fleet?since=2025-01-16&until=2025-01-18");
    assert.match(await text(page), /GPU hours\s+20\.0/);
    await click(rows(page, "top"), "link", /^flux/);
    assert.deepEqual((await jobNames(page)).sort(), ["r6", "r7"]);
    await finish(page);
  });

  it("accepts one regression of several, and undoes that", async () => {
    const page = await site.open("/history?series=solver&team=default");
    const accept = (kernel) =>
      click(rows(page, "regressions").filter({ hasText: kernel }), "button", "Accept…");
    const undo = async () => {
      await click(rows(page, "accepted"), "button", "Undo");
      await rows(page, "accepted").waitFor({ state: "detached" });
      await settled(page);
      assert.deepEqual(openNow(), ["flux", "restrict", "smooth"]);
    };
    await accept("smooth");
    assert.match(await page.getByRole("dialog").innerText(), /also closes 2 other regressions/);
    await submit(page, "Accept");
    assert.deepEqual(openNow(), ["flux", "restrict"]);
    assert.equal(await rows(page, "regressions").count(), 2);
    await undo();

    await accept("smooth");
    await page.getByLabel(/Everything up to r7/).check();
    await submit(page, "Accept");
    assert.deepEqual(openNow(), []);
    await undo();
    await finish(page);
  });

  it("still marks an open regression that a filter hides", async () => {
    const page = await site.open("/history?team=default");
    await choose(page, "since", "7d");
    const solver = () => rows(page, "series").filter({ hasText: "solver" });
    assert.match(await solver().innerText(), /3 regressions/);
    assert.doesNotMatch(await text(page), /No open regression/);
    await click(solver(), "link", "solver");
    await page.getByRole("img", { name: /^flux.*; first slow: r4$/ }).waitFor();
    assert.match(await rows(page, "regressions").first().innerText(), /before the chosen time/);
    await go(page, "#/history?team=default&since=2025-01-18&between=rocm=6,rocm=7");
    assert.match(await solver().innerText(), /3 regressions/);
    await go(page, "#/history?team=default&label=rocm=6, old");
    assert.match(await solver().innerText(), /none in these runs/);
    await finish(page);
  });

  it("keeps two teams' series, jobs and bundles apart", async () => {
    const page = await site.open("/history?series=solver");
    assert.deepEqual(await page.locator("h2.section").allInnerTexts(), [
      "Team default",
      "Team physics",
    ]);
    const runs = await page.locator('[data-table="history"] tbody').all();
    assert.deepEqual(await Promise.all(runs.map((each) => each.locator("tr").count())), [10, 3]);
    await choose(page, "team", "physics");
    assert.equal(await rows(page, "history").count(), 3);
    await type(page, "series", "");
    assert.match(await rows(page, "series").innerText(), /too few runs/);
    await click(page, "link", "Fleet");
    assert.match(await text(page), /GPU hours\s+21\.0/);
    await choose(page, "team", "");
    await choose(page, "by", "series");
    const both = await rows(page, "top").filter({ hasText: "solver" }).allInnerTexts();
    assert.match(both.join(), /default\s+100\.00.*physics\s+21\.00/s);
    await go(page, "#/jobs");
    await click(rows(page, "bundles").filter({ hasText: "physics" }), "link", "theirs");
    assert.match(await page.locator(".source-facts").innerText(), /r0 × 2/);
    await finish(page);
  });

  it("says which ranks are missing, and what to do", async () => {
    const page = await site.open("/jobs");
    await click(rows(page, "jobs"), "link", "3 of 6");
    assert.match(
      await rows(page, "missing_ranks").innerText(),
      /lacking\s+2-3, 5\s+Send their files with purlin push FOLDER --add --job lacking/,
    );
    await finish(page);
  });

  it("keeps ticks through a search, a reload and the way back", async () => {
    const page = await site.open("/jobs?team=default");
    await page.getByLabel("Pick r9").check();
    await type(page, "search", "r0");
    await page.getByLabel("Pick r0").check();
    await page.reload();
    await settled(page);
    await click(page, "button", "Compare");
    assert.match(await text(page), /job:r9 takes [\d.]+% longer than job:r0/);
    assert.match(await page.locator('[data-table="changes"]').innerText(), /trimmed means/);
    await page.goBack();
    await type(page, "search", "");
    assert.equal(await page.getByRole("checkbox", { checked: true }).count(), 2);
    await click(page, "button", /^Clear\s+r9/);
    assert.equal(await page.getByRole("checkbox", { checked: true }).count(), 1);
    await finish(page);
  });

  it("shows the plain mean where a comparison has trimmed a slow launch", async () => {
    bench.python(`
from pathlib import Path
from pytorch_files import Trace
for name, usual in (("cold", 100), ("colder", 150)):
    trace = Trace()
    for length in [4100] + 39 * [usual]:
        with trace.operator("aten::gelu"):
            trace.launch("gelu_kernel", length)
    Path(name).mkdir()
    Path(name, "trace.json").write_text(trace.text())
`);
    const page = await bench.open(await bench.gui("cold", "colder"));
    await click(page, "link", "Comparison");
    assert.match(await rows(page, "changes").innerText(), /100 µs\s+plain mean 200 µs/);
    await finish(page);
  });

  it("weighs, edits and removes a bundle", async () => {
    const page = await site.open("/jobs?team=default");
    const weights = () =>
      site.rows("members", "bundle", "show", "mix").map((row) => [row.Job, row.Weight]);
    for (const job of ["r0", "r1"]) await page.getByLabel(`Pick ${job}`).check();
    await click(page, "button", "Bundle…");
    await page.getByLabel("Name", { exact: true }).fill("mix");
    await page.getByLabel("Weight of r0").fill("1,5x");
    await click(page, "button", "Create");
    await page.getByText("the weight of 'r0' must be a number").waitFor();
    assert.match(page.problems.splice(0).join(), /^[^,]*400[^,]*$/);
    await page.getByLabel("Weight of r0").fill("2.5");
    await submit(page, "Create");
    assert.deepEqual(weights().flat(), ["r0", 2.5, "r1", 1]);

    await click(page, "button", "Edit…");
    await click(page, "button", "Take out r1");
    await page.getByLabel("Another job").fill("r2");
    await submit(page, "Save");
    assert.deepEqual(weights().flat(), ["r0", 2.5, "r2", 1]);

    await go(page, "#/jobs?team=default");
    await click(page, "button", "Edit mix");
    await page.getByRole("radio", { name: "GPU hours" }).check();
    await page.getByLabel("GPU hours of r2").fill("30");
    await submit(page, "Save");
    const [[, first], [, second]] = weights();
    assert.ok(Math.abs(second / first - 3) < 0.05);

    await click(page, "button", "Remove mix");
    await submit(page, "Remove");
    assert.deepEqual(site.rows("bundles", "bundle", "list", "--team", "default"), []);
    await finish(page);
  });

  it("offers a reader no change, and no other team", async () => {
    const reader = site.token("read", "physics");
    const page = await site.open("/jobs", reader);
    assert.equal(await rows(page, "bundles").count(), 1);
    assert.equal(await page.locator('[data-key="team"]').count(), 0);
    assert.equal(await page.getByRole("button", { name: /Bundle…|Edit|Remove/ }).count(), 0);
    await click(page, "link", "Capture");
    assert.equal(await page.getByRole("button", { name: "Capture" }).count(), 0);
    await finish(page);
    const other = await site.open("/history", site.token("read"));
    assert.equal(await rows(other, "regressions").count(), 3);
    assert.equal(await other.getByRole("button", { name: /Accept/ }).count(), 0);
    await finish(other);
  });

  it("answers SQL about the server and about a job, from a link", async () => {
    const page = await site.open("/sql");
    await page
      .getByLabel("One SELECT")
      .fill(
        "SELECT team, job, kernel\nFROM kernels WHERE kernel LIKE 'norm%' AND job = 'r1' -- #&+",
      );
    await page.keyboard.press("Control+Enter");
    await settled(page);
    const again = await site.open(page.url().split("#")[1]);
    await click(rows(again, "sql").filter({ hasText: "physics" }), "link", /^norm/);
    assert.match(again.url(), /source=job:r1&team=physics&kernel-name=norm/);
    await finish(again);

    for (const address of ["#/sql", "#/job-sql?source=job:starved"]) {
      await go(page, address);
      for (let index = 1; index <= 4; index++) {
        await page.getByLabel("Examples").selectOption({ index });
        await settled(page);
        assert.equal(await page.locator('[data-table="sql"]').count(), 1);
      }
    }
    const count = encodeURIComponent("SELECT COUNT(*) FROM ranks");
    await go(page, `#/job-sql?source=job:lacking&query=${count}`);
    assert.equal(await rows(page, "sql").innerText(), "3");
    await type(page, "rank", "4");
    assert.equal(await rows(page, "sql").innerText(), "1");
    await go(page, "#/sql?query=DELETE FROM jobs");
    await page.getByRole("alert").waitFor();
    assert.match(page.problems.splice(0).join(), /^[^,]*400[^,]*$/);
    await finish(page);
  });

  it("fits long names into a narrow window", async () => {
    const page = await site.open("/jobs", undefined, { viewport: { width: 400, height: 800 } });
    await page.getByLabel(`Pick ${LONG}`).check();
    const views = ["jobs", "history", "fleet?by=job", "health", "sql", "capture"].concat(
      `history?series=${LONG}`,
      `job?source=job:${LONG}`,
      `compare?source=job:${LONG}&source=job:starved`,
    );
    for (const view of views) {
      await go(page, `#/${view}`);
      const tooWide = await page.evaluate(() =>
        [document.documentElement, ...document.querySelectorAll(".long, td .name, .chips > span")]
          .filter((each) => each.scrollWidth > each.clientWidth || each.offsetWidth > innerWidth)
          .map((each) => each.className || each.tagName),
      );
      assert.deepEqual(tooWide, [], view);
    }
    await finish(page);
  });
});
