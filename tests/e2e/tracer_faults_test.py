"""The tracers' own faults, and what launches belong to, on synthetic traces. Times are microseconds."""

import json
import unittest

import pytorch_files
from harness import PurlinTest

GEMM = "gemm_kernel"
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
NODE = "autograd::engine::evaluate_function: MmBackward0"


class Timeline:
    """A PyTorch trace in which the test states every time."""

    def __init__(self):
        self.events = []
        self.last_id = 100

    def add(self, category, name, start, length, thread=1, **args):
        event = {"ph": "X", "cat": category, "name": name, "pid": 9, "tid": thread}
        self.events.append(event | {"ts": 10**9 + start, "dur": length, "args": args})

    def label(self, name, start, length, thread=1):
        self.add("user_annotation", name, start, length, thread)

    def step(self, number):
        self.label(f"ProfilerStep#{number}", 1000 * number, 999)
        return 1000 * number

    def call(self, at, name="hipLaunchKernel", thread=1, correlation=None):
        self.last_id += 1
        self.add("cuda_runtime", name, at, 2, thread, correlation=self.last_id if correlation is None else correlation)

    def work(self, name, start, length, stream=7, correlation=None, category="kernel"):
        correlation = self.last_id if correlation is None else correlation
        self.add(category, name, start, length, stream, device=0, stream=stream, correlation=correlation)

    def launch(self, at, length, name=GEMM, lag=10, thread=1, **options):
        self.call(at, thread=thread)
        self.work(name, at + lag, length, **options)

    def copy(self, at, length):
        self.call(at, "hipMemcpyAsync")
        self.work("Memcpy DtoH (Device -> Host)", at + 10, length, category="gpu_memcpy")

    def text(self):
        return json.dumps({"schemaVersion": 1, "traceEvents": self.events})


class TracerTest(PurlinTest):
    def faults(self, report):
        return {row["Kind"]: row["Count"] for row in report.tables.get("skipped", [])}

    def time_of(self, report, part):
        return report.by("gpu_timeline", "type")[part]["Time(ns)"] / 1000

    def steps(self, report, *columns):
        return [tuple(row[column] for column in columns) for row in report.tables["steps"]]

    def kernel_time(self, report, name):
        return report.by("kernels", "Kernel_Name")[name]["Sum(ns)"] / 1000


def launches(count, lost=()):
    trace = Timeline()
    for i in range(count):
        trace.call(100 * i)
        if i not in lost:
            trace.work(GEMM, 100 * i + 10, 80)
    return trace


class LostKernels(TracerTest):
    def test_a_loss_is_counted_wherever_it_lies(self):
        for lost in (range(8), range(10, 15), range(1, 38, 3), range(20, 40)):
            with self.subTest(lost=lost):
                self.assertEqual(self.faults(self.report_on(launches(40, lost))), {"lost_kernels": len(lost)})

    def test_the_other_commands_warn_too(self):
        self.write("whole.json", launches(40).text())
        self.write("lossy.json", launches(40, range(8)).text())
        for command in (("compare", "whole.json"), ("analyze",), ("ranks",)):
            with self.subTest(command=command):
                self.assertIn("8 launch calls lack", " ".join(self.report(*command, "lossy.json").warnings))
        self.assertEqual(self.report("analyze", "whole.json").warnings, [])

    def test_the_last_kernels_are_lost_only_if_the_program_waited_for_them(self):
        trace = launches(40, (38, 39))
        self.assertEqual(self.faults(self.report_on(trace)), {})
        trace.call(4000, "cudaDeviceSynchronize")
        self.assertEqual(self.faults(self.report_on(trace)), {"lost_kernels": 2})

    def test_a_recording_that_ends_far_ahead_of_its_gpu_says_so(self):
        for done, faults in ((20, {"unfinished_kernels": 100}), (60, {})):
            trace = Timeline()
            for i in range(120):
                trace.call(100 * i)
                if i < done:
                    trace.work(GEMM, 100 * (120 - done + i), 99)
            self.assertEqual(self.faults(self.report_on(trace)), faults)

    def test_a_stream_that_lags_at_the_end_has_lost_nothing(self):
        for lagging, prompt in ((90, 5), (90, 95)):
            trace = Timeline()
            for i in range(40):
                trace.call(100 * i)
                if i < 30:
                    trace.work(GEMM, 100 * i + 1000, lagging)
                trace.launch(100 * i + 5, prompt, "prefetch", stream=8)
            self.assertEqual(self.faults(self.report_on(trace)), {})

    def test_launches_into_a_graph_capture_run_nothing(self):
        trace = launches(20, range(5, 10))
        trace.call(450, "hipStreamBeginCapture")
        trace.call(950, "hipStreamEndCapture")
        self.assertEqual(self.faults(self.report_on(trace)), {})

    def test_a_driver_call_within_a_runtime_call_is_one_launch(self):
        trace = launches(10)
        trace.add("cuda_driver", "cuLaunchKernel", 300.5, 1, correlation=5000)
        self.assertEqual(self.faults(self.report_on(trace)), {})

    def test_rocprofv3_traces_with_hip_calls(self):
        calls = ["Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp"]
        kernels = ["Kind,Agent_Id,Queue_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp"]
        for i in range(1, 11):
            calls.append(f"HIP_RUNTIME_API,hipLaunchKernel,5,5,{i},{i}000,{i}100")
            if i not in (3, 4, 5):
                kernels.append(f"KERNEL_DISPATCH,1,1,k,{i},{i}200,{i}900")
        self.write("run/5_hip_api_trace.csv", "\n".join(calls) + "\n")
        self.write("run/5_kernel_trace.csv", "\n".join(kernels) + "\n")
        self.assertEqual(self.faults(self.report("report", "run")), {"lost_kernels": 3})

    def test_a_step_that_lost_kernels_is_not_taken_for_a_short_one(self):
        trace = launches(50, range(20, 26))
        for number in range(5):
            trace.step(number)
        self.assertEqual(self.steps(self.report_on(trace), "Time(ns)", "Busy(ns)"), 4 * [(1_000_000, 800_000)])


