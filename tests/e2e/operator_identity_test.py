"""What an operator really ran: its type, its sizes and its pass."""

import unittest

from harness import PurlinTest
from pytorch_files import BF16, GEMM_KERNEL, Trace

BYTES = "unsigned char"
PAIRS = "c10::Float4_e2m1fn_x2"


def operator(trace, name, *tensors):
    """Each tensor is a type and its sizes."""
    shapes = {"Input Dims": [list(sizes) for _, *sizes in tensors], "Input type": [each[0] for each in tensors]}
    return trace.span("cpu_op", name, **shapes)


class OperatorIdentity(PurlinTest):
    def run_on(self, trace, command="report", *flags):
        self.write("trace.json", trace.text())
        return self.report(command, "trace.json", *flags)

    def test_packed_fp4_operands_hold_two_values_each(self):
        m, n, k = 256, 512, 1024
        calls = {
            "aten::_scaled_mm": [(PAIRS, m, k // 2), (PAIRS, k // 2, n)],
            "aiter::gemm_a4w4": [(BYTES, m, k // 2), (BYTES, n, k // 2)],
            "aiter::gemm_afp4wfp4_preshuffle": [(BYTES, m, k // 2), (BYTES, n // 16, k * 8)],
            "_C::cutlass_scaled_fp4_mm": [(BF16, m, n), (BYTES, m, k // 2), (BYTES, n, k // 2)],
            "aiter::gemm_a16wfp4_": [(BF16, m, k), (BYTES, n, k // 2)],
            "aten::_scaled_grouped_mm": [(PAIRS, m, k // 2), (PAIRS, 1, k // 2, n)],
        }
        trace = Trace(gpu="AMD Instinct MI355X")
        for name, tensors in calls.items():
            with operator(trace, name, *tensors):
                trace.launch(GEMM_KERNEL, 100)
        tables = self.run_on(trace).tables
        rows = {row["name"]: row for row in tables["GEMM"] + tables["GroupedGEMM_fwd"]}
        self.assertEqual(set(rows), set(calls))
        for name, row in rows.items():
            with self.subTest(name):
                left = 2 if "a16" in name else 0.5
                self.assertEqual(row["Compute Spec"], "matrix_fp4")
                self.assertAlmostEqual(row["GFLOPS_first"], 2 * m * n * k / 1e9)
                self.assertAlmostEqual(row["Data Moved (MB)_first"], (m * k * left + n * k / 2 + 2 * m * n) / 2**20)

    def test_autocasts_outer_operator_gives_way_to_the_one_that_ran(self):
        heads = (2, 8, 1024, 64)
        calls = (
            ("aten::mm", "aten::mm", [(512, 256), (256, 128)], "float", BF16),
            ("vllm::rocm_unquantized_gemm", "aten::bmm", [(1, 64, 64), (1, 64, 64)], "float", BF16),
            ("aten::_scaled_dot_product_flash_attention",) * 2 + ([heads] * 3, "float", BF16),
            ("aten::exp", "aten::exp", [(4096,)], BF16, "float"),
        )
        trace = Trace()
        for outer, inner, sizes, given, cast in calls:
            with trace.operator(outer, *sizes, dtype=given):
                with operator(trace, "aten::copy_", (cast, *sizes[0]), (given, *sizes[0])):
                    trace.launch("cast_kernel", 7)
                with trace.operator(inner, *sizes, dtype=cast):
                    trace.launch("kernel", 100)
        report = self.run_on(trace)
        rows = [row for row in report.tables["shapes"] if row["Operator"] != "aten::copy_"]
        self.assertEqual(
            {row["Operator"]: (row["Shape"].split()[0], row["Sum(ns)"]) for row in rows},
            {inner: ("bf16" if cast == BF16 else "fp32", 100_000) for _, inner, _, _, cast in calls},
        )
        self.assertEqual([row["Compute Spec"] for row in report.tables["GEMM"]], ["matrix_bf16"] * 2)
        forecast = self.run_on(trace, "forecast", "--to", "MI355X")
        self.assertIn("aten::mm bf16", str(forecast.tables))
        self.assertNotIn("aten::mm fp32", str(forecast.tables))

    def test_a_convolutions_pass_comes_from_its_operator(self):
        trace = Trace()
        for backend in ("cudnn", "miopen"):
            for name in ("convolution_backward_input", "convolution_transpose_backward_weight"):
                with trace.operator(f"aten::{backend}_{name}"):
                    trace.launch("implicit_convolve_sgemm", 100)
            with trace.operator(f"aten::{backend}_convolution_transpose"):
                trace.launch("dgrad_engine", 30)
        rows = self.run_on(trace).tables["ops_summary_by_category"]
        times = {row["op category"]: row["Sum(ns)"] for row in rows}
        self.assertEqual(times, {"CONV_bwd": 400_000, "CONV_fwd": 60_000})

    def test_a_copy_from_the_host_that_is_filed_as_a_kernel_has_no_roof(self):
        trace = Trace()
        with trace.operator("aten::copy_", (4096,), (4096,)):
            trace.launch("MEMORY_COPY_HOST_TO_DEVICE", 100)
        (row,) = self.run_on(trace).tables["shapes"]
        self.assertIsNone(row.get("Roofline(%)"))


if __name__ == "__main__":
    unittest.main()
