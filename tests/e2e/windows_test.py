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
BURSTS = changed(SOLVER, 0, gap=2_000_000)


def findings(report):
    return " ".join(f"{row['Heading']}: {row['Text']}" for row in report.tables["findings"])


def changed_kernels(report):
    return {row["Kernel_Name"]: row["Verdict"] for row in report.tables["changes"] if row["Verdict"] != "same"}


class WindowTest(ServerTest):
    def window(self, name, kernels=SOLVER, **options):
        return write_window(self.folder / name, kernels, seed=name, **options)


class CheckTest(WindowTest):
    def baseline(self, kernels=SOLVER, count=4, name="run", **options):
        return ["--baseline", *(self.window(f"{name}{i}", kernels, **options) for i in range(count))]

    def test_each_kind_of_slowdown_is_measured_and_put_in_its_part(self):
        baseline = self.baseline(milliseconds=80)
        for part, kernels, added in (
            ("slower launches", SLOW, 0.3 * 854_000),
            ("idle", IDLE, 0.3 * ROUND),
            ("more launches", changed(SOLVER, 0, launches=2), 402_000),
            ("new kernels", (*SOLVER, Kernel("checksum(int*)", 200_000)), 202_000),
        ):
            with self.subTest(part):
                window = self.window(part, kernels, milliseconds=80)
                report = self.report("check", window, *baseline, "--windowed", status=1)
                (total,) = report.tables["comparison"]
                self.assertAlmostEqual(total["Change(%)"], 100 * added / ROUND, delta=3)
                parts = {row["Part"]: row["Change(ms)"] for row in report.tables["breakdown"]}
                self.assertAlmostEqual(sum(parts.values()), total["Change(ms)"], places=9)
                self.assertAlmostEqual(parts[part] / total["Change(ms)"], 1, delta=0.05)

    def test_an_unchanged_program_passes_wherever_its_windows_are_cut(self):
        programs = {"solver": (SOLVER, False), "cut": (SOLVER, True), "sizes": (TWO_SIZES, False)}
        for name, (kernels, clip) in (programs | {"bursts": (BURSTS, False)}).items():
            baseline = self.baseline(kernels, 3, name, phase=0, clip=clip)
            for length, runs in ((7, 1), (11, 3), (31, 1), (53, 3)):
                with self.subTest(name=name, length=length):
                    window = self.window(f"{name}-{length}", kernels, milliseconds=length, clip=clip)
                    report = self.report("check", window, *baseline[: 1 + runs], "--windowed")
                    self.assertEqual(report.tables["comparison"][0]["Verdict"], "same")
                    self.assertNotIn("times instead of", findings(report))
                    self.assertEqual({} if clip else changed_kernels(report), {})

    def test_a_rare_kernel_and_fused_launches_are_no_change(self):
        baseline = self.baseline(phase=0)
        rare = self.window("rare", (*SOLVER * 30, Kernel("save(char*)", 3e6)), milliseconds=40, phase=0)
        for window in (rare, self.window("fused", changed(SOLVER, 1, 2, launches=1))):
            self.assertEqual(changed_kernels(self.report("check", window, *baseline, "--windowed")), {})

    def test_a_rare_launch_of_another_size_is_other_work(self):
        def window(name, nanoseconds, grid):
            kernels = (*SOLVER * 10, Kernel("solve(int*)", nanoseconds, grid=grid))
            return self.window(name, kernels, milliseconds=16, phase=0)

        self.purlin("check", window("large", 3e6, 2**20), "--baseline", window("small", 1e6, 2**18), "--windowed")

    def test_unmarked_windows_that_hold_less_work_do_not_pass(self):
        baseline = self.baseline()
        for name, kernels in {"slow": SLOW, "idle": IDLE}.items():
            window = self.window(name, kernels)
            self.assertIn("--windowed", findings(self.report("check", window, *baseline, status=3)))
            self.assertRegex(findings(self.report("compare", window, *baseline)), "^In doubt: .*--windowed")
        self.purlin("check", self.window("same"), *baseline)
        self.purlin("check", self.window("fast", scaled(SOLVER, 0.7)), *baseline)

    def test_windows_whose_work_cannot_be_counted_are_not_judged(self):
        baseline = [*self.baseline(count=1), "--windowed"]
        other = self.window("other", (Kernel("a(int*)", 1e5), Kernel("b(int*)", 1e5)))
        self.assertIn("no kernel in common", findings(self.report("check", other, *baseline, status=3)))
        doubled = self.window("doubled", SOLVER[:4] * 2 + SOLVER[4:])
        self.assertIn("how many iterations", findings(self.report("check", doubled, *baseline, status=3)))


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
