"""check, top and regressions with 10,000 stored jobs, in 200 series of 50"""

import shutil

from roofline_bench import job
from service import await_idle, fresh_push, peak_megabytes, serving

RUNS = 50


def make_runs(bench, out):
    for run in range(RUNS):
        slow = ["--slow", "3:1.1"] if run >= 40 else []
        bench.shared_tool("make_job.py", out / f"{run:02}", "--flat", "--dispatches", 400, "--run", run, "--drift", 0.005, *slow)
        for counters in (out / f"{run:02}").glob("pmc_*"):
            shutil.rmtree(counters)


def run(bench):
    runs = bench.generate("series", lambda out: make_runs(bench, out))
    compare = [bench.purlin, "compare", "jobs:series=s0", "job:s0/49"]
    with serving(bench) as server:
        for series in range(200):
            bench.once([bench.purlin, "push", "-D", runs, "--bundle", f"s{series}", "--label", f"series=s{series}", "--wait"])
            if series == 1:
                (few,) = bench.measure(compare)
        many, top, regressions = bench.measure(compare, [bench.purlin, "top"], [bench.purlin, "regressions"])
        bench.check("series with the planted regression missed", 200 - len({row["Series"] for row in server.rows("regressions", "regressions")}), 0)
        bench.check("the server's memory", peak_megabytes(server), None, "MB")
        bench.settle = lambda: await_idle(server)
        (push,) = bench.measure(fresh_push(bench, job(bench, 8, 10000)))
    print(f"  compare: {many}; with 100 jobs: {few}\n  top: {top}\n  regressions: {regressions}\n  push: {push}")
    bench.check("compare", many.seconds / few.seconds, 2, "times its time with 100 jobs")
    bench.check("top", top.seconds / push.seconds, 1, "times a push of 1.1 GB")
    bench.check("regressions", regressions.seconds / push.seconds, 1, "times a push of 1.1 GB")
