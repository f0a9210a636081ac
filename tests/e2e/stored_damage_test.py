"""Stored files that go bad: in answers, in merges and in backups."""

import shutil
import unittest

from job_files import write_job
from servers import ServerTest
from servers import flip, largest




class StoredDamageTest(ServerTest):
    def setUp(self):
        super().setUp()
        self.serve()
        self.job = write_job(self.folder / "job", ranks=3, rounds=2)


    def test_a_report_without_a_damaged_shard_is_not_kept(self):
        self.push(self.job, "a")
        shard = largest(self.server.data, "shard")
        flip(shard)
        self.assertIn("checksum", self.report("analyze", "job:a", "-k", 0).warnings[0])
        flip(shard)
        self.assertEqual(self.report("analyze", "job:a", "-k", 0).warnings, [])

    def test_a_summary_without_a_damaged_shard_is_not_kept(self):
        shutil.move(self.job / "rank_2", self.folder)
        self.push(self.job, "a")
        shard = largest(self.server.data, "shard")
        flip(shard)
        self.assertIn("checksum", self.push(self.folder / "rank_2", "a", "--add").stderr)
        self.server.stop()  # or its index could be reading the shard at this moment
        flip(shard)
        self.server.start()
        shutil.move(self.folder / "rank_2", self.job)
        self.assertEqual(self.report("jobs", "show", "a").warnings, [])
        self.assert_stored_as_local(self.job, "a", ("analyze", "ranks"))

    def test_replace_mends_a_job(self):
        self.push(self.job, "a")
        flip(largest(self.server.data, "shard"))
        self.assertNotIn("already", self.push(self.job, "a", "--replace").stderr)
        self.assert_stored_as_local(self.job, "a")

    def test_backup_and_restore_name_a_damaged_job_and_keep_the_rest(self):
        self.push(self.job, "bad", "--team", "physics")
        files = {suffix: largest(self.server.data, suffix) for suffix in ("shard", "manifest", "summary")}
        self.push(self.job, "good")
        for suffix, path in files.items():
            whole = path.read_bytes()
            for name, spoil in ((f"flipped-{suffix}", flip), (f"missing-{suffix}", lambda each: each.unlink())):
                spoil(path)
                self.assert_refused(["backup", name], "'bad' of team physics", path.name)
                self.assert_refused(["restore", name, "--data-dir", f"{name}-data"], "'bad' of team physics", path.name, "restored 2 jobs")
                path.write_bytes(whole)

        self.serve(name="flipped-manifest-data")
        self.assert_stored_as_local(self.job, "good")
        flip(next(self.server.data.rglob(files["manifest"].name)))
        self.assert_stored_as_local(self.job, "bad", env={"PURLIN_TEAM": "physics"})


if __name__ == "__main__":
    unittest.main()
