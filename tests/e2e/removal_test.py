"""What depends on a job stays sound when it is removed or replaced."""

import unittest

from job_files import SOLVER, scaled, write_job
from servers import ServerTest


class RemovalTest(ServerTest):
    def setUp(self):
        super().setUp()
        self.serve()

    def push_run(self, number, factor, *flags):
        job = write_job(self.folder / f"r{number}", scaled(SOLVER, factor), ranks=1, seed=number, rounds=4)
        self.push(job, f"r{number}", "--label", "series=s", "--time", f"2025-01-{number + 1:02}", *flags)

    def push_series(self):
        """It is 30% slower from r6 on."""
        for number in range(10):
            self.push_run(number, 1.3 if number >= 6 else 1)
        self.assertEqual(self.first_slow_runs(), {"r6"})

    def first_slow_runs(self):
        return {row["Job"] for row in self.report("regressions").tables["regressions"]}

    def test_bundles_are_named_first_and_go_on_without_the_job(self):
        for number in (0, 1):
            self.push_run(number, 1)
        self.purlin("bundle", "create", "mix", "r0=2.5", "r1")
        self.purlin("bundle", "create", "alone", "r0")
        for flags, last, bundles in ((["--dry-run"], "would remove", 2), ([], "removed job:r0", 1)):
            lines = self.purlin("jobs", "remove", "r0", *flags).stderr.splitlines()
            for line, words in zip(lines, ("last job of bundle:alone", "2.5 in bundle:mix", last), strict=True):
                self.assertIn(words, line)
            self.assertEqual(len(self.report("bundle", "list").tables["bundles"]), bundles)
        mix = self.report("analyze", "bundle:mix")
        self.assertEqual(mix.warnings, [])
        self.assertEqual(mix.tables["0.1"][0]["Sum(ns)"], self.report("analyze", "job:r1").tables["0.1"][0]["Sum(ns)"])

    def test_an_acceptance_outlasts_its_job_until_it_is_withdrawn(self):
        self.push_series()
        self.purlin("jobs", "accept", "r9")
        self.assertIn("accepted", self.purlin("jobs", "remove", "r9").stderr)
        self.assertEqual(self.first_slow_runs(), set())
        for number in (10, 11):
            self.push_run(number, 1.3)
        self.assertEqual(self.first_slow_runs(), set())
        self.purlin("check", "job:r11", "--baseline", "jobs:series=s")
        self.purlin("jobs", "unaccept", "r9")
        self.assertEqual(self.first_slow_runs(), {"r6"})

    def test_replacing_neither_loses_an_acceptance_nor_widens_it(self):
        self.push_series()
        self.purlin("jobs", "accept", "r6")
        self.push_run(6, 1.31, "--replace")
        self.assertTrue(self.report("jobs").by("jobs", "Job")["r6"]["Accepted"])
        for number in range(10, 16):
            self.push_run(number, 2 if number >= 13 else 1.3)
        # Without --time it moves to the end of its series, and without --label out of it.
        for flags in (["--label", "series=s"], []):
            self.push("r15", "r6", "--replace", *flags)
            self.assertEqual(self.first_slow_runs(), {"r13"})

    def test_jobs_says_which_are_windows(self):
        self.push_run(0, 1)
        self.push_run(1, 1, "--windowed")
        self.assertEqual([row["Windowed"] for row in self.report("jobs").tables["jobs"]], [True, False])


if __name__ == "__main__":
    unittest.main()
