"""purlin report on PyTorch traces: the timeline, operators, shapes, steps, graphs and outputs."""

import csv
import gzip
import json
import re
import unittest
import zipfile
from xml.etree import ElementTree

from harness import SHARED, PurlinTest, needs_shared
from pytorch_files import COMM_KERNEL, GEMM_KERNEL, SECRET, Trace


def model(**settings):
    trace = Trace(**settings)
    for length in (100, 300):
        with trace.operator("aten::linear"):
            trace.gemm(2048, 4096, 1024, length)
    with trace.operator("aten::add", (1024, 1024), (1024,), None):
        trace.launch("add_kernel", 10)
    with trace.operator("mine::custom", (8, 8)):
        trace.launch("custom_kernel", 90)
    return trace


class ReportTest(PurlinTest):

    def timeline(self, report):
        return {row["type"]: round(1000 * row["time ms"], 3) for row in report.tables["gpu_timeline"]}


class Timeline(ReportTest):
    def test_communication_and_copies_are_exposed_only_where_nothing_hides_them(self):
        trace = Trace()
        trace.launch("a", 100, at=1000)
        trace.launch("b", 100, at=1050, stream=1)
        trace.launch(COMM_KERNEL, 100, at=1100, stream=2)
        trace.launch("Memcpy HtoD", 40, at=1190, stream=3, category="gpu_memcpy")
        trace.launch("Memset", 10, at=1290, category="gpu_memset")
        self.assertEqual(
            self.timeline(self.report_on(trace)),
            {
                "computation_time": 160,
                "exposed_comm_time": 50,
                "exposed_memcpy_time": 30,
                "busy_time": 240,
                "idle_time": 60,
                "total_time": 300,
                "total_comm_time": 100,
                "total_memcpy_time": 40,
            },
        )

    def test_kernels_launched_before_the_recording_count_only_if_asked_and_are_mentioned(self):
        trace = Trace()
        trace.work("early", 70, correlation=999)
        trace.launch("own", 30)
        report = self.report_on(trace)
        self.assertEqual(self.timeline(report)["busy_time"], 30)
        for table in ("kernels", "ranges"):
            self.assertEqual(list(report.by(table, "Kernel_Name")), ["own"])
        self.assertIn("1 GPU event of 70.0 us", self.purlin("report", "trace.json").stdout)
        everything = self.report_on(trace, "--include_unlinked_kernels")
        self.assertEqual(self.timeline(everything)["busy_time"], 100)

    def test_a_job_is_reported_whole_with_its_spread_or_by_rank(self):
        for rank, length in enumerate((10, 50, 30)):
            trace = Trace(rank, 3, clock=10**9 * (rank + 1))
            trace.gemm(64, 64, 64, length)
            self.write(f"job/{'zyx'[rank]}.json", trace.text())
        whole = self.report("report", "job")
        self.assertEqual((self.timeline(whole)["total_time"], whole.warnings), (90, []))
        row = whole.by("ops_summary", "name")["aten::mm"]
        self.assertEqual((row["Rank_Min(ns)"], row["Rank_Max(ns)"], row["Max_Rank"]), (1e4, 5e4, 1))
        self.assertEqual(whole.tables["GEMM"][0]["Kernel Time (µs)_median"], 30)
        self.assertEqual(self.report("report", *(self.folder / "job").iterdir()).tables, whole.tables)
        self.assert_refused(["report", "job", "job"], "one source")
        one = self.report("report", "job", "--rank", 1)
        self.assertEqual((self.timeline(one)["total_time"], one.warnings), (50, []))


