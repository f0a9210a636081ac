"""purlin forecast: from shapes, from counters and from names, and against runs on both GPUs."""

import json
import re
import unittest

import roofline_test
from harness import SHARED, PurlinTest, needs_shared
from pytorch_files import COMM_KERNEL, Trace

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
