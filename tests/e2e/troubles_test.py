"""Full disks, a full etcd and damaged files: the server goes on, says so, and resumes by itself."""

import base64
import json
import os
import random
import re
import shutil
import signal
import subprocess
import unittest

from cluster import ClusterTest
from harness import BINARY, ROOT
from job_files import Kernel, write_job
from servers import Process, Server, eventually, fetch, files_below, flip, largest, program
from small_disks import enter_own_mounts, mount_small_disk


def fill(disk, leave=0):
    """With someone else's file, to the last byte."""
    with (disk / "ballast").open("ab", buffering=0) as file:
        while (free := shutil.disk_usage(disk).free - leave) > 0:
            file.write(bytes(min(free, 1 << 20)))


def troubles(server):
    return [row["Trouble"] for row in server.rows("health", "troubles")]


class TroubleTest(ClusterTest):
    def setUp(self):
        super().setUp()
        self.job = write_job(self.folder / "job", ranks=2, rounds=2)

    def mount(self, name):
        return mount_small_disk(self, self.folder / name, "size=50m")

    def await_full(self, server, storage, kind):
        eventually(lambda: server.metric(f'purlin_storage_full{{storage="{storage}"}}') == 1, "the metric")
        self.assertEqual(troubles(server), [kind])
        self.assertEqual(server.get("/readyz")[0], 200)

    def await_end(self, server, kind):
        eventually(lambda: f"the trouble {kind} has ended" in server.output(), "the log")
        eventually(lambda: not troubles(server), "the trouble to end")
        eventually(lambda: not re.search(rb"^purlin_storage_full\S* 1", server.get("/metrics")[1], re.MULTILINE), "0")

    def start_agent(self, source):
        shutil.copytree(source, self.folder / "watched/late")
        flags = ["--watch", self.folder / "watched", "--spool", self.folder / "spool", "--settle", "0"]
        self.own(Process([BINARY, "agent", *flags, "--every", "50ms"], self.folder / "agent.log", self.server.settings))

    def await_refused_upload(self):
        refused = rb'purlin_requests_total\{call="(OpenJob|PutShard)",code="RESOURCE_EXHAUSTED"'
        eventually(lambda: re.search(refused, self.server.get("/metrics")[1]), "a refusal")

    def await_late_job(self):
        """With its launches: a job whose trace is refused for the quiet time is first sealed without it."""

        def has_launches():
            return any(job["Launches"] for job in self.server.rows("jobs", "jobs", search="late", state="done"))

        eventually(has_launches, "the agent's job")


