"""Collectives across ranks: latency, bandwidth and waiting, whatever the clocks say."""

import csv
import gzip
import json
import shutil
import unittest

from harness import SHARED, PurlinTest, needs_shared
from pytorch_files import COMM_KERNEL, Trace

DLRM = SHARED / "cases/traces/v100_dlrm_8ranks"
ENDS = (2000, 3100, 4500, 7000, 7900)


def latencies(report):
    return [row["comm_latency"] for row in report.tables["nccl_implicit_sync"]]


def waits(report):
    return {row["rank"]: row["total_wait_time_us"] for row in report.tables["straggler_summary"]}


class Collectives(PurlinTest):
    def job(self, fill, ranks=range(4), name="job/{}.json", stated=True):
        for rank in ranks:
            trace = Trace(rank if stated else None, 4, clock=10**9 + 10**7 * rank**2)
            fill(trace, rank)
            self.write(name.format(rank), trace.text())
        return "job"

    @staticmethod
    def all_reduces(trace, rank):
        """Rank 2 is always last. The others wait 10 us for each rank that they are away from it."""
        for index, end in enumerate(ENDS):
            trace.collective("allreduce", 10**6, end, 100 + index + 10 * abs(rank - 2), range(4))

    def test_latency_bandwidth_and_waiting(self):
        report = self.report("report", self.job(self.all_reduces), "--detailed_analysis")
        self.assertEqual((latencies(report), report.warnings), ([100, 101, 102, 103, 104], []))
        self.assertEqual(list(waits(report).items()), [(2, 0), (1, 50), (3, 50), (0, 100)])
        first = report.tables["nccl_implicit_sync"][0]
        self.assertEqual((first["algo bw (GB/s)"], first["bus bw (GB/s)"]), (40, 60))
        self.assertEqual((first["latest arrival rank"], first["skew in start time"]), (2, 20))
        (summary,) = report.tables["nccl_summary_implicit_sync"]
        self.assertEqual((summary["count"], summary["comm_latency_median"]), (5, 102))
        self.assertEqual(sum(row["wait_time"] for row in report.tables["nccl_long"]), 200)
        self.assertNotIn("coll_analysis", self.report("report", "job", "--disable_coll_analysis").tables)

    def test_groups_are_matched_apart_and_sends_not_at_all(self):
        def fill(trace, rank):
            pair = [rank // 2 * 2, rank // 2 * 2 + 1]
            if rank == 0:
                trace.collective("send", 5, 1500, 7, range(4))
            trace.collective("_allgather_base", 1000, 2000, 10 + rank, pair, "tp", gathered=2000)
            trace.collective("allreduce", 10, 3000, 50, range(4))

        report = self.report("report", self.job(fill))
        self.assertEqual(
            {(r["Process Group Ranks"], r["ranks"], r["comm_latency"]) for r in report.tables["nccl_implicit_sync"]},
            {("[0, 1]", 2, 10), ("[2, 3]", 2, 12), ("[0, 1, 2, 3]", 4, 50)},
        )
        gather = report.by("nccl_implicit_sync", "comm_latency")[10]
        self.assertEqual((gather["algo bw (GB/s)"], gather["bus bw (GB/s)"]), (0.8, 0.4))
        self.assertEqual(report.by("coll_analysis", "Collective name")["send"]["dur_sum"], 7)
        self.assertEqual(report.warnings, [])

    def test_the_gpus_of_one_process_are_members(self):
        trace = Trace()
        trace.launch(COMM_KERNEL, 1010, at=2000, stream=3)
        trace.launch(COMM_KERNEL, 10, at=3000, stream=9, device=1)
        report = self.report("report", self.write("t.json", trace.text()))
        self.assertEqual((latencies(report), report.warnings), ([10], []))
        self.assertEqual(report.tables["nccl_implicit_sync"][0]["Group size"], 2)
        self.assertEqual(report.by("straggler_summary", "GPU")[0]["total_wait_time_us"], 1000)
        self.assertRegex(self.purlin("report", "t.json").stdout, r"gpu_timeline_by_gpu\s+has")

    def test_sends_alone_make_no_table_of_collectives(self):
        report = self.report("report", self.job(lambda trace, _: trace.collective("send", 5, 1500, 7, range(4))))
        self.assertNotIn("nccl_implicit_sync", report.tables)

    def test_calls_that_disagree_are_left_out_with_a_warning(self):
        def fill(trace, rank):
            trace.collective("broadcast" if rank == 3 else "allreduce", 8, 2000, 50 - rank, range(4))

        report = self.report("report", self.job(fill))
        self.assertEqual(latencies(report), [48])
        self.assertIn("disagree", report.warnings[0])

    def test_a_missing_rank_leaves_the_groups_size_alone(self):
        def fill(trace, _):
            with trace.span("user_annotation", "nccl:all_reduce", **{"Input Dims": [[250]], "Input type": ["float"]}):
                trace.launch(COMM_KERNEL, 1)

        report = self.report("report", self.job(fill, ranks=(0, 1)))
        (row,) = report.tables["nccl_implicit_sync"]
        self.assertEqual((row["Collective name"], row["bus bw (GB/s)"]), ("allreduce", 1.5))
        self.assertIn("ranks 2-3 are missing", report.warnings[0])

    def test_tracelens_flags_find_the_files_and_their_ranks(self):
        self.job(self.all_reduces, (1, 2, 3), "job/n1/step7_g{}.json", stated=False)
        self.write("job/n1/other.json", Trace().text())
        for flags in (
            ("--trace_pattern", "job/n1/step7_g*.json"),
            ("--trace_glob", "**/step*.json", "--rank_regex", r"(\d)_g(?P<rank>\d+)"),
        ):
            report = self.report("report", *flags, "--world_size", 5)
            self.assertEqual(waits(report), {1: 50, 2: 0, 3: 50})
            self.assertIn("ranks 0, 4 are missing", report.warnings[0])
        self.assert_refused(["report", "--trace_glob", "job/*.gz"], "no file matches")
        self.assert_refused(["report", "--trace_dir", "job/n1", "--rank_regex", r"n(\d)/"], "step7_g1.json")
        self.assert_refused(["report", "job", "--rank_regex", "("], "--rank_regex")


@needs_shared
class EightRealRanks(PurlinTest):
    def expected(self, sheet):
        with open(DLRM / f"expected/collectives/{sheet}.csv", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def test_latency_and_waits_match_and_ignore_a_shifted_clock(self):
        report = self.report("report", DLRM / "input")
        wanted = [float(row["comm_latency"]) for row in self.expected("nccl_implicit_sync")]
        self.assertEqual(latencies(report), wanted)
        for row in self.expected("straggler_summary"):
            ratio = waits(report)[int(row["rank"])] / float(row["total_wait_time_us"])
            self.assertAlmostEqual(ratio, 1, delta=0.01)

        job = shutil.copytree(DLRM / "input", self.folder / "job", copy_function=shutil.copyfile)
        job.chmod(0o700)
        (path,) = job.glob("worker3_*")
        trace = json.loads(gzip.decompress(path.read_bytes()))
        for event in trace["traceEvents"]:
            event["ts"] += 1000
        path.write_bytes(gzip.compress(json.dumps(trace).encode(), 1))
        shifted = self.report("report", job)
        self.assertEqual((latencies(shifted), waits(shifted)), (wanted, waits(report)))

        path.unlink()
        seven = self.report("report", job)
        self.assertEqual((sorted(waits(seven)), latencies(seven)), ([0, 1, 2, 4, 5, 6, 7], wanted))
        self.assertIn("rank 3 is missing", seven.warnings[0])


if __name__ == "__main__":
    unittest.main()
