"""A kernel's finding agrees with its roofline."""

import unittest

from harness import SHARED, PurlinTest, needs_shared
from job_files import Kernel, roofline_counters, write_job


class DiagnoseCountersTest(PurlinTest):
    def kernel_findings(self, source):
        return [row for row in self.report("diagnose", source).tables.get("findings", []) if row["Cause"] == "kernel"]

    def test_the_gain_is_what_four_fifths_of_the_roof_would_save(self):
        kernel = Kernel("stream(double*)", 1_000_000, counters=roofline_counters(10**6, 2 * 10**7))
        job = write_job(self.folder / "job", [kernel], ranks=1, rounds=4)
        (roofline,) = self.report("roofline", job).tables["roofline"]
        at_roof_ms = (roofline["RuntimeNs"] - roofline["At_Stake"]) / 1e6
        (finding,) = self.kernel_findings(job)
        self.assertAlmostEqual(finding["Gain(ms)"], roofline["RuntimeNs"] / 1e6 - at_roof_ms / 0.8, delta=0.05)

    @needs_shared
    def test_kernels_at_their_roofs_have_no_finding(self):
        self.assertEqual(self.kernel_findings(SHARED / "cases/counters/mi200-rocblas-1x/input"), [])


if __name__ == "__main__":
    unittest.main()
