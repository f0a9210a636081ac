"""The agent with a spool at its limit, and with one on a small file system that is really full."""

import contextlib
import os
import shutil
import signal
import subprocess
import unittest

from agents import AgentTest
from job_files import SOLVER, write_rank
from small_disks import enter_own_mounts, mount_small_disk

JOB = "solver-41.0@test"


class SpoolTest(AgentTest):
    def setUp(self):
        super().setUp()
        self.serve()
        self.metrics = self.folder / "agent.prom"

    def is_full(self):
        """What `agent status` and the metric agree on; None while they differ."""
        metric = self.metrics.read_text() if self.metrics.exists() else ""
        full = self.status().tables["agent"][0]["Spool_Full"]
        return full if f"\npurlin_agent_spool_full {int(full)}\n" in metric else None

    def assert_reported(self, agent, remedy):
        agent.await_true(self.is_full, "a full spool")
        self.assertEqual(sum(remedy in warning for warning in self.status().warnings), 1)
        self.assertEqual(agent.output().count(remedy), 1)

    def assert_resumes(self, agent, ranks):
        self.await_job(JOB, ranks)
        self.assert_stored_as_local("local", JOB)
        agent.await_true(lambda: self.is_full() is False and not self.status().warnings, "room")
        self.assertEqual(self.status().tables["dropped"], [])


class AtItsLimit(SpoolTest):
    def test_it_is_reported_until_the_server_is_back(self):
        self.server.stop(signal.SIGTERM)
        self.task(0, size=2)
        self.once(status=2)
        self.task(1, size=2)
        limit = 1.5 * self.entries()[0].stat().st_size
        agent = self.start_agent("--spool-mb", limit / 1e6, "--metrics-file", self.metrics)
        self.assert_reported(agent, "raise --spool-mb")
        self.server.start()
        self.assert_resumes(agent, ranks=2)
        if promtool := shutil.which("promtool"):
            subprocess.run([promtool, "check", "metrics"], input=self.metrics.read_bytes(), check=True)


class OnAFullDisk(SpoolTest):
    def setUp(self):
        super().setUp()
        self.disk = mount_small_disk(self, self.folder / "disk", "size=1m,nr_inodes=64")
        (self.folder / "spool").symlink_to(self.disk / "spool")
        self.flags[self.flags.index("--spool") + 1] = self.disk / "spool"
        self.filler = self.disk / "filler"
        self.filler.mkdir()

    def status(self, *part):
        return self.report("agent", "status", *part, "--spool", self.disk / "spool")

    def fill(self):
        with contextlib.suppress(OSError):
            (self.filler / "bytes").write_bytes(bytes(2 << 20))

    def test_a_new_spool_waits_for_room(self):
        self.fill()
        self.task(0, size=1)
        self.assertIn("free some space", self.once(status=2).stderr)
        agent = self.start_agent("--metrics-file", self.metrics)
        self.assert_reported(agent, "free some space")
        self.assertTrue(self.status().tables["agent"][0]["Running"])
        shutil.rmtree(self.filler)
        self.assert_resumes(agent, ranks=1)

    def test_so_does_one_whose_folder_cannot_be_made(self):
        agent = self.start_agent("--metrics-file", self.metrics)
        agent.stop()
        shutil.rmtree(self.disk / "spool")
        with contextlib.suppress(OSError):
            for number in range(64):
                (self.filler / str(number)).touch()
        self.task(0, size=1)
        self.assert_reported(agent.start(), "free some space")
        shutil.rmtree(self.filler)
        self.assert_resumes(agent, ranks=1)

    def test_it_delivers_what_it_holds_and_its_metric_needs_no_room(self):
        self.server.stop(signal.SIGTERM)
        self.metrics = self.disk / "agent.prom"
        self.task(0, size=1, SLURM_JOB_ID=40)
        self.once("--metrics-file", self.metrics, status=2)
        self.fill()
        self.task(0, size=1)
        agent = self.start_agent("--metrics-file", self.metrics)
        self.assert_reported(agent, "free some space")
        self.server.start()
        self.await_job("solver-40.0@test", ranks=1)
        shutil.rmtree(self.filler)
        self.assert_resumes(agent, ranks=1)

    def test_a_capture_that_exceeds_the_room_left_waits(self):
        self.fill()
        os.truncate(self.filler / "bytes", (1 << 20) - (32 << 10))
        folder = self.task(0, size=1, done=False)
        for each in (folder, self.folder / "local/rank_0"):
            write_rank(each / "node1/500", SOLVER, rounds=1500)
        (folder / ".purlin-done").touch()
        agent = self.start_agent("--metrics-file", self.metrics)
        self.assert_reported(agent, "free some space")
        self.assertEqual(self.states(), ["waiting"])
        shutil.rmtree(self.filler)
        self.assert_resumes(agent, ranks=1)


if __name__ == "__main__":
    enter_own_mounts()
    unittest.main()
