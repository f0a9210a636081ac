"""A cluster in which workers of the first release and of this build run side by side.

FIRST_RELEASE names a binary of the first release. Without it, only that release's entry in etcd stands in for it.
"""

import os
import signal
import socket
import unittest

from cluster import ClusterTest
from lockstep_files import Lockstep
from servers import eventually

FIRST_RELEASE = os.environ.get("FIRST_RELEASE")


def step(job, _):
    job.compute(1000)
    job.compute(400, [1])
    job.all_reduce()


class UpgradeTest(ClusterTest):
    def troubles(self):
        return {row["Trouble"]: row["Problem"] for row in self.server.rows("health", "troubles")}

    def job(self, name, ranks):
        return Lockstep(ranks).run(step, steps=3).write(self.folder / name)

    def test_a_worker_of_the_first_release_is_named_and_is_passed_nothing(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(listener.close)
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        self.start_etcd()
        # As if this build had been replaced there, and its lease still ran.
        self.etcd.ask("put", key=f"purlin/live/worker-build/{address}", value="stale")
        self.etcd.ask("put", key=f"purlin/live/worker/{address}", value=address)
        self.join("gateway", "--role", "gateway")
        self.assertIn(address, self.troubles()["old_worker"])
        self.assert_refused(["analyze", "job:j"], "first release", "upgrade")

        worker = self.join("worker", "--role", "worker", "--retain-shards", "1s", "--clean-up-every", "1s")
        self.push(self.job("j", 34), "j")
        self.assert_stored_as_local("j", "j", ("analyze", "ranks", "report"))
        worker.await_true(lambda: "trouble: " in worker.output(), "the log")
        self.assertNotIn("dropped the shards", worker.output())
        listener.setblocking(False)
        self.assertRaises(BlockingIOError, listener.accept)

        self.etcd.ask("deleterange", key=f"purlin/live/worker/{address}")
        self.assertEqual(self.troubles(), {})
        worker.await_true(lambda: "dropped the shards" in worker.output(), "retention")

    @unittest.skipUnless(FIRST_RELEASE, "FIRST_RELEASE names no binary")
    def test_servers_are_replaced_one_at_a_time(self):
        self.start_etcd()
        servers = [self.join(f"s{i}", binary=FIRST_RELEASE) for i in range(2)]
        jobs = {}

        def push_through_each():
            for self.server in servers:
                for ranks in (2, 34):
                    name = f"j{len(jobs)}"
                    jobs[name] = self.job(name, ranks)
                    self.push(jobs[name], name, "--label", "series=s")

        def assert_new_answers_are_local():
            for name, path in jobs.items():
                self.assert_stored_as_local(path, name, ("ranks", "diagnose"))

        push_through_each()
        self.assertEqual(servers[0].stop(signal.SIGTERM), 0)
        servers[0] = self.join("s0")
        push_through_each()
        # With the new one paused, the old one must merge a job that has partials, and read its summaries.
        self.server = servers[0]
        self.push(self.job("late", 40), "late")
        jobs["late"] = self.folder / "late"
        servers[0].send(signal.SIGSTOP)
        self.server = servers[1]
        self.await_workers(servers[1])
        self.push(jobs["late"], "late", "--add", "--label", "note=merged-by-the-old")
        for name in jobs:
            self.assertEqual(self.server.get("/api/v1/ranks", {"source": f"job:{name}"})[0], 200)
        self.purlin("jobs", "remove", "j5")
        del jobs["j5"]
        servers[0].send(signal.SIGCONT)
        self.server = servers[0]
        self.await_workers(*servers)
        self.assertIn(servers[1].grpc, self.troubles()["old_worker"])
        assert_new_answers_are_local()

        self.assertEqual(servers[1].stop(signal.SIGTERM), 0)
        servers[1] = self.server = self.join("s1")
        eventually(lambda: not self.troubles(), "the trouble's end")
        assert_new_answers_are_local()
        self.assertEqual({row["State"] for row in self.server.rows("jobs", "jobs")}, {"done"})
        self.assertNotIn("failed", "".join(each.output() for each in servers))


if __name__ == "__main__":
    unittest.main()
