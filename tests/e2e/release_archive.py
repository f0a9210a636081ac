"""Makes an archive of tests/promises: a small synthetic site that holds every stored format.

    data/, backup/   a single server's folder, and its backup
    bucket/          that backup restored into a cluster, which was killed in the middle of its work
    etcd.json        that cluster's catalogue
    spool/           an agent's, with captures that wait, and a running job in its state
    late/            a rank that the job "wide" lacks
    facts.json       tokens, and the kernels of some jobs

promises_test.py says what a later build must find there.
"""

import base64
import json
import math
import shutil
import signal
import tarfile
from dataclasses import replace

import jax_test
import python_stacks_test
import shader_engines_test
from buckets import Fault, MockS3, error
from cluster import ClusterTest
from harness import BINARY
from job_files import SOLVER, changed, roofline_counters, write_job
from lockstep_files import Lockstep, slow_rank_one
from pytorch_files import Trace
from rocprof_files import database_bytes
from servers import Process, eventually, files_below, free_address
from torch_jobs import Node, RecordingTest
from trace_databases import Nsight, rpd_tables, training, with_everything

COUNTED = tuple(replace(each, counters=roofline_counters(10**6, 10**5)) for each in SOLVER)


def three_gemms():
    trace = Trace()
    for step in range(3):
        with trace.label(f"ProfilerStep#{step}"):
            trace.gemm(512, 256, 128, 30)
    return trace.text()


def crossing_sends(job, _):
    job.compute(300, [0])
    job.send(0, 3)
    job.send(1, 2)


def named_wait():
    """The kernel "second" waits for "first", though the event of "other" is newer and fits as well."""
    trace = Trace()
    trace.launch("first", 990, at=10, stream=1)
    trace.call("cudaEventRecord")
    record = {"wait_on_stream": 1, "wait_on_cuda_event_record_corr_id": trace.correlation}
    trace.launch("other", 985, at=20, stream=3)
    trace.call("cudaEventRecord")
    trace.call("cudaStreamWaitEvent")
    wait = {"cuda_sync_kind": "Stream Wait Event", "device": 0, "stream": 2, "correlation": trace.correlation}
    trace.add("cuda_sync", "Stream Wait Event", trace.now - 4, 0, thread=2, **wait, **record)
    trace.launch("second", 1000, at=1010, stream=2)
    return trace.text()


def file_of_each_reader():
    table = ("parameter", [1000, 64], [])
    fusion = jax_test.fusion(table, ("negate", [1000, 64], [1]), ("slice", [10, 64], [2]))
    waves = shader_engines_test.waves(heavy=13)
    return {
        "nsight": with_everything().bytes(),
        "nsight-ranks": training(training(Nsight(), 700, slowest=900), 701, gemm=900, slowest=900).bytes(),
        "rpd": database_bytes(rpd_tables()),
        "xplane": jax_test.profile({1: fusion}, [("loop_fusion_1", 1, 8)], "loop_fusion.1"),
        "stacks": python_stacks_test.training().text(),
        "host-only": python_stacks_test.host_only(9),
        "waits": named_wait(),
        "engines": shader_engines_test.as_json(shader_engines_test.run_of(("skewed", waves))),
    }


