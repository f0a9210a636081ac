"""ranks, regressions and top."""

import unittest

from job_files import SOLVER, Kernel, changed, scaled, write_job
from servers import ServerTest

FLUX = SOLVER[0].name


class RanksTest(ServerTest):
    def stragglers(self, report):
        return {row["Rank"]: row["Cause"] for row in report.tables["ranks"] if row["Straggler"]}

    def test_causes_are_told_apart(self):
        usual = (*changed(SOLVER, 0, counters={"SQ_INSTS_VALU": 1e6}), Kernel("ncclDevKernel_AllReduce", 100_000))
        special = {
            1: scaled(usual, 1.12),
            4: changed(usual, 1, launches=3),
            5: changed(usual, 0, 1.5, grid=98304),
            6: changed(usual, 0, 1.5, counters={"SQ_INSTS_VALU": 1.5e6}),
            9: changed(usual, 2, gap=150_000),
            12: changed(usual, 6, 2.5),
            # Early at the collective, and so longer in it.
            15: changed(changed(usual, 1, launches=1), 6, 2.5),
        }
        report = self.report("ranks", write_job(self.folder / "job", usual, ranks=24, special=special))
        self.assertEqual(self.stragglers(report), {1: "slower hardware", 4: "more work", 5: "more work", 6: "more work", 9: "host gaps", 12: "network"})
        self.assertAlmostEqual(report.by("ranks", "Rank")[1]["Slowdown(%)"], 12, delta=1)
        self.assertEqual(report.by("findings", "Heading")["Slurm"]["Text"], "--exclude=node0,node6")
        self.assertAlmostEqual(report.tables["imbalance"][0]["Loss(%)"], 100 * 200 / 1174, delta=1)


