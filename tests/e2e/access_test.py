"""Tokens, roles, teams and TLS."""

import json
import stat
import subprocess
import unittest
from pathlib import Path

from harness import ROOT
from job_files import SOLVER, changed, write_job
from servers import ServerTest, fetch, program

ROUTES = ("analyze", "roofline", "report", "simulate", "forecast", "compare", "check", "ranks", "regressions", "top")
ROUTES += ("timeline", "jobs", "bundles", "health", "captures", "site", "tokens", "whoami", "nonsense")


class AccessTest(ServerTest):
    def setUp(self):
        super().setUp()
        self.job = write_job(self.folder / "job")

    def test_nothing_is_given_without_a_valid_token(self):
        self.serve()
        self.push(self.job, "secret")
        self.assertEqual(stat.S_IMODE(self.server.token_file.stat().st_mode), 0o600)
        for token in ("", "wrong", self.server.token[:-1]):
            for path in ["/metrics", *(f"/api/v1/{route}" for route in ROUTES)]:
                status, body, _ = self.server.get(path, {"source": "job:secret"}, token=token)
                self.assertEqual((status, list(json.loads(body))), (401, ["error"]), path)
            self.assertEqual(self.server.get("/api/v1/accept", token=token, data=b"job=secret")[0], 401)
        for command in (["analyze", "job:secret"], ["analyze", self.job, "job:secret"], ["jobs"], ["jobs", "remove", "secret"],
                        ["push", self.job, "--job", "b"], ["token", "create"], ["backup", "saved"]):
            done = self.purlin(*command, status=2, env={"PURLIN_TOKEN": "wrong"})
            self.assertEqual(done.stdout, "")
            self.assertIn("token is not valid", done.stderr)
        self.assertIn("needs a token", self.purlin("jobs", status=2, env={"PURLIN_TOKEN": ""}).stderr)
        self.assertEqual([self.server.get(path, token="")[0] for path in ("/healthz", "/readyz")], [200, 200])

    def test_grpc_offers_health_to_all_and_reflection_to_a_token(self):
        grpcurl = [program(self, "grpcurl"), "-plaintext"]
        self.serve()
        self.push(self.job, "secret")

        def call(*args, token=None):
            header = ["-H", f"authorization: Bearer {token}"] if token else []
            done = subprocess.run([*grpcurl, *header, *map(str, args)], cwd=self.folder, capture_output=True, text=True, check=False)
            return done.stdout + done.stderr

        self.assertIn("purlin.v1.Gateway", call(self.server.grpc, "list", token=self.server.token))
        self.assertNotIn("purlin.v1", call(self.server.grpc, "list"))
        list_jobs = ["-import-path", ROOT, "-proto", "proto/service.proto", self.server.grpc, "purlin.v1.Gateway/ListJobs"]
        self.assertIn('"secret"', call(*list_jobs, token=self.server.token))
        self.assertIn("Unauthenticated", call(*list_jobs))
        health = "syntax = 'proto3'; package grpc.health.v1; message Ask {} message Say { int32 status = 1; }"
        self.write("health.proto", health + "service Health { rpc Check(Ask) returns (Say); }")
        self.assertIn('"status": 1', call("-proto", "health.proto", self.server.grpc, "grpc.health.v1.Health/Check"))

    def test_each_role_may_do_only_its_part(self):
        self.serve()
        for role, allowed in {
            "read": {"read", "metrics"},
            "write": {"read", "metrics", "push", "replace", "remove"},
            "agent": {"push"},
            "monitor": {"metrics"},
            "admin": {"read", "metrics", "push", "replace", "remove", "tokens", "backup"},
        }.items():
            self.push(self.job, role)
            token = self.new_token(role)
            for what, command in {
                "read": ["analyze", f"job:{role}"],
                "push": ["push", self.job, "--job", f"by {role}", "--wait"],
                "replace": ["push", self.job, "--job", role, "--replace"],
                "remove": ["jobs", "remove", role],
                "tokens": ["token", "list"],
                "backup": ["backup", f"backup-{role}"],
            }.items():
                done = self.purlin(*command, status=0 if what in allowed else 2, env=token)
                self.assertEqual(what not in allowed, f"yours has the role {role}" in done.stderr)
            self.assertEqual(self.server.get("/metrics", token=token["PURLIN_TOKEN"])[0], 200 if "metrics" in allowed else 403)

    def test_an_agents_token_overwrites_no_setting(self):
        self.serve()
        made = self.purlin("token", "create", "--role", "agent", "--team", "other")
        self.assertIn("for all teams", made.stderr)
        agent = {"PURLIN_TOKEN": made.stdout.strip(), "PURLIN_TEAM": "default"}
        self.push(self.job, "a", "--label", "series=s", "--time", "2026-01-01T00:00:00Z", "--gpu-hours", 5)
        hours = self.report("top").tables["top"]
        other = ["--label", "series=t", "--label", "x=y", "--time", "2001-01-01T00:00:00Z", "--gpu-hours", 1e6]
        self.assertIn("other labels", self.push(self.job, "a", *other, status=2, env=agent).stderr)
        self.assertIn("agent's token", self.push(self.job, "a", "--add", *other, env=agent).stderr)
        job = self.report("jobs").tables["jobs"][0]
        self.assertEqual((job["State"], job["Time"]), ("done", "2026-01-01T00:00:00Z"))
        self.assertEqual([row["Value"] for row in self.report("jobs", "show", "a").tables["labels"]], ["s"])
        self.assertEqual(self.report("top").tables["top"], hours)

    def test_tokens_are_stored_hashed_and_can_be_revoked(self):
        self.serve()
        token = self.new_token("read")
        for path in self.server.data.rglob("*"):
            self.assertFalse(path.is_file() and token["PURLIN_TOKEN"].encode() in path.read_bytes(), path)
        self.purlin("jobs", env=token)
        self.purlin("token", "revoke", self.report("token").tables["tokens"][0]["Id"])
        self.assertIn("revoked", self.purlin("jobs", status=2, env=token).stderr)

    def test_a_team_sees_only_its_own_jobs(self):
        self.serve()
        red, agent = self.new_token("write", "red"), self.new_token("agent")
        hidden = write_job(self.folder / "hidden", changed(SOLVER, 0, name="blue_kernel"))
        self.push(self.job, "same", "--label", "series=red-series", env=red)
        for name in ("same", "blue-job"):
            self.push(hidden, name, "--team", "blue", "--label", "series=blue-series", env=agent)
        self.assert_stored_as_local(self.job, "same", env=red)
        self.assert_stored_as_local(hidden, "same", env={"PURLIN_TEAM": "blue"})
        for command in (["jobs"], ["top"], ["top", "--by", "team"], ["regressions"], ["ranks", "--host", "node0"]):
            self.assertNotIn("blue", self.purlin(*command, "--output-format", "json", env=red).stdout)
            self.assertIn("blue", self.purlin(*command, "--output-format", "json").stdout)
        self.purlin("bundle", "create", "mix", "blue-job", "--team", "blue")
        for route, table in (("site", "teams"), ("bundles", "bundles")):
            self.assertIn("blue", [row["Team"] for row in self.server.rows(route, table)])
            self.assertNotIn(b"blue", self.server.get(f"/api/v1/{route}", token=red["PURLIN_TOKEN"])[1])
        reader = self.new_token("read", "blue")["PURLIN_TOKEN"]
        for route, form in (("remove-bundle", b"name=mix"), ("capture", b"id=41"), ("accept", b"job=same&only=flux")):
            self.assertEqual(self.server.get(f"/api/v1/{route}", token=reader, data=form)[0], 403, route)
        self.assertEqual(self.report("jobs", "health", env=red).tables["health"][0]["Done"], 1)
        self.assertEqual(len(self.report("ranks", "--host", "node0", env=red).tables["host_history"]), 3)
        metrics = self.server.get("/metrics", token=red["PURLIN_TOKEN"])[1].decode()
        self.assertIn("red-series", metrics)
        self.assertNotIn("blue", metrics)
        self.assertIn("no job named", self.purlin("analyze", "job:blue-job", status=2, env=red).stderr)
        self.assertIn("team red only", self.purlin("jobs", "--team", "blue", status=2, env=red).stderr)

    def test_a_token_that_asks_too_often_is_told_to_wait(self):
        self.serve("--max-query-rate", "0.01")
        busy, other = (self.new_token("read")["PURLIN_TOKEN"] for _ in range(2))
        self.assertEqual([self.server.get("/api/v1/jobs", token=each)[0] for each in (busy, busy, other)], [200, 429, 200])

    def test_tls(self):
        authority, certificate, key = self.certificates()
        self.assert_refused(["serve", "--data-dir", "d", "--grpc", "0.0.0.0:8051"], "--insecure")
        self.assert_refused(["serve", "--data-dir", "d", "--tls-cert", authority, "--tls-key", key], "key is not that of")
        self.serve("--tls-cert", certificate, "--tls-key", key, authority=authority)
        self.push(self.job, "a")
        self.assertEqual(self.server.rows("jobs", "jobs")[0]["Job"], "a")
        self.assertEqual(fetch(f"http://{self.server.http}/healthz")[0], 0)
        for encoding in ("utf-8-sig", "utf-16"):
            for name, text in dict(ca=Path(authority).read_text(), token=f"{self.server.token}\n").items():
                self.write(name, text.replace("\n", "\r\n").encode(encoding))
            self.purlin("jobs", "--tls-ca", "ca", "--token-file", "token", env={"PURLIN_TOKEN": "wrong"})
        self.assertIn("--tls-ca", self.purlin("jobs", status=2, env={"PURLIN_TLS_CA": ""}).stderr)
        self.assertIn("cannot reach", self.purlin("jobs", status=2, env={"PURLIN_TLS_CA": "system"}).stderr)


if __name__ == "__main__":
    unittest.main()
