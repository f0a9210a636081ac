"""Runs the benchmarks: every NAME_bench.py in this folder, or those that are named.

A benchmark is a module with a docstring and a function `run(bench: Bench)`; see bench.py.
The status is 1 if a figure misses its limit. A benchmark that cannot run here says why.
"""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

from bench import ROOT, Bench, Skipped

NAMES = sorted(path.stem.removesuffix("_bench") for path in Path(__file__).parent.glob("*_bench.py"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each command")
    parser.add_argument("--binary", type=Path, default=ROOT / "build/purlin")
    parser.add_argument("--inputs", type=Path, help="keep the generated inputs here, for next time")
    options = parser.parse_args()
    if unknown := sorted(set(options.names) - set(NAMES)):
        parser.error(f"no benchmark is called {', '.join(unknown)}; there are {', '.join(NAMES)}")
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if not options.binary.is_file():
        parser.error(f"{options.binary} does not exist; run ./dev build")

    print(f"{len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f};", end=" ")
    print(f"medians of {options.runs} runs, with the files in the page cache")
    missed = []
    for name in options.names or NAMES:
        module = importlib.import_module(f"{name}_bench")
        print(f"\n{name}: {module.__doc__.splitlines()[0]}", flush=True)
        with tempfile.TemporaryDirectory(prefix="purlin-bench-") as folder:
            inputs = (options.inputs or Path(folder) / "inputs").resolve()
            bench = Bench(options.binary.resolve(), options.runs, Path(folder), inputs)
            try:
                module.run(bench)
            except Skipped as reason:
                print(f"  skipped: {reason}")
            missed += [f"{name}: {what}" for what in bench.missed]
    for what in missed:
        print(f"missed its limit: {what}", file=sys.stderr)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
