"""Synthetic windows, cut by the clock from a program that repeats a list of kernels."""

import csv
import itertools
import random
from pathlib import Path

from job_files import COLUMNS


def write_window(folder, kernels, milliseconds=20, seed=0, phase=None, clip=False):
    """The window opens `phase` of the way into a round, or else at random. With `clip`, a kernel that crosses an
    edge is cut short; otherwise it is left out."""
    noise = random.Random(seed)
    launches = [kernel for kernel in kernels for _ in range(kernel.launches)]
    period = sum(kernel.gap + kernel.nanoseconds for kernel in launches)
    opens = 10**12 + int(period * (noise.random() if phase is None else phase))
    closes = opens + int(milliseconds * 1e6)
    now, rows = 10**12, []
    for kernel in itertools.cycle(launches):
        start = now + int(kernel.gap)
        now = start + int(kernel.nanoseconds * noise.lognormvariate(0, 0.005))
        if start >= closes:
            break
        if now > opens and (clip or (start >= opens and now <= closes)):
            fixed = [len(rows) + 1, "Agent 2", 1, kernel.name, kernel.grid, 256, kernel.scratch, kernel.registers]
            rows.append([*fixed, max(start, opens), min(now, closes)])
    Path(folder).mkdir(parents=True)
    with open(Path(folder) / "500_kernel_trace.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([[*COLUMNS, "Start_Timestamp", "End_Timestamp"], *rows])
    return folder
