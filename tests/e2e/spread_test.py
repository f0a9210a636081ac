"""A query that has to scan uses all the workers of a cluster, with real etcd."""

import contextlib
import fcntl
import os
import signal
import unittest
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from cluster import ClusterTest
from job_files import SOLVER, roofline_counters, write_job
from lockstep_files import Lockstep
from servers import Server, eventually, files_below
from shader_engines_test import as_json, run_of, waves

RANKS = 40  # two ranges
JSON = ("--output-format", "json")


def step(job, _):
    for trace in job.traces:
        trace.gemm(512, 256, 128, 30)
    job.compute(1000)
    job.compute(400, [37])
    job.all_reduce()


class HeldFile:
    """Whoever opens the file waits until it is released, since this process has a lease on it."""

    def __init__(self, path):
        signal.signal(signal.SIGIO, signal.SIG_IGN)
        self.descriptor = os.open(path, os.O_RDONLY)

        def lease():
            with contextlib.suppress(BlockingIOError):
                return fcntl.fcntl(self.descriptor, fcntl.F_SETLEASE, fcntl.F_WRLCK) == 0

        try:
            eventually(lease, "the file to be closed")
        except OSError as error:
            raise unittest.SkipTest(f"this file system has no leases: {error}") from error

    def is_awaited(self):
        return fcntl.fcntl(self.descriptor, fcntl.F_GETLEASE) != fcntl.F_WRLCK

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.descriptor)


class SpreadTest(ClusterTest):
    def setUp(self):
        super().setUp()
        self.start_etcd()
        self.workers, self.shards = [], {}
        self.client = ThreadPoolExecutor()
        self.add_worker()

    def add_worker(self):
        """From now on it is the one that is asked, and it has no cached reports."""
        self.server = Server(
            self.folder / f"w{len(self.workers)}", *self.store, "--role", "worker", token_file=self.token_file
        )
        self.server.env["PURLIN_THREADS"] = "1"
        self.workers.append(self.own(self.server))
        eventually(lambda: self.server.metric_sum("purlin_peers") == len(self.workers) - 1, "its peers")

    def push_in_parts(self, folder, name, *singled):
        """Notes a shard of each of the `singled` paths, which are pushed first."""
        for number, (rank, path) in enumerate([*singled, (None, folder)]):
            before = set(files_below(self.folder / "shared"))
            merges = self.server.metric_sum("purlin_merges_total")
            self.push(path, name, *(["--add"] if number else []), *([] if rank is None else ["--rank", rank]))
            eventually(
                lambda merges=merges: self.server.metric_sum("purlin_merges_total") > merges, "the first reports"
            )
            new = set(files_below(self.folder / "shared")) - before
            self.shards[name, rank] = min(file for file in new if file.suffix == ".shard")

    def served(self):
        return sum(worker.metric_sum("purlin_ranks_scanned_for_peers_total") for worker in self.workers)

    def ask(self, command, name, *flags):
        return self.client.submit(lambda: self.purlin(command, f"job:{name}", *flags, *JSON).stdout)

    def ask_with_peers(self, command, name, *flags):
        """The worker that is asked takes rank 0. That is held until its peers, if any, have scanned other ranks."""
        before, alone = self.served(), len(self.workers) == 1
        with HeldFile(self.shards[name, 0]):
            answer = self.ask(command, name, *flags)
            eventually(lambda: alone or self.served() > before or answer.done(), "the peers")
        self.assertEqual(self.served() == before, alone, command)
        return answer.result()

    def test_any_number_of_workers_gives_the_local_bytes(self):
        traces = Lockstep(RANKS).run(step, steps=3).write(self.folder / "traces")
        self.push_in_parts(traces, "traces", (0, traces / "rank0.json"))
        kernels = [
            replace(kernel, counters=roofline_counters(10**6 + 7 * i, 5000)) for i, kernel in enumerate(SOLVER[:2])
        ]
        counters = write_job(self.folder / "counters", kernels, ranks=RANKS, rounds=2)
        self.push_in_parts(counters, "counters", (0, counters / "rank_0"))
        for rank in range(RANKS):
            self.write(
                f"engines/rank_{rank}/a_results.json",
                as_json(run_of(("k", waves(heavy=rank % 3)), (f"own{rank}", waves()))),
            )
        self.push_in_parts(self.folder / "engines", "engines", (0, self.folder / "engines/rank_0"))
        queries = [
            ("analyze", "traces", "--histogram"),
            ("report", "traces", "--world_size", 64),
            ("diagnose", "traces", "--arch", "MI325X"),
            ("forecast", "traces", "--to", "MI355X"),
            ("roofline", "counters", "--arch", "MI300X"),
            ("analyze", "counters", "-b", "sol", "--per-kernel"),
            ("analyze", "engines", "-b", 7),
        ]
        # Its first scan ends at the first rank with counters, so holding rank 0 would hold the peers too.
        restarting = ("diagnose", "counters", "--arch", "MI300X")
        local = {query: self.purlin(*query, *JSON).stdout for query in [*queries, restarting]}
        for count in (1, 2, 3):
            for query in queries:
                self.assertEqual(self.ask_with_peers(*query), local[query], f"{query} on {count} workers")
            self.assertEqual(self.ask(*restarting).result(), local[restarting])
            if count < 3:
                self.add_worker()

    def test_a_worker_that_dies_or_stalls_in_a_scan_costs_only_its_ranks(self):
        traces = Lockstep(RANKS).run(step, steps=3).write(self.folder / "traces")
        self.push_in_parts(traces, "traces", *((rank, traces / f"rank{rank}.json") for rank in (0, 20)))
        peer = self.server
        self.add_worker()
        for fault, target in {signal.SIGSTOP: "MI355X", signal.SIGKILL: "MI325X"}.items():
            peer.send(signal.SIGCONT)
            self.await_workers(*self.workers)
            eventually(lambda: self.server.metric_sum("purlin_peers") == 1, "the peer")
            with HeldFile(self.shards["traces", 0]), HeldFile(self.shards["traces", 20]) as middle:
                answer = self.ask("forecast", "traces", "--to", target)
                eventually(middle.is_awaited, "the peer to reach rank 20")
                peer.send(fault)
            # Otherwise the call would end only when its pings fail, after half a minute.
            self.assertEqual(answer.result(timeout=25), self.purlin("forecast", traces, "--to", target, *JSON).stdout)


if __name__ == "__main__":
    unittest.main()
