"""Incremental profiling: counter passes that join a stored job later."""

import unittest

from job_files import write_job
from servers import ServerTest
from workloads import launch, long, write_workload


class AddedPassesTest(ServerTest):
    def test_new_passes_replace_their_counters_and_keep_the_rest(self):
        self.serve()
        first = [launch(id, "k", 100, {"TCC_HIT_sum": 10, "TCC_MISS_sum": 10}) for id in (0, 1)]
        later = [launch(id, "k", 900, {"TCC_HIT_sum": 30, "SQ_WAVES": 4}) for id in (0, 1)]
        self.push(write_workload(self, "first", first, long), "a")
        self.push(write_workload(self, "later", later, long), "a", "--add")

        report = self.report("analyze", "job:a", "-n", "per_wave")
        self.assertEqual(report.warnings, [])
        self.assertEqual([(k["Count"], k["Sum(ns)"]) for k in report.tables["0.1"]], [(2, 200)])
        metrics = report.by("17.3", "Name")
        self.assertEqual((metrics["l2.l2_hit_rate"]["Avg"], metrics["l2.l2_hits"]["Avg"]), (75, 7.5))
        counters = self.report("analyze", "job:a", "--explain", "l2_hit_rate").tables["explain_counters"]
        self.assertEqual({c["Counter"]: c["Push"] for c in counters}, {"TCC_HIT_sum": 2, "TCC_MISS_sum": 1})

    def test_a_file_that_was_unreadable_can_be_added_later(self):
        self.serve()
        write_job(self.folder / "job", ranks=2)
        path = self.folder / "job/rank_1/node0/501_kernel_trace.csv"
        content = path.read_bytes()
        path.write_bytes(b"")
        self.push("job", "a")
        path.write_bytes(content)
        self.push("job", "a", "--add")
        stored = self.report("analyze", "job:a")
        self.assertEqual(stored.tables["0.1"], self.report("analyze", "job").tables["0.1"])
        self.assertEqual(stored.warnings, [])


if __name__ == "__main__":
    unittest.main()
