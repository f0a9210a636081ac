// Real Chromium and real servers on loopback, for the page's tests and its benchmark.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const root = fileURLToPath(new URL("../..", import.meta.url));
export const binary = process.env.PURLIN_BINARY ?? join(root, "build/purlin");
export const shared = join(root, "../shared");
export const executablePath = process.env.PATH.split(delimiter)
  .flatMap((folder) =>
    ["chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)),
  )
  .find(existsSync);

const plainEnvironment = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !name.startsWith("PURLIN_")),
);

/** A folder, the processes started in it, and a browser. close() ends them all. */
export class Workbench {
  folder = mkdtempSync(join(tmpdir(), "purlin-web-"));
  environment = { ...plainEnvironment, TMPDIR: this.folder };
  children = [];

  purlin(...args) {
    return execFileSync(binary, args.map(String), {
      cwd: this.folder,
      env: this.environment,
      encoding: "utf8",
      stdio: "pipe",
    });
  }

  /** Runs Python with the helpers of tests/e2e at hand. */
  python(code, ...args) {
    execFileSync("python3", ["-B", "-c", code, ...args], {
      cwd: this.folder,
      env: { ...this.environment, PYTHONPATH: join(root, "tests/e2e") },
    });
  }

  /** Starts purlin, and gives the match once it has printed something like `pattern`. */
  start(pattern, ...args) {
    const child = spawn(binary, args.map(String), { cwd: this.folder, env: this.environment });
    this.children.push(child);
    let text = "";
    return new Promise((resolve, reject) => {
      for (const stream of [child.stdout, child.stderr]) {
        stream.on("data", (data) => {
          const match = pattern.exec((text += data));
          if (match) resolve(match);
        });
      }
      child.on("exit", () => reject(new Error(`purlin ended: ${text}`)));
    });
  }

  /** The demo's populated site. Later commands reach it. */
  async demo() {
    const [, url, server, token] = await this.start(
      /(http:\S+\/)#token=.*\n.*PURLIN_SERVER=(\S+) PURLIN_TOKEN=(\S+)\n/,
      "demo",
      "--serve",
      0,
    );
    Object.assign(this.environment, { PURLIN_SERVER: server, PURLIN_TOKEN: token });
    return { url, token };
  }

  async gui(...args) {
    return (await this.start(/(http:\S+)\n/, "analyze", ...args, "--gui", 0))[1];
  }

  /** A page that records console errors, dialogs and requests to anywhere else. */
  async open(url, options = {}) {
    this.browser ??= await chromium.launch({
      executablePath,
      args: ["--disable-quic", "--disable-gpu"],
    });
    const context = await this.browser.newContext({
      viewport: { width: 1366, height: 768 },
      ...options,
    });
    const page = await context.newPage();
    page.setDefaultTimeout(30_000);
    page.problems = [];
    page.on(
      "console",
      (message) => message.type() === "error" && page.problems.push(message.text()),
    );
    page.on("pageerror", (error) => page.problems.push(String(error)));
    page.on(
      "dialog",
      (dialog) => page.problems.push(`a dialog: ${dialog.message()}`) && dialog.dismiss(),
    );
    page.on("request", (request) => {
      const { origin, protocol } = new URL(request.url());
      if (origin !== new URL(url).origin && protocol !== "data:")
        page.problems.push(`a request for ${request.url()}`);
    });
    await page.goto(url);
    await settled(page);
    return page;
  }

  async close() {
    await this.browser?.close();
    for (const child of this.children.filter((each) => each.exitCode === null)) {
      child.kill("SIGKILL");
      await once(child, "exit");
    }
    rmSync(this.folder, { recursive: true, force: true });
  }
}

/** Until nothing is loading, and the charts have been drawn. */
export async function settled(page) {
  const frames = () =>
    page.evaluate(
      () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
    );
  await frames();
  await page.locator('[aria-busy="true"]').first().waitFor({ state: "detached" });
  await frames();
}

export async function go(page, hash) {
  await page.evaluate((target) => (location.hash = target), hash);
  await settled(page);
}

export async function finish(page) {
  assert.deepEqual(page.problems, []);
  await page.context().close();
}

export const rows = (page, id) => page.locator(`[data-table="${id}"] tbody tr`);
export const text = (page) => page.locator("main").innerText();
