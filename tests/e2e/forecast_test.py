"""purlin forecast: from shapes, from counters and from names, and against runs on both GPUs."""

import json
import re
import unittest

import roofline_test
from harness import SHARED, PurlinTest, needs_shared
from pytorch_files import COMM_KERNEL, GEMM_KERNEL, Trace

V = roofline_test.V
MODELS = ("bert_small", "qwen1.5_0.5b")


def mixed(gpu="AMD Instinct MI300X"):
    trace = Trace(gpu=gpu)
    trace.gemm(4096, 4096, 4096, 250)
    with trace.operator("aten::mul", (8192, 8192), (8192, 8192)):
        trace.launch("mul_kernel", 120)
    trace.launch("mystery", 128)
    trace.launch("tiny", 2)
    trace.launch(COMM_KERNEL, 500)
    return trace


class ForecastTest(PurlinTest):
    write_rank = roofline_test.RooflineTest.write_rank

    def forecast(self, *args):
        report = self.report("forecast", *args)
        (total,) = report.tables["forecast"]
        return total, report

    def test_the_same_gpu_gives_the_measured_time(self):
        total, _ = self.forecast(self.write("t.json", mixed().text()), "--to", "mi300x")
        for column in ("Measured(ms)", "Forecast(ms)", "Low(ms)", "High(ms)"):
            self.assertAlmostEqual(total[column], 1, 12, column)

    def test_a_speed_up_takes_the_short_name_that_tables_show(self):
        trace = self.write("t.json", mixed().text())
        short, full = (self.forecast(trace, "--speed-up", f"{name}=2")[0] for name in ("GEMM", "Cijk"))
        self.assertEqual(short, full)
        self.assertLess(short["Forecast(ms)"], short["Measured(ms)"])

    def test_each_kind_of_kernel_goes_by_its_own_rule(self):
        total, report = self.forecast(self.write("t.json", mixed().text()), "--to", "MI355X")
        self.assertTrue(0.5 < total["Low(ms)"] < total["Forecast(ms)"] < total["High(ms)"] < 1)
        shares = [round(total[f"{part}(%)"], 6) for part in ("Modelled", "Scaled", "Unchanged")]
        self.assertEqual(shares, [25, 25, 50])
        kinds = report.by("forecast_kinds", "Kind")
        self.assertEqual(list(kinds), ["GEMM", "other kernels", "small kernels", "communication"])
        self.assertAlmostEqual(sum(k["Forecast(ms)"] for k in kinds.values()), total["Forecast(ms)"])
        self.assertEqual(kinds["communication"]["Forecast(ms)"], 0.5)

        def simulated(gpu):
            shape = ("--M", 4096, "--N", 4096, "--K", 4096, "--gpu", gpu)
            return self.report("simulate", *shape).tables["simulated"][0]["simulated_us"]

        before, after = simulated("MI300X"), simulated("MI355X")
        self.assertAlmostEqual(kinds["GEMM"]["Forecast(ms)"], 0.25 * after / before)
        self.assertAlmostEqual(kinds["GEMM"]["Model_Error(%)"], 100 * (before / 250 - 1))
        self.assertTrue(all(row["Origin"] for row in report.tables["forecast_peaks"]))

    def test_counters_alone_predict_a_loss_for_fp64_matrix_work_and_a_gain_for_streaming(self):
        matrix = {f"{V}MFMA_MOPS_F64": 2 * 10**9, f"{V}MFMA_F64": 5 * 10**8}
        matrix["SQ_INSTS_VALU"] = 5 * 10**8
        stream = {"TCC_EA0_RDREQ_sum": 6 * 10**8, "SQ_INSTS_VALU": 1000}
        for name, counters, ratio in (("k", matrix, 163.4 / 78.6), ("s", stream, 5300 / 8000)):
            self.write_rank(name, [roofline_test.launch(name, 10**7, counters)])
            total, report = self.forecast(name, "--to", "MI355X")
            self.assertAlmostEqual(total["Forecast(ms)"] / 10 / ratio, 1, delta=0.02)
            self.assertEqual(total["Low(ms)"] > 10, ratio > 1)
            self.assertEqual(list(report.by("forecast_methods", "Method")), ["roofline, by counters"])

    def test_a_gpu_file_is_a_target_and_an_origin(self):
        trace = Trace()
        trace.launch("stream", 10_000)
        gpu = {"name": "Next", "mem_bw_gbps": 10600, "max_achievable_tflops": {"matrix_bf16": 2000}}
        target = self.write("next.json", json.dumps(gpu))
        total, report = self.forecast(self.write("t.json", trace.text()), "--to", target)
        self.assertEqual(total["To"], "Next")
        self.assertAlmostEqual(total["Forecast(ms)"], 5, delta=0.05)
        self.assertIn("next.json", [row["Origin"] for row in report.tables["forecast_peaks"]])

    def test_a_bundle_adds_up_its_jobs(self):
        self.write("all/a/t.json", mixed().text())
        self.write("all/b/t.json", mixed("NVIDIA H100 80GB HBM3").text())
        total, report = self.forecast("-D", "all", "--to", "H100")
        jobs = report.by("forecast_jobs", "Job")
        self.assertAlmostEqual(jobs["b"]["Forecast(ms)"], 1)
        self.assertAlmostEqual(total["Forecast(ms)"], 1 + jobs["a"]["Forecast(ms)"])

    def test_what_is_missing_is_named(self):
        self.write("t.json", mixed(gpu=None).text())
        self.assert_refused(["forecast", "t.json"], "--to")
        self.assert_refused(["forecast", "t.json", "--to", "Z1"], "Z1", "MI355X")
        self.assert_refused(["forecast", "t.json", "--to", "H100"], "--arch")
        self.assertEqual(self.forecast("t.json", "--to", "H100", "--arch", "A100")[0]["From"], "A100")

    def test_several_gpus_stand_side_by_side_in_the_order_given(self):
        self.write("t.json", mixed().text())
        targets = ["B200", self.write("next.json", '{"name": "MI300X", "mem_bw_gbps": 9000}'), "MI355X"]
        report = self.report("forecast", "t.json", *(word for gpu in targets for word in ("--to", gpu)))
        self.assertEqual(report.tables["forecast"], [self.forecast("t.json", "--to", gpu)[0] for gpu in targets])
        for table in ("forecast_step", "forecast_kinds"):
            self.assertEqual([row["To"] for row in report.tables[table][:3]], ["B200", "MI300X", "MI355X"])
        self.assert_refused(["forecast", "t.json", "--to", "B200", "--to", "Z1"], "Z1")

    def test_collectives_go_by_the_links_but_waiting_for_another_rank_does_not(self):
        def changes(elements, length, ranks=8):
            trace = Trace(rank=0, world_size=ranks, gpu="NVIDIA A100-SXM4-80GB")
            trace.collective("allreduce", elements, 1000 + length, length, range(ranks))
            total, report = self.forecast(self.write("t.json", trace.text()), "--to", "B200")
            self.assertEqual(list(report.by("forecast_methods", "Method")), ["links"])
            return total["Forecast(ms)"] / total["Measured(ms)"], report.warnings

        # The links are three times as fast.
        self.assertTrue(0.2 < changes(2**28, 9000)[0] < 0.5)
        self.assertGreater(changes(2**28, 900_000)[0], 0.95)
        across_hosts, warnings = changes(2**28, 12_000, ranks=64)
        self.assertGreater(across_hosts, changes(2**28, 9000)[0])
        self.assertIn("400 Gb/s", " ".join(warnings))

    def test_a_replay_without_shapes_waits_for_its_weights_only_when_it_decodes(self):
        def methods(label, *more):
            trace = Trace()
            with trace.label(label):
                trace.call("hipGraphLaunch")
                for kernel in (GEMM_KERNEL, "fused_moe_kernel", *more):
                    trace.work(kernel, 500)
            _, report = self.forecast(self.write("t.json", trace.text()), "--to", "B200")
            rows = report.by("forecast_kernels", "Name")
            return [rows[kernel]["Method"] for kernel in (GEMM_KERNEL, "fused_moe_kernel")]

        self.assertEqual(methods("step[DECODE bs=32]"), ["bandwidth", "bandwidth"])
        self.assertEqual(methods("step[EXTEND bs=1 toks=512]"), ["matrix rate", "bandwidth"])
        self.assertEqual(methods("step[EXTEND bs=16 toks=16384]"), ["matrix rate", "matrix rate"])
        self.assertEqual(methods("train"), ["matrix rate", "matrix rate"])
        self.assertEqual(methods("serve", "paged_attention_v1"), ["bandwidth", "bandwidth"])

    def test_the_range_widens_with_the_time_that_has_no_model(self):
        widths = []
        for unknown in range(5):
            trace = Trace()
            for _ in range(4 - unknown):
                trace.gemm(4096, 4096, 4096, 250)
            for kernel in (GEMM_KERNEL, "mystery", "attn_fwd", "conv_fwd")[:unknown]:
                trace.launch(kernel, 250)
            total, _ = self.forecast(self.write("t.json", trace.text()), "--to", "MI355X")
            self.assertAlmostEqual(total["By_Name_Alone(%)"], 25 * unknown)
            widths.append(total["High(ms)"] / total["Low(ms)"])
        self.assertEqual(widths, sorted(set(widths)))

    @needs_shared
    def test_a_real_decode_step_is_forecast_alike_with_and_without_its_shapes(self):
        for case in ("mi300x_vllm_decode_graph", "mi300x_sglang_decode_graph"):
            folder = SHARED / "cases/traces" / case / "input"
            bare = self.write(f"{case}/t.json.gz", next(folder.glob("*.json.gz")).read_bytes())
            by_shapes, by_names = (self.forecast(source, "--to", "MI355X")[0] for source in (folder, bare))
            self.assertTrue(by_shapes["By_Name_Alone(%)"] < 5 < 90 < by_names["By_Name_Alone(%)"])
            self.assertTrue(by_names["Low(ms)"] < by_shapes["Forecast(ms)"] < by_names["High(ms)"], case)

    def test_a_partition_stays_one_and_says_so(self):
        trace = mixed()
        trace.head["deviceProperties"][0]["numSms"] = 38
        total, _ = self.forecast(self.write("t.json", trace.text()), "--to", "MI300X")
        self.assertEqual(total["To"], "MI300X (38 of 304 CUs)")
        whole, _ = self.forecast("t.json", "--to", self.write("whole.json", '{"name": "MI300X"}'))
        self.assertLess(whole["Forecast(ms)"], 0.7 * total["Forecast(ms)"])

    def assert_pair_holds(self, model, limit, gpus):
        """`gpus` gives the flags that name each GPU as the origin, and its name as the target."""
        for ran_on, target in (("mi300x", "h100"), ("h100", "mi300x")):
            source, truth = (SHARED / f"cases/traces/{g}_{model}/input" for g in (ran_on, target))
            total, _ = self.forecast(source, *gpus[ran_on][0], "--to", gpus[target][1])
            measured = self.report("report", truth).by("gpu_timeline", "type")["busy_time"]
            self.assertAlmostEqual(total["Forecast(ms)"] / measured["time ms"], 1, delta=limit)
            self.assertTrue(total["Low(ms)"] < measured["time ms"] < total["High(ms)"], model)

    @needs_shared
    def test_forecasts_between_two_gpus_meet_the_measured_times(self):
        for model in MODELS:
            self.assert_pair_holds(model, 0.15, {gpu: ((), gpu) for gpu in ("mi300x", "h100")})

    @needs_shared
    def test_they_still_do_with_constants_that_never_saw_those_models(self):
        for sheet in ("gemm.csv", "sdpa.csv"):
            lines = (SHARED / "data/simulator" / sheet).read_text().splitlines(keepends=True)
            kept = [line for line in lines if not re.search("bert-small|qwen1.5-0.5b", line)]
            self.assertLess(len(kept), len(lines))
            self.write(sheet, "".join(kept))
        self.purlin("simulate", "--calibrate", "gemm.csv", "sdpa.csv", "--from-scratch")
        files = {gpu: f"{gpu.upper()}.calibrated.json" for gpu in ("mi300x", "h100")}
        gpus = {gpu: (("--gpu_arch_json_path", file), file) for gpu, file in files.items()}
        for model in MODELS:
            self.assert_pair_holds(model, 0.2, gpus)


if __name__ == "__main__":
    unittest.main()
