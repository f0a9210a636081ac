"""check, top and regressions with 10,000 stored jobs, in 200 series of 50; and ten times as many"""

import contextlib
import shutil
import signal
import time

from roofline_bench import job
from service import await_idle, eventually, fresh_push, peak_megabytes, serving

RUNS = 50
SERIES = 200
SEARCHES = (["--kernel", "*", "--sort", "hours"], ["--host", "none"], ["--cause", "input"])


def make_runs(bench, out):
    for run in range(RUNS):
        slow = ["--slow", "3:1.1"] if run >= 40 else []
        bench.shared_tool("make_job.py", out / f"{run:02}", "--flat", "--dispatches", 400, "--run", run, "--drift", 0.005, *slow)
        for counters in (out / f"{run:02}").glob("pmc_*"):
            shutil.rmtree(counters)


def against_pushes(bench, runs):
    compare = [bench.purlin, "compare", "jobs:series=s0", "job:s0/49"]
    with serving(bench) as server:
        for series in range(SERIES):
            bench.once([bench.purlin, "push", "-D", runs, "--bundle", f"s{series}", "--label", f"series=s{series}", "--wait"])
            if series == 1:
                (few,) = bench.measure(compare)
        many, top, regressions = bench.measure(compare, [bench.purlin, "top"], [bench.purlin, "regressions"])
        bench.check("series with the planted regression missed", SERIES - len({row["Series"] for row in server.rows("regressions", "regressions")}), 0)
        bench.check("the server's memory", peak_megabytes(server), None, "MB")
        bench.settle = lambda: await_idle(server)
        (push,) = bench.measure(fresh_push(bench, job(bench, 8, 10000)))
    print(f"  compare: {many}; with 100 jobs: {few}\n  top: {top}\n  regressions: {regressions}\n  push: {push}")
    bench.check("compare", many.seconds / few.seconds, 2, "times its time with 100 jobs")
    bench.check("top", top.seconds / push.seconds, 1, "times a push of 1.1 GB")
    bench.check("regressions", regressions.seconds / push.seconds, 1, "times a push of 1.1 GB")


@contextlib.contextmanager
def long_history(bench, runs, series):
    """A server with so many series, of which all but the first are copies that lack their shards."""
    with serving(bench, f"history-{series}") as server:
        bench.once([bench.purlin, "push", "-D", runs, "--bundle", "s", "--label", "series=s", "--wait"])
        today = int(time.time() // 86400)
        server.stop()
        bench.once([bench.purlin.parent / "tests/clone_jobs", server.data, series - 1])
        shutil.rmtree(server.data / "index", ignore_errors=True)
        for label in ("from the summaries", "from the saved index"):
            server.stop(signal.SIGTERM)
            start = time.perf_counter()
            server.start()
            eventually(lambda: server.rows("top", "fleet"), "the index", seconds=1800)
            bench.check(f"{series * RUNS} jobs: start and first top, {label}", time.perf_counter() - start, None, "s")
            # The days are saved in order, and the originals are of the last.
            eventually((server.data / f"index/{today}").exists, "the saved index", seconds=1800)
            await_idle(server)
        bench.check("summaries read at the second start", server.metric("purlin_index_summaries_read_total"), 0)
        bench.check("the server's memory", peak_megabytes(server), None, "MB")
        yield server


def against_a_tenth(bench, runs):
    bench.settle = lambda: None
    with long_history(bench, runs, SERIES) as few, long_history(bench, runs, 10 * SERIES) as many:
        found = {row["Series"] for row in many.rows("regressions", "regressions")}
        bench.check("series with the planted regression missed", 10 * SERIES - len(found), 0)
        for words in (["top"], ["regressions"], ["jobs", "--limit", 50], *(["jobs", *each, "--limit", 50] for each in SEARCHES)):
            name = " ".join(map(str, words[:2]))
            whole, part = bench.measure(
                *([bench.purlin, *words, "--server", each.grpc, "--token-file", each.token_file] for each in (many, few))
            )
            print(f"  {name}: {whole.seconds:.3f} s; with a tenth of the jobs: {part.seconds:.3f} s")
            bench.check(f"{name}, ten times the jobs", whole.seconds / part.seconds, 12, "times the time")


def run(bench):
    runs = bench.generate("series", lambda out: make_runs(bench, out))
    against_a_tenth(bench, runs)
    against_pushes(bench, runs)
