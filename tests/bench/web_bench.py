"""the page with 100,000 dispatches, 5,000 kernels, 1,000 ranks or ten million launches, against a small job's"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import diagnose_bench
import sql_bench
from bench import ROOT, Bench, Skipped
from service import await_idle, serving

TIMELINE_FIGURES = {
    "first": ("first view", "ms", 3),
    "again": ("opened again", "ms", 3),
    "zoom": ("zoomed or moved", "ms", 3),
    "bytes": ("bytes of a view", "bytes", None),
}


def time_timelines(bench: Bench, pairs: dict[str, tuple[Path, Path]]) -> None:
    """Each pair is a small job and a large one. The server has answered none of the timed views before."""
    with serving(bench) as server:
        for number, (name, folders) in enumerate(pairs.items()):
            jobs = [f"small-{number}", f"large-{number}"]
            for job, folder in zip(jobs, folders, strict=True):
                bench.once([bench.purlin, "push", folder, "--job", job, "--wait", "-q"])
            await_idle(server)
            link = f"{server.url}/#token={server.token}"
            command = ["node", str(ROOT / "tests/web/timeline_timings.js"), str(bench.runs), link, *jobs]
            small, large = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
            for what, (label, unit, most) in TIMELINE_FIGURES.items():
                figures = f"{large[what]:,.0f} against {small[what]:,.0f} {unit}"
                bench.check(f"{name}, {label} ({figures})", large[what] / small[what], most, "times the small job")


def run(bench):
    if not shutil.which("chromium"):
        raise Skipped("Chromium is not installed")
    command = ["node", ROOT / "tests/web/timings.js", str(bench.runs)]
    settings = os.environ | {"PURLIN_BINARY": str(bench.purlin)}
    printed = subprocess.run(command, env=settings, check=True, stdout=subprocess.PIPE).stdout
    for name, sizes in json.loads(printed).items():
        for what, label in (("first", "first draw"), ("redraw", "redraw")):
            large, small = sizes["large"][what], sizes["small"][what]
            bench.check(f"{name}, {label} ({large:.0f} ms)", large / small, None, "times the small page")

    def steps(ranks: int) -> Path:
        return Path(diagnose_bench.job(bench, ranks)[-1])

    pairs = {
        "timeline of 1,000 ranks": (steps(8), steps(1000)),
        "timeline of ten million launches": (sql_bench.job(bench, 40, 250), sql_bench.job(bench, 40, 250_000)),
        "timeline of one rank of four million launches": (sql_bench.job(bench, 1, 4000), sql_bench.job(bench, 1, 4 * 10**6)),
    }
    time_timelines(bench, pairs)
