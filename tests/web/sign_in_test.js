// Signing in and out, with a token or through real nginx, and a server that is slow or silent.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { fileURLToPath } from "node:url";
import { executablePath, finish, go, settled, Workbench } from "./browser.js";

const e2e = fileURLToPath(new URL("../e2e", import.meta.url));

describe("signing in", { skip: !executablePath && "Chromium is not installed" }, () => {
  const bench = new Workbench();
  const python = (module, call) =>
    JSON.parse(
      execFileSync(
        "python3",
        ["-B", "-c", `import json, ${module}; print(json.dumps(${module}.${call}))`],
        {
          cwd: e2e,
        },
      ),
    );
  const newToken = (team, role) =>
    bench.purlin("token", "create", "--team", team, "--role", role, "--note", team + role).trim();
  const who = (page) => page.getByRole("group", { name: "Signed in as" });
  const job = (page, name) => page.getByRole("link", { name, exact: true }).first();
  const signIn = async (page, token) => {
    await page.getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");
  };
  const forgive = (page, status) =>
    page.problems.splice(0, Infinity, ...page.problems.filter((each) => !each.includes(status)));
  const offersBundle = async (page) => {
    await page.locator('[data-table="jobs"] tbody input[type="checkbox"]').first().check();
    return (await page.getByRole("button", { name: /bundle/i }).count()) > 0;
  };
  let url, http, server;

  before(async () => {
    const flags = python("nginx", `server_flags(${JSON.stringify(bench.folder)})`);
    let grpc;
    [, grpc, url, http] = await bench.start(
      /gRPC on (\S+) and the page on (http:\/\/(\S+)\/)\n/,
      ...["serve", "--data-dir", "data", "--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"],
      ...[...flags, "--proxy-sign-out", "/oauth2/sign_out"],
    );
    server = bench.children.at(-1);
    const admin = readFileSync(join(bench.folder, "data/admin.token"), "utf8").trim();
    Object.assign(bench.environment, { PURLIN_SERVER: grpc, PURLIN_TOKEN: admin });
    bench.python("import job_files; job_files.write_job('job', ranks=1, rounds=2)");
    for (const team of ["climate", "ocean"])
      bench.purlin("push", "job", "--job", `of-${team}`, "--team", team, "--wait");
  });
  after(() => bench.close());

  it("shows the team and role, lasts across tabs, and offers a reader no changes", async () => {
    for (const role of ["read", "write"]) {
      const page = await bench.open(`${url}#token=${newToken("climate", role)}`);
      assert.match(await who(page).innerText(), new RegExp(`team climate\\s+${role}`));
      assert.equal(await offersBundle(page), role === "write");
      const tab = await page.context().newPage();
      await tab.goto(url);
      await job(tab, "of-climate").waitFor();
      await tab.getByRole("button", { name: "Sign out" }).click();
      await page.getByLabel("Token").waitFor();
      forgive(page, "401");
      await finish(page);
    }
  });

  it("says that a token was revoked, and comes back to the view with another", async () => {
    const page = await bench.open(`${url}#token=${newToken("ocean", "read")}`);
    const tokens = JSON.parse(bench.purlin("token", "list", "--output-format", "json"));
    bench.purlin("token", "revoke", tokens.tables[0].rows.at(-1).Id);
    await go(page, "#/fleet");
    await page.getByRole("alert").getByText("has been revoked").waitFor();
    assert.equal(await who(page).count(), 0);
    await signIn(page, newToken("ocean", "write"));
    await page.getByRole("heading", { name: "Fleet", exact: true }).waitFor();
    await settled(page);
    forgive(page, "401");
    await finish(page);
  });

  it("starts clean for another team after signing out", async () => {
    const hash = "/ranks?source=job:of-climate&team=climate";
    const page = await bench.open(`${url}#token=${newToken("climate", "read")}&${hash}`);
    assert.match(await page.title(), /of-climate/);
    await Promise.all([
      page.waitForEvent("load"),
      page.getByRole("button", { name: "Sign out" }).click(),
    ]);
    await page.getByLabel("Token").waitFor();
    assert.equal(await page.title(), "purlin");
    await signIn(page, newToken("ocean", "read"));
    await job(page, "of-ocean").waitFor();
    assert.doesNotMatch(page.url() + (await page.locator("body").innerText()), /climate/);
    forgive(page, "401");
    await finish(page);
  });

  it("says that the server is silent, tries again, and still takes its answer", async () => {
    const page = await bench.open(`${url}#token=${newToken("climate", "read")}`);
    const isTop = (request) => request.url().includes("/api/v1/top?");
    server.kill("SIGSTOP");
    try {
      await page.evaluate(() => (location.hash = "#/fleet"));
      await page.getByRole("alert").getByText("The server does not answer").waitFor();
      await Promise.all([
        page.waitForRequest(isTop),
        page.getByRole("button", { name: "Try again" }).click(),
      ]);
    } finally {
      server.kill("SIGCONT");
    }
    await page.getByText("GPU hours by kernel").waitFor();
    await settled(page);
    await page.locator(".waiting").waitFor({ state: "detached" });
    await finish(page);
  });

  it("shows the progress of long work, and stops it when the user leaves", async () => {
    const page = await bench.open(`${url}#token=${newToken("climate", "read")}`);
    let polls = 0;
    await page.route("**/api/v1/top?*", () => undefined);
    await page.route("**/api/v1/progress?*", (route) =>
      route.fulfill({ json: { stage: "Analysing", fraction: ++polls / 1000, waiting: false } }),
    );
    await page.evaluate(() => (location.hash = "#/fleet"));
    const start = Date.now();
    while (Date.now() - start < 10_000) await page.waitForResponse("**/api/v1/progress?*");
    await page.getByRole("status").getByText("Analysing").waitFor();
    assert.ok((await page.getByLabel("Progress").evaluate((bar) => bar.value)) > 0);
    await Promise.all([
      page.waitForEvent("requestfailed", (request) => request.url().includes("/top?")),
      go(page, "#/health"),
    ]);
    await page.locator(".waiting").waitFor({ state: "detached" });

    await page.route("**/api/v1/regressions?*", (route) =>
      route.fulfill({ status: 429, json: { error: "the queue is full" } }),
    );
    await go(page, "#/history");
    await page.getByText("The server is busy").waitFor();
    await page.unroute("**/api/v1/regressions?*");
    await page.getByRole("button", { name: "Try again" }).click();
    await page.getByText("The server is busy").waitFor({ state: "detached" });
    forgive(page, "429");
    await finish(page);
  });

  it("takes the user from nginx, and no change from another site", async (test) => {
    // A page on another port is of the same site, so the browser sends the cookie with its form.
    const neighbour = createServer((_, response) =>
      response
        .setHeader("Content-Type", "text/html")
        .end(
          `<form method="post" action="${site}api/v1/accept?job=of-climate"><button>Go</button>`,
        ),
    );
    await once(neighbour.listen(0, "127.0.0.1"), "listening");
    test.after(() => neighbour.close());
    const address = python("servers", "free_address()");
    const words = [join(bench.folder, "nginx"), address, http].map((each) => JSON.stringify(each));
    const command = python("nginx", `nginx_command(${words.join()})`);
    if (!command) return test.skip("nginx is not installed");
    bench.children.push(spawn(command[0], command.slice(1), { stdio: "ignore" }));
    const site = `http://${address}/`;
    while (!(await fetch(site).catch(() => false)))
      await new Promise((done) => setTimeout(done, 50));
    const cookie = {
      name: "session",
      domain: "127.0.0.1",
      path: "/",
      expires: -1,
      sameSite: "Lax",
    };
    const open = (user, hash = "") =>
      bench.open(site + hash, { storageState: { cookies: [{ ...cookie, value: user }] } });

    const page = await open("ada");
    assert.match(await who(page).innerText(), /^ada[^]*write$/);
    assert.equal(
      await page.getByRole("link", { name: "Sign out" }).getAttribute("href"),
      "/oauth2/sign_out",
    );
    assert.ok(await offersBundle(page));
    await page.getByLabel("Your team").selectOption("ocean");
    await job(page, "of-ocean").waitFor();
    assert.match(await who(page).innerText(), /read$/);
    assert.ok(!(await offersBundle(page)));
    await go(page, "#/ranks?source=job:of-climate&team=climate");
    assert.equal(await page.getByLabel("Your team").inputValue(), "climate");

    const tab = await page.context().newPage();
    await tab.goto(`http://127.0.0.1:${neighbour.address().port}/`);
    await tab.getByRole("button").click();
    await tab.getByText("may have been forged").waitFor();
    await tab.close();

    await page.context().clearCookies();
    await go(page, "#/fleet");
    await page.getByText("Your sign-in has ended").waitFor();
    await page.getByRole("button", { name: "Sign in through your site" }).click();
    await page.getByText("the identity provider").waitFor();
    forgive(page, "401");
    await finish(page);

    // An admin who is in a team as well still sees every team.
    const admin = await open("kim");
    assert.match(await who(admin).innerText(), /^kim\s+all teams\s+admin$/);
    for (const name of ["of-climate", "of-ocean"]) await job(admin, name).waitFor();
    await finish(admin);

    const stranger = await open("eve");
    await stranger.getByText("no group of user eve").waitFor();
    forgive(stranger, "403");
    await finish(stranger);
  });
});
