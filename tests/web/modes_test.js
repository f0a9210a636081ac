// The three ways in, with names that try to be markup.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { pathToFileURL } from "node:url";
import { executablePath, finish, go, settled, Workbench } from "./browser.js";
import { writeCounterJob, writeTrace } from "./inputs.js";

const KERNEL = "k</script><img src=x onerror=alert(1)><!--";
const JOB = "<b id=planted>job";
const LABEL = "</title><svg onload=alert(2)>";

async function assertText(page, part) {
  assert.ok((await page.locator("body").innerText()).includes(part), `${page.url()} lacks ${part}`);
  for (const chart of await page.locator(".chart:not(.plot .chart)").all()) await chart.hover();
  assert.equal(await page.locator("img, svg, #planted").count(), 0);
}

describe("each mode", { skip: !executablePath && "Chromium is not installed" }, () => {
  const bench = new Workbench();
  const file = (name) => bench.open(pathToFileURL(join(bench.folder, name)).href);

  before(() => {
    writeCounterJob(bench, JOB, { name: KERNEL });
    writeCounterJob(bench, "other");
    writeTrace(bench, "trace", KERNEL);
  });
  after(() => bench.close());

  it("writes files that work on their own", async () => {
    for (const command of [
      ["analyze", JOB],
      ["roofline", JOB],
      ["report", "trace"],
      ["compare", "other", JOB],
      ["analyze", "other", JOB],
    ]) {
      bench.purlin(...command, "--output-format", "html", "--output-name", "out");
      const page = await file("out.html");
      if (command[0] === "report") await go(page, "#/operators");
      await assertText(page, "<img src=x");
      assert.ok((await page.locator("canvas").count()) > 0);
      assert.equal(await page.getByLabel("Rank", { exact: true }).count(), 0);
      await finish(page);
    }
    bench.purlin("ranks", JOB, "--output-format", "html", "--output-name", "out");
    bench.purlin(
      "forecast",
      "trace",
      "--to",
      "MI355X",
      "--output-format",
      "html",
      "--output-name",
      "plain",
    );
    for (const [name, part] of [
      ["out.html", JOB],
      ["plain.html", "MI355X"],
    ]) {
      const page = await file(name);
      await assertText(page, part);
      await finish(page);
    }
  });

  it("plots under Roofline Extractor's name, with every dispatch", async () => {
    bench.purlin("roofline", "other", "--counters-csv", "data/counters.csv");
    const printed = bench.purlin("roofline", "other", "--plot");
    assert.equal(printed, bench.purlin("roofline", "other"));
    bench.purlin("roofline", "-c", "data/counters.csv", "--arch", "MI300X", "-p");
    assert.ok(existsSync(join(bench.folder, "data/counters.html")));
    const page = await file("other.html");
    await page.getByRole("radio", { name: "Dispatches" }).check();
    await page.getByText("48 dispatches shown").waitFor();
    await finish(page);
  });

  it("serves local files to whoever has the link, and no other files", async () => {
    const link = await bench.gui("other", JOB, "-n", "per_wave");
    const page = await bench.open(link);
    await assertText(page, "<img src=x");
    assert.equal(await page.getByLabel("Counts").inputValue(), "per_wave");
    for (const name of ["Roofline", "Operators", "Comparison"]) {
      await page.getByRole("link", { name, exact: true }).click();
      await settled(page);
      await assertText(page, "<img src=x");
    }
    await finish(page);
    const { origin, hash } = new URL(link);
    const status = async (source, token) =>
      (
        await fetch(`${origin}/api/v1/analyze?source=${source}`, {
          headers: { Authorization: `Bearer ${token}` },
        })
      ).status;
    const token = /token=(\w+)/.exec(hash)[1];
    assert.deepEqual(
      [
        await status("job:other", token),
        await status("job:other", "x"),
        await status("trace", token),
        await status("job:trace", token),
      ],
      [200, 401, 400, 404],
    );
  });

  it("serves stored jobs below a path prefix, under a strict policy", async () => {
    const flags = [
      "--data-dir",
      "store",
      "--grpc",
      "127.0.0.1:0",
      "--http",
      "127.0.0.1:0",
      "--path-prefix",
      "/tools/purlin",
    ];
    const [, server, url] = await bench.start(
      /gRPC on (\S+) and the page on (\S+)\n/,
      "serve",
      ...flags,
    );
    const access = ["--server", server, "--token-file", "store/admin.token"];
    for (const name of [JOB, `${JOB} 2`])
      bench.purlin("push", JOB, "--job", name, "--label", `series=${LABEL}`, "--wait", ...access);
    const token = bench.purlin("token", "create", ...access).trim();
    const policy = (await fetch(url)).headers.get("Content-Security-Policy");
    assert.match(
      policy,
      /^default-src 'none'; script-src 'sha256-[^ ]+'; style-src 'sha256-[^ ]+';.*frame-ancestors 'none'$/,
    );

    const page = await bench.open(`${url.slice(0, -1)}#token=${token}`);
    const requests = [];
    page.on("request", (request) => requests.push(request.url()));
    const source = `source=job:${encodeURIComponent(JOB)}`;
    for (const [view, part] of [
      ["jobs", LABEL],
      [`job?${source}`, "<img src=x"],
      [`roofline?${source}`, "<img src=x"],
      [`ranks?${source}`, JOB],
      [`compare?${source}&${source}+2`, "<img src=x"],
      ["history", LABEL],
      [`history?series=${encodeURIComponent(LABEL)}`, JOB],
      ["fleet", "<img src=x"],
      ["fleet?by=series", LABEL],
    ]) {
      await go(page, `#/${view}`);
      await assertText(page, part);
    }
    assert.deepEqual(
      requests.filter((each) => !each.startsWith(url)),
      [],
    );
    await finish(page);
  });
});
