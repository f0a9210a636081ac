"""Teams on one server: queries that stop, wait, share and are refused."""

import http.client
import json
import os
import pty
import re
import subprocess
import unittest
import urllib.parse
from pathlib import Path

from cluster import ClusterTest
from harness import BINARY, environment
from job_files import Kernel, changed, write_job
from pytorch_files import Trace
from servers import eventually, fetch


def endless(number):
    """A scan that runs until it is stopped. Those of different numbers are different queries."""
    return f"WITH RECURSIVE n(i) AS (SELECT {number} UNION ALL SELECT i + 1 FROM n) SELECT MAX(i) FROM n"


def metric(server, name, **labels):
    """The sum of its samples that have these labels."""
    lines = re.findall(rf"^purlin_{name}(\{{.*\}})? (\S+)$", server.get("/metrics")[1].decode(), re.MULTILINE)
    return sum(float(value) for of, value in lines if all(f'{key}="{text}"' in of for key, text in labels.items()))


def threads(server):
    return len(list(Path(f"/proc/{server.process.pid}/task").iterdir()))


class SharingTest(ClusterTest):
    FLAGS = ("--sql-timeout", "10m", "--max-team-scans", "1")

    def start(self, *flags):
        self.worker = self.serve(*self.FLAGS, *flags)
        self.push(write_job(self.folder / "job", ranks=2), "small")

    def await_metric(self, name, value, server=None, **labels):
        eventually(lambda: metric(server or self.worker, name, **labels) == value, f"{name} {labels} to be {value}")

    def send(self, command, headers=None, **parameters):
        """A request whose answer has not been read."""
        connection = http.client.HTTPConnection(self.server.http, timeout=120)
        self.addCleanup(connection.close)
        headers = {"Authorization": f"Bearer {self.server.token}"} | (headers or {})
        connection.request("GET", f"/api/v1/{command}?{urllib.parse.urlencode(parameters)}", headers=headers)
        return connection

    def scan(self, number, headers=None):
        return self.send("sql", headers, source="job:small", query=endless(number))

    def client(self, *args, stderr=subprocess.DEVNULL):
        env = environment(**self.server.settings, TERM="xterm")
        process = subprocess.Popen([BINARY, *args], env=env, stdout=subprocess.DEVNULL, stderr=stderr)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def test_a_query_stops_when_its_caller_leaves(self):
        self.start()
        for begin in (lambda: self.scan(1).close, lambda: self.client("sql", "job:small", "--query", endless(2)).kill):
            leave = begin()
            self.await_metric("queries_running", 1)
            leave()
            self.await_metric("queries_running", 0)
        self.await_metric("requests_total", 1, self.server, call="Query", code="CANCELLED")
        self.await_metric("requests_total", 1, self.server, call="http/sql", code="CANCELLED")
        self.assertEqual(metric(self.worker, "query_memory_bytes"), 0)

    def test_a_query_stops_at_its_deadline(self):
        self.start()
        response = self.scan(1, {"Purlin-Timeout": "300ms"}).getresponse()
        self.assertEqual(response.status, 504)
        self.assertIn("time limit", json.load(response)["error"])
        self.assert_refused(["sql", "job:small", "--query", endless(2), "--query-timeout", "300ms"], "time limit")
        self.await_metric("queries_running", 0)

    def test_a_query_on_local_files_stops_at_its_deadline_and_blames_no_file(self):
        write_job(self.folder / "job", ranks=1)
        self.assert_refused(["sql", "job", "--query", endless(1), "--query-timeout", "300ms"], "time limit")
        trace = Trace(0, 1)
        for _ in range(3000):
            trace.gemm(512, 512, 512, 100)
        self.write("trace.json", trace.text())
        whole = self.purlin("report", "trace.json", "--query-timeout", "10m")
        # One of these limits falls within the reading on most machines. A query that meets it must be whole.
        for limit in (1, 3, 10, 30, 100):
            done = self.purlin("report", "trace.json", "--query-timeout", f"{limit}ms", status=None)
            if done.returncode == 0:
                self.assertEqual((done.stdout, done.stderr), (whole.stdout, whole.stderr))
            else:
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertIn("time limit", done.stderr)
                self.assertNotIn("trace.json", done.stderr)

    def test_others_are_served_while_a_team_waits_without_threads(self):
        self.start("--max-team-queue", "60")
        self.push("job", "theirs", "--team", "other")
        cached = self.purlin("analyze", "job:small").stdout
        first = self.scan(0)
        self.await_metric("queries_running", 1)
        before = threads(self.server), threads(self.worker)
        queued = [self.scan(number, {"Purlin-Request-Id": f"r{number}"}) for number in range(1, 60)]
        self.await_metric("queries_waiting", 59, team="default", lane="small_scan")
        last = self.send("sql", source="job:small", query="SELECT COUNT(*) AS n FROM ranks")
        self.await_metric("queries_waiting", 60)
        eventually(lambda: max(threads(self.server) - before[0], threads(self.worker) - before[1]) < 15, "few threads")

        refused = self.scan(99).getresponse()
        self.assertEqual((refused.status, refused.headers["Retry-After"]), (429, "1"))
        self.assert_refused(["sql", "job:small", "--query", endless(99)], "queue of team default is full")
        self.assertEqual(metric(self.worker, "queries_refused_total", team="default"), 2)

        self.assertEqual(self.purlin("analyze", "job:small").stdout, cached)
        self.assertIn("small", self.purlin("jobs").stdout)
        self.purlin("compare", "job:small", "job:small")
        self.push(write_job(self.folder / "new", seed=1), "new")
        theirs = self.report("sql", "job:theirs", "--team", "other", "--query", "SELECT COUNT(*) AS n FROM ranks")
        self.assertEqual(theirs.tables["sql"], [{"n": 2}])

        progress = json.loads(self.server.get("/api/v1/progress", {"id": "r7"})[1])
        self.assertEqual(progress, {"stage": "Waiting for a turn", "fraction": 0, "waiting": True})
        self.assertEqual(self.server.get("/api/v1/progress", {"id": "r7", "team": "other"})[0], 204)
        self.assertEqual(self.server.get("/api/v1/progress", {"id": "r7"}, token="wrong")[0], 401)

        for connection in queued:
            connection.close()
        self.await_metric("queries_waiting", 1)
        first.close()
        self.assertEqual(json.load(last.getresponse())["tables"][0]["rows"], [{"n": 2}])
        self.assertEqual(metric(self.worker, "query_waits_total", team="default"), 60)
        self.assertEqual(self.server.get("/api/v1/progress", {"id": "r7"})[0], 204)

    def test_equal_queries_share_a_computation_until_the_last_caller_leaves(self):
        self.start()
        self.push("job", "small", "--team", "other")
        first = self.scan(1)
        self.await_metric("queries_running", 1)
        second = self.client("sql", "job:small", "--query", endless(1))
        self.await_metric("queries_waiting", 1, lane="follower")
        other = self.scan(1, {"Purlin-Team": "other"})
        self.await_metric("queries_running", 1, team="other")
        other.close()
        first.close()
        self.await_metric("queries_running", 0, team="other")
        self.assertEqual((metric(self.worker, "queries_running", team="default"), second.poll()), (1, None))
        second.kill()
        self.await_metric("queries_running", 0)

    def test_equal_queries_in_the_queue_get_one_answer(self):
        self.start()
        self.purlin("report", "job:small")
        blocker = self.scan(1)
        self.await_metric("queries_running", 1)
        misses = metric(self.worker, "reports_total", cache="miss")
        equal = [self.send("analyze", source="job:small", kernel=1) for _ in range(8)]
        self.await_metric("queries_waiting", 8)
        blocker.close()
        local = self.purlin("analyze", "job", "--kernel", 1, "--output-format", "json").stdout
        self.assertEqual({each.getresponse().read().decode() for each in equal}, {local})
        self.assertEqual(metric(self.worker, "reports_total", cache="miss"), misses + 1)

    def test_a_terminal_shows_that_the_query_waits(self):
        self.start()
        self.scan(1)
        self.await_metric("queries_running", 1)
        ours, theirs = pty.openpty()
        for end in (ours, theirs):
            self.addCleanup(os.close, end)
        os.set_blocking(ours, False)
        self.client("sql", "job:small", "--query", endless(2), stderr=theirs)
        with open(ours, "rb", buffering=0, closefd=False) as terminal:
            eventually(lambda: b"Waiting for a turn" in (terminal.read() or b""), "the progress bar")