class FaultyIds(TracerTest):
    def training(self, id_of_kernel, id_of_call=None, lag=10, has_calls=True):
        trace = Timeline()
        for number in range(4):
            start = trace.step(number)
            trace.launch(start, 600, lag=lag)
            gemm_id = trace.last_id
            trace.label("sync", start + 15, 10)
            if has_calls:
                trace.call(start + 20, correlation=id_of_call)
            correlation = gemm_id if id_of_kernel == "repeated" else id_of_kernel
            trace.work(ALL_REDUCE, start + lag + 600, 300, stream=20, correlation=correlation)
        return trace

    def assert_counted(self, report):
        self.assertEqual(self.faults(report), {"untied_events": 4})
        self.assertEqual(self.time_of(report, "exposed_comm_time"), 1200)
        self.assertEqual(self.steps(report, "Time(ns)", "Exposed_Comm(ns)", "Kernels"), 4 * [(1_000_000, 300_000, 2)])

    def test_kernels_take_the_calls_that_have_none(self):
        for ids in ((0,), (0, 0), ("repeated",)):
            for lag in (10, 1500):
                with self.subTest(ids=ids, lag=lag):
                    report = self.report_on(self.training(*ids, lag=lag))
                    self.assert_counted(report)
                    self.assertEqual(report.by("range_tree", "Range")["sync"]["Kernels"], 4)

    def test_kernels_without_any_call_count_in_their_steps(self):
        for lag in (10, 1500):
            self.assert_counted(self.report_on(self.training(0, lag=lag, has_calls=False)))

    def test_work_from_before_the_recording_stays_out(self):
        trace = self.training(0, lag=1500)
        trace.work(ALL_REDUCE, 100, 300, stream=20, correlation=0)
        trace.work(GEMM, 400, 600, correlation=50)
        self.assert_counted(self.report_on(trace))


class CopiesAsKernels(TracerTest):
    def test_the_timeline_and_steps_are_the_same_either_way(self):
        reports = []
        for copy, fill in (
            (("Memcpy DtoD (Device -> Device)", "gpu_memcpy"), ("Memset (Device)", "gpu_memset")),
            (("__amd_rocclr_copyBuffer", "kernel"), ("__amd_rocclr_fillBufferAligned", "kernel")),
        ):
            trace = Timeline()
            for number in range(3):
                start = trace.step(number)
                trace.launch(start, 500)
                for at, call, (name, category) in ((600, "hipMemcpyAsync", copy), (800, "hipMemsetAsync", fill)):
                    trace.call(start + at, call)
                    trace.work(name, start + at + 10, 100, category=category)
            reports.append(self.report_on(trace))
        for table in ("gpu_timeline", "steps", "step_kernels"):
            self.assertEqual(reports[0].tables[table], reports[1].tables[table])


