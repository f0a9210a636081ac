// How jobs come to a server, as the page shows it: the first push, and a capture of a running job.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { binary, executablePath, finish, rows, text, Workbench } from "./browser.js";
import { click, serve } from "./fleet_inputs.js";
import { writeTrace } from "./inputs.js";

const STAND_IN = fileURLToPath(new URL("../e2e/stand_in_torch.py", import.meta.url));

describe("arrivals", { skip: !executablePath && "Chromium is not installed" }, () => {
  const bench = new Workbench();
  // Kineto's sockets need a short path, which TMPDIR may not be.
  const captures = mkdtempSync("/tmp/p");
  let site;

  before(async () => (site = await serve(bench)));
  after(async () => {
    await bench.close();
    rmSync(captures, { recursive: true, force: true });
  });

  /** An agent, and a stand-in for a training script that is Slurm's job 41. */
  async function startNode() {
    chmodSync(captures, 0o1733);
    const sockets = join(captures, `.torch-${process.geteuid()}`);
    mkdirSync(sockets, { mode: 0o700 });
    const flags = ["--spool", "spool", "--every", "200ms", "--record-free-mb", 1];
    await bench.start(/watching/, "agent", "--capture-dir", captures, ...flags);
    while (!existsSync(join(sockets, "dynolog"))) await sleep(50);
    const env = {
      ...bench.environment,
      KINETO_USE_DAEMON: "1",
      KINETO_IPC_SOCKET_DIR: sockets,
      KINETO_ONDEMAND_TRACE_DIR: sockets,
      PYTHONPATH: sockets,
      PURLIN_RECORD: "request",
      SLURM_JOB_ID: "41",
      SLURM_JOB_NAME: "train",
      SLURM_STEP_ID: "0",
      SLURM_PROCID: "0",
      SLURM_STEP_NUM_TASKS: "1",
      EPOCH: String(Date.now() / 1000),
      LOG: join(bench.folder, "recordings"),
    };
    bench.children.push(spawn("python3", ["-B", STAND_IN], { cwd: bench.folder, env }));
    while (!bench.purlin("agent", "status", "--spool", "spool").includes("train-41"))
      await sleep(200);
  }

  it("shows a push that works as it stands, and then its job", async () => {
    writeTrace(bench, "output");
    mkdirSync(join(bench.folder, "bin"));
    symlinkSync(binary, join(bench.folder, "bin/purlin"));
    const token = site.token("read", "climate");
    const reader = await site.open("/", token);
    assert.match(await text(reader), /PURLIN_TOKEN=TOKEN[^]*--team climate --role write/);
    await finish(reader);

    const page = await site.open("/", site.token("write", "climate"));
    execFileSync("sh", ["-c", await page.locator("pre").innerText()], {
      cwd: bench.folder,
      env: { PATH: join(bench.folder, "bin") + ":/bin", TMPDIR: bench.folder },
      stdio: "pipe",
    });
    await rows(page, "jobs").filter({ hasText: "first" }).waitFor();
    await finish(page);
  });

  it("asks for a capture of a running job, and follows it to its diagnosis", async () => {
    await startNode();
    const page = await site.open("/capture");
    page.setDefaultTimeout(120_000);
    const ask = async (id) => {
      await page.getByLabel("Job id").fill(id);
      await page.getByLabel("Steps").fill("7");
      await click(page, "button", "Capture");
      await page.getByText(`Capture of ${id}`).waitFor();
    };
    await ask("no-such-job");
    await ask("41");
    await page.reload();
    await click(page, "link", /^Open the diagnosis of train-41/);
    await page.getByText("DataLoader").first().waitFor();
    const [{ Job }] = site.rows("jobs", "jobs", "--search", "train-41");
    assert.equal(site.rows("step", "diagnose", `job:${Job}`)[0].Steps, 7);
    await click(page, "link", "Capture");
    await page.getByText("no agent knows a running job 'no-such-job'").waitFor();
    await finish(page);
  });
});
