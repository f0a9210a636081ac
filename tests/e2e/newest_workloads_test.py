"""The folders of rocprof-compute's newest versions, which keep files for each process and pass. All are synthetic."""

import gzip
import unittest

from harness import PurlinTest
from rocprof_files import Kernel, Run, database_bytes, rocpd_tables
from workloads import LAUNCH_HEADS, SYSTEM, as_csv, launch, long, metric_cells, native

KERNELS = ["gemm<1, 2>", "copy", "gemm<1, 2>", "copy"]


def launches(counter, ids):
    return [launch(id, KERNELS[i], 1000 * (i + 1), {counter: 10 * (i + 1) ** len(counter[4:-4])}) for i, id in ids]


class NewestWorkloads(PurlinTest):
    def setUp(self):
        super().setUp()
        for number, counter in enumerate(("TCC_HIT_sum", "TCC_MISS_sum")):
            self.write(f"merged/results_pmc_perf_{number}.csv", long(launches(counter, enumerate(range(1, 5)))))
            # Two processes, each counting from 1. In the second pass their ids differ in length.
            for process, chosen in ((98 + number, [(0, 1), (1, 2)]), (99 + number, [(2, 1), (3, 2)])):
                for name, text in native(launches(counter, chosen), f"pmc_perf_{number}_{process}").items():
                    self.write(f"new/{name}.gz", gzip.compress(text.encode()))
            self.write(f"new/results_pmc_perf_{number}.csv", as_csv([[*LAUNCH_HEADS, "Counter_Name", "Counter_Value"]]))
        for folder in ("merged", "new", "nested"):
            self.write(f"{folder}/sysinfo.csv", as_csv([SYSTEM, SYSTEM.values()]))

    def analyse(self, folder):
        return self.report("analyze", folder, "-b", "0", "l2_hit_rate")

    def test_the_files_of_each_process_read_like_the_merged_ones(self):
        merged, new = self.analyse("merged"), self.analyse("new")
        self.assertEqual((new.warnings, new.tables["0.1"]), ([], merged.tables["0.1"]))
        self.assertEqual(metric_cells(new), metric_cells(merged))
        self.assertAlmostEqual(metric_cells(new)["2.1.20", "Avg"], 100 * 100 / (100 + 354))

    def test_a_pass_with_a_lost_or_cut_file_is_left_out_with_a_warning(self):
        cut = self.folder / "new/counters_pmc_perf_1_100.csv.gz"
        cut.write_bytes(cut.read_bytes()[:-12])
        self.assertIn(cut.name, str(self.analyse("new").warnings))
        (self.folder / "new/dispatch_pmc_perf_1_99.csv.gz").unlink()
        report = self.analyse("new")
        self.assertIn("dispatch_pmc_perf_1_99.csv is missing", str(report.warnings))
        self.assertEqual((report.tables["0.1"][0]["Count"], metric_cells(report)["2.1.20", "Avg"]), (2, None))

    def test_a_folder_for_each_process_with_its_database(self):
        for number, counter in enumerate(("TCC_HIT_sum", "TCC_MISS_sum")):
            for process, chosen in ((70 + 5 * number, [(0, 1), (1, 2)]), (71 + 5 * number, [(2, 1), (3, 2)])):
                kernels = [Kernel(KERNELS[i], id, id * 10**6, id * 10**6 + 1000 * (i + 1)) for i, id in chosen]
                place = f"nested/out/pmc_perf_{number}"
                self.write(
                    f"{place}/{process}/{process}.db", database_bytes(rocpd_tables(Run(process, kernels=kernels)))
                )
                counters = native(launches(counter, chosen))["counters_pmc_perf_0_700.csv"]
                self.write(f"{place}/{process}_native_counter_collection.csv.gz", gzip.compress(counters.encode()))
        merged, nested = self.analyse("merged"), self.analyse("nested")
        self.assertEqual(nested.warnings, [])
        self.assertEqual(*([row["Sum(ns)"] for row in report.tables["0.1"]] for report in (nested, merged)))
        self.assertEqual(metric_cells(nested, "Avg"), metric_cells(merged, "Avg"))


if __name__ == "__main__":
    unittest.main()
