"""A training program, and as much of PyTorch's profiler as purlin talks to. It starts in no time, unlike PyTorch.

It follows Kineto's source: it aborts on a message from a foreign address, ignores a request while another waits, and
crashes if it exits while recording. Variables steer it:

    EPOCH       Unix time of step 0. Steps follow the clock, so ranks with one EPOCH are in lockstep
    STEP        seconds in a step, most of them in the data loader; the file `step` in its folder overrides it
    OPTIMISERS  how many are called in each step; 0 for none
    RARE        the last of them is called only in every so many steps
    STAGGER     seconds before its first poll
    POLL        seconds between polls
    AHEAD       it launches a kernel in each step, which runs so many steps later
    OLD         set for a Kineto that never records a window in place of steps
    LOG         a file to which it adds a line of JSON for each recording

It ends when the file `stop` appears in its folder.
"""

import atexit
import importlib.metadata
import json
import os
import socket
import struct
import sys
import threading
import time
import types
import uuid
from pathlib import Path

get = os.environ.get
FOLDER = get("KINETO_IPC_SOCKET_DIR")


def poll_message(kinds=3, pid=None):
    payload = struct.pack("iiqi", kinds, 1, int(get("SLURM_JOB_ID") or 0), pid or os.getpid())
    return struct.pack("N32s", len(payload), b"req") + payload


class Profiler:
    def __init__(self):
        self.lock = threading.RLock()
        self.count = -1
        self.waiting = self.active = None
        self.events, self.steps = [], []

    def poll(self):
        line = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        line.bind(f"{FOLDER}/dynoconfigclient{uuid.uuid4()}")
        line.settimeout(0.09)
        time.sleep(float(get("STAGGER", 0)))
        while True:
            next_poll = time.time() + float(get("POLL", 0.3))
            try:
                line.sendto(poll_message(1 if self.active else 3), socket.MSG_DONTWAIT, f"{FOLDER}/dynolog")
                reply, sender = line.recvfrom(4096)
                if not sender.startswith(f"{FOLDER}/"):
                    os.abort()
                self.accept(dict(entry.split("#")[0].split("=") for entry in reply[40:].decode().splitlines()))
            except OSError:
                pass
            while time.time() < next_poll:
                self.tick()
                time.sleep(0.05)

    def accept(self, request):
        with self.lock:
            if not request or self.waiting or self.active:
                return
            if "ACTIVITIES_ITERATIONS" in request and self.count < 0:
                if request["ACTIVITIES_DURATION_MSECS"] == "0" or get("OLD"):
                    return
                del request["ACTIVITIES_ITERATIONS"]
                request["PROFILE_START_TIME"] = time.time() * 1000 + 500
            self.waiting = request

    def begin(self):
        self.active, self.waiting, self.events, self.steps = self.waiting, None, [], []
        self.active["file"] = self.active["ACTIVITIES_LOG_FILE"].replace(".json", f"_{os.getpid()}.json")
        self.active["began"] = time.time()
        Path(self.active["file"] + ".tmp").touch()

    def end(self):
        request, path = self.active, self.active["file"]
        if get("LOG"):
            entry = {"rank": int(get("RANK", get("SLURM_PROCID", 0))), "steps": self.steps, "began": request["began"]}
            entry |= {"shapes": "PROFILE_REPORT_INPUT_SHAPES" in request, "start": request.get("PROFILE_START_TIME")}
            entry["calls"] = request.get("ACTIVITIES_ITERATIONS")
            entry["round_up"] = request.get("PROFILE_START_ITERATION_ROUNDUP")
            with open(get("LOG"), "a", encoding="utf-8") as log:
                log.write(json.dumps(entry) + "\n")
        try:
            Path(path + ".tmp").write_text(json.dumps({"schemaVersion": 1, "traceEvents": self.events}))
            os.rename(path + ".tmp", path)
        except OSError:
            pass
        self.active = None

    def tick(self):
        with self.lock:
            request = self.active or self.waiting
            if not request or "ACTIVITIES_ITERATIONS" in request:
                return
            late = time.time() * 1000 - float(request["PROFILE_START_TIME"])
            if self.active and late > int(request["ACTIVITIES_DURATION_MSECS"]):
                self.end()
            elif not self.active and late > 0:
                self.begin()

    def step(self):
        with self.lock:
            self.count += 1
            if self.active and self.count >= self.active.get("last", float("inf")):
                self.end()
            request = self.waiting or {}
            if "ACTIVITIES_ITERATIONS" in request and self.count % int(request["PROFILE_START_ITERATION_ROUNDUP"]) == 0:
                request["last"] = self.count + int(request["ACTIVITIES_ITERATIONS"])
                self.begin()

    def note(self, category, name, start, seconds, shape=0, **args):
        if self.active:
            place = {"pid": os.getpid(), "tid": os.getpid(), "ts": start * 1e6, "dur": seconds * 1e6}
            args["Input Dims"] = [[shape]]
            self.events.append({"ph": "X", "cat": category, "name": name, "args": args} | place)


def import_torch():
    profiler = Profiler()
    if get("KINETO_USE_DAEMON"):
        atexit.register(lambda: profiler.active and os.abort())
        threading.Thread(target=profiler.poll, daemon=True).start()
    sys.modules["torch"] = types.SimpleNamespace(autograd=types.SimpleNamespace(_kineto_step=profiler.step))
    for entry in importlib.metadata.entry_points(group="torch.backends"):
        entry.load()()
    return profiler


def train(profiler):
    """The trace has the times that were meant, so that a loaded machine changes no figure."""
    start, number = float(get("EPOCH", time.time())), 0
    while not Path("stop").exists():
        seconds = float(Path("step").read_text() if Path("step").exists() else get("STEP", 0.05))
        time.sleep(max(0, start + seconds - time.time()))
        since = start % 1e6
        profiler.note(
            "user_annotation", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", since, seconds - 0.01
        )
        profiler.note("cpu_op", "aten::mm", since + seconds - 0.01, 0.005)
        if ahead := int(get("AHEAD", 0)):
            profiler.note("cuda_runtime", "hipLaunchKernel", since + seconds - 0.009, 0.001, correlation=1000 + number)
            profiler.note(
                "kernel", "gemm", since, seconds - 0.002, correlation=1000 + number - ahead, device=0, stream=7
            )
        for optimiser in range(int(get("OPTIMISERS", 1)) - bool(number % int(get("RARE", 1)))):
            begins = since + seconds - 0.005 + optimiser * 0.001
            if profiler.active and number not in profiler.steps:
                profiler.steps.append(number)
            profiler.note("user_annotation", "Optimizer.step#SGD.step", begins, 0.0009)
            profiler.note("cpu_op", "aten::add_", begins + 0.0001, 0.0005, optimiser)
            profiler.step()
        start, number = start + seconds, number + 1


if __name__ == "__main__":
    imported = import_torch()
    print("training", flush=True)
    train(imported)
    print("done")
    sys.exit(int(get("STATUS", 0)))