class Overruns(TracerTest):
    def test_a_copy_ends_where_the_next_work_starts(self):
        for claimed in (2500, 3_000_000):
            trace = Timeline()
            for i in range(8):
                trace.launch(1000 * i, 800)
                trace.copy(1000 * i + 800, claimed if i == 2 else 200)
            report = self.report_on(trace)
            self.assertEqual(self.faults(report), {"copy_overrun": 1})
            self.assertEqual(self.time_of(report, "total_memcpy_time"), 1600)

    def test_a_kernel_that_outlasts_only_copies(self):
        trace = Timeline()
        trace.launch(0, 50_000)
        trace.copy(100, 50)
        trace.copy(200, 50)
        self.assertEqual(self.kernel_time(self.report_on(trace), GEMM), 100)

    def test_several_late_stamps_do_not_vouch_for_each_other(self):
        trace = Timeline()
        for i in range(30):
            trace.launch(100 * i, 500 if i in (3, 12, 21) else 100)
            trace.launch(100 * i + 50, 1, "other", stream=8)
        report = self.report_on(trace)
        self.assertEqual((self.faults(report), self.kernel_time(report, GEMM)), ({"overrun": 3}, 3000))

    def collapsed(self, lengths, name=ALL_REDUCE):
        trace = Timeline()
        for i, length in enumerate(lengths):
            trace.launch(2100 * i, length, name)
            for inner in range(5):
                trace.launch(2100 * i + 100 + 300 * inner, 200)
        return trace

    def test_streams_filed_as_one_keep_their_durations(self):
        for lengths, name in (((2000, 2000), ALL_REDUCE), ((900, 2000, 750), ALL_REDUCE), (5 * (2000,), GEMM)):
            with self.subTest(lengths=lengths):
                report = self.report_on(self.collapsed(lengths, name))
                self.assertEqual(self.faults(report), {"collapsed_streams": len(lengths)})
                total = sum(row["Sum(ns)"] for row in report.tables["kernels"]) / 1000
                self.assertEqual(total, sum(lengths) + 1000 * len(lengths))

    def test_a_late_stamp_among_such_streams_is_still_ended(self):
        report = self.report_on(self.collapsed((2000, 3_000_000, 2000, 2000)))
        self.assertEqual(self.faults(report), {"collapsed_streams": 3, "overrun": 1})

    def test_dependent_launches_overlap_without_a_warning(self):
        trace = Timeline()
        for i in range(10):
            trace.launch(40 * i, 55)
        report = self.report_on(trace)
        self.assertEqual((report.warnings, self.kernel_time(report, GEMM)), ([], 550))


class Threads(TracerTest):
    def training(self, autograd, marks_steps=True):
        trace = Timeline()
        if marks_steps:
            trace.step(0)
        trace.label("forward", 0, 200)
        trace.launch(10, 50)
        trace.launch(70, 50)
        trace.label("gradients", 200, 600)
        trace.add("cpu_op", NODE, 210, 100, autograd)
        trace.launch(220, 100, thread=autograd)
        trace.label("bucket", 250, 20, autograd)
        trace.launch(255, 300, ALL_REDUCE, thread=autograd, stream=20)
        trace.label("load", 205, 50, thread=3)
        trace.launch(230, 7, "decode", thread=3, stream=9)
        if marks_steps:
            trace.launch(400, 9, "decode", thread=3, stream=9)
        return trace

    def test_backward_work_belongs_to_the_range_that_waits_and_a_loaders_does_not(self):
        for autograd, marks_steps in ((2, True), (0, True), (2, False)):
            with self.subTest(autograd=autograd, marks_steps=marks_steps):
                tree = self.report_on(self.training(autograd, marks_steps)).by("range_tree", "Range")
                times = [tree[name]["Sum(ns)"] / 1000 for name in ("forward", "gradients", "bucket", "load")]
                self.assertEqual(times, [100, 400, 300, 7])
                self.assertTrue(tree["bucket"]["Path"].endswith("gradients > bucket"))
                self.assertEqual(tree["load"]["Path"], "load")

    def test_a_call_stamped_outside_its_operator_still_belongs_to_it(self):
        trace = Timeline()
        for i, skew in enumerate((-5, 9.5, 14)):
            link = {"External id": i + 1}
            trace.add("cpu_op", "aten::mm", 1000 * i, 10, **link)
            trace.add("cuda_runtime", "hipLaunchKernel", 1000 * i + skew, 4, correlation=50 + i, **link)
            trace.work(GEMM, 1000 * i + 30, 100, correlation=50 + i)
        self.assertEqual(self.report_on(trace).by("ops_summary", "name")["aten::mm"]["Sum(ns)"], 300_000)


def lagging_job(steps, end=None):
    """The main stream is 0.8 steps behind the host; each step's input is fetched at once beside it."""
    trace = Timeline()
    for number in range(steps):
        start = trace.step(number)
        trace.launch(start, 10, "prefetch", stream=13)
        for i in range(4):
            trace.call(start + 10 + 200 * i)
            if end is None or start + 800 + 250 * (i + 1) <= end:
                trace.work(GEMM, start + 800 + 250 * i, 250)
    return trace


