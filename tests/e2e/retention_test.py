"""History outlives the raw data, and a server starts without reading every summary."""

import shutil
import signal
import unittest

from buckets import Minio
from cluster import ClusterTest
from harness import BINARY
from job_files import SOLVER, Kernel, scaled, write_job
from pytorch_files import Trace
from servers import eventually, files_below, program

DROPPING = ["--retain-shards", "1s", "--clean-up-every", "1s"]


class HistoryTest(ClusterTest):
    def push_runs(self, count):
        """They are 30% slower from r6 on."""
        for number in range(count):
            kernels = scaled(SOLVER, 1.3 if number >= 6 else 1)
            job = write_job(self.folder / f"r{number}", kernels, ranks=2, seed=number, rounds=4)
            self.push(job, f"r{number}", "--label", "series=s", "--time", f"2025-01-{number + 1:02}")

    def answers(self, *commands):
        done = [self.purlin(*words, "--output-format", "json", status=None) for words in commands]
        self.assertEqual([each.stderr for each in done if each.returncode == 2], [])
        return [(each.returncode, each.stdout) for each in done]

    def await_dropped(self, *names):
        def dropped():
            return {row["Job"] for row in self.server.rows("jobs", "jobs") if row["Shards_Dropped"]}

        eventually(lambda: dropped() == set(names), "the shards to be dropped")

    def restart(self, *flags, **options):
        self.server.stop(signal.SIGTERM)
        return self.serve(*flags, **options)

    def another_build(self):
        """A build is known by its binary's digest."""
        copy = shutil.copy(BINARY, self.folder / "purlin")
        with open(copy, "ab") as file:
            file.write(b"later")
        return copy


class DroppedShardsTest(HistoryTest):
    def shards(self, folder="data"):
        return [path for path in files_below(self.folder / folder) if path.suffix == ".shard"]

    def test_what_summaries_answer_stays_the_same_in_any_build_and_after_a_restore(self):
        self.serve()
        self.push_runs(10)
        trace = Trace(0, 1)
        for step in range(3):
            with trace.label(f"ProfilerStep#{step}"):
                trace.gemm(2048, 4096, 1024, 100)
        self.push(self.write("train.json", trace.text()), "train")
        commands = [
            ["compare", "job:r0", "job:r9"],
            ["check", "job:r9", "--baseline", "jobs:series=s"],
            ["top"],
            ["top", "--causes"],
            ["regressions"],
            ["ranks", "job:r0"],
            ["diagnose", "job:train"],
            ["diagnose", "job:r0"],
        ]
        before = self.answers(*commands)
        self.restart(*DROPPING)
        self.await_dropped("train", *(f"r{number}" for number in range(10)))
        eventually(lambda: not self.shards(), "the sweep")
        self.assertEqual(self.answers(*commands), before)
        self.assertEqual(self.report("quota").tables["quotas"][0]["Stored_Bytes"], 0)
        self.assertIn("Shards", self.purlin("jobs").stdout)

        self.purlin("backup", "copy")
        self.purlin("restore", "copy", "--data-dir", "restored")
        self.restart(name="restored", binary=self.another_build())
        self.assertEqual(self.answers(*commands), before)
        self.assertEqual(self.server.rows("health", "troubles"), [])

    def test_what_needs_shards_says_why_it_cannot(self):
        self.serve()
        self.push_runs(2)
        self.purlin("bundle", "create", "kept", "r1")
        self.purlin("analyze", "job:r0")
        self.restart(*DROPPING)
        self.await_dropped("r0")
        self.restart()
        self.purlin("bundle", "create", "mixed", "r0", "r1")
        for words in (
            ["analyze", "job:r0"],
            ["roofline", "bundle:mixed"],
            ["sql", "job:r0", "--query", "SELECT count(*) FROM launches"],
            ["diagnose", "job:r0", "--step-range", "x"],
            ["compare", "job:r0", "job:r1", "--rank", 0],
        ):
            self.assert_refused(words, "the shards of job 'r0' were dropped for their age", "push --replace")
        self.assertEqual(self.server.get("/api/v1/analyze", {"source": "job:r0"})[0], 422)
        self.purlin("compare", "bundle:mixed", "bundle:kept")
        series = self.report("analyze", "jobs:series=s")
        self.assertRegex(str(series.warnings), "left out.*dropped.*r0")
        self.assertEqual(series.tables["0.1"][0]["Count"], self.report("analyze", "job:r1").tables["0.1"][0]["Count"])

        same = ["--label", "series=s", "--time", "2025-01-01"]
        self.assertIn("has all of this already", self.push("r0", "r0", *same).stderr)
        late = write_job(self.folder / "late", ranks=[2], rounds=4)
        self.assert_refused(["push", late, "--job", "r0", "--add"], "were dropped", "--replace")
        self.push("r0", "r0", "--add", "--label", "rocm=7")
        self.assertEqual([row["Job"] for row in self.server.rows("jobs", "jobs", label="rocm=7")], ["r0"])
        self.await_dropped("r0")
        self.push("r0", "r0", "--replace", *same)
        self.assert_stored_as_local("r0", "r0")
        self.assertEqual(self.server.rows("health", "troubles"), [])

    def test_a_summary_that_is_damaged_afterwards_is_a_trouble(self):
        self.serve(*DROPPING)
        self.push_runs(1)
        self.await_dropped("r0")
        (summary,) = (path for path in files_below(self.folder / "data") if path.suffix == ".summary")
        summary.write_bytes(summary.read_bytes()[:-1])
        self.assert_refused(["ranks", "job:r0"], summary.name)
        self.assertEqual([row["Trouble"] for row in self.server.rows("health", "troubles")], ["damaged_job"])

    def test_in_a_bucket(self):
        minio = self.own(Minio(program(self, "minio"), self.folder / "minio"))
        self.start_etcd()
        self.use_bucket(minio)
        worker = self.join("worker", "--role", "worker")
        self.push_runs(2)
        commands = [["compare", "job:r0", "job:r1"], ["diagnose", "job:r0"], ["top"]]
        before = self.answers(*commands)
        worker.stop(signal.SIGTERM)
        self.join("worker", "--role", "worker", *DROPPING)
        self.server = self.join("gateway", "--role", "gateway")
        self.await_dropped("r0", "r1")

        def stored(pattern):
            return [path for path in files_below(self.folder / "minio") if path.match(pattern)]

        eventually(lambda: stored("*.summary/*") and not stored("*.shard/*"), "the sweep")
        self.assertEqual(self.answers(*commands), before)
        eventually(lambda: stored("site/index/*/*"), "the saved index")
        self.server = self.join("new-gateway", "--role", "gateway")
        self.assertEqual(self.answers(*commands), before)
        self.assertEqual(self.server.metric("purlin_index_summaries_read_total"), 0)


