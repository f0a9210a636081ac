"""Choosing kernels, dispatches, a rank and a bundle's job on the command line."""

import unittest

from harness import PurlinTest
from job_files import Kernel, roofline_counters, scaled, write_job

KERNELS = (
    Kernel("add", 900_000, counters=roofline_counters(64000, 4000)),
    Kernel("add_bias", 500_000, counters=roofline_counters(64000, 400)),
    Kernel("tiny", 1000, counters=roofline_counters(640, 40)),
)


class SelectionTest(PurlinTest):
    def setUp(self):
        super().setUp()
        write_job(self.folder / "mix/fast", KERNELS, 2, rounds=4)
        write_job(self.folder / "mix/slow", scaled(KERNELS, 2), 3, rounds=4)

    def test_a_list_that_the_shell_split_is_read_as_typed(self):
        for words, ids in (("5, 7", [5, 7]), ("3 - 5", [3, 4, 5]), ("< 3", [1, 2])):
            report = self.report("analyze", "mix/fast", "--rank", 0, "-b", "0.2", "-d", *words.split())
            self.assertEqual([row["Dispatch_ID"] for row in report.tables["0.2"]], ids, words)
        self.assert_refused(["analyze", "mix/fast", "-d", 3, "to", 7], "'to'")

    def test_two_ranks_of_one_source_are_refused(self):
        for command in ("analyze", "ranks"):
            self.assert_refused([command, "mix/fast", "--rank", 0, "--rank", 1], "one rank", "0 and 1")

    def test_a_member_has_the_figures_of_that_job(self):
        for command, table, column in (("analyze", "0.1", "Sum(ns)"), ("ranks", "ranks", "Kernel_Time(ns)")):
            for rank in ([], ["--rank", 1]):
                member = self.report(command, "-D", "mix", "--member", "slow", *rank).tables[table]
                alone = self.report(command, "mix/slow", *rank).tables[table]
                self.assertEqual([row[column] for row in member], [row[column] for row in alone])
        self.assert_refused(["analyze", "-D", "mix", "--member", "other"], "no job 'other'", "fast, slow")
        self.assert_refused(["analyze", "mix/fast", "--member", "fast"], "single job")

    def test_the_roofline_keeps_and_explains_the_chosen_kernels(self):
        whole = self.report("roofline", "mix/fast").by("roofline", "KernelName")
        for flags, names in ((["--kernel-name", "tiny"], ["tiny"]), (["-k", "ad"], ["add", "add_bias"])):
            report = self.report("roofline", "mix/fast", "--per-dispatch", *flags)
            self.assertEqual(report.tables["roofline"], [whole[name] for name in names])
            self.assertEqual([row["KernelName"] for row in report.tables["roofline_reading"]], names)
            self.assertEqual({row["KernelName"] for row in report.tables["dispatch_points"]}, set(names))
        self.assert_refused(["roofline", "mix/fast", "--kernel-name", "ad"], "no launch of ad")

    def test_a_source_without_markers_lists_no_operators(self):
        self.assertIn("no markers", self.report("analyze", "mix/fast", "--list-operators").warnings[0])


if __name__ == "__main__":
    unittest.main()