class ThroughAGatewayTest(SharingTest):
    def start(self, *flags):
        self.start_etcd()
        self.join("gateway", "--role", "gateway", "--sql-timeout", "10m")
        self.worker = self.join("worker", "--role", "worker", *self.FLAGS, *flags)
        self.await_workers(self.worker)
        self.push(write_job(self.folder / "job", ranks=2), "small")


class MemoryAndCacheTest(ClusterTest):
    def test_a_stopped_query_leaves_nothing_wrong_in_the_cache(self):
        self.serve()
        self.push(write_job(self.folder / "job", ranks=8, rounds=100), "job")
        for command in ("analyze", "report", "diagnose"):
            url = f"{self.server.url}/api/v1/{command}?source=job:job&limit=9"
            headers, milliseconds = {"Authorization": f"Bearer {self.server.token}"}, 1
            while (answer := fetch(url, headers | {"Purlin-Timeout": f"{int(milliseconds)}ms"}))[0] == 504:
                milliseconds *= 1.5
            self.assertGreater(milliseconds, 1)
            local = self.purlin(command, "job", "--limit", 9, "--output-format", "json").stdout
            self.assertEqual((answer[1].decode(), fetch(url, headers)[1].decode()), (local, local), command)

    def test_a_download_that_nobody_reads_holds_no_memory_and_stays_whole(self):
        self.serve()
        self.push(write_job(self.folder / "job", ranks=2, rounds=300), "job")
        statement = "SELECT *, PRINTF('%.3000c', 'x') FROM launches"
        path = "/api/v1/sql?" + urllib.parse.urlencode({"source": "job:job", "query": statement})
        connection = http.client.HTTPConnection(self.server.http, timeout=120)
        self.addCleanup(connection.close)
        connection.request("GET", path, headers={"Authorization": f"Bearer {self.server.token}"})
        eventually(lambda: metric(self.server, "requests_total", call="http/sql") == 1, "the end of the scan")
        eventually(lambda: metric(self.server, "query_memory_bytes") == 0, "its memory")
        self.assertGreater(metric(self.server, "download_buffer_bytes"), 0)
        whole = connection.getresponse().read()
        self.assertEqual(len(json.loads(whole)["tables"][0]["rows"]), 5400)
        self.assertEqual(metric(self.server, "download_buffer_bytes"), 0)

        self.server.stop()
        self.serve("--download-buffer-gb", 0)
        self.assertEqual(self.server.get(path)[1], whole)

    def test_many_candidates_fit_where_as_many_baseline_runs_do_not(self):
        self.serve("--query-memory-mb", 30)
        kernels = tuple(Kernel(f"kernel_{number}(double*)", 1000 + number) for number in range(1000))
        for name, each in (("a", kernels), ("b", changed(kernels, 5, 30))):
            self.push(write_job(self.folder / name, each, ranks=1, rounds=1), name)
        self.assert_refused(["compare", "job:b", "--baseline", *["job:a"] * 60], "memory")
        self.assertEqual(metric(self.server, "queries_too_large_total"), 1)

        many = self.report("compare", "job:a", *["job:a", "job:b"] * 11).tables
        one = self.report("compare", "job:a", "job:b").tables
        self.assertEqual(len(many["changes"]), 22_000)
        self.assertEqual(many["changes"][:11], one["changes"][:1] * 11)
        self.assertEqual([row["Sum_22(ns)"] for row in many["kernels"]], [row["Sum_1(ns)"] for row in one["kernels"]])


if __name__ == "__main__":
    unittest.main()
