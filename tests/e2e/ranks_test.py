"""The verdict of `ranks` on waiting in collectives, and every command's warning of missing ranks."""

import unittest

from harness import SHARED, needs_shared
from job_files import SOLVER, changed, roofline_counters, write_job
from lockstep_files import Lockstep
from pytorch_files import Trace
from servers import ServerTest

COPY = {"name": "Memcpy HtoD (Host -> Device)", "category": "gpu_memcpy"}


def stragglers(report):
    return {row["Rank"]: row["Cause"] for row in report.tables["ranks"] if row["Straggler"]}


def headings(report):
    return [row["Heading"] for row in report.tables["findings"]]


def waiting_percent(report):
    return report.tables["imbalance"][0]["Waiting(%)"]


def layers(job, count=4, **options):
    """10 ms, if nobody is late."""
    for _ in range(count):
        job.compute(10_000 // count - 100)
        job.all_reduce(**options)


def moving_pause(job, number):
    job.compute(1)
    job.pause(number % 3, 2500)
    layers(job)


class Waiting(ServerTest):
    def judge(self, step, ranks=4, name="job", **options):
        return self.report("ranks", Lockstep(ranks).run(step, **options).write(self.folder / name))

    def test_a_rank_that_is_steadily_late_for_no_other_cause_is_a_straggler(self):
        def step(job, number):
            job.compute(2500, [2], **COPY)
            layers(job)

        for marked in (True, False):
            report = self.judge(step, name=f"job{marked}", marked=marked)
            self.assertEqual(stragglers(report), {2: "late arrival"})
            self.assertIn("Steady", headings(report))
            self.assertAlmostEqual(report.tables["imbalance"][0]["Loss(%)"], 20, delta=2.5)
            ranks = report.by("ranks", "Rank")
            self.assertEqual([ranks[rank]["Times_Last"] for rank in range(4)], [0, 0, 7, 0])

    def pipeline(self, name, copy_on=()):
        """Two pipelines of four stages. Stage s is ranks 2s and 2s + 1, and the stages have unequal work."""

        def step(job, number):
            job.compute(4000, copy_on, **COPY)
            for _ in range(3):
                for rank in job.ranks:
                    for _ in range((4, 4, 5, 6)[rank // 2]):
                        job.compute(500, [rank])
                    if rank < 6:
                        job.send(rank, rank + 2)
            for stage in range(4):
                job.all_reduce([2 * stage, 2 * stage + 1])
            job.all_reduce()

        return self.judge(step, 8, name)

    def test_stages_that_differ_are_not_stragglers(self):
        report = self.pipeline("job")
        self.assertEqual((headings(report), stragglers(report)), (["Uneven", "Collectives", "Pipeline"], {}))
        ranks = report.by("ranks", "Rank")
        self.assertEqual([ranks[rank]["Stage"] for rank in range(8)], [0, 0, 1, 1, 2, 2, 3, 3])
        self.assertIn("ranks 6-7, computes for 50% longer", report.tables["findings"][2]["Text"])

    def test_threads_and_storage_change_no_digit(self):
        job = Lockstep(6).run(moving_pause).write(self.folder / "job")
        one, many = (
            self.purlin("ranks", job, "--output-format", "json", env={"PURLIN_THREADS": n}).stdout for n in "15"
        )
        self.assertEqual(one, many)
        self.serve()
        self.push(job, "a")
        self.assert_stored_as_local(job, "a", ("ranks",))
        for source in (job, "job:a"):
            report = self.report("ranks", source, "--rank", 2)
            self.assertEqual((headings(report), waiting_percent(report), report.warnings), (["No peers"], None, []))

    @needs_shared
    def test_a_real_job_that_waits_is_not_balanced(self):
        report = self.report("ranks", SHARED / "cases/traces/v100_dlrm_8ranks/input")
        self.assertEqual(headings(report), ["Waiting", "Late rank"])
        self.assertIn("rank 7, which arrives last in 5 of 8", report.tables["findings"][1]["Text"])
        self.assertLess(report.by("ranks", "Rank")[1]["Network(%)"], 2)


class MissingRanks(ServerTest):
    WARNING = "ranks 0-2 are missing, so the results cover 1 of at least 4 ranks"

    def test_every_command_warns_of_a_lone_rank(self):
        write_job(self.folder / "counters", changed(SOLVER[:1], 0, counters=roofline_counters(1e6, 1e5)), ranks=[3])
        trace = Trace()
        for size, length in ((1024, 12), (2048, 45), (4096, 240), (8192, 1800)):
            trace.gemm(size, size, size, length)
        self.write("traces/rank_3/trace.json", trace.text())
        self.serve()
        for name, commands in {
            "counters": (["analyze"], ["roofline"], ["ranks"]),
            "traces": (["report"], ["forecast", "--to", "MI355X"], ["simulate", "--calibrate"], ["ranks"]),
        }.items():
            self.push(self.folder / name, name)
            for command, *flags in commands:
                for source in (self.folder / name, f"job:{name}"):
                    with self.subTest(command=command, source=source):
                        self.assertIn(self.WARNING, self.report(command, source, *flags).warnings)
                        self.assertNotIn("missing", str(self.report(command, source, *flags, "--rank", 3).warnings))


if __name__ == "__main__":
    unittest.main()
