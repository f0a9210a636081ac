"""compare and check."""

import subprocess
import unittest

from harness import BINARY, SHARED, environment, needs_shared
from job_files import SOLVER, changed, scaled, write_job
from pytorch_files import Trace
from servers import ServerTest
from comparisons import changed_kernels, findings

FLUX = SOLVER[0].name






class CompareTest(ServerTest):
    def job(self, name, *args, **options):
        return write_job(self.folder / name, *args, seed=name, **options)

    def baseline(self, count=5, **options):
        return ["--baseline", *(self.job(f"run{i}", **options) for i in range(count))]

    def test_the_gate_follows_its_thresholds(self):
        baseline = self.baseline()
        self.assertEqual(changed_kernels(self.report("check", self.job("same"), *baseline)), {})
        small = self.job("small", changed(SOLVER, 4, 1.1))
        self.assertEqual(changed_kernels(self.report("check", small, *baseline)), {"norm(double*)": "slower"})
        self.purlin("check", small, *baseline, "--max-kernel-slowdown", "15%")
        self.assertIn("norm", self.purlin("check", small, *baseline, "--max-kernel-slowdown", "5", status=1).stdout)
        slow = self.job("slow", scaled(SOLVER, 1.05))
        total = self.report("check", slow, *baseline, status=1).tables["comparison"][0]
        self.assertLess(0, total["Low(%)"])
        self.assertTrue(total["Low(%)"] < 4.9 < total["High(%)"], total)
        self.purlin("check", slow, *baseline, "--max-slowdown", "8%")
        self.purlin("check", self.job("fast", scaled(SOLVER, 0.8)), *baseline)
        self.assertIn("### Check failed\n\n- **Failed**: The job is", self.purlin("check", slow, *baseline, "--output-format", "md", status=1).stdout)

    def test_unlike_runs_cannot_be_judged(self):
        baseline = self.baseline(1)
        counted = changed(SOLVER, 0, counters={"SQ_WAVES": 1})
        for job, words in (
            (self.job("gpu", product="MI355X", units=256), "MI300X"),
            (self.job("partition", units=38), "38 CUs"),
            (self.job("size", ranks=2), "world size"),
            (self.job("holes", ranks=[0, 2, 3]), "missing 1 of its 4"),
            (self.job("counted", counted, traced=False), "under counters"),
        ):
            self.assertIn(words, self.report("check", job, *baseline, status=3).tables["check"][0]["Reason"])
        self.purlin("check", "holes", *baseline, "--max-missing", "25%")
        self.assert_refused(["compare", "run0", "counted"], "under counters")
        self.assert_refused(["check", "--baseline", "run0", "gpu"], "one source")

    def test_several_sources_stand_side_by_side(self):
        report = self.report("compare", *(self.job(name, scaled(SOLVER, 1 + i)) for i, name in enumerate("abc")))
        row = report.by("kernels", "Kernel_Name")[FLUX]
        self.assertEqual([round(row[f"Sum_{i}(ns)"] / 4.8e6) for i in range(3)], [1, 2, 3])

    def test_a_label_means_the_latest_runs_since_the_accepted_one(self):
        self.serve()
        for i in range(28):
            job = self.job(f"n{i}", scaled(SOLVER, 1 if i < 24 else 1.2), ranks=1)
            self.push(job, f"n{i}", "--label", "series=s", "--label", "rocm=7", "--time", f"2025-03-{i + 1:02}")
        series = ["--baseline", "jobs:series=s"]
        self.assertIn("(20 runs)", findings(self.report("check", "job:n27", *series, status=1)))
        self.purlin("jobs", "accept", "n24")
        self.assertIn("(3 runs)", findings(self.report("check", "job:n27", *series, "--same", "rocm")))
        self.push("n27", "other", "--label", "rocm=8")
        self.assertIn("rocm differs", findings(self.report("check", "job:other", *series, "--same", "rocm", status=3)))
        answer = self.server.get("/api/v1/check", {"source": "job:n0", "baseline": "job:n27"})
        self.assertEqual((answer[0], answer[2]["Purlin-Exit-Status"]), (200, "0"))

    def test_a_rank_without_timings_is_not_in_the_mean(self):
        lost = self.job("lost", scaled(SOLVER, 1.25), special={3: ()})
        self.assertIn("missing 1 of its 4", findings(self.report("check", lost, *self.baseline(1), status=3)))
        for flags in (["--baseline", "run0", "--max-missing", "25"], ["--baseline", self.job("writer", special={3: ()})]):
            total = self.report("check", lost, *flags, status=1).tables["comparison"][0]
            self.assertAlmostEqual(total["Change(%)"], 24.5, delta=1)
        counted = self.job("counted", changed(SOLVER, 0, counters={"SQ_WAVES": 1}))
        next(counted.glob("rank_3/*/*_kernel_trace.csv")).unlink()
        (counters,) = counted.glob("rank_3/*/pmc_1/*.csv")
        counters.write_text(counters.read_text().replace("_Timestamp", "_Unknown"))
        self.assertIn("no timing for rank 3", str(self.report("compare", "run0", counted).warnings))

    def test_a_run_without_steps_does_not_undo_the_others(self):
        def trace(name, steps, label="ProfilerStep#"):
            trace = Trace()
            for step in range(steps):
                with trace.label(f"{label}{step}"):
                    trace.gemm(1024, 1024, 1024, 500)
            return self.write(name, trace.text())

        self.serve()
        for name, label in dict(marked="ProfilerStep#", unmarked="loop").items():
            self.push(trace(f"{name}.json", 5, label), name, "--label", "series=s")
        report = self.report("check", trace("six.json", 6), "--baseline", "jobs:series=s")
        self.assertIn("job:unmarked marks no steps", str(report.warnings))

    def test_check_waits_for_its_job(self):
        self.serve()
        self.push(self.job("base"), "base")
        command = ["check", "job:late", "--baseline", "job:base", "--wait"]
        self.assertIn("still absent", self.purlin(*command, "0.2s", status=3).stdout)
        with subprocess.Popen([BINARY, *command, "2m"], env=environment(**self.server.settings), stdout=subprocess.DEVNULL) as check:
            self.push(self.job("late", scaled(SOLVER, 1.3)), "late")
        self.assertEqual(check.returncode, 1)

    @needs_shared
    def test_real_pairs_get_an_expert_s_first_lines(self):
        def pair(before, after):
            return findings(self.report("compare", SHARED / "cases" / before, SHARED / "cases" / after))

        stencil = pair(*(f"formats/real-pair-rocprofv1-laplacian/input/{side}" for side in ("before", "after")))
        self.assertRegex(stencil, r"^Faster: .*laplacian_kernel takes 27% less time.*grid size 134,217,728 → 16,777,216")
        attention = pair(*(f"roofline/real-pair-flashattn-mi350x/input/{side}" for side in ("before", "after")))
        self.assertRegex(attention, r"^Kernels unchanged: ")
        gemm = pair(*(f"roofline/derived-gemm-{side}-gfx942/input" for side in ("before", "after")))
        self.assertRegex(gemm, r"^(Kernels unchanged|No change): ")
        transpose = pair(*(f"counters/mi300x-lds-{side}/input" for side in ("conflict", "no-conflict")))
        self.assertRegex(transpose, r"^Faster: .*replaces transpose_conflict.*\): LDS bank conflicts per access [\d.]+ → 0")


if __name__ == "__main__":
    unittest.main()
