"""Modules, call stacks, memory and idle time in `report`, and traces without kernels."""

import json
import unittest

from agents import AgentTest
from harness import PurlinTest
from pytorch_files import Trace

NODE = "autograd::engine::evaluate_function: MmBackward0"
NEW_TABLES = ("module_tree", "call_stacks", "memory", "idle_causes")


class Model(Trace):
    def frame(self, name):
        return self.span("python_function", name)

    def module(self, name):
        return self.frame(f"nn.Module: {name}")

    def product(self, length, sequence=None, name="aten::mm"):
        with self.span("cpu_op", name, **({} if sequence is None else {"Sequence number": sequence})):
            self.launch("gemm", length)

    def node(self, sequence):
        return self.span("cpu_op", NODE, **{"Sequence number": sequence})

    def move_to_thread(self, first, thread):
        for event in self.events[first:]:
            if event["cat"] != "kernel":
                event["tid"] = thread

    def allocate(self, allocated, reserved, gpu=0, kind=1):
        args = {"Total Allocated": allocated, "Total Reserved": reserved, "Device Id": gpu, "Device Type": kind}
        event = {"ph": "i", "cat": "cpu_instant_event", "name": "[memory]", "pid": 9, "tid": 1}
        self.events.append(event | {"ts": self.clock + self.now, "args": args})


def training(rank=None, size=None):
    """Two layers take 10 and 20 microseconds forward, and ten times that backward."""
    trace = Model(rank, size)
    with trace.frame("train.py(5): step"):
        with trace.module("Net_0"), trace.frame("net.py(7): forward"):
            for layer in range(2):
                # It makes no node, so it repeats the number of the product that follows.
                with trace.span("cpu_op", "aten::view", **{"Sequence number": layer}):
                    pass
                with trace.module(f"Linear_{layer}"), trace.frame("torch/nn/modules/module.py(1): _call_impl"):
                    with trace.frame("torch/nn/modules/linear.py(9): forward"):
                        trace.product(10 * (layer + 1), sequence=layer)
        trace.product(1)
        first = len(trace.events)
        for layer in (1, 0):
            with trace.node(layer):
                trace.product(100 * (layer + 1))
        trace.move_to_thread(first, 2)
    trace.allocate(500 + (rank or 0), 800)
    trace.allocate(300, 900)
    return trace


def host_only(process, rank=None, size=None):
    trace = Model(rank, size)
    with trace.label("ProfilerStep#1"), trace.operator("aten::mm"):
        trace.now += 500
    for event in trace.events:
        event["pid"] = process
    return trace.text()


def modules(report):
    rows = report.tables["module_tree"]
    return {row["Path"]: (round(row["Sum(ns)"] / 1000), round(row["Backward(ns)"] / 1000)) for row in rows}


TRAINED = {"Net_0": (330, 300), "Net_0 > Linear_1": (220, 200), "Net_0 > Linear_0": (110, 100), None: (1, 0)}


