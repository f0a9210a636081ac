"""jobs of 100,000 small ranks from 64 senders: the time from the last upload to the summary, and the worker's memory"""

import json
import subprocess
from pathlib import Path

from bench import Bench
from service import await_reports, peak_megabytes, serving

# isort: split
from job_files import write_job

RANKS = 100_000


def seal(bench: Bench, label: str, eight: Path, one: Path, ranks: int) -> None:
    with serving(bench, label) as server:
        command = [bench.purlin.parent / "tests/replay_ranks", eight, "replayed", str(ranks), "64"]
        took = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        bench.check(f"{label}, missing", ranks - took["ranks"], 0, "ranks")
        bench.check(f"{label}, taken in", took["shards"] / took["sending"], None, "shards a second")
        bench.check(f"{label}, from the last upload to the summary", took["merging"], 60, "s")
        bench.check(f"{label}, the same", took["merging"] / took["sending"], None, "times the uploads")
        bench.check(f"{label}, the worker's memory", peak_megabytes(server), 2000, "MB")
        await_reports(server)
        bench.check(f"{label}, its memory with the first reports", peak_megabytes(server), None, "MB")

        before = server.metric("purlin_ranges_folded_total")
        late = bench.once([bench.purlin, "push", one, "--job", "replayed", "--add", "--rank", ranks, "--wait"])
        bench.check(f"{label}, a late rank", late.seconds, None, "s")
        bench.check(f"{label}, folded for it", server.metric("purlin_ranges_folded_total") - before, 1, "ranges")


def run(bench: Bench, ranks: int = RANKS) -> None:
    kernels = bench.generate("small-ranks", lambda out: write_job(out, ranks=8))
    seal(bench, "kernel traces", kernels, kernels / "rank_0", ranks)
    # These are also matched by their collectives, and diagnosed.
    shape = ["--ranks", 8, "--steps", 2, "--layers", 1]
    steps = bench.generate("small-steps", lambda out: bench.shared_tool("make_steps.py", out, *shape))
    seal(bench, "PyTorch traces", steps, min(steps.iterdir()), ranks)