class FleetIndexTest(HistoryTest):
    def saved(self):
        return [path for path in files_below(self.folder / "data/index") if path.suffix != ".tmp"]

    def test_a_start_reads_only_the_summaries_that_the_saved_index_lacks(self):
        self.serve()
        self.push_runs(10)
        commands = [["top"], ["top", "--by", "host"], ["regressions"], ["jobs", "--kernel", "flux"]]
        before = self.answers(*commands)

        def read_at_a_start(**options):
            self.restart(**options)
            self.assertEqual(self.answers(*commands), before)
            return self.server.metric("purlin_index_summaries_read_total")

        eventually(lambda: read_at_a_start() == 0, "a start from the saved index")
        self.server.stop(signal.SIGTERM)
        for path in self.saved():
            path.write_bytes(path.read_bytes()[:-1])
        self.assertGreaterEqual(read_at_a_start(), 10)
        eventually(lambda: read_at_a_start() == 0, "the index to be saved again")
        self.assertGreaterEqual(read_at_a_start(binary=self.another_build()), 10)

    def test_the_names_of_removed_jobs_are_freed(self):
        self.serve()
        self.push_runs(1)
        self.purlin("top")
        names = self.server.metric("purlin_index_names")
        kernels = [SOLVER[0], *(Kernel(f"generated_{number}", 1000) for number in range(50))]
        self.push(write_job(self.folder / "other", kernels, ranks=1, rounds=1), "other", "--label", "series=o")
        self.purlin("regressions")
        self.assertEqual(self.server.metric("purlin_index_names"), names + 50)
        self.purlin("jobs", "remove", "other")
        eventually(lambda: self.server.metric("purlin_index_names") == names, "the names to go")
        self.assertIn("flux", self.purlin("top").stdout)


if __name__ == "__main__":
    unittest.main()
