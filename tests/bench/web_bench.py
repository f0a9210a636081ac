"""the page with 100,000 dispatches, 5,000 kernels and 1,000 ranks, against the same page when small"""

import json
import os
import shutil
import subprocess

from bench import ROOT, Skipped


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