class Operators(ReportTest):
    def test_time_by_name_category_arguments_and_kernel(self):
        report = self.report_on(model())
        self.assertEqual(
            [(r["name"], r["Count"], r["Cumulative Percentage (%)"]) for r in report.tables["ops_summary"]],
            [("aten::mm", 2, 80), ("mine::custom", 1, 98), ("aten::add", 1, 100)],
        )
        categories = report.by("ops_summary_by_category", "op category")
        self.assertEqual(categories["GEMM"]["total_direct_kernel_time_ms"], 0.4)
        self.assertEqual(report.tables["ops_unique_args"][0]["Input Dims"], "((2048, 1024), (1024, 4096))")
        kernel = report.by("kernel_summary", "Kernel name")[GEMM_KERNEL]
        self.assertEqual((kernel["Parent cpu_op"], kernel["Kernel duration (µs)_max"]), ("aten::mm", 300))
        self.assertEqual(
            [(r["name"], r["has_perf_model"]) for r in report.tables["unified_perf_summary"]],
            [("aten::mm", True), ("mine::custom", False), ("aten::add", True)],
        )

    def test_the_call_tree_is_in_tree_order(self):
        tree = self.report_on(model()).tables["operator_tree"]
        self.assertEqual(
            [(r["Depth"], r["Operator"], r["Calls"], r["Sum(ns)"], r["Self(ns)"]) for r in tree],
            [
                (1, "aten::linear", 2, 400_000, 0),
                (2, "aten::mm", 2, 400_000, 400_000),
                (1, "mine::custom", 1, 90_000, 90_000),
                (1, "aten::add", 1, 10_000, 10_000),
            ],
        )

    def test_a_long_name_keeps_its_place_in_the_tree(self):
        trace = Trace()
        with trace.operator("outer"), trace.operator("a_long_name_" * 6 + "END"):
            trace.launch("k", 5)
        command = ("report", self.write("t.json", trace.text()), "--table", "operator_tree")
        self.assertRegex(self.purlin(*command, env={"COLUMNS": "90"}).stdout, r"\n {4}\w*END\n")

    def test_a_bundle_adds_its_jobs_and_matches_collectives_within_each(self):
        for job, length in (("a", 10), ("b", 30)):
            trace = model()
            trace.collective("allreduce", 8, 9000, length, [0, 1])
            self.write(f"all/{job}/t.json", trace.text())
        report = self.report("report", "-D", "all")
        self.assertEqual(report.tables["GEMM"][0]["name_count"], 4)
        self.assertNotIn("Max_Rank", report.tables["ops_summary"][0])
        latencies = [(r["Job"], r["comm_latency"]) for r in report.tables["nccl_implicit_sync"]]
        self.assertEqual(latencies, [("a", 10), ("b", 30)])

    def test_kernels_without_operators_are_classed_by_name(self):
        trace = Trace()
        trace.gemm(64, 64, 64, 25)
        trace.launch("flash_fwd_kernel<64>", 75)
        report = self.report_on(trace)
        self.assertEqual(report.by("ops_summary_by_category", "op category")["SDPA_fwd"]["Percent"], 75)
        self.assertEqual(report.by("coverage", "Known")["shapes and a model"]["Percent"], 25)
        self.assertIn("25.0% of this time has shapes", self.purlin("report", "trace.json").stdout)

    def test_steps_leave_out_the_warm_up(self):
        trace = Trace()
        for step, launches in enumerate((9, 2, 2, 2)):
            with trace.label(f"ProfilerStep#{step}"), trace.label("epoch"):
                for _ in range(launches):
                    trace.launch("k", 50)
        report = self.report_on(trace)
        self.assertEqual(
            [(r["Time(ns)"], r["Kernels"], r["Warm_Up"]) for r in report.tables["steps"]],
            [(450_000, 9, True)] + 3 * [(100_000, 2, False)],
        )
        self.assertEqual(report.tables["step_kernels"][0]["Count_per_Step"], 2)
        named = self.report_on(trace, "--step-range", "ep*")
        self.assertEqual([r["Step"] for r in named.tables["steps"]][-1], "epoch #4")
        self.assertIn("'nothing'", self.report_on(trace, "--step-range", "nothing").warnings[0])


