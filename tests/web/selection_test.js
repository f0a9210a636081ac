// What is selected in a job stays the same thing, shows on every view, and follows the user.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { pathToFileURL } from "node:url";
import { executablePath, finish, go, rows, settled, text, Workbench } from "./browser.js";
import { GEMM, writeMarkedJob, writeMixedJob, writeNestedTrace } from "./selection_inputs.js";

const SHOWN_GEMM = "GEMM bf16 NN 256x224x64 [Tensile]";

const column = (page, id, index) =>
  rows(page, id)
    .locator(`td:nth-child(${index + 1})`)
    .allInnerTexts();
const chips = (page, kind = "applied") =>
  page.locator(`.selection .${kind} .selected > span`).allInnerTexts();
const ticked = (page) =>
  rows(page, "0.1")
    .filter({ has: page.locator(":checked") })
    .locator(".name")
    .allInnerTexts();
const hitRate = (page) => rows(page, "2.1").filter({ hasText: "L2 Cache Hit Rate" }).innerText();
const readings = (page) => page.locator('[data-table="roofline_reading"] summary').allInnerTexts();
const kernelList = (page) => page.getByRole("region", { name: "Kernels" });

async function type(page, key, value) {
  await page.locator(`[data-key="${key}"]`).fill(value);
  await page.keyboard.press("Enter");
  await settled(page);
  await settled(page); // a kernel's number takes a second step
}

async function click(page, role, name, options) {
  await page
    .getByRole(role, { name, exact: typeof name === "string" })
    .first()
    .click(options);
  await settled(page);
}

/** Chromium logs each request that the server refuses. */
async function refusal(page) {
  const message = await page.getByRole("alert").innerText();
  page.problems = page.problems.filter((each) => !each.startsWith("Failed to load resource"));
  return message;
}

