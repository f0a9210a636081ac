"""The built-in metrics of every architecture, and their agreement with rocprof-compute's panels.

PURLIN_UPSTREAM_PANELS names the folder analysis_configs of rocprof-compute 3.8.0 for the latter.
"""

import math
import os
import random
import re
import subprocess
import sys
import unittest
from pathlib import Path

from harness import BINARY, ROOT, PurlinTest
from workloads import counters_of, dense_launches, launch, metric_cells, write_workload

UPSTREAM = os.environ.get("PURLIN_UPSTREAM_PANELS")
SIZES = dict(gfx908=328, gfx90a=374, gfx940=373, gfx941=373, gfx942=374, gfx950=725, gfx1151=195)
# docs/from-rocprof-compute.md explains each.
MENDED = {
    "gfx908": {"18.1.0"},
    "gfx90a": {"15.2.8", "17.2.4", "18.1.0"},
    "gfx940": {"4.2.1", "4.2.2", "4.2.3", "18.1.0"},
    "gfx941": {"18.1.0"},
    "gfx942": {"18.1.0"},
    "gfx950": {"2.1.6", "11.1.6", "18.1.0"},
}


class MetricCatalogueTest(PurlinTest):
    def metrics(self, arch):
        rows = self.report("analyze", "--list-metrics", arch).tables["metrics"]
        return [row for row in rows if row["Metric_ID"].count(".") == 2]

    def dense(self, arch):
        launches = dense_launches(random.Random(1), counters_of(self, arch), 5)
        return write_workload(self, arch, launches, gpu_arch=arch, total_l2_chan=32, num_gl1c=8)

    def test_every_metric_has_a_name_a_unit_and_a_meaning(self):
        for arch, size in SIZES.items():
            with self.subTest(arch):
                metrics = self.metrics(arch)
                self.assertEqual(len(metrics), size)
                self.assertEqual(len({metric["Name"] for metric in metrics}), size)
                for metric in metrics:
                    self.assertTrue(metric["Unit"], metric)
                    self.assertTrue(metric["Description"].endswith("."), metric)

    def test_a_name_has_one_unit_whatever_its_id(self):
        units, ids = {}, {}
        for arch in SIZES:
            for metric in self.metrics(arch):
                self.assertEqual(units.setdefault(metric["Name"], metric["Unit"]), metric["Unit"], metric)
                ids[arch, metric["Name"]] = metric["Metric_ID"]
        hit_rates = [ids[arch, "sol.l2_hit_rate"] for arch in ("gfx90a", "gfx942", "gfx950")]
        self.assertEqual(hit_rates, ["2.1.19", "2.1.20", "2.1.21"])

    def test_with_every_counter_every_formula_has_a_value_between_its_extremes(self):
        for arch in SIZES:
            with self.subTest(arch):
                report = self.report("analyze", self.dense(arch), "--definitions")
                cells = metric_cells(report, "Avg", "Value", "Min", "Max")
                for row in report.tables["definitions"]:
                    id = row["Metric_ID"]
                    values = [cells[id, head] for head in ("Avg", "Value") if (id, head) in cells]
                    if row["Formula"] and values:
                        self.assertIsNotNone(values[0], row)
                    if cells.get((id, "Min")) is not None:
                        self.assertLessEqual(cells[id, "Min"], cells[id, "Max"], row)

    def test_gfx940_and_gfx941_count_a_long_fabric_read_as_64_bytes(self):
        reads = {"TCC_EA0_RDREQ_sum": 1000, "TCC_EA0_RDREQ_32B_sum": 100, "TCC_BUBBLE_sum": 500}
        short = 32 * 100 + 64 * 900
        for arch, moved in dict(gfx940=short, gfx941=short, gfx942=short + 64 * 500).items():
            write_workload(self, arch, [launch(0, "k", 100, reads)], gpu_arch=arch)
            cells = metric_cells(self.report("analyze", arch, "-b", "17.1"))
            self.assertEqual(cells["17.1.3", "Avg"], moved / 100, arch)

    def test_the_reference_page_is_current(self):
        command = [sys.executable, "-B", ROOT / "tools/metric-reference", BINARY]
        page = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        self.assertEqual(page, (ROOT / "docs/metrics.md").read_text(), "run tools/metric-reference")

    @unittest.skipUnless(UPSTREAM, "PURLIN_UPSTREAM_PANELS is not set")
    def test_values_equal_those_of_the_upstream_panels(self):
        for path in Path(UPSTREAM).glob("gfx*/*.yaml"):
            # Three formulas of gfx940 end a sum with a plus sign.
            text = re.sub(r"\+\s+\)", ")", path.read_text())
            self.write(f"panels/{path.parent.name}/{path.name}", text)
        for arch in SIZES:
            folder = self.dense(arch)
            for unit in ("per_kernel", "per_wave"):
                with self.subTest(arch=arch, unit=unit):
                    command = ["analyze", folder, "-n", unit]
                    ours = metric_cells(self.report(*command))
                    theirs = metric_cells(self.report(*command, "--config-dir", "panels"))
                    self.assertGreater(len(theirs), SIZES[arch])
                    wrong = {
                        cell: (ours.get(cell), want)
                        for cell, want in theirs.items()
                        if cell[0] not in MENDED.get(arch, ())
                        and (want is not None or cell[1] in ("Avg", "Value"))
                        and not is_same(ours.get(cell), want)
                    }
                    self.assertEqual(wrong, {})


def is_same(a, b):
    return a == b or (None not in (a, b) and math.isclose(a, b, rel_tol=1e-9))


if __name__ == "__main__":
    unittest.main()
