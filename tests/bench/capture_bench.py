"""what being polled, and being recorded, costs a real PyTorch job on the CPU"""

import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from bench import Skipped

# A step of many small operators, which is the worst case for a profiler. For each step, it prints whether a
# recording was under way and how long the step took. That is the CPU time of all threads, which other programs
# disturb less than they do the clock.
TRAIN = """
import glob, json, os, sys, time
import torch
torch.set_num_threads(1)
model = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(64, 4, 256, batch_first=True), 4)
optimiser, batch = torch.optim.AdamW(model.parameters()), torch.randn(8, 32, 64)
drafts = os.environ.get("KINETO_IPC_SOCKET_DIR", "/absent") + "/*.json.tmp"
def step():
    start = time.process_time()
    optimiser.zero_grad()
    model(batch).square().mean().backward()
    optimiser.step()
    return time.process_time() - start
for _ in range(5):
    step()
print("ready", flush=True)
hooks = sys.modules["torch.optim.optimizer"]._global_optimizer_post_hooks
counting = dict(hooks)
for line in sys.stdin:
    hooks.clear()
    if line == "True\\n":
        hooks.update(counting)
    steps, end = [], time.time() + 0.25
    while time.time() < end:
        steps.append((bool(glob.glob(drafts)), step()))
    print(json.dumps(steps), flush=True)
"""
RECORDED_STEPS = 30


class Job:
    """It trains a quarter of a second at a time, with or without the hook by which the profiler counts steps.

    That hook and the polling thread are all that polling adds. Two processes would not do as a pair, since they differ
    by several percent for other reasons.
    """

    def __init__(self, command, folder, variables):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(command, cwd=folder, env=os.environ | variables, text=True, **pipes)
        self.process.stdout.readline()

    def train(self, counted=True):
        print(counted, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def end(self):
        self.process.communicate()


def mean_step(steps):
    return statistics.mean(seconds for _, seconds in steps)


def cpu_seconds_of_other_threads(pid):
    others = [task for task in Path(f"/proc/{pid}/task").iterdir() if task.name != str(pid)]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in others) / 1e9


def polled(bench, python):
    capture, sockets = bench.folder / "c", bench.folder / f"c/.torch-{os.geteuid()}"
    capture.mkdir()
    flags = ["--capture-dir", capture, "--spool", "spool", "--server", "127.0.0.1:1", "--record-after", "1d"]
    settings = os.environ | {"PURLIN_TOKEN": "none"}
    agent = subprocess.Popen([bench.purlin, "agent", *flags], cwd=bench.folder, env=settings, stderr=subprocess.PIPE)
    try:
        agent.stderr.readline()
        sockets.mkdir(0o700)
        variables = dict.fromkeys(("KINETO_IPC_SOCKET_DIR", "KINETO_ONDEMAND_TRACE_DIR", "PYTHONPATH"), str(sockets))
        variables |= {"KINETO_USE_DAEMON": "1", "KINETO_LOG_LEVEL": "5", "PURLIN_RECORD": "policy"}
        job = Job([python, "-c", TRAIN], bench.folder, variables)
        before, start = cpu_seconds_of_other_threads(job.process.pid), time.monotonic()
        turns = 24 * bench.runs
        ratios = []
        for turn in range(turns):
            means = {counted: mean_step(job.train(counted)) for counted in (turn % 2 == 0, turn % 2 == 1)}
            ratios.append(means[True] / means[False])
        polling = (cpu_seconds_of_other_threads(job.process.pid) - before) / (time.monotonic() - start)
        if not list(sockets.glob("guard_*")):
            raise RuntimeError("the job was not polled")
        job.end()
    finally:
        agent.terminate()
        agent.communicate()
    error = 1.25 * statistics.stdev(ratios) / turns**0.5
    print(f"  a step takes {1e3 * means[False]:.1f} ms; the slowdown's standard error is {100 * error:.2f}%")
    bench.check("polled but not recorded, slowdown", 100 * (statistics.median(ratios) - 1 + polling), 1, "%")
    bench.check("polled but not recorded, time of the polling thread", 1e6 * polling, None, "us a second")


def recorded(bench, python):
    command = [bench.purlin, "profile", "--torch", "--steps", str(RECORDED_STEPS), "--", python, "-c", TRAIN]
    job = Job(command, bench.folder, {})
    during, after = [], []
    for _ in range(2000):
        for has_draft, seconds in job.train():
            if has_draft or during:
                (during if has_draft else after).append(seconds)
        if len(after) >= RECORDED_STEPS:
            break
    job.end()
    # The draft also exists while the trace is written.
    ratio = statistics.median(during[:RECORDED_STEPS]) / statistics.median(after)
    bench.check("recorded steps, slowdown", 100 * (ratio - 1), None, "%")


def run(bench):
    python = os.environ.get("PURLIN_TEST_PYTHON")
    if not python:
        raise Skipped("PURLIN_TEST_PYTHON names no Python with PyTorch")
    polled(bench, python)
    recorded(bench, python)