class PartialSteps(TracerTest):
    def test_steps_of_a_lagging_gpu_are_all_alike(self):
        for count in (1, 3):
            steps = self.steps(self.report_on(lagging_job(count)), "Time(ns)", "Busy(ns)")
            self.assertEqual(steps, count * [(1_000_000, 1_000_000)])

    def test_a_step_whose_kernels_ran_after_the_end_is_no_step(self):
        report = self.report_on(lagging_job(4, end=4100))
        self.assertEqual((self.steps(report, "Time(ns)", "Kernels"), report.warnings), (3 * [(1_000_000, 5)], []))
        self.assertIn("Left out: 1 step", self.purlin("report", "trace.json").stdout)
        self.write("long.json", lagging_job(10).text())
        self.purlin("check", "trace.json", "--baseline", "long.json")
        self.purlin("check", "long.json", "--baseline", "trace.json")

    def test_a_graph_that_the_end_cut_in_two_is_no_step(self):
        trace = Timeline()
        for number in range(5):
            start = trace.step(number)
            trace.launch(start, 10, "prefetch", stream=13)
            trace.call(start + 10, "cudaGraphLaunch")
            for at in range(start + 1500, min(start + 2500, 5000), 250):
                trace.work(GEMM, at, 250)
        self.assertEqual(self.steps(self.report_on(trace), "Time(ns)", "Kernels"), 3 * [(1_000_000, 5)])

    def window(self, begin, end):
        """What a recording from `begin` to `end` holds of steps that launch five kernels."""
        trace = Timeline()
        for number in range(begin // 1000, (end + 999) // 1000):
            start = max(begin, 1000 * number)
            trace.label(f"ProfilerStep#{number}", start, min(end, 1000 * number + 999) - start)
        for at in range(begin, end, 200):
            trace.launch(at, 150, f"layer_{at % 1000}")
        return trace

    def test_steps_that_were_open_at_either_end_are_no_steps(self):
        for begin, end, whole in ((0, 3400, 3), (600, 4000, 3), (600, 2800, 1), (0, 1400, 1), (0, 3000, 3)):
            with self.subTest(begin=begin, end=end):
                self.assertEqual(self.steps(self.report_on(self.window(begin, end)), "Kernels"), whole * [(5,)])

    def test_each_window_of_a_rank_has_its_own_ends(self):
        self.write("job/node_9.1700000000000.pt.trace.json", self.window(0, 2400).text())
        self.write("job/node_9.1700000060000.pt.trace.json", self.window(60_000, 62_600).text())
        self.assertEqual(self.steps(self.report("report", "job"), "Time(ns)", "Kernels"), 4 * [(1_000_000, 5)])


class NoKernelAtAll(TracerTest):
    def trace(self, launches):
        """Each step waits 300 us for its batch, spends 100 us in an operator, and then 500 us in a second."""
        trace = Timeline()
        for number in range(4):
            at = trace.step(number)
            trace.label("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", at, 300)
            trace.add("cpu_op", "aten::mm", at + 310, 100)
            trace.add("cpu_op", "aten::item", at + 420, 500)
            if launches:
                trace.call(at + 350)
                trace.add("cuda_runtime", "hipStreamSynchronize", at + 430, 480, correlation=900 + number)
        return self.write("trace.json", trace.text())

    def test_launch_calls_show_that_the_operators_did_not_run_on_the_cpu(self):
        trace = self.trace(launches=True)
        report = self.report("diagnose", trace)
        self.assertEqual([row["Cause"] for row in report.tables["findings"]], ["input"])
        self.assertRegex(report.warnings[0], "4 launch calls lack their kernels.*CUPTI")
        self.assertNotIn("ProfilerActivity", str([report.warnings, report.tables]))
        for command in ("analyze", "report"):
            self.assertEqual(self.purlin(command, trace, status=2).stderr.count("CUPTI"), 1)

    def test_the_advice_is_the_same_beside_a_rank_that_has_kernels(self):
        self.write("job/rank_0.json", self.trace(launches=True).read_text())
        whole = pytorch_files.Trace()
        whole.gemm(64, 32, 16, 100)
        self.write("job/rank_1.json", whole.text())
        warnings = str(self.report("diagnose", "job").warnings)
        self.assertRegex(warnings, "rank_0.json.*CUPTI")
        self.assertNotIn("ProfilerActivity", warnings)

    def test_without_them_they_did(self):
        report = self.report("diagnose", self.trace(launches=False))
        self.assertEqual(report.tables["findings"][0]["Subject"], "aten::item")
        self.assertIn("ProfilerActivity.CUDA", report.warnings[0])


if __name__ == "__main__":
    unittest.main()