class StackTest(PurlinTest):
    def test_backward_kernels_belong_to_the_forward_module(self):
        self.assertEqual(modules(self.report_on(training())), TRAINED)

    def test_the_order_of_events_plays_no_part(self):
        trace = training()
        trace.events.reverse()
        self.assertEqual(modules(self.report_on(trace)), TRAINED)

    def test_layers_share_a_call_stack(self):
        rows = self.report_on(training()).tables["call_stacks"]
        stack = "train.py(5): step > net.py(7): forward > torch/nn/modules/linear.py(9): forward"
        self.assertEqual(
            [(row["Function"], row["Call_Stack"], row["Backward"], row["Sum(ns)"]) for row in rows],
            [
                ("net.py(7): forward", stack, True, 300_000),
                ("net.py(7): forward", stack, False, 30_000),
                ("train.py(5): step", "train.py(5): step", False, 1000),
            ],
        )

    def test_a_recomputed_module_keeps_its_place_and_its_own_sequence_numbers(self):
        trace = Model()
        with trace.module("Net_0"):
            with trace.module("Stem_0"):
                trace.product(1, sequence=0)
            with trace.span("cpu_op", "CheckpointFunction", **{"Sequence number": 1}), trace.module("Block_0"):
                trace.product(10)
        first = len(trace.events)
        with trace.node(1), trace.span("cpu_op", "CheckpointFunctionBackward", **{"Sequence number": 1}):
            with trace.module("Block_0"):
                trace.product(10, sequence=0)
            with trace.node(0):
                trace.product(100)
        with trace.node(0):
            trace.product(1000)
        trace.move_to_thread(first, 2)
        self.assertEqual(
            modules(self.report_on(trace)),
            {"Net_0": (1121, 1110), "Net_0 > Stem_0": (1001, 1000), "Net_0 > Block_0": (120, 110)},
        )

    def test_a_number_that_two_threads_use_ties_nothing(self):
        trace = Model()
        for thread in (1, 2):
            first = len(trace.events)
            with trace.module(f"Net_{thread}"):
                trace.product(thread, sequence=0)
            trace.move_to_thread(first, thread)
        with trace.node(0):
            trace.product(100)
        self.assertEqual(modules(self.report_on(trace)), {"Net_2": (2, 0), "Net_1": (1, 0), None: (100, 100)})

    def test_memory_has_a_row_for_each_gpu_and_none_for_the_cpu(self):
        trace = training()
        trace.allocate(7, 8, gpu=1)
        trace.allocate(10**6, 0, gpu=-1, kind=0)
        rows = self.report_on(trace).tables["memory"]
        self.assertEqual([(r["GPU"], r["Peak_Bytes"], r["Reserved_Bytes"]) for r in rows], [(0, 500, 900), (1, 7, 8)])

    def test_a_merged_trace_keeps_each_ranks_frames(self):
        events = [event | {"pid": f"rank{r}_{event['pid']}"} for r in range(2) for event in training(r, 2).events]
        # As for a thread that the profiler does not know.
        events.append(next(e for e in events if e["cat"] == "python_function") | {"pid": 0, "dur": 900})
        report = self.report("report", self.write("merged.json", json.dumps({"traceEvents": events})))
        self.assertEqual(modules(report)["Net_0"], (660, 600))
        self.assertEqual([(row["Rank"], row["Peak_Bytes"]) for row in report.tables["memory"]], [(0, 500), (1, 501)])

    def test_a_trace_without_them_has_no_such_tables(self):
        trace = Trace()
        trace.gemm(8, 8, 8, 10)
        self.assertFalse(set(NEW_TABLES) & set(self.report_on(trace).tables))

    def test_idle_time_goes_to_what_the_host_was_doing(self):
        trace = Trace()
        trace.launch("first", 10, at=90)
        trace.add("user_annotation", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", 50, 250)
        trace.add("cpu_op", "aten::stack", 200, 50)
        trace.add("cpu_op", "aten::empty", 400, 330)
        trace.add("cuda_runtime", "hipMalloc", 410, 300, correlation=90)
        trace.add("cuda_runtime", "hipFree", 300, 100, thread=3, correlation=91)  # on a thread that launches nothing
        trace.now = 730
        trace.launch("second", 10, at=740)
        tables = self.report_on(trace).tables
        self.assertEqual(
            {row["Cause"]: row["Idle(ns)"] / 1000 for row in tables["idle_causes"]},
            {"allocator": 300, "input": 200, "host": 100, "launch": 34, "queued": 6},
        )

    def test_the_time_between_two_windows_is_not_idle(self):
        for window in range(2):
            trace = Trace(0, 1, clock=10**9 * (window + 1))
            trace.launch("first", 10, at=100)
            trace.launch("second", 10, at=115)
            self.write(f"job/window{window}.json", trace.text())
        rows = self.report("report", "job").tables["idle_causes"]
        self.assertEqual([(row["Cause"], row["Idle(ns)"]) for row in rows], [("queued", 10_000)])


class StoredTest(AgentTest):
    def test_a_pushed_job_has_the_same_tables(self):
        for rank in range(2):
            self.write(f"job/rank{rank}.json", training(rank, 2).text())
        self.serve()
        self.push("job", "job")
        local, stored = self.report("report", "job"), self.report("report", "job:job")
        for table in ("module_tree", "call_stacks", "memory"):
            self.assertEqual(stored.tables[table], local.tables[table])

    def test_traces_without_kernels_are_ranks_and_a_front_end_is_not(self):
        for rank in range(3):
            self.write(f"cpu/node_70{rank}.1.pt.trace.json", host_only(700 + rank, rank, 3))
        self.write("cpu/node_650.async_llm.1.pt.trace.json", host_only(650))
        self.serve()
        self.push("cpu", "cpu")
        self.assertEqual([(job["State"], job["Ranks"]) for job in self.report("jobs").tables["jobs"]], [("done", 3)])
        for source in ("cpu", "job:cpu"):
            for command, *flags in (["report"], ["analyze"], ["roofline"], ["forecast", "--to", "H100"]):
                self.assert_refused([command, source, *flags], "ProfilerActivity.CUDA")
            ranks = self.report("ranks", source)
            self.assertEqual([row["Rank"] for row in ranks.tables["ranks"]], [0, 1, 2])
            self.assertIn("ProfilerActivity.CUDA", ranks.warnings[0])

    def test_an_agent_does_not_deliver_a_trace_without_kernels(self):
        (self.task(0, size=1, data=False) / "trace.json").write_text(host_only(650))
        self.serve()
        self.once()
        [capture] = self.status().tables["captures"]
        self.assertEqual((capture["State"], self.names()), ("dropped", []))
        self.assertIn("ProfilerActivity.CUDA", capture["Reason"])


if __name__ == "__main__":
    unittest.main()
