// A server of its own for the tests of the site's views, with synthetic jobs and ways to drive it.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { settled } from "./browser.js";

/** Later commands of `bench` reach it, as its admin. */
export async function serve(bench) {
  const [, server, url] = await bench.start(
    /gRPC on (\S+) and the page on (\S+)\n/,
    ..."serve --data-dir store --grpc 127.0.0.1:0 --http 127.0.0.1:0".split(" "),
  );
  const admin = readFileSync(join(bench.folder, "store/admin.token"), "utf8").trim();
  Object.assign(bench.environment, { PURLIN_SERVER: server, PURLIN_TOKEN: admin });
  return {
    url,
    open: (hash, token = admin, options = {}) =>
      bench.open(`${url}#token=${token}&${hash}`, options),
    token: (role, team = "default") =>
      bench.purlin("token", "create", "--role", role, "--team", team).trim(),
    rows: (table, ...command) =>
      JSON.parse(bench.purlin(...command, "--output-format", "json")).tables.find(
        ({ id }) => id === table,
      ).rows,
  };
}

/**
 * Writes the folders run0 to run9. `flux` is 25% slower from run 4 on, and `smooth` and `restrict`
 * are from run 7 on. `lacking` has ranks 0, 1 and 4, and `fed` and `starved` are training jobs.
 */
export function writeSiteJobs(bench) {
  bench.python(`
from pathlib import Path
from causes_test import training
from job_files import SOLVER, changed, write_job
kernels = SOLVER
for run in range(10):
    for index in {4: [0], 7: [1, 2]}.get(run, []):
        kernels = changed(kernels, index, 1.25)
    write_job(f"run{run}", kernels, ranks=1, seed=run, drift=0.001)
write_job("lacking", SOLVER[:2], ranks=[0, 1, 4])
for name, wait in (("fed", 0), ("starved", 10000)):
    Path(name).mkdir()
    Path(name, "trace.json").write_text(training(input_us=wait))
`);
}

export async function type(page, key, value) {
  await page.locator(`[data-key="${key}"]`).fill(value);
  await page.keyboard.press("Enter");
  await settled(page);
}

export async function click(scope, role, name) {
  await scope
    .getByRole(role, { name, exact: typeof name === "string" })
    .first()
    .click();
  await settled(scope.page?.() ?? scope);
}

/** Sends the form of the open dialog, and waits for what it changes. */
export async function submit(page, label) {
  await page.getByRole("dialog").getByRole("button", { name: label, exact: true }).click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await settled(page);
}