describe("the selection", { skip: !executablePath && "Chromium is not installed" }, () => {
  const bench = new Workbench();
  let site;
  const open = (hash) => bench.open(`${site.url}#token=${site.token}&${hash}`);
  const saved = (...command) => {
    bench.purlin(...command, "--output-format", "html", "--output-name", "out");
    return bench.open(pathToFileURL(join(bench.folder, "out.html")).href);
  };

  before(async () => {
    const [, server, url] = await bench.start(
      /gRPC on (\S+) and the page on (\S+)\n/,
      ...["serve", "--data-dir", "store", "--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"],
    );
    const token = bench
      .purlin(
        "token",
        "create",
        "--role",
        "write",
        "--server",
        server,
        "--token-file",
        "store/admin.token",
      )
      .trim();
    Object.assign(bench.environment, { PURLIN_SERVER: server, PURLIN_TOKEN: token });
    site = { url, token };
    for (const [job, folder] of Object.entries({
      mixed: writeMixedJob(bench, "before/input"),
      twin: "before/input",
      slow: writeMixedJob(bench, "after/input", 2),
      marked: writeMarkedJob(bench, "marked"),
      nested: writeNestedTrace(bench, "nested"),
    }))
      bench.purlin("push", folder, "--job", job, "--wait");
    bench.purlin("bundle", "create", "both", "mixed", "slow");
  });
  after(() => bench.close());

  it("keeps a kernel while other filters change its number", async () => {
    const page = await open("/overview?source=job:mixed");
    await click(page, "link", "add");
    await type(page, "dispatch", "2-16");
    await type(page, "rank", "1");
    assert.deepEqual(await ticked(page), ["add"]);
    assert.match(await hitRate(page), /95\.00/);

    // A number means the row that has it now.
    await type(page, "kernel", "0");
    await type(page, "rank", "0");
    assert.deepEqual(await chips(page), ["Rank 0", "Kernel add_bias", "Dispatches 2-16"]);
    assert.match(await hitRate(page), /60\.00/);

    await type(page, "dispatch", "3-5");
    assert.match(await refusal(page), /no launch of add_bias/);
    await click(page, "button", "Clear Kernel add_bias");
    assert.equal(await rows(page, "0.1").count(), 3);
    await finish(page);
  });

  it("keeps an isolated kernel over a rank, a reload and the tabs, with its own reading", async () => {
    const page = await open("/roofline?source=job:mixed&rank=0");
    await kernelList(page)
      .getByRole("button", { name: /add_bias/ })
      .click();
    await type(page, "rank", "1");
    assert.deepEqual(await readings(page), ["add_bias"]);
    await kernelList(page)
      .getByRole("button", { name: /smooth_11/ })
      .click();
    await page.reload();
    await settled(page);
    assert.deepEqual(await readings(page), ["smooth_11"]);
    assert.doesNotMatch(await text(page), /Showing \d+ of|--sig/);

    await kernelList(page)
      .getByRole("button", { name: /smooth_3/ })
      .click();
    await click(page, "link", "Operators");
    assert.deepEqual(await chips(page), ["Rank 1"]);
    assert.deepEqual(await chips(page, "unapplied"), ["Kernel smooth_3"]);
    await click(page, "link", "Overview");
    assert.deepEqual(await ticked(page), ["smooth_3"]);
    await finish(page);
  });

  it("leaves a kernel out of the roofline without choosing the others", async () => {
    const page = await open("/roofline?source=job:mixed");
    await kernelList(page).getByLabel("Show add", { exact: true }).uncheck();
    await page.getByText("14 kernels shown").waitFor();
    assert.deepEqual(await chips(page), []);
    await finish(page);
  });

  it("carries a rank from its square to every tab, and in a bundle its job too", async () => {
    const page = await open("/ranks?source=bundle:both");
    await page
      .locator(".host")
      .filter({ hasText: "slow" })
      .getByRole("link", { name: /^Rank 1/ })
      .click();
    await settled(page);
    assert.deepEqual(await chips(page), ["Job slow", "Rank 1"]);
    const add = () =>
      rows(page, "0.1")
        .filter({ has: page.getByTitle("add", { exact: true }) })
        .innerText();
    const inBundle = await add();
    await click(page, "link", "Roofline");
    await page.getByRole("radio", { name: "Dispatches" }).check();
    await page.getByText("45 dispatches shown").waitFor();
    await click(page, "link", "Ranks");
    assert.deepEqual(await page.locator(".heat-map .rank").allInnerTexts(), ["0", "1"]);
    assert.equal(await page.locator(".heat-map [aria-current]").innerText(), "1");
    await go(page, "#/overview?source=job:slow&rank=1");
    assert.equal(await add(), inBundle);
    await finish(page);
  });

  it("states a file's filters", async () => {
    for (const [command, stated] of [
      [
        ["analyze", "before/input", "-k", 14, "-d", 3, "-", 20],
        [`Kernel ${SHOWN_GEMM}`, "Dispatches 3 - 20"],
      ],
      [
        ["roofline", "before/input", "--rank", 1, "-k", "bias"],
        ["Rank 1", "Kernels matching bias"],
      ],
      [
        ["compare", "before/input", "after/input", "--rank", 0, "--rank", 1],
        ["Rank in before/input 0", "Rank in after/input 1"],
      ],
    ]) {
      const page = await saved(...command);
      assert.deepEqual(await chips(page), stated);
      assert.equal(await page.locator(".selection button").count(), 0);
      await finish(page);
    }
  });

  it("keeps the filters of --gui, and tells sources of one name apart", async () => {
    let page = await bench.open(await bench.gui("marked", "--torch-operator", "*copy*"));
    await rows(page, "0.1").first().waitFor();
    assert.deepEqual(await chips(page), ["PyTorch operator *copy*"]);
    assert.deepEqual(await ticked(page), ["copy_kernel"]);
    await finish(page);

    page = await bench.open(await bench.gui("before/input", "after/input", "-k", 2, 3));
    await rows(page, "0.1").first().waitFor();
    assert.deepEqual(await ticked(page), ["smooth_0", "smooth_1"]);
    assert.match(await text(page), /this job, after\/input[^]*the baseline, before\/input/);
    await click(page, "link", "before/input");
    await page.getByRole("heading", { name: "Top Kernels", exact: true }).waitFor();
    assert.deepEqual(await chips(page), ["Kernel smooth_0", "Kernel smooth_1"]);
    await finish(page);
  });

  it("finds a kernel by the name on the screen", async () => {
    const page = await open("/overview?source=job:mixed");
    await page.getByLabel("Search Top Kernels").fill("gemm BF16");
    assert.deepEqual(await rows(page, "0.1").locator(".name").allInnerTexts(), [SHOWN_GEMM]);
    await type(page, "kernel", "GEMM bf16");
    assert.match(await hitRate(page), /25\.00/);
    await click(page, "link", "Roofline");
    assert.deepEqual(await readings(page), [SHOWN_GEMM]);
    await page.getByLabel("Search Kernels").fill("GEMM bf16");
    assert.deepEqual(
      await kernelList(page)
        .locator("li button")
        .evaluateAll((all) => all.map((each) => each.title)),
      [GEMM],
    );
    await finish(page);
  });

  it("reads lists as they were typed, or says why not", async () => {
    const page = await open("/overview?source=job:mixed&rank=0");
    for (const [typed, ids] of [
      ["5, 7", "5 7"],
      ["3 - 7", "3 4 5 6 7"],
      ["< 4", "1 2 3"],
    ]) {
      await type(page, "dispatch", typed);
      assert.equal((await column(page, "0.2", 0)).join(" "), ids);
    }
    await type(page, "dispatch", "3 to 7");
    assert.match(await refusal(page), /Dispatch '3 to 7' is no ID/);
    await type(page, "dispatch", "");
    await type(page, "rank", "0 1");
    assert.match(await refusal(page), /one rank, not '0 1'/);
    await finish(page);
  });

  it("asks for the number that a correction needs, and can take it back", async () => {
    const page = await open("/overview?source=job:marked");
    assert.doesNotMatch(await page.locator(".warnings").textContent(), /MHZ|--specs/);
    await click(page, "button", "Apply that correction");
    assert.deepEqual(await chips(page), []);
    await page.getByLabel("Memory clock in MHz").fill("1000");
    await click(page, "button", "Apply that correction");
    assert.deepEqual(await chips(page), ["Correction max_mclk:1000"]);
    assert.equal(await page.getByLabel("Memory clock in MHz").count(), 0);
    await click(page, "button", /^Clear Correction/);
    await page.getByLabel("Memory clock in MHz").waitFor();
    await finish(page);
  });

  it("shows the operators of a rocprof-compute workload, down to their kernels", async () => {
    const page = await open("/operators?source=job:marked");
    await rows(page, "torch_operator_tree").first().waitFor();
    const printed = bench.purlin(
      "analyze",
      "marked",
      "--list-torch-operators",
      "--table",
      "operator_tree",
      "--output-format",
      "json",
    );
    await click(page, "button", "aten::copy_");
    const names = await rows(page, "torch_operator_tree").locator(".text, .name").allInnerTexts();
    assert.deepEqual(
      names,
      JSON.parse(printed).tables[0].rows.map((row) => row.Name),
    );
    await click(page, "link", "sum_kernel");
    assert.deepEqual(await ticked(page), ["sum_kernel"]);
    await finish(page);
  });

  it("sorts, folds and searches a call tree without moving a child", async () => {
    const page = await open("/operators?source=job:nested");
    const names = async () =>
      (await rows(page, "operator_tree").locator(".text").allInnerTexts()).join(" ");
    const tree = page.locator('[data-table="operator_tree"]');
    for (let i = 0; i < 2; i++) await tree.getByRole("button", { name: /^Sum/ }).click();
    assert.equal(await names(), "second z_of_second a_of_second first a_of_first z_of_first");
    await click(page, "button", "second");
    assert.equal(await names(), "second first a_of_first z_of_first");
    await tree.getByRole("searchbox").fill("a_of_s");
    assert.equal(await names(), "second a_of_second");
    await finish(page);
  });

  it("takes both what was typed and the click that follows", async () => {
    const page = await open("/overview?source=job:mixed");
    const slowly = { delay: 200 };
    await page.getByLabel("Rank", { exact: true }).fill("1");
    await click(page, "link", "Roofline", slowly);
    assert.match(await page.title(), /Roofline/);
    assert.deepEqual(await chips(page), ["Rank 1"]);

    await page.getByLabel("Rank", { exact: true }).fill("0");
    await kernelList(page)
      .getByRole("button", { name: /add_bias/ })
      .click(slowly);
    const chip = page.getByRole("button", { name: "Clear Rank 0" });
    await chip.waitFor();
    await page.getByLabel("Rank", { exact: true }).fill("");
    await page.locator("h1").click(slowly);
    await chip.waitFor({ state: "detached" });
    assert.deepEqual(await chips(page), ["Kernel add_bias"]);
    await finish(page);
  });

  it("gives a baseline the same filters, names both sides and keeps the memory chart", async () => {
    const page = await open("/overview?source=job:mixed&rank=1");
    await click(page, "link", "add");
    await type(page, "baseline", "twin");
    const summary = () => page.locator('[data-table="differences_summary"]').innerText();
    assert.match(
      await summary(),
      /This job has 3 launches.*the baseline 3 launches.*\+0\.0% a launch/,
    );
    assert.doesNotMatch(await text(page), /#[12]\b/);
    await type(page, "baseline", "slow");
    assert.match(
      await page.locator(".unit").filter({ hasText: /^L2/ }).innerText(),
      /48\.0% → 95\.0%/,
    );
    const heads = await page.locator('[data-table="2.1"] th').allInnerTexts();
    assert.deepEqual(heads.slice(0, 4), ["ID", "Metric", "Avg, baseline", "Avg, this job"]);
    await type(page, "baseline-rank", "all");
    assert.match(await summary(), /the baseline 6 launches/);
    await click(page, "button", "Clear Baseline slow");
    assert.deepEqual(await chips(page), ["Rank 1", "Kernel add"]);
    await finish(page);
  });

  it("has links where the terminal's advice has flags", async () => {
    const page = await open("/overview?source=job:mixed&rank=0");
    const verdict = page.locator('[data-table="verdict"]');
    await click(page, "link", "keep kernel 1 alone");
    assert.deepEqual(await ticked(page), ["add_bias"]);
    await click(page, "link", "add");
    assert.doesNotMatch(await verdict.innerText(), /(^|\s)--?[a-z]/);
    await verdict.getByRole("link", { name: "L2 Cache" }).click();
    await page.locator('[data-block="17"][open] table').first().waitFor();

    await go(page, "#/roofline?source=job:mixed&kernel-name=add_bias");
    await click(page, "link", /Overview of blocks 7, 10 and 16/);
    assert.deepEqual(await ticked(page), ["add_bias"]);
    await page.locator('[data-block="10"][open]').waitFor();
    await finish(page);
  });

  it("draws the matrix ceiling for a short kernel that uses it", async () => {
    const page = await open("/roofline?source=job:mixed");
    assert.ok(await page.getByLabel("Show mfma_bf16").isChecked());
    assert.ok(!(await page.getByLabel("Show mfma_f64").isChecked()));
    await finish(page);
  });
});
