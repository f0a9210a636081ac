"""Jobs of several ranges of ranks, which any worker folds: on one server, a shared folder and a bucket."""

import math
import shutil
import signal
import unittest

from buckets import Fault, MockS3, error
from cluster import ClusterTest
from job_files import write_job
from lockstep_files import Lockstep
from servers import eventually, files_below

SLOW = 37


def step(job, _):
    job.compute(1000)
    job.compute(400, [SLOW])
    job.all_reduce()


class PartialsTest(ClusterTest):
    def training(self, ranks=66):
        return Lockstep(ranks).run(step, steps=3).write(self.folder / "training")

    def folded(self, *servers):
        lines = [line for server in servers for line in server.get("/metrics")[1].decode().splitlines()]
        return sum(float(line.split()[-1]) for line in lines if line.startswith("purlin_ranges_folded_total"))

    def partials(self, folder):
        return [path for path in files_below(self.folder / folder) if path.suffix == ".partial"]

    def assert_summary_as_local(self, path, name):
        self.assert_stored_as_local(path, name, ("ranks", "diagnose"))

    def push_without_the_slow_rank(self, job):
        shutil.copytree(job, self.folder / "early", ignore=shutil.ignore_patterns(f"rank{SLOW}.json"))
        self.push("early", "job")

    def test_any_number_of_workers_gives_the_local_digits_and_a_late_rank_costs_its_range(self):
        job = self.training()
        self.start_etcd()
        workers = [self.join(f"w{i}", "--clean-up-every", "1s") for i in range(3)]
        self.push_without_the_slow_rank(job)
        self.assert_summary_as_local("early", "job")
        before = self.folded(*workers)
        self.push(job / f"rank{SLOW}.json", "job", "--add")
        self.assertEqual(self.folded(*workers), before + 1)
        self.assert_summary_as_local(job, "job")
        self.assertEqual(self.report("diagnose", "job:job").tables["findings"][0]["Rank"], SLOW)
        self.assertEqual(len(self.partials("shared")), 3)

    def test_a_restored_job_makes_its_partials_again_and_a_removed_one_leaves_none(self):
        job = self.training()
        self.serve()
        self.push_without_the_slow_rank(job)
        self.assertEqual(len(self.partials("data")), 3)
        self.purlin("backup", "saved")
        self.assertEqual(self.partials("saved"), [])
        self.purlin("restore", "saved", "--data-dir", "restored")
        self.serve(name="restored")
        self.push(job / f"rank{SLOW}.json", "job", "--add")
        self.assertEqual((self.folded(self.server), len(self.partials("restored"))), (3, 3))
        self.assert_summary_as_local(job, "job")
        self.assertEqual(self.server.rows("health", "troubles"), [])
        self.purlin("jobs", "remove", "job")
        eventually(lambda: not self.partials("restored"), "clean-up")

    def test_ranges_are_folded_while_the_job_is_still_open(self):
        self.serve()
        write_job(self.folder / "capture/job", ranks=33, rounds=1)
        self.purlin(
            "agent", "--once", "--watch", "capture", "--spool", "spool", "--settle", "0", "--expected-ranks", 64
        )
        eventually(lambda: self.partials("data"), "the first range")
        self.assertEqual([row["State"] for row in self.server.rows("jobs", "jobs")], ["open"])
        self.assertEqual([path.name.split("-")[1] for path in self.partials("data")], ["0"])

    def test_a_worker_that_dies_in_a_fold_costs_only_that_range(self):
        self.assert_a_signal_costs_one_range(signal.SIGKILL)

    def test_a_worker_that_stalls_in_a_fold_costs_only_that_range(self):
        self.assert_a_signal_costs_one_range(signal.SIGSTOP)

    def assert_a_signal_costs_one_range(self, number):
        bucket = self.own(MockS3())
        self.start_etcd()
        self.use_bucket(bucket)
        job = write_job(self.folder / "job", ranks=(0, 1, 40, 70))
        victim = self.join("victim")
        bucket.faults = [Fault("PUT .*/range-1-", error(503, "SlowDown"), math.inf)]
        self.purlin("push", job, "--job", "job")
        kept = ["00000", "00002", "awaited"]
        eventually(lambda: [key.split("/")[-1] for key in self.etcd.keys("purlin/range/")] == kept, "two ranges")
        victim.send(number)
        bucket.faults = []
        self.server = self.join("successor")
        eventually(lambda: self.server.rows("jobs", "jobs")[0]["State"] == "done", "the merge")
        self.assertEqual(self.folded(self.server), 1)
        victim.send(signal.SIGCONT)
        victim.stop(signal.SIGTERM)
        self.assert_stored_as_local(job, "job", ("ranks",))
        self.assertEqual(len(bucket.keys(".partial")), 3)


if __name__ == "__main__":
    unittest.main()
