"""how often check, regressions and ranks are right about synthetic jobs of 40 kernels and 4 ranks"""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

from service import serving

SEEDS = range(1, 11)
TRIALS_PER_SEED = 10


def traced(bench, name, *flags):
    """The traces of a job, with the names of its kernels."""

    def make(out):
        bench.shared_tool("make_job.py", out, *flags)
        shutil.rmtree(out / "mpi_counters")

    folder = bench.generate(f"detection-{name}", make)
    return folder, [kernel["name"] for kernel in json.loads((folder / "job.json").read_text())["kernel_table"]]


def tables(bench, *args):
    done = subprocess.run([bench.purlin, *args, "-q", "--output-format", "json"], stdout=subprocess.PIPE, check=False)
    return done.returncode, {table["id"]: table["rows"] for table in json.loads(done.stdout)["tables"]}


def runner(bench, seed, drift):
    def make(run, slow=None):
        flags = ["--slow", slow] if slow else []
        return traced(bench, f"{seed}-{drift}-{run}-{slow}", "--seed", seed, "--drift", drift, "--run", run, *flags)

    return make


def check_trials(bench, seed, drift, factor):
    make = runner(bench, seed, drift)
    missed = alarms = 0
    for trial in range(TRIALS_PER_SEED):
        # Each run is judged once, against the eight before it.
        baseline = ["--baseline", *(make(run)[0] for run in range(trial, trial + 8))]
        status, report = tables(bench, "check", make(trial + 8)[0], *baseline)
        alarms += status != 0 or any(row["Verdict"] != "same" for row in report["changes"])
        index = (seed * 11 + trial * 7) % 40
        folder, names = make(100 + trial, f"{index}:{factor}")
        changes = tables(bench, "check", folder, *baseline)[1]["changes"]
        missed += names[index] not in [row["Kernel_Name"] for row in changes if row["Verdict"] == "slower"]
    return missed, alarms


def wrong_series(bench, seed, drift, factor):
    make, index = runner(bench, seed, drift), seed * 11 % 40
    wrong = 0
    for kind, slow_runs in (("step", range(18, 30)), ("steady", ()), ("blip", (18,))):
        series = f"{kind}-{seed}-{drift}"
        for run in range(30):
            folder, names = make(run, f"{index}:{factor}" if run in slow_runs else None)
            bench.once([bench.purlin, "push", folder, "--job", f"{series}-{run}", "--label", f"series={series}", "--wait"])
        found = [(row["Job"], row["Kernel_Name"]) for row in tables(bench, "regressions", "--series", series)[1]["regressions"]]
        wrong += found != ([(f"{series}-18", names[index])] if kind == "step" else [])
    return wrong


def run(bench):
    trials = len(SEEDS) * TRIALS_PER_SEED
    with ThreadPoolExecutor(2) as pool, serving(bench):
        for drift, factor in ((0.005, 1.05), (0.04, 1.3)):
            missed, alarms = map(sum, zip(*pool.map(lambda seed: check_trials(bench, seed, drift, factor), SEEDS)))
            bench.check(f"check at drift {drift}, a factor of {factor} missed", 100 * missed / trials, 5, f"% of {trials}")
            bench.check(f"check at drift {drift}, false alarms", 100 * alarms / trials, 5, f"% of {trials}")
            wrong = sum(pool.map(lambda seed: wrong_series(bench, seed, drift, factor), SEEDS[:4]))
            bench.check(f"regressions at drift {drift}, judged wrongly", wrong, 0, "of 12 series")

    for planted in ({17, 254, 255, 700, 999}, set()):
        flags = [word for rank in sorted(planted) for word in ("--straggler", f"{rank}:1.1")]
        folder, _ = traced(bench, f"ranks-{len(planted)}", "--ranks", 1000, "--dispatches", 100, *flags)
        found = {row["Rank"] for row in tables(bench, "ranks", folder)[1]["ranks"] if row["Straggler"]}
        bench.check(f"ranks with {len(planted)} stragglers, judged wrongly", len(found ^ planted), 0, "of 1,000")
