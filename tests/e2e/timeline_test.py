"""`timeline` on stored jobs: the same answers as on files, and later views without a scan."""

import unittest

from lockstep_files import Lockstep
from servers import ServerTest, eventually


def late_rank(job, _number):
    job.pause(1, 500)
    job.compute(1000)
    job.all_reduce()


class StoredTimeline(ServerTest):
    def setUp(self):
        super().setUp()
        self.traces = Lockstep(3).run(late_rank, steps=3).write(self.folder / "traces")

    def test_a_stored_job_gives_what_its_files_give(self):
        self.serve()
        self.push(self.traces, "job")
        questions = [
            "",
            "--rows path,steps,1,1.path,2.1 --cells 7",
            "--lanes 0,2",
            "--find gemm",
            "--whole",
            "--rank 1",
        ]
        for flags in questions:
            local, stored = (
                self.purlin("timeline", source, *flags.split(), "--output-format", "json").stdout
                for source in (self.traces, "job:job")
            )
            self.assertEqual(stored, local, flags)

    def test_it_says_why_its_path_may_differ_from_the_diagnosis(self):
        notes = self.report("timeline", self.traces).by("timeline_notes", "Topic")
        self.assertRegex(notes["critical path"]["Text"], "median step.*The diagnosis gives the mean")

    def test_a_name_of_steps_that_matches_nothing_is_a_warning(self):
        for command in ("timeline", "diagnose"):
            (warning,) = self.report(command, self.traces, "--step-range", "timestep").warnings
            self.assertIn("no range named 'timestep'", warning)
            self.assertEqual(self.report(command, self.traces, "--step-range", "ProfilerStep*").warnings, [])
        forecast = self.report("forecast", self.traces, "--network", "2", "--step-range", "timestep")
        self.assertIn(warning, forecast.warnings)

    def test_later_views_read_no_shard(self):
        self.serve()
        self.push(self.traces, "job")
        self.report("timeline", "job:job")
        shards = list(self.server.data.rglob("*.shard"))
        self.assertEqual(len(shards), 3)
        for path in shards:
            path.unlink()
        view = self.report("timeline", "job:job", "--rows", "2.1")
        self.assertEqual([row["Name"] for row in view.tables["timeline_slices"]], ["gemm_kernel"] * 3)
        self.assertEqual(view.warnings, [])

    def test_the_first_view_of_a_large_job_reads_no_shard(self):
        self.serve()
        self.push(Lockstep(100).run(late_rank, steps=3).write(self.folder / "large"), "job")
        eventually(lambda: b'purlin_merges_total{result="done"} 1' in self.server.get("/metrics")[1], "the reports")
        for path in self.server.data.rglob("*.shard"):
            path.unlink()
        view = self.report("timeline", "job:job", "--rows", "99.1")
        self.assertEqual([row["Name"] for row in view.tables["timeline_slices"]], ["gemm_kernel"] * 3)
        self.assertEqual(view.warnings, [])

    def test_a_timeline_made_without_a_damaged_shard_is_not_kept(self):
        self.serve()
        self.push(self.traces, "job")
        shard = next(self.server.data.rglob("*.shard"))
        whole = shard.read_bytes()
        shard.write_bytes(bytes(len(whole)))
        self.assertTrue(self.report("timeline", "job:job").warnings)
        shard.write_bytes(whole)
        mended = self.report("timeline", "job:job")
        self.assertEqual([row["Aligned_By"] for row in mended.tables["timeline_ranks"]], ["collectives"] * 3)

    def test_what_cannot_be_answered_is_refused(self):
        for flags, words in {
            "--rows 9": "no rank 9",
            "--rows 0.99": "no lane 99",
            "--rows top": "RANK.LANE",
            "--rows 0 --from 5 --to 4": "--to lies before --from",
            "--slice 0:99999": "no slice 99999",
            "--slice 7": "RANK:ID",
            f"--rows {','.join(['0'] * 11)} --cells 10000": "100000 at most",
        }.items():
            self.assert_refused(["timeline", self.traces, *flags.split()], words)


if __name__ == "__main__":
    unittest.main()