class ArchiveTest(RecordingTest, ClusterTest):
    def figures(self, source, env):
        """What no later correction of a formula can change."""
        kernels = self.report("analyze", source, "-b", 0, env=env).tables["0.1"]
        return [[row["Kernel_Name"], row["Count"], row["Sum(ns)"]] for row in kernels]

    def make_archive(self, path):
        self.store_history()
        facts = self.store_jobs()
        self.store_recordings()
        facts |= {"spooled": self.fill_spool(), "agent_token": self.agent_token}
        self.write("facts.json", json.dumps(facts))
        self.purlin("backup", "backup")
        self.server.stop(signal.SIGTERM)
        # A few results stand for all, which would take most of the archive's space.
        shutil.rmtree(self.server.data / "results")
        self.serve("--quiet-time", "1h")
        for words in (["timeline", "job:sends"], ["diagnose", "job:sends"], ["top"]):
            self.purlin(*words)
        eventually(lambda: files_below(self.folder / "data/index"), "the saved index")
        self.server.stop(signal.SIGTERM)
        self.store_cluster()
        self.pack(path)

    def store_history(self):
        """In the team "history", all shards are dropped. Two kernels slowed in r5, and one of them is accepted."""
        self.serve()
        team = ["--team", "history"]
        slower = changed(changed(SOLVER, 0, 1.5), 1, 1.25)
        for run in range(8):
            job = write_job(self.folder / f"r{run}", slower if run > 4 else SOLVER, ranks=1, seed=run, rounds=4)
            self.push(job, f"r{run}", "--label", "series=s", "--time", f"2025-01-0{run + 1}", *team)
        self.purlin("jobs", "accept", "r5", "--only", "flux", *team)
        self.push(Lockstep(3).run(slow_rank_one, steps=3).write(self.folder / "diagnosed"), "diagnosed", *team)
        self.server.stop(signal.SIGTERM)
        self.serve("--retain-shards", "1s", "--clean-up-every", "1s")
        eventually(lambda: all(row["Shards_Dropped"] for row in self.server.rows("jobs", "jobs")), "the shards to go")
        eventually(lambda: all(each.suffix != ".shard" for each in files_below(self.server.data)), "the sweep")
        self.server.stop(signal.SIGTERM)
        self.serve("--quiet-time", "1h")

    def store_jobs(self):
        token = self.new_token("write", "physics")
        counted = write_job(self.folder / "counted", COUNTED, ranks=2, rounds=2)
        self.push(counted, "counted", "--label", "series=s", env=token)
        self.push(self.write("trace.json", three_gemms()), "trace", env=token)
        self.purlin("bundle", "create", "mix", "counted=2", "trace", env=token)
        self.purlin("jobs", "accept", "counted", env=token)
        self.purlin("quota", "set", "5GB", "--team", "physics")

        for name, content in file_of_each_reader().items():
            self.push(self.write(f"{name}.xplane.pb" if name == "xplane" else name, content), name)
        self.push(Lockstep(4).run(crossing_sends, steps=3).write(self.folder / "sends"), "sends")
        self.push("r0", "window", "--windowed", "--gpu-hours", 12)
        wide = Lockstep(34).run(slow_rank_one, steps=3).write(self.folder / "wide")
        self.write("late/rank33.json", (wide / "rank33.json").read_text())
        (wide / "rank33.json").unlink()
        self.push(wide, "wide")
        self.push("r0", "gone", "--label", "series=gone")
        self.purlin("jobs", "accept", "gone")
        self.purlin("jobs", "remove", "gone")
        sources = ("job:counted", "job:trace", "bundle:mix")
        return {"token": token, "figures": {source: self.figures(source, token) for source in sources}}

    def store_recordings(self):
        """Two agents record a window of a running job on request. One rank of another job arrives."""
        self.agent_token = self.new_token("agent")
        nodes = [Node(self, "node0"), Node(self, "node1")]
        nodes[0].spool = self.folder / "spool"
        for rank, node in enumerate(nodes):
            node.start_agent("--record-patience", "0", "--record-window", "500ms")
            self.start_rank(node, rank, 2, PURLIN_RECORD="request", OPTIMISERS=0)
            eventually(lambda node=node: node.status().tables["running"], "the rank")
        self.purlin("capture", 41, "--wait")
        eventually(lambda: nodes[0].status().tables["running"][0]["Captures"] == 1, "the agent's state")
        for node in nodes:
            node.agent.stop(signal.SIGTERM)
        self.task(0, size=2, SLURM_JOB_ID=42, PURLIN_WINDOWED=1)
        self.once(env=self.agent_token)

    def fill_spool(self):
        self.task(1, size=2, SLURM_JOB_ID=42, PURLIN_WINDOWED=1)
        self.once("--server", free_address(), status=2)
        spooled = write_job(self.folder / "watched/spooled", ranks=2, rounds=2)
        flags = ["--watch", "watched", "--spool", "spool", "--settle", "0", "--team", "physics"]
        self.purlin("agent", "--once", *flags, "--server", free_address(), status=2)
        return self.figures(spooled, {})

    def store_cluster(self):
        bucket = self.own(MockS3())
        self.start_etcd()
        self.use_bucket(bucket)
        self.purlin("restore", "backup", *self.store)
        self.server = self.join("worker", "--quiet-time", "1h")

        before = set(bucket.keys(".shard"))
        self.push("r0", "damaged")
        for key in set(bucket.keys(".shard")) - before:
            bucket.objects[key] = bucket.objects[key][:-1]
        self.purlin("sql", "job:damaged", "--query", "SELECT count(*) FROM launches", status=None)
        eventually(lambda: self.etcd.keys("purlin/damage/"), "the damage to be noted")

        folded = len(bucket.keys(".partial"))
        bucket.faults = [Fault("PUT .*/range-1-", error(503, "SlowDown"), math.inf)]
        unmerged = write_job(self.folder / "unmerged", ranks=(0, 40), rounds=2)
        self.purlin("push", unmerged, "--job", "window", "--replace")
        eventually(lambda: len(bucket.keys(".partial")) > folded, "the first range")
        bucket.faults.append(Fault(r"PUT .*\.shard", error(503, "SlowDown"), math.inf))
        cut_short = [BINARY, "push", self.folder / "late", "--job", "offered"]
        self.own(Process(cut_short, self.folder / "push.log", self.server.settings | self.agent_token))
        eventually(lambda: self.etcd.keys("purlin/offer/"), "the offer")
        self.server.stop()

        entries = self.etcd.ask("range", key="purlin/", range_end="purlin0")["kvs"]
        values = {base64.b64decode(each["key"]).decode(): each.get("value", "") for each in entries}
        self.write("etcd.json", json.dumps({key: value for key, value in values.items() if "/live/" not in key}))
        for key, content in bucket.objects.items():
            self.write(f"bucket/{key}", content)

    def pack(self, path):
        folders = ("data", "backup", "bucket", "spool", "late")
        files = [self.folder / "facts.json", self.folder / "etcd.json"]
        files += [file for folder in folders for file in files_below(self.folder / folder)]
        with tarfile.open(path, "w:gz") as archive:
            # The copies of a file then follow each other, and take no space.
            for file in sorted(files, key=lambda file: file.name):
                archive.add(file, file.relative_to(self.folder))