class Shapes(ReportTest):
    def test_a_gemm_has_rates_for_each_call_and_a_share_of_the_roofline(self):
        gpu = {"name": "Z", "mem_bw_gbps": 4000, "max_achievable_tflops": {"matrix_bf16": 500}}
        flags = ("--gpu_arch_json_path", self.write("gpu.json", json.dumps(gpu)))
        (row,) = self.report_on(model(), *flags).tables["GEMM"]
        flops = 2 * 2048 * 4096 * 1024
        self.assertEqual([row[f"param: {size}"] for size in "MNK"], [2048, 4096, 1024])
        self.assertAlmostEqual(row["TFLOPS/s_mean"], (flops / 100 + flops / 300) / 2e6)
        self.assertEqual(row["Roofline Bound_first"], "COMPUTE_BOUND")
        self.assertAlmostEqual(row["Pct Roofline_max"], flops / 500e6)

    def test_a_mask_that_was_not_recorded_is_marked(self):
        trace = Trace()
        with trace.operator("aten::_scaled_dot_product_flash_attention", *3 * [(2, 4, 128, 64)]):
            trace.launch("k", 10)
        self.assertRegex(self.report_on(trace).tables["shapes"][0]["Shape"], "mask unknown$")
        self.assert_refused(["simulate", "--calibrate", "trace.json"], "causal")

    def test_another_board_of_the_gpu_is_doubted(self):
        self.write("t.json", model(gpu="NVIDIA H100 NVL").text())
        self.assertIn("--gpu_arch_json_path", self.purlin("report", "t.json").stdout)

    def test_paged_attention_takes_its_lengths_from_the_step(self):
        trace = Trace()
        step = "execute_4_context_0(sq0sk0sqsq0sqsk0)_generation_4(sq4sk4000sqsq4sqsk4000)"
        paged = ("vllm::unified_attention_with_output", (4, 32, 128), (4, 8, 128), (4, 8, 128))
        with trace.label(step), trace.operator(*paged):
            trace.launch("paged", 50)
        (row,) = self.report_on(trace).tables["InferenceAttention_fwd"]
        self.assertAlmostEqual(row["GFLOPS_first"], 32 * 256 * 2 * 4000 / 1e9)
        sheet = self.write("decode.csv", "kind,batch,seq_kv,heads_q,heads_kv,head_dim_qk\ngqa,4,1000,32,8,128\n")
        (alone,) = self.report("simulate", "--shapes", sheet).tables["simulated"]
        self.assertAlmostEqual(row["Simulated Time (µs)_first"], alone["simulated_us"])

    def test_simulated_times_rank_the_shapes_and_can_take_origamis_names(self):
        trace = model()
        trace.gemm(8192, 8192, 8192, 1000)  # the costliest, but faster than the model
        report = self.report_on(trace, "--enable-origami")
        (alone,) = self.report("simulate", "--M", 2048, "--N", 4096, "--K", 1024).tables["simulated"]
        first, second = report.tables["simulated"]
        self.assertAlmostEqual(first["To_Win(ns)"], 400_000 - 2000 * alone["simulated_us"], 3)
        self.assertEqual(second["To_Win(ns)"], 0)
        row = report.by("GEMM", "param: M")[2048]
        self.assertAlmostEqual(row["Origami Time (µs)_first"], alone["simulated_us"])
        self.assertAlmostEqual(row["Origami TFLOPS/s_first"], alone["tflops"])
        self.assertAlmostEqual(row["Origami TB/s_mean"], alone["tbps"])
        self.assertAlmostEqual(row["Pct Origami_max"], alone["simulated_us"])
        self.assertNotIn("Pct Origami_max", self.report_on(trace).tables["GEMM"][0])
        self.assertNotIn("simulated", self.report_on(trace, "--no-simulation").tables)

    def test_what_cannot_be_simulated_says_why(self):
        trace = model()
        trace.gemm(64, 64, 64, 5, dtype="c10::complex<float>")
        self.assertIn("1 shape", self.report_on(trace).warnings[0])
        unknown = self.report_on(model(gpu="Z9"), "--enable-origami")
        self.assertIn("'Z9' is not a known GPU", unknown.warnings[0])
        self.assertIn("simulated", self.report_on(model(gpu="Z9"), "--arch", "H100").tables)


