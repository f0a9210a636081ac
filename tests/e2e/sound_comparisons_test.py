"""A verdict agrees with its figures, and none rests on ranks or records that are missing."""

import unittest

from comparisons import changed_kernels, findings
from job_files import SOLVER, changed, scaled, write_job
from pytorch_files import Trace
from servers import ServerTest


class ComparisonTest(ServerTest):
    def with_transfers(self, name, transfers):
        trace = Trace()
        for _ in range(10):
            trace.gemm(1024, 1024, 1024, 500)
            for kernel, category in transfers.items():
                trace.launch(kernel, 100, category=category)
        return self.write(name, trace.text())

    def test_copies_and_fills_are_the_same_however_they_are_filed(self):
        kernels = {"__amd_rocclr_copyBuffer": "kernel", "__amd_rocclr_fillBufferAligned": "kernel"}
        old = self.with_transfers("old.json", kernels)
        new = self.with_transfers("new.json", {"Memcpy DtoD": "gpu_memcpy", "Memset (Device)": "gpu_memset"})
        for pair in ((old, new), (new, old)):
            report = self.report("compare", *pair)
            self.assertEqual({row["Change(ms)"] for row in report.tables["breakdown"]}, {0})
            self.assertEqual(changed_kernels(report), {})
        report = self.report("compare", self.with_transfers("none.json", {}), old)
        parts = {row["Part"]: row["Change(ms)"] for row in report.tables["breakdown"] if row["Change(ms)"]}
        self.assertEqual(parts, {"new kernels": 1, "exposed copies": 1})

    def test_lost_kernel_records_give_no_verdict(self):
        def trace(name, lost):
            trace = Trace()
            for i in range(40):
                trace.call("hipLaunchKernel")
                trace.work("early" if i < 16 else "late", 500)
                if i < lost:
                    trace.events.pop()
            return self.write(name, trace.text())

        whole, lossy = trace("whole.json", 0), trace("lossy.json", 16)
        for candidate, baseline in ((lossy, whole), (whole, lossy)):
            report = self.report("check", candidate, "--baseline", baseline, status=3)
            self.assertIn("16 launch calls", findings(report))
            report = self.report("compare", baseline, candidate)
            self.assertRegex(findings(report), "^Incomplete: ")
            self.assertEqual(changed_kernels(report), {})

    def test_the_advice_for_a_lone_rank_works(self):
        def rank_zero(name, length):
            trace = Trace(rank=0, world_size=8)
            for _ in range(10):
                trace.gemm(1024, 1024, 1024, length)
            return self.write(name, trace.text())

        self.serve()
        self.push(rank_zero("base.json", 500), "base", "--label", "series=s")
        for baseline in ("base.json", "jobs:series=s"):
            for length, status in ((500, 0), (600, 1)):
                check = ["check", rank_zero("new.json", length), "--baseline", baseline]
                report = self.report(*check, status=3)
                self.assertIn("add --rank 0 ", findings(report))
                self.assertIn("1 of 8 ranks", str(report.warnings))
                self.purlin(*check, "--rank", 0, status=status)
        self.assertIn("--expected-ranks 1", str(self.report("regressions").warnings))
        self.push("base.json", "declared", "--label", "series=t", "--expected-ranks", 1)
        self.assertEqual(self.report("regressions", "--series", "t").warnings, [])


class SeriesTest(ServerTest):
    def setUp(self):
        super().setUp()
        self.serve()

    def run_of(self, i, kernels, *flags, **options):
        job = write_job(self.folder / f"s{i}", kernels, seed=i, **{"ranks": 1, "drift": 0.001} | options)
        self.push(job, f"s{i}", "--label", "series=s", "--time", f"2025-01-{i + 1:02}", *flags)

    def open_regressions(self):
        return [row["Job"] for row in self.report("regressions").tables["regressions"]]

    def test_between_gives_the_figure_that_its_verdict_rests_on(self):
        # One kernel is plainly slower, while the noisy idle time happens to fall by more.
        for i, gap in enumerate((100, 300, 200, 250, 150, 100, 200, 150)):
            kernels = changed(changed(SOLVER, 2, 1.2 if i >= 5 else 1), 0, gap=1000 * gap)
            self.run_of(i, kernels, "--label", f"new={i >= 5}")
        (row,) = self.report("regressions", "--between", "new=False,new=True").tables["between"]
        self.assertEqual((row["Verdict"], row["Judged_By"]), ("slower", "kernels"))
        self.assertAlmostEqual(row["Change(%)"], 100 * 12 / 1070, delta=0.2)
        self.assertLess(row["Elapsed_Change(%)"], 0)

    def test_runs_that_lack_ranks_open_no_regression(self):
        slow = scaled(SOLVER, 1.3)
        for i in range(8):
            ranks = [0, 1] if i < 5 else [1]
            self.run_of(i, SOLVER, "--gpu-hours", 1, "--label", f"new={i >= 5}", ranks=ranks, special={1: slow})
        report = self.report("regressions", "--between", "new=False,new=True")
        self.assertEqual((report.tables["regressions"], report.tables["between"][0]["Verdict"]), ([], "not run"))
        self.assertIn("job:s7", str(report.warnings))
        self.assertRegex(self.server.get("/metrics")[1].decode(), r"purlin_series_open_regressions{.*} 0\n")
        self.assertIn("missing ranks", str(self.report("top").warnings))

    def test_an_acceptance_outlives_its_job(self):
        slow = changed(SOLVER, 0, 1.3)
        for i in range(9):
            self.run_of(i, SOLVER if i < 5 else slow)
        self.assertEqual(self.open_regressions(), ["s5"])
        self.purlin("jobs", "accept", "s5")
        self.purlin("jobs", "remove", "s5")
        self.assertEqual(self.open_regressions(), [])
        self.assertIn("(2 runs)", findings(self.report("check", "job:s8", "--baseline", "jobs:series=s")))


if __name__ == "__main__":
    unittest.main()
