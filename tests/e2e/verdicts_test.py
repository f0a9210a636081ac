"""The verdicts of analyze and roofline agree with their own tables, on synthetic workloads."""

import unittest

from harness import PurlinTest
from roofline_test import PASSES, V
from workloads import launch, write_workload

MILLISECOND = 10**6
CU_CYCLES = 304 * 2_100_000  # of an MI300X in a millisecond
COUNTERS = [name for names in PASSES for name in names]
COUNTERS += ["SQ_ACTIVE_INST_VALU", "SQ_VALU_MFMA_BUSY_CYCLES"]
ONE_DIE = {"num_xcd": 1, "total_l2_chan": 16, "num_memory_channels": 16}


def kernel(id, name, milliseconds=1, memory=0.0, l2=0.0, vector=0.0, matrix=0.0, **counters):
    """A launch on an MI300X that keeps each unit busy for the given share of its time."""
    rates = {
        "GRBM_GUI_ACTIVE": 8 * 2_100_000,
        "TCC_EA0_RDREQ_sum": memory * 5324.8 * MILLISECOND / 64,
        "TCC_REQ_sum": l2 * 128 * 2_100_000,
        "SQ_ACTIVE_INST_VALU": vector * CU_CYCLES,
        "SQ_VALU_MFMA_BUSY_CYCLES": matrix * 4 * CU_CYCLES,
    }
    values = dict.fromkeys(COUNTERS, 0) | {name: round(rate * milliseconds) for name, rate in rates.items()}
    return launch(id, name, milliseconds * MILLISECOND, values | counters)


def fused(kind, share):
    """The counters of a millisecond in which this share of the cycles starts a multiply-add."""
    return dict.fromkeys([f"{V}FMA_{kind}", "SQ_INSTS_VALU"], round(share * CU_CYCLES))


class AnalyzeVerdictTest(PurlinTest):
    def verdict(self, *launches, **system):
        self.answer = self.report("analyze", write_workload(self, "job", launches, **system), "-b", "2", "4")
        return {row["Topic"]: row["Text"] for row in self.answer.tables["verdict"]}

    def test_a_wrong_sysinfo_changes_the_metrics_but_not_the_verdict(self):
        for load in ({"memory": 0.11}, {"memory": 0.8}, {"memory": 0.1, "vector": 0.9}):
            with self.subTest(load):
                right = self.verdict(kernel(0, "k", **load))
                metrics = self.answer.tables["2.1"]
                wrong = self.verdict(kernel(0, "k", **load), **ONE_DIE)
                self.assertIn("num_xcd 8", wrong.pop("GPU"))
                self.assertEqual(wrong, right)
                self.assertNotEqual(self.answer.tables["2.1"], metrics)
                self.assertIn("num_xcd is 1", self.answer.warnings[0])

    def test_an_impossible_share_has_no_nearest_peak(self):
        self.verdict(kernel(0, "k", memory=2))
        self.assertEqual(self.answer.tables["roofline_points"][0]["Nearest Peak"], "unclear")

    def test_l2_is_held_to_its_measured_peak_where_that_is_higher(self):
        self.write("job/roofline.csv", f"device,L2Bw\n0,{2 * 128 * 128 * 2.1}\n")
        self.assertIn("L2 bandwidth, at 40%", self.verdict(kernel(0, "k", l2=0.8))["Bottleneck"])


class RooflineVerdictTest(PurlinTest):
    def roofline(self, only, *flags, **system):
        self.answer = self.report("roofline", write_workload(self, "job", [only], **system), *flags)
        return self.answer.tables["roofline"][0], self.answer.tables["roofline_reading"][0]

    def test_fp16_multiply_adds_are_judged_by_the_rate_of_fused_instructions(self):
        row, reading = self.roofline(kernel(0, "k", **fused("F16", 0.8)))
        published = 100 * 0.8 * CU_CYCLES * 128 / MILLISECOND / 36228.79688
        self.assertAlmostEqual(row["PercentAchieved"], published, places=3)
        self.assertAlmostEqual(row["Roof(%)"], published / 2, places=3)
        self.assertAlmostEqual(row["At_Stake"], MILLISECOND * (1 - published / 200), delta=1)
        self.assertIn("matrix cores unused", reading["Limit"])

    def test_a_kernel_that_beats_the_curved_roof_is_judged_by_the_linear_one(self):
        row, _ = self.roofline(kernel(0, "k", memory=0.7, **fused("F64", 0.5)))
        self.assertGreater(row["PercentAchieved"], 125)
        self.assertEqual((row["Limit"], row["Roof(%)"]), ("HBM", row["PercentAchieved_LINEAR"]))
        self.assertGreater(row["At_Stake"], 0)

    def test_a_share_far_above_the_roof_gives_no_verdict(self):
        row, reading = self.roofline(kernel(0, "k", **fused("F64", 1.5)))
        self.assertEqual((row["Limit"], row["At_Stake"]), ("unclear", None))
        self.assertEqual(row["LIMITER"], "KERNEL_COMPUTE (MI300X)")
        self.assertIsNone(self.answer.tables["roofline_summary"][0]["At_Stake"])
        for column in ("Limit", "At_Stake"):
            self.assertIn("limit or the input is wrong", reading[column])

    def test_an_unpartitioned_gpu_with_too_few_units_is_not_taken_for_a_partition(self):
        row, _ = self.roofline(kernel(0, "k", **fused("F64", 0.1)), cu_per_gpu=152, compute_partition="SPX")
        self.assertEqual(row["GPU"], "MI300X")
        self.assertIn("152 compute units", self.answer.warnings[0])

    def test_a_gpu_without_ceilings_is_named(self):
        only = kernel(0, "k", **fused("F64", 0.1))
        small = {"cu_per_gpu": 80, "num_xcd": 4}
        for name, system in (
            ("MI308X", small | {"gpu_model": "AMD Instinct MI308X"}),
            ("MI308X", small | {"gpu_model": "MI300"}),
            ("MI308X", small | {"gpu_model": "MI300X_A1", "gpu_chip_id": 29858}),
            ("MI308X", {"gpu_model": "MI300", "gpu_chip_id": "MI308X"}),
            ("MI399Q", {"gpu_model": "AMD Instinct MI399Q"}),
            ("MI100", {"gpu_model": "MI100", "gpu_arch": "gfx908"}),
        ):
            with self.subTest(system):
                write_workload(self, "job", [only], **system)
                self.assert_refused(["roofline", "job"], "no roofline peaks are known", name)
        self.roofline(only, "--arch", "MI300X", gpu_model="MI308X", **small)
        self.assertIn("MI308X", self.answer.warnings[0])


if __name__ == "__main__":
    unittest.main()
