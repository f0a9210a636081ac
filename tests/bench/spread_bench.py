"""scans of one large stored job by two workers of one thread each, against one such worker"""

import contextlib
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from analyze_bench import job as wide_job
from bench import Bench, Skipped
from roofline_bench import job as roofline_job
from service import await_idle

# isort: split
from servers import Etcd, Server, eventually

RANKS = 320
MIN_SPEED_UP = 1.6


@contextlib.contextmanager
def cluster(bench: Bench, workers: int) -> Iterator[list[Server]]:
    binary = shutil.which("etcd")
    if binary is None:
        raise Skipped("etcd is not installed")
    folder = bench.folder / f"cluster-{workers}"
    folder.mkdir()
    token = folder / "admin.token"
    token.write_text("a-token-that-all-servers-share\n")
    with contextlib.ExitStack() as stack:
        etcd = Etcd(binary, folder / "etcd", 1)
        stack.callback(etcd.stop)
        flags = ["--etcd", etcd.start().addresses, "--shared-dir", folder / "shared", "--role", "worker"]
        servers = [Server(folder / f"w{i}", *flags, token_file=token, binary=bench.purlin) for i in range(workers)]
        for server in servers:
            stack.callback(server.stop)
            server.env["PURLIN_THREADS"] = "1"
            server.start()
        eventually(lambda: servers[0].metric_sum("purlin_peers") == workers - 1, "the workers to meet")
        yield servers


def reaching(server: Server) -> list[str]:
    return ["env", *(f"{name}={value}" for name, value in server.settings.items())]


def store(bench: Bench, servers: list[Server], name: str, eight: Path, ranks: int) -> None:
    merges = sum(server.metric_sum("purlin_merges_total") for server in servers)
    send = [str(bench.purlin.parent / "tests/replay_ranks"), str(eight), name, str(ranks), "8"]
    subprocess.run([*reaching(servers[0]), *send], check=True, stdout=subprocess.DEVNULL)
    eventually(lambda: sum(each.metric_sum("purlin_merges_total") for each in servers) > merges, "the merge", 1800)
    for server in servers:
        await_idle(server)


def uncached(bench: Bench, server: Server, query: str) -> list[str]:
    """An offset that differs each time keeps the report out of the cache."""
    return [*reaching(server), "sh", "-c", f'exec "$0" {query} --limit 0 --offset $$', str(bench.purlin)]


def run(bench: Bench, ranks: int = RANKS, launches: int = 10000) -> None:
    shape = ["--ranks", 8, "--steps", 4, "--layers", max(launches // 300, 1), "--slow-rank", "5=1.3"]
    jobs = {
        "counters": (roofline_job(bench, 8, launches), ranks),
        "small": (wide_job(bench, 8, 20), 2 * ranks),
        "steps": (
            bench.generate(f"steps-8x{launches}", lambda out: bench.shared_tool("make_steps.py", out, *shape)),
            ranks,
        ),
    }
    # The others end with work that one worker does alone, such as the replay.
    held_to_limit = ["analyze job:counters", "roofline job:counters", "analyze job:small"]
    others = ["analyze job:counters -b 0", "report job:steps", "diagnose job:steps", "forecast job:steps --to MI355X"]
    with cluster(bench, 1) as one, cluster(bench, 2) as two:
        for name, (eight, size) in jobs.items():
            for servers in (one, two):
                store(bench, servers, name, eight, size)
        for query in held_to_limit + others:
            alone, shared = bench.measure(uncached(bench, one[0], query), uncached(bench, two[0], query))
            print(
                f"  {query}: one worker {alone.seconds:.2f} s, two {shared.seconds:.2f} s: {alone.seconds / shared.seconds:.2f} times as fast"
            )
            most = 1 / MIN_SPEED_UP if query in held_to_limit else None
            bench.check(f"{query}, two workers", shared.seconds / alone.seconds, most, "times the time of one")
