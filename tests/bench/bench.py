"""What a benchmark works with: inputs, timed commands and limits.

    def run(bench):
        job = bench.generate("job", lambda out: bench.shared_tool("make_job.py", out))
        bench.against("analyze", [bench.purlin, "analyze", job], ["wc", "-l", *files_in(job)],
                      most_ratio=10, most_megabytes=300)
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


class Skipped(Exception):
    """The benchmark cannot run on this machine."""


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float  # peak resident memory, in units of 10^6 bytes

    def __str__(self):
        return f"{self.seconds:.3f} s ({self.cpu_seconds:.3f} s of CPU)"


def files_in(folder, pattern="*"):
    return sorted(path for path in Path(folder).rglob(pattern) if path.is_file())


class Bench:
    def __init__(self, purlin, runs, folder, inputs):
        self.purlin = purlin
        self.runs = runs
        self.folder = folder  # empty at the start, removed at the end; commands run in it
        self.inputs = inputs
        self.missed = []
        self.settle = lambda: None  # after each command, untimed: waits for work that it left behind

    def shared(self, relative):
        if not SHARED.is_dir():
            raise Skipped("the reference material in ../shared is absent")
        return SHARED / relative

    def shared_tool(self, name, *args):
        command = [sys.executable, "-B", self.shared("tools") / name, *args]
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)

    def generate(self, name, make):
        """The folder `name`, filled by make(path) unless an earlier run has left it whole."""
        path, partial = self.inputs / name, self.inputs / f"{name}.partial"
        if not path.exists():
            self.inputs.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(partial, ignore_errors=True)
            make(partial)
            partial.rename(path)
        return path

    def once(self, command):
        """Runs a command, which must succeed, and discards what it prints."""
        with tempfile.TemporaryFile() as errors:
            start = time.perf_counter()
            process = subprocess.Popen(
                list(map(str, command)), cwd=self.folder, stdout=subprocess.DEVNULL, stderr=errors
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            self.settle()
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode != 0:
                errors.seek(0)
                raise RuntimeError(f"{command[:2]} failed: {errors.read().decode(errors='replace')}")
        # Linux starts a child's peak at its parent's, so small figures are upper bounds.
        return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)

    def measure(self, *commands):
        """Median times and highest memory. The commands take turns, after one round to warm up."""
        rounds = [[self.once(command) for command in commands] for _ in range(self.runs + 1)][1:]
        return [
            Cost(
                statistics.median(cost.seconds for cost in costs),
                statistics.median(cost.cpu_seconds for cost in costs),
                max(cost.megabytes for cost in costs),
            )
            for costs in zip(*rounds)
        ]

    def against(self, label, command, baseline, most_ratio=None, most_megabytes=None):
        """Reports a command's wall time as a multiple of the baseline's, and its memory."""
        cost, base = self.measure(command, baseline)
        print(f"  {label}: {cost}; {Path(baseline[0]).name}: {base}")
        self.check(f"{label}, time", cost.seconds / base.seconds, most_ratio, "times the baseline")
        self.check(f"{label}, memory", cost.megabytes, most_megabytes, "MB")
        return cost

    def scales(self, label, command, tenth):
        """Ten times the input may take at most twelve times as long."""
        whole, part = self.measure(command, tenth)
        self.check(f"{label}, ten times the size", whole.seconds / part.seconds, 12, "times the time")

    def scales_with_ranks(self, label, command, tenth):
        """Ten times the ranks may take at most twice the memory."""
        whole, part = self.measure(command, tenth)
        print(f"  {label}: {whole.megabytes:.0f} MB; a tenth of the ranks: {part.megabytes:.0f} MB")
        ratio = whole.megabytes / part.megabytes
        self.check(f"{label}, ten times the ranks", ratio, 2, "times the memory")

    def check(self, label, value, most=None, unit=""):
        """Reports any figure, and fails the run if it is above `most`."""
        verdict = "" if most is None else f" (limit {most}: {'ok' if value <= most else 'MISSED'})"
        print(f"  {label}: {value:.{0 if value >= 100 else 2}f} {unit}{verdict}", flush=True)
        if most is not None and not value <= most:
            self.missed.append(label)
