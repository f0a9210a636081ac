"""What an agent's token may add to a job, and what becomes of a watched folder that it may not add."""

import shutil
import unittest

from agents import AgentTest
from cluster import ClusterTest
from job_files import SOLVER, Kernel, write_job, write_rank
from pytorch_files import Trace


def write_run(folder, waves=64, ranks=2):
    """Its traces are the same whatever its counters are."""
    return write_job(folder, [Kernel("flux(double*)", 400_000, counters={"SQ_WAVES": waves})], ranks=ranks)


class Pushes(ClusterTest):
    def check_limits(self):
        agent = self.new_token("agent")
        first, late = write_run(self.folder / "first"), write_run(self.folder / "late", ranks=[2])
        other_counters = write_run(self.folder / "other", waves=1)
        second_trace = shutil.copytree(first, self.folder / "second")
        write_rank(second_trace / "rank_0/node0/again", SOLVER)

        self.push(first, "mine")
        self.push(first, "theirs", env=agent)
        for name in ("mine", "theirs"):
            self.push(first, name, "--add", env=agent)
            for folder in (other_counters, second_trace):
                self.assertIn("cannot be added", self.push(folder, name, "--add", status=2, env=agent).stderr)
        self.assertIn("no agent began", self.push(late, "mine", "--add", status=2, env=agent).stderr)
        self.push(first, "mine", "--add", "--windowed", "--arch", "MI210", "--expected-ranks", 9, env=agent)
        for name in ("mine", "theirs"):
            self.assert_stored_as_local(first, name)

        self.push(first, "theirs", "--add", "--label", "case=large")
        self.push(late, "theirs", "--add", env=agent)
        self.assert_stored_as_local(write_run(self.folder / "all", ranks=3), "theirs")
        self.push(other_counters, "mine", "--add")

    def test_on_one_server(self):
        self.serve()
        self.check_limits()

    def test_through_a_gateway(self):
        self.start_etcd()
        self.join("gateway", "--role", "gateway")
        self.await_workers(self.join("worker", "--role", "worker"))
        self.check_limits()


class WatchedFolders(AgentTest):
    def setUp(self):
        super().setUp()
        self.serve("--quiet-time", "1s")
        self.agent = self.new_token("agent")
        self.output = self.folder / "watched/output"

    def deliver(self, job, ranks=2, token=None):
        done = self.once("--watch", "watched", "--expected-ranks", ranks, env=token or self.agent)
        self.assertRegex(done.stderr, rf"delivered .* of job:{job}(:|\n)")
        self.await_job(job, ranks)

    def test_changed_files_become_a_new_run_with_any_token(self):
        write_run(self.output)
        self.deliver("output")
        write_run(self.output, waves=1)
        self.deliver("output.r1")
        write_run(self.output, waves=2)
        self.deliver("output.r2", token=self.new_token("write"))
        for job, waves in (("output", 64), ("output.r1", 1), ("output.r2", 2)):
            self.assert_stored_as_local(write_run(self.folder / job, waves), job)

    def test_a_further_pass_joins_and_a_further_trace_is_a_new_run(self):
        write_run(self.output)
        self.deliver("output")
        further = [Kernel("flux(double*)", 400_000, counters={"SQ_INSTS_VALU": 7})]
        write_rank(self.output / "rank_0/pmc_2/node0/700", further, traced=False)
        self.deliver("output")
        before = shutil.copytree(self.output, self.folder / "before")
        write_rank(self.output / "rank_0/node0/again", SOLVER)
        self.deliver("output.r1")
        self.await_job("output", 2)
        self.assert_stored_as_local(before, "output")

    def test_a_folder_with_the_name_of_a_pushed_job_leaves_it_alone(self):
        self.push(write_run(self.folder / "pushed", ranks=1), "output")
        write_run(self.output)
        self.deliver("output.r1")
        self.assert_stored_as_local("pushed", "output")

    def test_a_file_that_was_unreadable_may_be_mended(self):
        write_run(self.output)
        counters = next(self.output.rglob("*_counter_collection.csv"))
        whole = counters.read_bytes()
        counters.write_bytes(b"\x1f\x8b damage")
        self.deliver("output")
        counters.write_bytes(whole)
        self.deliver("output")

    def test_tasks_that_are_replicas_do_not_share_ranks(self):
        for job, world in ((41, 2), (42, 4)):
            for task in range(2):
                folder = self.task(task, size=2, data=False, done=False, SLURM_JOB_ID=job)
                for rank in range(2 * task, 2 * task + 2):
                    trace = Trace(rank % world, world)
                    trace.gemm(512, 512, 512, 100 + rank)
                    (folder / f"worker{rank % world}.pt.trace.json").write_text(trace.text())
                (folder / ".purlin-done").touch()
            self.once(env=self.agent)
            name = f"solver-{job}.0@test"
            self.await_job(name, ranks=4)
            ranks = self.report("ranks", f"job:{name}").tables["ranks"]
            self.assertEqual(sorted(row["Rank"] for row in ranks), [0, 1, 2, 3])


if __name__ == "__main__":
    unittest.main()
