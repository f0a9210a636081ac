"""a small query beside another team's flood of scans; killed clients; large comparisons; slow downloads"""

import http.client
import itertools
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench import ROOT, Bench
from service import await_idle, cpu_seconds, peak_megabytes, serving
from sql_bench import job

sys.path.append(str(ROOT / "tests/e2e"))
from job_files import Kernel, write_job
from servers import Server, eventually

# For trying the benchmark itself: every input is this many times smaller.
SHRINK = int(os.environ.get("PURLIN_BENCH_SHRINK", "1"))
# A limit that no query has had keeps the server from answering out of its cache.
LIMITS = itertools.count(1000)


def push(bench: Bench, folder: Path, name: str, team: str = "default") -> None:
    bench.once([bench.purlin, "push", folder, "--job", name, "--team", team, "--wait", "-q"])


def uncached(bench: Bench, name: str, team: str) -> list[str]:
    return [str(bench.purlin), "report", f"job:{name}", "--team", team, "--limit", str(next(LIMITS))]


def start_scans(bench: Bench, server: Server, name: str, count: int) -> list[subprocess.Popen[bytes]]:
    """Returns once they have kept the server busy for a while."""
    before = cpu_seconds(server)
    clients = [subprocess.Popen(uncached(bench, name, "flood"), stdout=subprocess.DEVNULL) for _ in range(count)]
    eventually(lambda: cpu_seconds(server) > before + 2 / SHRINK, "the scans")
    return clients


def kill(bench: Bench, server: Server, label: str, clients: list[subprocess.Popen[bytes]]) -> None:
    assert any(client.poll() is None for client in clients), "the scans ended too soon to be measured"
    for client in clients:
        client.kill()
    start, before = time.perf_counter(), cpu_seconds(server)
    eventually(lambda: b"\npurlin_query_memory_bytes 0\n" in server.get("/metrics")[1], "the end of the scans")
    bench.check(f"{label}, from the kill to the end of the last scan", time.perf_counter() - start, 1, "s")
    await_idle(server)
    bench.check(f"{label}, CPU time after the kill", cpu_seconds(server) - before, unit="s")
    for client in clients:
        client.wait()


def flood(bench: Bench) -> None:
    with serving(bench, "flood") as server:
        push(bench, job(bench, 40, 250_000 // SHRINK), "large", "flood")
        push(bench, job(bench, 1, 5_000_000 // SHRINK), "one-rank", "flood")
        push(bench, job(bench, 4, 25_000 // SHRINK), "small", "other")
        await_idle(server)

        def small_query() -> float:
            return statistics.median(bench.once(uncached(bench, "small", "other")).seconds for _ in range(bench.runs))

        idle = small_query()
        clients = start_scans(bench, server, "large", 12)
        beside = small_query()
        print(f"  a small query: {idle:.3f} s on the idle server, and {beside:.3f} s beside twelve scans")
        bench.check("a small query beside a flood", beside / idle, 3, "times its time on the idle server")
        kill(bench, server, "twelve scans", clients)
        kill(bench, server, "a scan of one large rank", start_scans(bench, server, "one-rank", 1))


def comparison(bench: Bench) -> None:
    kernels = [Kernel(f"void solver::kernel_{i}<double>(double*, int)", 1000 + i) for i in range(10_000 // SHRINK)]
    with serving(bench, "compare") as server:
        for seed in range(50):
            push(bench, write_job(bench.folder / f"run{seed}", kernels, ranks=1, rounds=1, seed=seed), f"run{seed}")
        await_idle(server)
        for count in (50, 500):
            server.stop()
            server.start()
            await_idle(server)
            before = peak_megabytes(server)
            bench.once([bench.purlin, "compare", *(f"job:run{i % 50}" for i in range(count))])
            bench.check(f"compare of {count} jobs, added memory", peak_megabytes(server) - before, 200, "MB")


def downloads(bench: Bench) -> None:
    with serving(bench, "downloads") as server:
        push(bench, job(bench, 4, 100_000 // SHRINK), "large")
        await_idle(server)
        server.stop()
        server.start()
        before = peak_megabytes(server)
        clients = [http.client.HTTPConnection(server.http, timeout=600) for _ in range(30)]
        for client in clients:
            path = "/api/v1/report?source=job:large&perfetto-trace&attachment"
            client.request("GET", path, headers={"Authorization": f"Bearer {server.token}"})
        for client in clients:
            response = client.getresponse()
            assert response.status == 200 and response.read(1000), response.read()
        await_idle(server)
        bench.check("30 downloads that nobody reads, added memory", peak_megabytes(server) - before, 250, "MB")


def run(bench: Bench) -> None:
    flood(bench)
    comparison(bench)
    downloads(bench)
