"""What tests of recording PyTorch share: training scripts, and agents with jobs on their node."""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from agents import AgentTest
from harness import BINARY
from servers import Process, eventually

STAND_IN = [sys.executable, "-B", str(Path(__file__).with_name("stand_in_torch.py"))]

# It knows nothing of purlin, but for the test's sake ends when a file appears that matches UNTIL. The number of each
# step is in the name of a range. On several ranks, all end at the same step.
TRAIN = """
import contextlib, glob, os, signal, sys, time
import torch
import torch.distributed as dist

class Slow(torch.utils.data.Dataset):
    def __len__(self):
        return 10_000
    def __getitem__(self, index):
        time.sleep(0.04)
        return torch.full((16,), float(index % 7))

signal.signal(signal.SIGUSR1, lambda *_: print("got SIGUSR1", flush=True))
torch.manual_seed(0)
model = torch.nn.Linear(16, 4)
if "SLURM_PROCID" in os.environ:
    rank, size = int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_NTASKS"])
    dist.init_process_group("gloo", init_method="file://" + os.path.abspath("rendezvous"), rank=rank, world_size=size)
elif "RANK" in os.environ:
    dist.init_process_group("gloo")
if dist.is_initialized():
    model = torch.nn.parallel.DistributedDataParallel(model)
optimiser = torch.optim.SGD(model.parameters(), lr=0.001)
seen = set()
for step, batch in enumerate(torch.utils.data.DataLoader(Slow())):
    with torch.profiler.record_function(f"number{step}"):
        loss = model(batch).square().mean()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    if step == 0 and "SIGNAL_PARENT" in os.environ:
        os.kill(os.getppid(), signal.SIGUSR1)
    for draft in glob.glob(f"{os.environ.get('KINETO_IPC_SOCKET_DIR')}/*_{os.getpid()}.json.tmp"):
        with contextlib.suppress(KeyError, OSError):
            os.link(draft, os.environ["KEEP"] + f"{rank}-{os.path.basename(draft)}")
    if step == 1:
        print(f"loss {loss.item():.6f}", flush=True)
    found = set(glob.glob(os.path.expandvars(os.environ["UNTIL"])))
    if found - seen:
        seen, since = seen | found, time.time()
    over = torch.tensor(float(step > 1 and bool(seen) and time.time() >= since + float(os.environ.get("QUIET", 0))))
    if dist.is_initialized():
        dist.all_reduce(over)
    if over:
        break
if dist.is_initialized():
    dist.destroy_process_group()
print("done", flush=True)
"""


def short_folder(test):
    """Kineto's sockets need a short path, which TMPDIR may not be."""
    folder = Path(tempfile.mkdtemp(prefix="p", dir="/tmp")).resolve()
    test.addCleanup(shutil.rmtree, folder, ignore_errors=True)
    folder.chmod(0o755)
    return folder


def recordings(log):
    """What the stand-in has recorded for a capture of several ranks, and not for a probe or a mark."""
    lines = log.read_text().splitlines() if log.exists() else []
    return [entry for entry in map(json.loads, lines) if entry["shapes"] and entry["round_up"] != "1"]


class Node:
    def __init__(self, test, name):
        self.test, self.name = test, name
        self.capture = short_folder(test) / "c"
        self.capture.mkdir()
        self.capture.chmod(0o1733)
        self.spool = test.folder / f"{name}.spool"
        self.agent = None

    def start_agent(self, *flags, server=None):
        command = [BINARY, "agent", "--capture-dir", self.capture, "--spool", self.spool, "--every", "200ms"]
        command += ["--record-after", "0", "--record-free-mb", "1", *flags]
        settings = (server or self.test.server).settings | self.test.agent_token
        self.agent = self.test.own(Process(command, self.test.folder / f"{self.name}.log", settings))
        self.agent.await_true(lambda: "watching" in self.agent.output(), "the agent")
        return self

    def sockets(self, user=None):
        """Makes the folder as the prolog does, and waits until a running agent serves it."""
        user = os.geteuid() if user is None else user
        folder = self.capture / f".torch-{user}"
        folder.mkdir(0o700, exist_ok=True)
        os.chown(folder, user, -1)
        if self.agent and self.agent.running():
            eventually((folder / "dynolog").exists, "the agent's socket")
        return folder

    def status(self):
        return self.test.report("agent", "status", "--spool", self.spool)

    def await_state(self, words):
        def found():
            return next((row for row in self.status().tables["running"] if words in row["State"]), None)

        return eventually(found, f"the state '{words}'")


class RecordingTest(AgentTest):
    def setUp(self):
        super().setUp()
        self.log = self.folder / "recordings"
        self.epoch = time.time()
        self.agent_token = {}
        self.ranks = []

    def start_rank(self, node, rank=0, size=1, job=41, command=STAND_IN, sockets=None, **variables):
        sockets = sockets or node.sockets()
        settings = dict.fromkeys(("KINETO_IPC_SOCKET_DIR", "KINETO_ONDEMAND_TRACE_DIR", "PYTHONPATH"), sockets)
        settings |= {"KINETO_USE_DAEMON": 1, "KINETO_LOG_LEVEL": 5, "PURLIN_RECORD": "policy"}
        settings |= {"SLURM_JOB_ID": job, "SLURM_JOB_NAME": "train", "SLURM_STEP_ID": 0, "SLURMD_NODENAME": node.name}
        settings |= {"SLURM_PROCID": rank, "SLURM_STEP_NUM_TASKS": size, "EPOCH": self.epoch, "LOG": self.log}
        settings = {name: str(value) for name, value in (settings | variables).items()}
        log = self.folder / f"rank{len(self.ranks)}.log"
        self.ranks.append(self.own(Process(["env", "-C", self.folder, *command], log, settings)))
        return self.ranks[-1]

    def assert_ends_normally(self):
        (self.folder / "stop").touch()
        for rank in self.ranks:
            self.assertEqual((rank.process.wait(90), rank.output()), (0, "training\ndone\n"))

    def await_captures(self, count, team="default"):
        def merged():
            done = {name: job for name, job in self.jobs(team=team).items() if job["State"] == "done"}
            return done if len(done) >= count else time.sleep(0.5)

        return eventually(merged, f"{count} captures", seconds=240)

    def await_recording(self, node):
        return eventually(lambda: list(node.capture.glob(".torch-*/*.json.tmp")), "a recording")
