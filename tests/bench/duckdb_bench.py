"""roofline and analyze against DuckDB, which only sums each kernel's counters

PURLIN_TEST_PYTHON names a Python with DuckDB.
"""

import json
import math
import os
from collections import defaultdict
from pathlib import Path

from analyze_bench import workload
from bench import Skipped, files_in
from rivals import compare, fastest, rows_of
from roofline_bench import job


def check_sums(bench, source, sums):
    """Both tools must find the same sums for the whole source, which takes every row, and for one kernel."""
    kernel = min(sums)
    only_kernel = ["--kernel-name", kernel.removesuffix(" (.kd)")]
    for what, flags, kernels in ("all kernels", [], sums.values()), ("one kernel", only_kernel, [sums[kernel]]):
        ours = defaultdict(float)
        # There is a row for each counter and file.
        for row in rows_of(bench, "explain_counters", "analyze", source, "--debug", *flags):
            if row["Launches"] and row["Counter"] in sums[kernel]:
                ours[row["Counter"]] += row["Sum"]
        if not any(ours.values()):
            raise RuntimeError(f"{source}: purlin and DuckDB have no sum in common")
        for counter, our_sum in ours.items():
            their_sum = math.fsum(counters[counter] for counters in kernels)
            if not math.isclose(our_sum, their_sum, rel_tol=1e-9):
                raise RuntimeError(f"{source}: {counter} of {what} is {our_sum}, and {their_sum} in DuckDB")
        print(f"  both give the same sums of {len(ours):,} counters for {what}")


def beside_duckdb(bench, python, command, source, files):
    threads = os.environ.get("PURLIN_THREADS") or len(os.sched_getaffinity(0))
    purlin = ["env", f"PURLIN_THREADS={threads}", bench.purlin, command, source]
    ours, start = bench.measure(purlin, [python, "-c", "import duckdb"])
    out = bench.folder / "sums.json"
    theirs = fastest(bench, [python, Path(__file__).with_name("duckdb_sums.py"), threads, out, *files])
    # DuckDB's own shell would not have to start Python.
    theirs.seconds -= start.seconds
    theirs.cpu_seconds -= start.cpu_seconds
    result = json.loads(out.read_text())
    print(f"  DuckDB {result['version']}, less {start.seconds:.3f} s for starting it; both have {threads} threads")
    compare(bench, command, ours, "DuckDB", theirs)
    check_sums(bench, source, result["sums"])


def run(bench):
    python = os.environ.get("PURLIN_TEST_PYTHON")
    if not python:
        raise Skipped("PURLIN_TEST_PYTHON names no Python with DuckDB")
    # DuckDB is spared the kernel traces, and the workload's smaller files.
    long = job(bench, 8, 10000)
    beside_duckdb(bench, python, "roofline", long, files_in(long, "*counter_collection.csv"))
    wide = workload(bench, 100000)
    beside_duckdb(bench, python, "analyze", wide, [wide / "pmc_perf.csv"])
