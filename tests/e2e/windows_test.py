"""Windows are judged by their steps or their rate of work, and never by their length."""

import re
import unittest

from job_files import SOLVER, Kernel, changed, scaled
from pytorch_files import Trace
from servers import ServerTest
from window_files import write_window

ROUND = sum(kernel.launches * (kernel.nanoseconds + kernel.gap) for kernel in SOLVER)
SLOW = scaled(SOLVER, 1.3)
IDLE = changed(SOLVER, 0, gap=2000 + 0.3 * ROUND)
# One kernel with a large and a small launch, whose mix depends on where a window is cut.
TWO_SIZES = (Kernel("sweep(int*)", 2_000_000, grid=2**20), *SOLVER, Kernel("sweep(int*)", 10_000, grid=1024))


class WindowTest(ServerTest):
    def window(self, name, kernels=SOLVER, **options):
        return write_window(self.folder / name, kernels, seed=name, **options)


class CheckTest(WindowTest):
    def test_the_flag_marks_every_source_as_a_window(self):
        sources = [self.window("slow", SLOW), "--baseline", self.window("run")]
        self.purlin("check", *sources, status=3)
        (total,) = self.report("check", *sources, "--windowed", status=1).tables["comparison"]
        self.assertAlmostEqual(total["Work_Ratio"], ROUND / (ROUND + 0.3 * 854_000), delta=0.03)
        self.assertEqual(self.report("compare", *sources).tables["findings"][0]["Heading"], "In doubt")


class SeriesTest(WindowTest):
    def setUp(self):
        super().setUp()
        self.serve()

    def series(self, name, runs):
        """A run is its kernels and the length of its window, or None for a whole run."""
        for i, (kernels, length) in enumerate(runs):
            job = f"{name}{i}"
            flags = ["--label", f"series={name}", "--label", f"new={i >= 5}", "--time", f"2025-01-{i + 1:02}"]
            if length is None:
                self.push(self.window(job, kernels, milliseconds=200, phase=0), job, *flags)
            else:
                self.push(self.window(job, kernels, milliseconds=length), job, "--windowed", *flags)

    def metric(self, name, series):
        text = self.server.get("/metrics")[1].decode()
        return float(re.search(rf'^purlin_series_{name}{{.*series="{series}".*}} (\S+)', text, re.MULTILINE)[1])

    def slowdown(self, series):
        return self.metric("gpu_time_seconds", series) / self.metric("baseline_gpu_time_seconds", series)

    def test_series_of_windows_go_by_their_rate(self):
        self.series("idle", [(SOLVER, 20)] * 5 + [(IDLE, 20)] * 3)
        self.series("longer", [(TWO_SIZES, 20)] * 5 + [(TWO_SIZES, 47)] * 3)
        report = self.report("regressions", "--between", "new=False,new=True")
        (found,) = report.tables["regressions"]
        self.assertEqual((found["Job"], found["Cause"]), ("idle5", "idle"))
        self.assertAlmostEqual(found["Job_Change(%)"], 30, delta=3)
        self.assertAlmostEqual(found["GPU_Hours_Lost"] * 3.6e6, 3 * 20 * 0.3 / 1.3, delta=1.5)
        verdicts = {row["Series"]: row["Verdict"] for row in report.tables["between"]}
        self.assertEqual(verdicts, {"idle": "slower", "longer": "within noise"})
        self.assertAlmostEqual(self.slowdown("idle"), 1.3, delta=0.03)
        self.assertAlmostEqual(self.slowdown("longer"), 1, delta=0.01)
        self.purlin("check", "job:idle7", "--baseline", "job:idle0", status=1)
        self.purlin("check", "job:longer7", "--baseline", "jobs:series=longer")
        self.assertIn("only the recorded window", str(self.report("top").warnings))

    def test_windows_and_whole_runs_share_a_series(self):
        self.series("same", [(TWO_SIZES, None)] * 4 + [(TWO_SIZES, 60)] * 3 + [(TWO_SIZES, None)])
        self.series("slow", [(SOLVER, None)] * 5 + [(IDLE, 8)] * 3)
        found = self.report("regressions").tables["regressions"]
        self.assertEqual([(row["Job"], row["Cause"]) for row in found], [("slow5", "idle")])
        self.assertAlmostEqual(self.slowdown("same"), 1, delta=0.01)
        for job, status in (("same6", 0), ("same7", 0), ("slow7", 1)):
            self.purlin("check", f"job:{job}", "--baseline", f"jobs:series={job[:-1]}", status=status)

    def test_windows_with_steps_go_by_those(self):
        for name, steps in (("short", 5), ("long", 12)):
            trace = Trace()
            for step in range(steps):
                with trace.label(f"ProfilerStep#{step}"):
                    trace.gemm(1024, 1024, 1024, 500)
            self.push(self.write(f"{name}.json", trace.text()), name, "--windowed", "--label", "series=s")
        self.assertTrue(self.report("check", "job:long", "--baseline", "job:short").tables["comparison"][0]["Per_Step"])
        self.assertAlmostEqual(self.slowdown("s"), 1, delta=0.01)


if __name__ == "__main__":
    unittest.main()
