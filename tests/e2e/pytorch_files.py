"""Synthetic traces in the PyTorch profiler's format. Times are microseconds."""

import json
from contextlib import contextmanager

SECRET = "must-not-be-stored"
BF16 = "c10::BFloat16"
GEMM_KERNEL = "Cijk_Alik_Bljk_BBS_BH_MT128x128x64"
COMM_KERNEL = "ncclDevKernel_Generic(ncclDevKernelArgsStorage<4096ul>)"


class Trace:
    """The host's clock ticks with each call. A kernel starts when its stream is free, or `at`."""

    def __init__(self, rank=None, world_size=None, gpu="AMD Instinct MI300X", clock=10**9):
        self.head = {"schemaVersion": 1, "environment": {"TOKEN": SECRET}}
        if gpu is not None:
            self.head["deviceProperties"] = [{"id": 0, "name": gpu}]
        if rank is not None:
            self.head["distributedInfo"] = {"rank": rank, "world_size": world_size}
        self.events = []
        self.clock = clock
        self.now = 0
        self.free = {}
        self.correlation = 0

    def add(self, category, name, start, length, thread=1, **args):
        event = {"ph": "X", "cat": category, "name": name, "pid": 9, "tid": thread}
        self.events.append(event | {"ts": self.clock + start, "dur": length, "args": args})

    @contextmanager
    def span(self, category, name, **args):
        start = self.now
        self.now += 2
        yield
        self.now += 2
        self.add(category, name, start, self.now - start, note=SECRET, **args)
        self.now += 2

    def operator(self, name, *dims, dtype=BF16, values=()):
        """An argument is a tensor's sizes, or None for a scalar, whose value is among `values`."""
        if not dims:
            return self.span("cpu_op", name)
        scalars = iter(values)
        shapes = {
            "Input Dims": [list(sizes or []) for sizes in dims],
            "Input type": [dtype if sizes else "Scalar" for sizes in dims],
            "Concrete Inputs": ["" if sizes else next(scalars, "") for sizes in dims],
        }
        return self.span("cpu_op", name, **shapes)

    def label(self, name):
        return self.span("user_annotation", name)

    def call(self, name, **args):
        self.correlation += 1
        with self.span("cuda_runtime", name, correlation=self.correlation, **args):
            pass

    def work(self, name, length, at=None, stream=0, category="kernel", **args):
        """GPU work of the latest call."""
        start = self.free.get(stream, 1000) if at is None else at
        self.free[stream] = start + length
        facts = {"correlation": self.correlation, "device": 0, "stream": stream} | args
        self.add(category, name, start, length, thread=stream, **facts)

    def launch(self, name, length, **options):
        self.call("hipLaunchKernel")
        self.work(name, length, **options)

    def gemm(self, m, n, k, length, dtype=BF16):
        with self.operator("aten::mm", (m, k), (k, n), dtype=dtype):
            self.launch(GEMM_KERNEL, length)

    def collective(self, name, elements, end, length, ranks, group="0", gathered=None, stream=5):
        facts = {
            "Collective name": name,
            "dtype": "Float",
            "In msg nelems": elements,
            "Out msg nelems": gathered or elements,
            "Group size": len(ranks),
            "Process Group Name": group,
            "Process Group Ranks": str(list(ranks)),
        }
        self.launch(COMM_KERNEL, length, at=end - length, stream=stream, **facts)

    def text(self):
        return json.dumps(self.head | {"traceEvents": self.events}, indent=1, ensure_ascii=False)