class Graphs(ReportTest):
    def save(self, kernels):
        for batch in (8, 16, 32):
            capture = Trace()
            capture.call("hipStreamBeginCapture")
            for kernel, width in (("first", 256), ("second", 512)):
                with capture.operator("aten::mm", (batch, 64), (64, width)):
                    capture.call("hipLaunchKernel", kernel=kernel)
            capture.call("hipStreamEndCapture")
            self.write(f"graphs/bs{batch}.json", capture.text())
        listed = [{"file": f"bs{n}.json", "batch_size": n, "mode": "FULL"} for n in (8, 16, 32)]
        self.write("graphs/execution_details.json", json.dumps(listed))
        trace = Trace()
        with trace.label("execute_context_0(0)_generation_11(11)"):
            trace.call("hipGraphLaunch")
            for kernel in kernels:
                trace.work(kernel, 10)
        self.write("run/trace.json", trace.text())
        return self.report("report", "--capture_folder", "graphs", "--profile_json_path", "run/trace.json")

    def test_a_replay_takes_the_shapes_of_the_smallest_capture_that_holds_it(self):
        for kernels, shapes in (
            (["first", "second"], {(16, 256), (16, 512)}),
            (["second"], {(16, 512)}),
        ):
            report = self.save(kernels)
            self.assertEqual({(r["param: M"], r["param: N"]) for r in report.tables["GEMM"]}, shapes)
            self.assertEqual(report.warnings, [])

    def test_a_replay_that_fits_no_capture_gets_no_shapes_and_a_warning(self):
        report = self.save(["other", "another"])
        self.assertNotIn("GEMM", report.tables)
        self.assertRegex(report.warnings[0], "trace.json.*matches no captured graph")

    def test_captures_of_unknown_size_that_fit_equally_must_agree_on_shapes(self):
        for batches, warnings in (((512, 8), 1), ((8, 8), 0)):
            trace = Trace()
            for batch in batches:
                trace.call("hipStreamBeginCapture")
                with trace.operator("aten::mm", (batch, 64), (64, 64)):
                    trace.call("hipLaunchKernel", kernel="only")
                trace.call("hipStreamEndCapture")
            with trace.label("execute_context_0(0)_generation_8(8)"):
                trace.call("hipGraphLaunch")
                trace.work("only", 10)
            report = self.report_on(trace)
            self.assertEqual(("GEMM" in report.tables, len(report.warnings)), (not warnings, warnings))