class FleetTest(ServerTest):
    def setUp(self):
        super().setUp()
        self.serve()

    def series(self, name, runs, labels=lambda run: [], flags=()):
        for run, kernels in enumerate(runs):
            job = write_job(self.folder / f"{name}{run}", kernels, ranks=1, seed=f"{name}{run}")
            more = [word for label in [f"series={name}", *labels(run)] for word in ("--label", label)]
            self.push(job, f"{name}{run}", "--time", f"2025-01-{run + 1:02}", *more, *flags)

    def found(self, *flags):
        return {(row["Series"], row["Job"], row["Kernel_Name"]) for row in self.report("regressions", *flags).tables["regressions"]}

    def test_lasting_changes_are_found_and_blips_are_not(self):
        slow = changed(SOLVER, 2, 1.08)
        self.series("step", [SOLVER] * 11 + [slow] * 5)
        self.series("steady", [SOLVER] * 12)
        self.series("blip", [SOLVER] * 5 + [scaled(SOLVER, 1.3)] + [SOLVER] * 5 + [slow])
        self.series("mended", [SOLVER] * 5 + [slow] * 4 + [SOLVER] * 3)
        self.series("idle", [SOLVER] * 7 + [changed(SOLVER, 1, gap=60_000)] * 4)
        self.series("more", [SOLVER] * 6 + [changed(SOLVER, 1, launches=3)] * 4)
        step = ("step", "step11", "restrict(double*)")
        self.assertEqual(self.found(), {step, ("idle", "idle7", None), ("more", "more6", "smooth(double*)")})
        self.assertEqual(self.found("--since", "2025-01-10"), {step})
        self.assertEqual(self.found("--label", "series=step"), {step})
        report = self.report("regressions", "--series", "step")
        self.assertAlmostEqual(report.tables["regressions"][0]["Change(%)"], 8, delta=1)
        self.assertEqual(len(report.tables["history"]), 16)
        self.purlin("jobs", "accept", "step11")
        self.assertEqual(self.found("--series", "step"), set())
        self.purlin("jobs", "unaccept", "step11")
        self.assertEqual(self.found("--series", "step"), {step})

    def test_single_acceptances_move_the_baseline_and_outlast_their_jobs(self):
        slow = changed(SOLVER, 0, 1.25)
        self.series("s", [SOLVER] * 5 + [slow] * 5 + [changed(slow, 1, gap=60_000)] * 5)
        flux, idle = ("s", "s5", FLUX), ("s", "s10", None)
        self.assertEqual(self.found(), {flux, idle})
        check = ["check", "job:s14", "--baseline", "jobs:series=s"]
        self.assert_refused(["jobs", "accept", "s10", "--only", "flux"], "which has: idle")
        self.assert_refused(["jobs", "accept", "s5", "--kernel", "flux"], "--only")
        self.assert_refused(["jobs", "accept", "s6", "--only", "flux"], "no regression began with")

        self.purlin("jobs", "accept", "s10", "--only", "idle")
        self.assertEqual(self.found(), {flux})
        self.assertRegex(self.server.get("/metrics")[1].decode(), r"purlin_series_open_regressions\S* 1\n")
        self.purlin(*check, status=1)
        self.purlin("jobs", "accept", "s5", "--only", "flux")
        self.purlin(*check)

        self.purlin("jobs", "remove", "s5")
        self.assertEqual(self.found(), set())
        self.purlin("jobs", "unaccept", "s5", "--only", "flux")
        self.assertEqual(self.found(), {("s", "s6", FLUX)})
        self.purlin(*check, status=1)

    def test_kernels_are_followed_through_new_names_and_new_counts(self):
        def tiled(tile, factor):
            return (*SOLVER, *(Kernel(f"Cijk_Alik_Bljk_{kind}_MT{tile}x64", 9000 * each) for kind, each in dict(BBS=3, HHS=factor).items()))

        def labels(run):
            return [f"new={run >= 6}", f"even={run % 2 == 0}"]

        self.series("tile", [tiled(128, 1)] * 6 + [tiled(256, 1.8)] * 5, labels)
        self.series("renamed", [tiled(128, 1)] * 6 + [tiled(256, 1)] * 3, labels)
        self.series("fused", [SOLVER] * 6 + [changed(SOLVER, 1, 2, launches=1)] * 3, labels)
        self.assertEqual(self.found(), {("tile", "tile6", "Cijk_Alik_Bljk_HHS_MT256x64")})
        self.assertEqual(len(self.report("regressions", "--series", "tile").tables["kernel_history"]), 11)
        between = self.report("regressions", "--between", "new=False,new=True").tables["between"]
        self.assertEqual({row["Series"] for row in between if row["Verdict"] != "within noise"}, {"tile"})
        self.assertEqual(len(self.found("--label", "even=False")), 1)
        self.purlin("jobs", "accept", "tile6")
        self.assertEqual(self.found("--label", "even=False"), set())

    def test_an_upgrade_is_one_finding(self):
        def labels(run):
            return [f"commit={run}-{len(self.server.rows('jobs', 'jobs'))}", f"rocm={6 if run < 6 else 7}"]

        for name in "ab":
            self.series(name, [SOLVER] * 6 + [changed(SOLVER, 0, 1.25)] * 3, labels, ("--gpu-hours", 100))
        self.series("faster", [SOLVER] * 6 + [scaled(SOLVER, 0.9)] * 3, labels)
        self.series("same", [SOLVER] * 9, labels)
        self.series("few", [SOLVER] * 7, labels)
        self.series("none", [SOLVER] * 4, labels)
        report = self.report("regressions", "--between", "rocm=6,rocm=7")
        (cause,) = report.tables["causes"]
        self.assertEqual([cause[key] for key in ("Kernel_Name", "Series", "Labels_Changed")], [FLUX, "a, b", "rocm: 6 → 7"])
        self.assertAlmostEqual(cause["GPU_Hours_Lost"], 600 * 100 / 972, delta=4)
        self.assertEqual(
            {row["Series"]: row["Verdict"] for row in report.tables["between"]},
            {"a": "slower", "b": "slower", "faster": "faster", "same": "within noise", "few": "too few runs", "none": "not run"},
        )

    def test_top_scales_samples_and_counts_partitions(self):
        kernels = (Kernel("Cijk_Ailk_Bljk_SB_MT64x64x16", 3e9, gap=0), Kernel("scan(int*)", 1e9, gap=0))
        for name, options, flags in (
            ("whole", {}, ["--label", "user=ann", "--label", "team=other"]),
            ("eighth", {"units": 38}, ["--label", "user=bo"]),
            ("sampled", {}, ["--label", "user=bo", "--gpu-hours", 10, "--time", "2020-01-01"]),
        ):
            self.push(write_job(self.folder / name, kernels, ranks=2, rounds=450, drift=0, **options), name, *flags)
        report = self.report("top")
        gemm = report.by("top", "Group")[kernels[0].name]
        self.assertAlmostEqual(gemm["GPU_Hours"], 0.75 * (1 + 1 / 8 + 10), delta=0.01)
        self.assertAlmostEqual(gemm["Percent"], 75, delta=0.1)
        self.assertEqual((gemm["Jobs"], gemm["Recoverable_Hours"]), (3, None))
        self.assertAlmostEqual(report.tables["fleet"][0]["Observed(%)"], 100 * 2.125 / 11.125, delta=0.1)
        users = self.report("top", "--by", "user", "--since", "1d").by("top", "Group")
        self.assertAlmostEqual(users["ann"]["GPU_Hours"], 1, delta=0.002)
        self.assertAlmostEqual(users["bo"]["GPU_Hours"], 1 / 8, delta=0.001)
        self.assertEqual(self.report("top", "--by", "family").tables["top"][0]["Group"], "GEMM")
        self.assertEqual(list(self.report("top", "--by", "team").by("top", "Group")), ["default"])
        self.assertIn("that label", str(self.report("top", "--by", "usr").warnings))


if __name__ == "__main__":
    unittest.main()
