"""the report on a gzipped PyTorch trace of over 60 MB of JSON, against gzip -t"""

import shutil
import subprocess
import sys
from pathlib import Path

TRAINING = "cases/traces/mi300x_resnet_train/input/resnet_act_checkpoint.json.gz"
NAME = "trace.json.gz"


def repeated(bench, times):
    tool = Path(__file__).with_name("repeat_trace.py")
    command = [sys.executable, "-B", tool, bench.shared(TRAINING), str(times)]
    # In a process of its own, since this one's memory would count as purlin's.
    folder = bench.generate(
        f"trace-x{times}", lambda out: subprocess.run([*command, out / NAME], check=True)
    )
    return folder / NAME


def job(bench, ranks):
    def make(out):
        out.mkdir()
        for rank in range(ranks):
            shutil.copyfile(bench.shared(TRAINING), out / f"rank_{rank}.json.gz")

    return [bench.purlin, "report", bench.generate(f"trace-ranks-{ranks}", make)]


def run(bench):
    trace = repeated(bench, 4)
    report = [bench.purlin, "report", trace]
    bench.against("report", report, ["gzip", "-t", trace], most_ratio=0.6, most_megabytes=150)

    small, large = bench.measure(report, [bench.purlin, "report", repeated(bench, 40)])
    bench.check("ten times the trace, time", large.seconds / small.seconds, 12, "times")
    bench.check("ten times the trace, memory", large.megabytes, unit="MB")

    few, many = bench.measure(job(bench, 4), job(bench, 40))
    bench.check("ten times the ranks, time", many.seconds / few.seconds, 12, "times")
    bench.check("ten times the ranks, memory", many.megabytes / few.megabytes, 2, "times")

    simulated, plain = bench.measure([*report, "--enable-origami"], [*report, "--no-simulation"])
    bench.check("with simulation, time", simulated.seconds / plain.seconds, 1.1, "times")