class FullDiskTest(TroubleTest):
    def test_someone_else_fills_the_data_disk(self):
        disk = self.mount("data")
        server = self.serve("--quiet-time", "1s")
        for name in ("kept", "a", "b", "c"):
            self.push(self.job, name)
        fill(disk)
        for _ in range(12):
            self.assert_refused(["token", "create"], "disk is full", "jobs remove")
        self.await_full(server, "data", "data_disk_full")
        self.assertIn("purlin jobs remove", self.report("jobs", "health").tables["troubles"][0]["Remedy"])
        self.assertEqual(server.output().count("is full"), 1)

        for name, stop in (("a", None), ("b", signal.SIGKILL), ("c", signal.SIGTERM)):
            if stop:
                server.stop(stop)
                fill(disk)
                server.start()
            self.assert_stored_as_local(self.job, "kept", ("analyze", "ranks"))
            fill(disk)
            before = len(files_below(disk / "jobs"))
            self.purlin("jobs", "remove", name)
            eventually(lambda before=before: len(files_below(disk / "jobs")) < before, "its files to go")
        self.purlin("backup", "saved")

        fill(disk)
        self.start_agent(self.job)
        self.await_refused_upload()
        (disk / "ballast").unlink()
        self.await_late_job()
        self.await_end(server, "data_disk_full")
        server.stop()
        server.start()
        self.assertEqual(set(self.report("jobs").by("jobs", "Job")), {"kept", "late"})
        self.assert_stored_as_local(self.job, "late")

    def test_its_own_shards_fill_it_and_removing_a_job_makes_room(self):
        disk = self.mount("data")
        server = self.serve("--quiet-time", "1s")
        noise = random.Random(1)
        kernels = [Kernel(f"k{noise.randbytes(3000).hex()}", 1000) for _ in range(40)]
        large = write_job(self.folder / "large", kernels, ranks=1, rounds=1)
        self.push(large, "first")
        self.push(large, "kept")
        fill(disk, leave=(2 << 20) + 50_000)
        self.start_agent(large)
        self.await_refused_upload()
        self.await_full(server, "data", "data_disk_full")
        self.purlin("jobs", "remove", "first")
        self.await_late_job()
        self.assert_stored_as_local(large, "late")
        self.assert_stored_as_local(large, "kept")

    def test_a_folder_that_an_earlier_release_left_full(self):
        disk = self.mount("data")
        shutil.unpack_archive(ROOT / "tests/promises/formats-1.tar.gz", self.folder)
        facts = json.loads((self.folder / "facts.json").read_text())
        summaries = {path: path.read_bytes() for path in disk.rglob("*.summary")}
        fill(disk)
        server = self.serve()
        for _ in range(3):
            self.purlin("top", env=facts["token"])
            self.purlin("jobs", "show", "counted", env=facts["token"])
        self.assertEqual(server.metric("purlin_summaries_remade_total"), 2)
        self.purlin("jobs", "remove", "trace", env=facts["token"])
        eventually(lambda: len(list(disk.glob("jobs/*/*/*.summary"))) == 1, "its files to go")

        (disk / "ballast").unlink()
        (kept,) = disk.glob("jobs/*/*/*.summary")
        eventually(lambda: kept.read_bytes() != summaries[kept], "the new summary")
        self.assertEqual(server.metric("purlin_summaries_remade_total"), 2)
        server.stop()
        shutil.rmtree(disk / "results")
        server.start()
        self.purlin("top", env=facts["token"])
        self.assertEqual(server.metric("purlin_summaries_remade_total"), 0)

    def test_the_disks_of_a_cluster(self):
        shared, data = self.mount("shared"), self.mount("w2")
        self.start_etcd()
        first, second = self.join("w1"), self.join("w2")
        self.push(self.job, "a")
        fill(data)
        second.stop()
        second.start()
        self.await_full(second, "data", "data_disk_full")
        eventually(lambda: troubles(first) == ["data_disk_full"], "the other server to know")
        self.assertIn(second.grpc, first.rows("health", "troubles")[0]["Problem"])
        self.push(self.job, "b", env=second.settings)
        (data / "ballast").unlink()
        self.await_end(second, "data_disk_full")

        fill(shared)
        for server in (first, second):
            self.await_full(server, "shared", "shared_disk_full")
        before = len(files_below(shared / "jobs"))
        self.purlin("jobs", "remove", "a")
        eventually(lambda: len(files_below(shared / "jobs")) < before, "its files to go at once")
        (shared / "ballast").unlink()
        self.await_end(first, "shared_disk_full")


class FullEtcdTest(TroubleTest):
    def call_etcd(self, method, **request):
        status, body, _ = fetch(f"http://{self.etcd.addresses}/v3/{method}", data=json.dumps(request).encode())
        return json.loads(body) if status == 200 else None

    def test_it_is_reported_and_servers_still_start_and_answer(self):
        self.start_etcd(1, "--quota-backend-bytes", 2 << 20)
        first = self.join("w1")
        self.push(self.job, "a")
        reader = self.new_token("read")
        key, value = (base64.b64encode(each).decode() for each in (b"other", bytes(200_000)))
        eventually(lambda: not self.call_etcd("kv/put", key=key, value=value), "etcd to fill")
        self.await_full(first, "etcd", "etcd_full")
        self.assert_refused(["token", "create"], "space exceeded", "jobs health")
        second = self.join("w2")
        self.await_full(second, "etcd", "etcd_full")
        self.assertIn("alarm disarm", second.rows("health", "troubles")[0]["Remedy"])
        self.assert_stored_as_local(self.job, "a", env=second.settings)

        # With every worker started anew, none is listed in etcd.
        first.stop(signal.SIGTERM)
        gateway = self.join("g", "--role", "gateway")
        eventually(lambda: gateway.rows("analyze", "0.1", source="job:a"), "an answer through the gateway")
        first.start()
        self.assert_refused(["jobs", "remove", "a"], "space exceeded", "jobs health")
        (token,) = self.report("token", "list").tables["tokens"]
        self.purlin("token", "revoke", token["Id"])
        self.assertIn("revoked", self.purlin("jobs", env=reader, status=2).stderr)
        self.purlin("backup", "copy", env=gateway.settings)
        self.purlin("restore", "copy", "--data-dir", "restored")
        self.assert_stored_as_local(self.job, "a", env=self.own(Server(self.folder / "restored")).settings)

        revision = self.call_etcd("kv/range", key=key, count_only=True)["header"]["revision"]
        self.call_etcd("kv/compaction", revision=revision, physical=True)
        self.call_etcd("maintenance/defragment")
        for alarm in self.call_etcd("maintenance/alarm", action="GET")["alarms"]:
            self.call_etcd("maintenance/alarm", action="DEACTIVATE", **alarm)
        for server in (first, second):
            self.await_end(server, "etcd_full")
        self.assertEqual(second.output().count("space quota"), 1)
        self.await_workers(first, second)
        eventually(lambda: not any(self.folder.glob("shared/workers/*")), "the end of the workers' notes")
        self.purlin("jobs", "remove", "a")
        self.push(self.job, "b", env=second.settings)


