"""Synthetic PyTorch traces of ranks that keep in step through their collectives. Times are microseconds."""

from pytorch_files import COMM_KERNEL, Trace

LATENCY = 100


class Lockstep:
    """Each rank's GPU runs one thing after another. Every rank's clock is different."""

    def __init__(self, ranks):
        self.ranks = range(ranks)
        self.traces = [Trace(rank, ranks, clock=10**9 + 10**7 * rank**2) for rank in self.ranks]
        self.free = [1000] * ranks
        self.network_free = [0] * ranks

    def pause(self, rank, length):
        self.free[rank] += length

    def compute(self, length, ranks=None, name="gemm_kernel", category="kernel"):
        for rank in self.ranks if ranks is None else ranks:
            self.traces[rank].launch(name, length, at=self.free[rank], category=category)
            self.free[rank] += length

    def all_reduce(self, ranks=None, latency=LATENCY, blocking=True, starts=None):
        ranks = list(self.ranks if ranks is None else ranks)
        starts = starts or {rank: max(self.free[rank], self.network_free[rank]) for rank in ranks}
        end = max(starts.values()) + latency
        for rank, start in starts.items():
            self.traces[rank].collective("allreduce", 1024, end, end - start, ranks, group=str(ranks))
            self.network_free[rank] = end
            if blocking:
                self.free[rank] = end

    def send(self, sender, receiver):
        end = max(self.free[sender], self.free[receiver]) + LATENCY
        for rank, name, peer in ((sender, "send", {"Dst Rank": receiver}), (receiver, "recv", {"Src Rank": sender})):
            facts = {
                "Collective name": name,
                "dtype": "Float",
                "In msg nelems": 1024,
                "Group size": len(self.ranks),
                "Process Group Name": "0",
                "Process Group Ranks": str(list(self.ranks)),
            }
            self.traces[rank].launch(COMM_KERNEL, end - self.free[rank], at=self.free[rank], stream=6, **facts, **peer)
            self.free[rank] = end

    def run(self, step, steps=7, marked=True):
        """Calls `step(job, number)` for each step."""
        for number in range(steps):
            starts = [trace.now for trace in self.traces]
            step(self, number)
            for trace, start in zip(self.traces, starts, strict=False):
                if marked:
                    trace.add("user_annotation", f"ProfilerStep#{number}", start, trace.now - start)
        return self

    def write(self, folder):
        folder.mkdir()
        for rank, trace in enumerate(self.traces):
            (folder / f"rank{rank}.json").write_text(trace.text())
        return folder


def slow_rank_one(job, _):
    job.compute(1000)
    job.compute(400, [1])
    job.all_reduce()
