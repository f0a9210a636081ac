"""Totals, footers and notes in sheets of shapes."""

import unittest

from harness import PurlinTest

SHEET = "layer,m,n,k,measured_us\nqkv,1024,512,256,9\nup,2048,512,512,14\ndown,4096,1024,256,20\n"


class SheetFootersTest(PurlinTest):
    def simulate(self, text):
        report = self.report("simulate", "--gpu", "MI300X", "--shapes", self.write("s.csv", text))
        return [row["m"] for row in next(iter(report.tables.values()))], report.warnings

    def test_a_row_that_is_no_shape_is_left_out_with_a_warning(self):
        for footer in (
            "Total,7168,2048,1024,43",
            "TOTAL:,,,,43",
            "Grand Total (3 shapes),1,2,3,43",
            "Attention subtotal,7168,2048,1024,",
            "Sum,7168,2048,1024,43",
            "Average,2389.33,682.67,341.33,14.3",
            "Max,4096,1024,512,20",
            ",Total,,,43",
            ",7168,2048,1024,43",
            ",,,,43",
            '"Measured on node 7, with clocks locked"',
            "Batch size:,32",
        ):
            with self.subTest(footer):
                sizes, (warning,) = self.simulate(f"{SHEET}\n{footer}\n")
                self.assertEqual(sizes, [1024, 2048, 4096])
                self.assertIn("s.csv: skipped 1 row, first at line 6", warning)

    def test_a_shape_that_only_looks_like_one_stays(self):
        for row in ("total_proj,64,64,64,5", "sum,64,64,64,5", "fused,7168,2048,1024,43"):
            sizes, warnings = self.simulate(f"{SHEET}{row}\n")
            self.assertEqual((len(sizes), warnings), (4, []))
        self.assertEqual(self.simulate("m,n,k,note\n8,8,8,\n16,8,8,average of 10 runs\n"), ([8, 16], []))

    def test_a_last_row_of_bare_sums_stays_with_a_warning(self):
        sizes, (warning,) = self.simulate("m,n,k\n8,8,8\n16,8,8\n32,8,8\n56,24,24\n")
        self.assertEqual(sizes, [8, 16, 32, 56])
        self.assertIn("line 5", warning)

    def test_a_mistake_in_a_shape_is_still_an_error(self):
        sheet = self.write("s.csv", f"{SHEET}out,1O24,512,256,9\n")
        self.assert_refused(["simulate", "--gpu", "MI300X", "--shapes", sheet], "line 5", "1O24")

    def test_a_total_is_no_measurement(self):
        rows = "".join(f"g{i},{256 * i},1024,1024,{8 + 3 * i}\n" for i in range(1, 25))
        calibrations = []
        for footer in ("", "Total,76800,24576,24576,1092\n"):
            sheet = self.write("s.csv", f"layer,m,n,k,measured_us\n{rows}{footer}")
            calibrations.append(self.report("simulate", "--gpu", "MI300X", sheet, "--calibrate"))
        self.assertEqual(calibrations[0].tables, calibrations[1].tables)
        self.assertIn("line 26", " ".join(calibrations[1].warnings))


if __name__ == "__main__":
    unittest.main()