class DamageTest(TroubleTest):
    def test_it_is_known_on_every_server_until_the_file_is_put_back(self):
        self.start_etcd()
        first = self.join("w1")
        self.push(self.job, "a")
        other_team = self.new_token("read", "other")
        shard = largest(self.folder / "shared")
        flip(shard)
        for kernel in (0, 1):
            self.purlin("analyze", "job:a", "-k", kernel)
        eventually(lambda: "damaged file" in first.output(), "the log")
        self.assertEqual(self.report("jobs", "health", env=other_team).tables["troubles"], [])
        first.stop()
        self.assertEqual(first.output().count("damaged file"), 1)

        second = self.join("w2")
        (row,) = second.rows("health", "troubles")
        self.assertEqual((row["Trouble"], row["Job"]), ("damaged_job", "a"))
        self.assertIn(shard.name, row["Problem"])
        self.assertEqual(second.metric('purlin_jobs_damaged{team="default"}'), 1)
        eventually(lambda: "damaged file" in second.output(), "the log")
        flip(shard)
        self.await_end(second, "damaged_job")
        self.assertEqual(second.metric('purlin_jobs_damaged{team="default"}'), 0)

    def test_each_kind_outlasts_a_restart_and_ends_with_replace(self):
        server = self.serve()
        lone = write_job(self.folder / "lone", ranks=1, rounds=2)
        self.push(lone, "a")
        for suffix, spoil in (("shard", flip), ("shard", os.unlink), ("manifest", flip)):
            eventually(lambda: len(list(server.data.glob("jobs/*/*"))) == 1, "the sweep")
            spoil(largest(server.data, suffix))
            server.get("/api/v1/analyze", {"source": "job:a", "kernel": 0})
            server.stop()
            server.start()
            self.assertEqual(troubles(server), ["damaged_job"], (suffix, spoil))
            self.push(lone, "a", "--replace")
            self.assertEqual(troubles(server), [])


class AlertTest(TroubleTest):
    def test_each_trouble_has_an_alert(self):
        series = {
            'purlin_storage_full{storage="data"}': "PurlinDiskFull",
            'purlin_storage_full{storage="shared"}': "PurlinDiskFull",
            'purlin_storage_full{storage="etcd"}': "PurlinEtcdFull",
            'purlin_jobs_damaged{team="a"}': "PurlinJobsDamaged",
            "purlin_bucket_failing": "PurlinBucketFailing",
            "purlin_agent_spool_full": "PurlinAgentSpoolFull",
        }
        firing = 'count by (alertname) (ALERTS{alertstate="firing"})'
        tests = [
            {
                "interval": "1m",
                "input_series": [{"series": name, "values": "1+0x20 0+0x9"}],
                "promql_expr_test": [
                    {
                        "expr": firing,
                        "eval_time": "19m",
                        "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}],
                    },
                    {"expr": firing, "eval_time": "25m", "exp_samples": []},
                ],
            }
            for name, alert in series.items()
        ]
        plan = {"rule_files": [str(ROOT / "deploy/prometheus/rules.yml")], "tests": tests}
        command = [program(self, "promtool"), "test", "rules", self.write("plan.yml", json.dumps(plan))]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    enter_own_mounts()
    unittest.main()
