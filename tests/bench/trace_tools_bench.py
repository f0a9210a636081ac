"""diagnose against Holistic Trace Analysis (HTA), and report against TraceLens

PURLIN_BENCH_HTA and PURLIN_BENCH_TRACELENS name checkouts of the two, outside this repository.
PURLIN_BENCH_PYTHON names a Python with their dependencies.
"""

import csv
import json
import os
from pathlib import Path

from bench import Skipped, files_in
from report_bench import TRAINING, repeated
from rivals import compare, fastest, rows_of

TIMES = 4


def setting(name, what):
    if not os.environ.get(name):
        raise Skipped(f"{name} names no {what}")
    return os.path.abspath(os.environ[name])


def python_with(variable, tool):
    checkout = setting(variable, f"checkout of {tool}")
    python = setting("PURLIN_BENCH_PYTHON", f"Python with the dependencies of {tool}")
    # An installed tool would have its modules compiled.
    return ["env", "-u", "PYTHONDONTWRITEBYTECODE", f"PYTHONPATH={checkout}", python]


def timeline_ms(rows):
    return {row["type"]: float(row["time ms"]) for row in rows}


def check_timeline(bench, tool, total_ms, busy_ms, most_percent):
    """The tool must have gone through the whole trace, and found the GPU about as busy as purlin does.

    The real trace starts with GPU work whose launch calls came before the recording. Both tools leave that out of each
    repetition, while purlin counts it once the recording has begun. So the busy time is compared with that of the
    real trace, times the repetitions.
    """
    whole = timeline_ms(rows_of(bench, "gpu_timeline", "report", repeated(bench, TIMES)))
    once = timeline_ms(rows_of(bench, "gpu_timeline", "report", bench.shared(TRAINING)))
    for what, theirs, ours, most in (
        ("total time", total_ms, whole["total_time"], 0.01),
        ("busy time", busy_ms, TIMES * once["busy_time"], most_percent),
    ):
        label = f"the GPU's {what} is {ours:.3f} ms, and {theirs:.3f} ms in {tool}"
        bench.check(label, 100 * abs(theirs / ours - 1), most, "% apart")


def check_tables(tool, rows):
    if empty := [table for table, count in rows.items() if not count]:
        raise RuntimeError(f"{tool} left these tables empty: {', '.join(empty)}")
    print(f"  {tool} gave {len(rows)} tables with {sum(rows.values()):,} rows")


def beside_hta(bench):
    python = python_with("PURLIN_BENCH_HTA", "HTA")
    trace, out = repeated(bench, TIMES), bench.folder / "hta.json"
    (ours,) = bench.measure([bench.purlin, "diagnose", trace])
    theirs = fastest(bench, [*python, Path(__file__).with_name("hta_analyses.py"), trace, out])
    compare(bench, "diagnose", ours, "HTA", theirs)
    result = json.loads(out.read_text())
    check_tables("HTA", result["rows"])
    # HTA shortens each event to whole microseconds, which takes 2.2% off this trace's busy time.
    check_timeline(bench, "HTA", result["total_ms"], result["busy_ms"], most_percent=3)


def beside_tracelens(bench):
    python = python_with("PURLIN_BENCH_TRACELENS", "TraceLens")
    trace, out = repeated(bench, TIMES), bench.folder / "tracelens"
    (ours,) = bench.measure([bench.purlin, "report", trace])
    # CSV files spare it the writing of its default, an Excel workbook.
    report = ["-m", "TraceLens.Reporting.generate_perf_report_pytorch", "--output_csvs_dir", out]
    theirs = fastest(bench, [*python, *report, "--profile_json_path", trace])
    compare(bench, "report", ours, "TraceLens", theirs)
    tables = {}
    for path in files_in(out, "*.csv"):
        with path.open(newline="") as file:
            tables[path.stem] = list(csv.DictReader(file))
    check_tables("TraceLens", {name: len(rows) for name, rows in tables.items()})
    # TraceLens drops the memsets that lack a flow event, which are 0.24% of this trace's busy time.
    times = timeline_ms(tables["gpu_timeline"])
    check_timeline(bench, "TraceLens", times["total_time"], times["busy_time"], most_percent=0.5)


def run(bench):
    for beside in beside_hta, beside_tracelens:
        try:
            beside(bench)
        except Skipped as reason:
            print(f"  skipped: {reason}")
