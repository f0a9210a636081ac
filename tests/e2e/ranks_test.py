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

    def test_a_pause_that_moves_costs_time_and_blames_no_rank(self):
        for ranks, marked in ((3, True), (16, True), (4, False)):
            report = self.judge(moving_pause, ranks, f"job{ranks}", marked=marked)
            self.assertEqual((headings(report), stragglers(report)), (["Waiting", "Moving"], {}))
            self.assertAlmostEqual(waiting_percent(report), 20, delta=2.5)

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

    def test_one_stall_makes_no_straggler(self):
        def step(job, number):
            job.compute(1)
            job.pause(1, 20_000 if number == 4 else 0)
            layers(job)

        report = self.judge(step)
        self.assertEqual((headings(report), stragglers(report)), (["Waiting", "Now and then"], {}))
        self.assertIn("rank 1", report.tables["findings"][1]["Text"])

    def test_a_rank_that_passes_on_a_delay_is_not_late(self):
        def step(job, number):
            job.compute(2500, [5], **COPY)
            job.compute(9800)
            for group in (range(4), range(4, 8), *([rank, rank + 4] for rank in range(4))):
                job.all_reduce(group)

        report = self.judge(step, 8)
        self.assertEqual(stragglers(report), {5: "late arrival"})
        self.assertIn("waiting for rank 5,", report.by("findings", "Heading")["Steady"]["Text"])
        self.assertAlmostEqual(waiting_percent(report), 20, delta=1)

    def test_waiting_in_one_of_several_groups_is_seen(self):
        def step(job, number):
            job.compute(1)
            job.pause(number % 2, 15_000)
            job.compute(9900)
            for first in range(0, 6, 2):
                job.all_reduce([first, first + 1])

        self.assertIn("Moving", headings(self.judge(step, 6)))

    def test_a_wait_behind_computing_costs_nothing(self):
        def step(job, number):
            job.compute(2000, [0])
            job.all_reduce(blocking=False)
            job.compute(2000, [1, 2, 3])
            for _ in range(3):
                job.compute(2000)
            job.all_reduce(blocking=False)
            job.synchronize()

        report = self.judge(step)
        self.assertEqual((headings(report)[0], waiting_percent(report)), ("Balanced", 0))

    def test_a_hidden_wait_costs_time_if_collectives_queue_behind_it(self):
        def step(job, number):
            job.compute(1)
            job.pause(number % 4, 2000)
            for _ in range(4):
                job.compute(2000)
                job.all_reduce(latency=4000, blocking=False)
            job.synchronize()

        self.assertAlmostEqual(waiting_percent(self.judge(step)), 10, delta=0.5)

    def test_a_gpu_that_waits_for_its_host_loses_nothing_in_collectives(self):
        def step(job, number):
            for layer in range(8):
                for rank in job.ranks:
                    for launch in range(40):
                        job.compute(5, [rank])
                        job.pause(rank, 20)
                        if launch == (20 if rank == layer % 4 else 10):
                            starts[rank] = job.free[rank]
                job.all_reduce(starts=starts, blocking=False)

        starts = {}
        self.assertLess(waiting_percent(self.judge(step, steps=3)), 1)

    def test_two_steps_with_a_pause_each_blame_no_rank(self):
        def step(job, number):
            job.pause(number, 2500)
            layers(job)

        self.assertEqual(stragglers(self.judge(step, steps=2)), {})

    def test_profilers_that_start_at_different_times_are_no_fault(self):
        def step(job, number):
            for rank in (1, 2, 3):
                job.pause(rank, 40_000 if number == 0 else 0)
            layers(job)

        for marked in (True, False):
            report = self.judge(step, name=f"job{marked}", marked=marked)
            self.assertEqual((headings(report)[0], stragglers(report)), ("Balanced", {}))

    def test_the_first_to_arrive_is_not_blamed_on_its_network(self):
        def step(job, number):
            for rank in (0, 2, 3):
                job.pause(rank, 5000)
            layers(job)

        report = self.judge(step, steps=1)
        self.assertEqual((report.by("ranks", "Rank")[1]["Network(%)"], stragglers(report)), (0, {}))
        self.assertEqual(report.tables["exclude"], [])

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

    def test_a_late_rank_in_a_pipeline_is_found_and_its_later_stages_are_not_blamed(self):
        self.assertEqual(stragglers(self.pipeline("job", copy_on=[1])), {1: "late arrival"})

    def test_fills_filed_as_kernels_are_not_more_work(self):
        def step(job, number):
            job.compute(1500, [0, 1, 2], name="Memset (Device)", category="gpu_memset")
            job.compute(1500, [3], name="__amd_rocclr_fillBufferAligned")
            layers(job)

        report = self.judge(step, marked=False)
        self.assertEqual((report.by("ranks", "Rank")[3]["Work(%)"], stragglers(report)), (0, {}))

    def test_a_ring_is_no_pipeline(self):
        def step(job, number):
            job.compute(2500, [2], name="gemm_kernel")
            layers(job)
            for rank in (0, 2, 1, 3):
                job.send(rank, (rank + 1) % 4)

        self.assertEqual(stragglers(self.judge(step)), {2: "more work"})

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