class Files(ReportTest):
    def test_a_trace_saved_another_way_reads_the_same(self):
        trace = model()
        text, expected = trace.text(), self.report_on(trace).tables
        shuffled = json.dumps({"traceEvents": trace.events[::-1]} | trace.head, sort_keys=True)
        variants = {
            "a.json.gz": gzip.compress(text.encode()),
            "b.json": "\ufeff" + text.replace("\n", "\r\n"),
            "c.json": text.encode("utf-16"),
            "d.json": shuffled,
            "e.json": json.dumps(json.loads(text, parse_int=float)),
        }
        for name, content in variants.items():
            report = self.report("report", self.write(name, content))
            self.assertEqual((report.tables, report.warnings), (expected, []), name)

    def test_a_cut_trace_keeps_its_start(self):
        text = model().text()
        report = self.report("report", self.write("cut.json", text[: text.index("custom_kernel")]))
        self.assertEqual(self.timeline(report)["busy_time"], 410)
        self.assertRegex(report.warnings[0], "cut.json.*cut short")

    def test_deep_nesting_and_huge_values_cost_only_their_event(self):
        for junk in ("[" * 200_000 + "]" * 200_000, '"' + "x" * (17 << 20) + '"'):
            text = model().text().replace('"custom_kernel"', junk)
            report = self.report("report", self.write("t.json.gz", gzip.compress(text.encode(), 1)))
            self.assertEqual(self.timeline(report)["busy_time"], 410)
            self.assertIn("t.json.gz", report.warnings[0])

    def test_tracelens_flags_write_its_files_and_others_warn(self):
        self.write("t.json", model().text())
        flags = ("--output_csvs_dir", "out", "--topk_ops", 1, "--gpu_arch_platform", "MI325X")
        others = ("--detect_recompute", "--micro_idle_thresh_us", 5, "--enable_kernel_summary")
        done = self.purlin("report", "--profile_json_path", "t.json", *flags, *others)
        self.assertRegex(done.stderr, r"(?s)--detect_recompute is ignored.*--micro_idle_thresh_us is")
        self.assertRegex(done.stdout, r"(?s)on MI325X.*Kernels by Operator")
        with open(self.folder / "out/ops_unique_args.csv", encoding="utf-8") as file:
            self.assertEqual([row["name"] for row in csv.DictReader(file)], ["aten::mm"])
        self.assertTrue((self.folder / "out/GEMM.csv").exists())
        short = self.report("report", "t.json", "--short_kernel_study", "--short_kernel_threshold_us", 95)
        self.assertEqual(list(short.by("short_kernels_summary", "Kernel name")), ["custom_kernel", "add_kernel"])

    def test_tables_can_be_chosen(self):
        self.assertEqual(list(self.report_on(model(), "--table", "gemm", "coverage").tables), ["GEMM", "coverage"])
        self.assertIn("  aten::mm", self.purlin("report", "trace.json", "--table", "operator_tree").stdout)
        self.assert_refused(["report", "trace.json", "--table", "CONV_fwd"], "CONV_fwd", "GEMM")
        self.assertEqual(list(self.report_on(model(), "--table", "range_tree_top").tables), ["range_tree_top"])

    def test_no_output_holds_the_environment(self):
        self.write("t.json", model().text())
        done = self.purlin("report", "t.json", "--perfetto", "t.pftrace", "--output-format", "json")
        self.assertNotIn(SECRET, done.stdout + done.stderr)
        self.assertNotIn(SECRET.encode(), (self.folder / "t.pftrace").read_bytes())

    def test_names_stay_text_in_a_workbook_and_in_the_terminal(self):
        names = ["=1+2", "@SUM(A1)", "<r><t>a</t></r>", "\x1b[31m&\uffff", "é" * 40_000]
        trace = Trace()
        for length, name in enumerate(names):
            trace.launch(name, 50 - length)
        self.write("t.json", trace.text())
        self.assertNotIn("\x1b", self.purlin("report", "t.json").stdout)
        command = ("report", "t.json", "--table", "kernels", "--output_xlsx_path", "t.xlsx")
        try:
            self.purlin(*command)
        except AssertionError as failure:
            if "built without libxlsxwriter" not in str(failure):
                raise
            self.skipTest("this build writes no workbooks")
        with zipfile.ZipFile(self.folder / "t.xlsx") as book:
            self.assertIn(b'name="kernels"', book.read("xl/workbook.xml"))
            sheet = ElementTree.fromstring(book.read("xl/worksheets/sheet1.xml"))
        self.assertEqual(sheet.findall(".//{*}f"), [])
        rows = [["".join(cell.itertext()) for cell in row] for row in sheet.findall(".//{*}row")]
        self.assertEqual([row[0] for row in rows[:5]], ["Kernel_Name", *names[:3], "\\x1b[31m&\ufffd"])
        self.assertRegex(rows[5][0], "^é{16000,32000}…$")
        self.assertEqual(rows[1][3], "50000")


@needs_shared
class RealTraces(ReportTest):
    def test_every_framework_gets_simulated_times(self):
        for case in ("h100_bert_small", "mi300x_vllm_decode_graph", "mi355x_jax_fused_attn"):
            report = self.report("report", SHARED / "cases/traces" / case / "input", "--enable-origami")
            for row in report.tables["GEMM"]:
                self.assertTrue(20 < row["Pct Origami_median"] < 500, (case, row["Shape"]))

    def test_the_sheets_have_tracelens_columns(self):
        case = SHARED / "cases/traces/mi300x_bert_small"
        report = self.report("report", case / "input")
        for sheet in ("GEMM", "SDPA_fwd", "ops_summary", "ops_unique_args", "kernel_summary"):
            with open(case / f"expected/{sheet}.csv", encoding="utf-8") as file:
                wanted = {name for name in next(csv.reader(file)) if not re.search("UID", name)}
            self.assertEqual(wanted - set(report.tables[sheet][0]), set(), sheet)


if __name__ == "__main__":
    unittest.main()
