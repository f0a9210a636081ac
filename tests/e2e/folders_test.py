"""What a folder's files add up to: their ranks, their passes, their copies, and those that are lost."""

import bz2
import gzip
import lzma
import unittest

from harness import PurlinTest
from pytorch_files import Trace
from workloads import as_csv, launch, write_workload

HEADS = ["Kind", "Dispatch_Id", "Agent_Id", "Kernel_Name", "Grid_Size", "Workgroup_Size"]


def trace(launches=10, gpu=2, start=10**9):
    """Kernels are named after their GPU."""
    rows = [["KERNEL_DISPATCH", i + 1, gpu, f"k{gpu}", 64, 64, start + 2000 * i, start + 2000 * i + 1000] for i in range(launches)]
    return as_csv([[*HEADS, "Start_Timestamp", "End_Timestamp"], *rows])


def counter_pass(gpu=2):
    rows = [[i + 1, gpu, f"k{gpu}", 64, 64, "SQ_WAVES", 1] for i in range(10)]
    return as_csv([[*HEADS[1:], "Counter_Name", "Counter_Value"], *rows])


class FoldersTest(PurlinTest):
    def save(self, folder, files):
        for path, content in files.items():
            self.write(f"{folder}/{path}", content)
        return folder

    def launches(self, report):
        return sum(row["Count"] for row in report.tables["0.1"])

    def assert_ranks(self, folder, launches):
        self.assertEqual(self.report("analyze", folder).warnings, [])
        got = [self.launches(self.report("analyze", folder, "--rank", rank)) for rank in range(len(launches))]
        self.assertEqual(got, launches)

    def test_a_number_that_several_processes_share_is_no_rank(self):
        layouts = {
            "adapter": lambda i: f"lora_rank16/node1/{100 + i}",
            "hosts": lambda i: f"lora_rank16/node{i}/7",
            "grid": lambda i: f"dp_rank{i // 2}_tp_rank{i % 2}/t",
        }
        for name, prefix in layouts.items():
            files = {f"{prefix(i)}_kernel_trace.csv": trace(10 + i, start=10**9 + 7 * i) for i in range(4)}
            self.assert_ranks(self.save(name, files), [10, 11, 12, 13])

    def test_system_info_does_not_make_one_process_of_several(self):
        write_workload(self, "job", [launch(0, "k", 5, {"SQ_WAVES": 1})])
        (self.folder / "job/pmc_perf.csv").unlink()
        self.assert_ranks(self.save("job", {f"{100 + i}_kernel_trace.csv": trace(10 + i, 2 + i) for i in range(2)}), [10, 11])

    def test_a_rank_may_have_two_processes(self):
        files = {f"rank_{i // 2}/node1/{100 + i}_kernel_trace.csv": trace(10 + i, 2 + i, 10**9 + 7 * i) for i in range(4)}
        self.assert_ranks(self.save("job", files), [21, 25])

    def test_a_rank_past_the_limit_is_named(self):
        self.write("job/rank_2000000/t_kernel_trace.csv", trace())
        self.assertRegex(self.report("analyze", "job").warnings[0], "rank_2000000.*limit")

    def uneven(self, name, traced, counted):
        files = {f"node1/{100 + i}_kernel_trace.csv": trace(gpu=gpu, start=10**9 + i) for i, gpu in enumerate(traced)}
        files |= {f"pmc_1/node1/{200 + i}_counter_collection.csv": counter_pass(gpu) for i, gpu in enumerate(counted)}
        return self.report("analyze", self.save(name, files))

    def test_uneven_passes_pair_by_gpu_or_warn(self):
        more = self.uneven("more", [3, 4, 5], [2, 3, 4, 5])
        self.assertEqual([row["Counters(%)"] for row in more.tables["0.1"]], [100] * 3)
        self.assertRegex("|".join(more.warnings), "^pmc_1/node1/200_counter_collection.csv: left out[^|]*$")
        fewer = self.uneven("fewer", [2, 3, 4], [3, 4]).by("0.1", "Kernel_Name")
        self.assertEqual([bool(fewer[name]["Counters(%)"]) for name in ("k2", "k3", "k4")], [False, True, True])
        self.assertIn("paired in order", " ".join(self.uneven("alike", [2, 2, 2], [2, 2]).warnings))

    def test_the_fuller_of_two_copies_counts(self):
        whole = trace(1000)
        members = gzip.compress(whole[:-99].encode()) + gzip.compress(whole[-99:].encode())
        pairs = [
            {"1_kernel_trace.csv": trace(300), "1_kernel_trace.csv.gz": gzip.compress(whole.encode())},
            {"1_kernel_trace.csv": trace(300), "1_kernel_trace.csv.gz": members},
            {"1_kernel_trace.csv": whole, "1_kernel_trace.csv.gz": gzip.compress(whole.encode())[:900]},
            {"1_kernel_trace.csv": whole, "1_kernel_trace.csv.xz": lzma.compress(whole.encode())},
            {"all_kernel_trace.csv": whole, "4711_kernel_trace.csv": trace(920)},
            {"all_kernel_trace.csv": whole, "4711_kernel_trace.csv": trace(500)},
        ]
        for i, files in enumerate(pairs):
            report = self.report("analyze", self.save(f"job{i}", files))
            self.assertEqual((self.launches(report), report.warnings), (1000, []), list(files))

    def test_a_pass_that_was_run_twice_counts_once(self):
        def timed_pass(process, start):
            rows = [[i + 1, 2, "k2", 64, 64, process, "SQ_WAVES", 1, start + 2000 * i, start + 2000 * i + 1000] for i in range(10)]
            return as_csv([[*HEADS[1:], "Process_Id", "Counter_Name", "Counter_Value", "Start_Timestamp", "End_Timestamp"], *rows])

        files = {f"rank_0/pmc_1/{process}_counter_collection.csv": timed_pass(process, process * 10**9) for process in (100, 200)}
        self.assert_ranks(self.save("counted", files), [10])
        self.assert_ranks(self.save("traced", files | {"rank_0/50_kernel_trace.csv": trace()}), [10])

    def test_tables_written_into_the_source_are_not_read_back(self):
        self.save("job", {"1_kernel_trace.csv": trace()})
        for _ in range(2):
            self.purlin("analyze", "job", "--output-format", "csv", "--output-name", "job/out")
        self.assert_ranks("job", [10])

    def test_a_rank_whose_file_is_empty_or_packed_is_named(self):
        files = {
            "rank0/results.csv": trace(),
            "rank0/scores.json": "",
            "rank1/results.csv": "",
            "rank2/results.csv.bz2": bz2.compress(trace().encode()),
            "rank3/t_kernel_trace.csv.xz": lzma.compress(trace().encode()),
        }
        warnings = "\n".join(self.report("analyze", self.save("job", files)).warnings)
        for pattern in ("rank1/results.csv.*empty", "rank2/results.csv.bz2.*bzip2", "rank3/.*with xz"):
            self.assertRegex(warnings, pattern)
        self.assertNotIn("scores", warnings)

    def test_names_that_only_resemble_special_ones(self):
        files = {"torch_trace_kernel_trace.csv": trace(), "torch_trace_counter_collection.csv": counter_pass()}
        self.assertEqual(self.report("analyze", self.save("job", files)).tables["0.1"][0]["Counters(%)"], 100)
        recorded = Trace()
        recorded.launch("k", 5)
        self.write("video_capture_traces/a.pt.trace.json", recorded.text())
        self.assertEqual(self.launches(self.report("analyze", "video_capture_traces")), 1)


if __name__ == "__main__":
    unittest.main()
