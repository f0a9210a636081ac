"""purlin roofline on small jobs whose answers are worked out by hand, and on the reference dumps."""

import csv
import json
import math
import os
import shutil
import unittest

from harness import SHARED, PurlinTest, needs_shared

V = "SQ_INSTS_VALU_"
VECTOR = [f"{V}{op}_F{bits}" for op in ("ADD", "MUL", "FMA", "TRANS") for bits in (16, 32, 64)]
MATRIX = ("F16", "BF16", "F32", "F64")
PASSES = [
    [*VECTOR, V + "INT32", V + "INT64", *(f"{V}MFMA_MOPS_{kind}" for kind in MATRIX)],
    ["SQ_INSTS_VALU", "SQ_INSTS_SALU", "SQ_LDS_IDX_ACTIVE", "SQ_LDS_BANK_CONFLICT", "TCC_REQ_sum"],
    [f"TCC_EA0_{name}_sum" for name in ("RDREQ", "RDREQ_32B", "WRREQ", "WRREQ_64B")]
    + ["TCC_BUBBLE_sum", "TCP_TOTAL_CACHE_ACCESSES_sum"],
    [f"{V}MFMA_{kind}" for kind in MATRIX],
]
MI300X = ("gfx942", "AMD Instinct MI300X", 304)
FMA_F64_PEAK, L2_BANDWIDTH = 52080.34766, 26655

# 128 million operations and no traffic.
FMA = {V + "FMA_F64": 10**6, "SQ_INSTS_VALU": 10**6}
# 128,000 operations on 128 MB from L2.
STREAM = {V + "FMA_F64": 1000, "SQ_INSTS_VALU": 1000, "TCC_REQ_sum": 10**6}


def launch(name, duration, counters, grid=1 << 20, scratch=0, vgprs=32):
    return dict(locals())


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


class RooflineTest(PurlinTest):
    def write_rank(self, folder, launches, gpu=MI300X, passes=(0, 1, 2, 3)):
        sizes = "LDS_Block_Size,Scratch_Size,VGPR_Count,SGPR_Count"
        trace = [
            "Kind,Agent_Id,Queue_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp,"
            f"{sizes},Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,"
            "Grid_Size_Z"
        ]
        head = f"Dispatch_Id,Agent_Id,Queue_Id,Grid_Size,Kernel_Name,Workgroup_Size,{sizes}"
        files = {number: [f"{head},Counter_Name,Counter_Value"] for number in passes}
        for id, k in enumerate(launches, 1):
            start, sizes = id * 10**9, f"0,{k['scratch']},{k['vgprs']},16"
            trace.append(
                f'"KERNEL_DISPATCH","Agent 2",1,{id},"{k["name"]}",{start},{start + k["duration"]},'
                f"{sizes},256,1,1,{k['grid']},1,1"
            )
            for number, lines in files.items():
                key = f'{id},"Agent 2",1,{k["grid"]},"{k["name"]}",256,{sizes}'
                lines += [f'{key},"{c}",{k["counters"].get(c, 0)}' for c in PASSES[number]]
        self.write(f"{folder}/a_kernel_trace.csv", "\n".join(trace) + "\n")
        for number, lines in files.items():
            self.write(f"{folder}/pmc_{number + 1}/a_counter_collection.csv", "\n".join(lines) + "\n")
        if gpu:
            self.write(
                f"{folder}/a_agent_info.csv",
                "Node_Id,Logical_Node_Id,Agent_Type,Name,Product_Name,Cu_Count\n"
                f'2,2,"GPU","{gpu[0]}","{gpu[1]}",{gpu[2]}\n',
            )

    def kernels(self, *args):
        return self.report("roofline", *args).by("roofline", "KernelName")

    def assert_cells(self, row, **cells):
        for column, want in cells.items():
            self.assertAlmostEqual(row[column], want, delta=1e-9 * abs(want), msg=column)

    def test_limiter_and_share_of_the_peak(self):
        self.write_rank("job", [launch("fma", 4000, FMA), launch("stream", 16000, STREAM)])
        report = self.report("roofline", "job")
        self.assertEqual(report.warnings, [])
        stream, fma = report.tables["roofline"]
        self.assertEqual(fma["LIMITER"], "KERNEL_COMPUTE (MI300X)")
        self.assertEqual(stream["LIMITER"], "L2_BW (MI300X)")
        fma_percent, stream_percent = 100 * 32000 / FMA_F64_PEAK, 100 * 8000 / L2_BANDWIDTH
        self.assert_cells(fma, TOTAL_OPS=128e6, PercentAchieved=fma_percent, Percentage=20)
        self.assert_cells(stream, AI_L2_TOT=0.001, PercentAchieved=stream_percent)
        self.assert_cells(stream, At_Stake=16000 - 128e6 / L2_BANDWIDTH)
        average = {"Achieved(%)": 0.2 * fma_percent + 0.8 * stream_percent}
        self.assert_cells(report.tables["roofline_summary"][0], GPU_Time=20000, **average)

    def test_ranks_and_jobs_that_repeat_ids_count_once_each(self):
        for job in ("a", "b"):
            for rank in (0, 1):
                self.write_rank(f"all/{job}/rank_{rank}", [launch("fma", 4000 + rank, FMA)] * 3)
        self.assert_cells(self.kernels("-D", "all")["fma"], Count=12, RuntimeNs=48006)
        self.assert_cells(self.kernels("all/a", "--rank", 1)["fma"], Count=3, RuntimeNs=12003)
        self.purlin("roofline", "-c", "ignored.csv", "-D", "all/", "--dump")
        places = [row["Application"] for row in read_csv(self.folder / "all/all_EXTRACTED.csv")]
        self.assertEqual(places[::3], ["a/rank_0", "a/rank_1", "b/rank_0", "b/rank_1"])

    def test_arch_is_checked_against_the_data(self):
        self.write_rank("known", [launch("fma", 4000, FMA)])
        self.write_rank("bare", [launch("fma", 4000, FMA)], gpu=None)
        self.assert_refused(["roofline", "known", "--arch", "MI250X"], "gfx942", "MI300X")
        self.assert_refused(["roofline", "bare", "--arch", "MI250X"], "TCC_EA0_RDREQ")
        self.assert_refused(["roofline", "bare"], "--arch", "MI325X")
        self.assert_refused(["roofline", "bare", "--arch", "MI999"], "MI999", "MI355X")
        (warning,) = self.report("roofline", "known", "--arch", "mi325x").warnings
        self.assertIn("MI300X", warning)
        self.assertEqual(self.report("roofline", "known", "--arch", "gfx942").warnings, [])
        self.assertIn("not used", self.report("roofline", "known", "--arch", "gfx90a").warnings[0])
        self.assert_refused(["roofline", "bare", "--arch", "gfx942"], "one of MI300A, MI300X, MI325X")

    def test_missing_counters_are_named(self):
        self.write_rank("timed", [launch("fma", 4000, FMA)], passes=())
        self.write_rank("short", [launch("fma", 4000, FMA)], passes=(0, 1, 3))
        self.assert_refused(["roofline", "timed"], "no hardware counters")
        self.assert_refused(["roofline", "short"], "TCC_BUBBLE_sum")
        self.write_rank("other", [launch("fma", 4000, FMA)], gpu=None, passes=[2])
        self.assert_refused(["roofline", "other"], "SQ_INSTS_VALU_*")

    def test_impossible_traffic_is_called_so(self):
        self.write_rank("job", [launch("fma", 4000, FMA | {"TCC_REQ_sum": 10**9})])
        self.assertIn("peak of L2 is impossible", " ".join(self.purlin("roofline", "job").stdout.split()))

    def test_a_chip_id_settles_the_model(self):
        self.write_rank("job", [launch("fma", 4000, FMA)], gpu=None)
        self.write("job/sysinfo.csv", "gpu_model,gpu_arch,cu_per_gpu,chip_id\nMI300,gfx942,304,29861\n")
        self.assertEqual(self.kernels("job")["fma"]["GPU"], "MI325X")
        self.assertEqual(self.report("forecast", "job", "--to", "MI355X").tables["forecast"][0]["From"], "MI325X")
        self.write_rank("older", [launch("fma", 4000, FMA)], gpu=None)
        self.write("older/sysinfo.csv", "gpu_model,gpu_arch,cu_per_gpu,chip_id\nMI300,gfx942,304,29857\n")
        self.purlin("check", "job", "--baseline", "older", status=3)

    def test_a_rank_without_counters_is_left_out_aloud(self):
        self.write_rank("job/rank_0", [launch("fma", 4000, FMA)])
        self.write_rank("job/rank_1", [launch("fma", 12000, FMA)], passes=())
        report = self.report("roofline", "job")
        self.assert_cells(report.tables["roofline"][0], Count=1, Launches=2, RuntimeNs=4000)
        self.assertEqual(report.tables["roofline_summary"][0]["Covered(%)"], 25)
        self.assertIn("no counters for rank 1", report.warnings)
        (kernel,) = self.report("analyze", "job", "-b", 0).tables["0.1"]
        self.assertEqual((kernel["Count"], kernel["Counters(%)"]), (2, 50))

    def test_what_has_no_roof_or_no_time_is_null(self):
        self.write_rank("job", [launch("scalar", 50, {"SQ_INSTS_SALU": 9}), launch("brief", 0, FMA)])
        kernels = self.kernels("job")
        self.assertEqual(kernels["scalar"]["LIMITER"], "Unknown (MI300X)")
        self.assertEqual([kernel["PercentAchieved"] for kernel in kernels.values()], [None, None])
        self.assert_cells(kernels["brief"], PEAK=FMA_F64_PEAK)

    def test_sig_runtime_hides_kernels_from_people_only(self):
        self.write_rank("job", [launch("large", 95000, STREAM), launch("small", 5000, FMA)])
        self.assertNotIn("small", self.purlin("roofline", "job").stdout)
        self.assertIn("small", self.purlin("roofline", "job", "--sig-runtime", 5).stdout)
        self.assertIn("small", self.kernels("job", "--sig-runtime", 50))
        self.assert_refused(["roofline", "job", "--sig-runtime", "lots"], "sig-runtime")

    def test_advice_follows_the_evidence(self):
        conflicts = STREAM | {"SQ_LDS_IDX_ACTIVE": 2 * 10**7, "SQ_LDS_BANK_CONFLICT": 15 * 10**6}
        causes = {
            "16 workgroups for 304": launch("narrow", 90000, STREAM, grid=4096),
            "96 bytes of scratch": launch("spilling", 90000, STREAM, scratch=96),
            "only 2 of 8 wavefronts": launch("fat", 90000, STREAM, vgprs=200),
            "Bank conflicts take 75%": launch("clashing", 90000, conflicts),
            "lasts only": launch("brief", 8000, FMA),
            "probably waits": launch("plain", 90000, STREAM),
            "above the roof": launch("fast", 1000, FMA),
        }
        self.write_rank("job", causes.values())
        reading = self.report("roofline", "job").by("roofline_reading", "KernelName")
        for words, cause in causes.items():
            given = [name for name, row in reading.items() if words in row["Try"]]
            self.assertEqual(given, [cause["name"]], words)

    def test_the_reading_fits_the_window(self):
        self.write_rank("job", [launch("k<" + "long, " * 80 + "\x1b[2J>", 90000, STREAM)])
        text = self.purlin("roofline", "job", env={"COLUMNS": "72"}).stdout
        self.assertIn("L2 bandwidth", text)
        self.assertNotIn("\x1b", text)
        self.assertLessEqual(max(map(len, text.splitlines())), 72)

    def test_merged_counters_give_the_same_roofline_and_never_count_twice(self):
        self.write_rank("job", [launch("a<1, 2>", 4000, FMA), launch("b", 9000, STREAM)])
        before = self.purlin("roofline", "job", "--counters-csv", "job/counters.csv").stdout
        pair = ["-c", "job/counters.csv", "-r", "job/a_kernel_trace.csv"]
        self.assertEqual(self.purlin("roofline", *pair, "--dump").stdout, before)
        self.assertEqual(len(read_csv(self.folder / "job/counters_EXTRACTED_AGG.csv")), 2)
        self.assertEqual(self.purlin("roofline", "job").stdout, before)
        self.assert_refused(["roofline", *pair, "--counters-csv", pair[1]], "overwrite an input")

    def test_passes_merge_without_a_roofline(self):
        self.write_rank("job", [launch("k", 4000, STREAM)], gpu=None, passes=[1])
        self.purlin("roofline", "job", "--counters-csv", "merged.csv")
        (row,) = read_csv(self.folder / "merged.csv")
        self.assertEqual((row["Kernel_Name"], row["TCC_REQ_sum"]), ("k", "1000000"))

    def test_per_dispatch_gives_a_short_row_for_each_launch(self):
        for rank in (0, 1):
            self.write_rank(f"job/rank_{rank}", [launch("fma", 4000, FMA), launch("s", 16000, STREAM)])
        self.assertNotIn("dispatch_points", self.report("roofline", "job").tables)
        rows = self.report("roofline", "job", "--per-dispatch").tables["dispatch_points"]
        self.assertEqual([(r["Rank"], r["Dispatch_ID"]) for r in rows], [(0, 1), (0, 2), (1, 1), (1, 2)])
        self.assertEqual((rows[3]["LIMITER"], rows[3]["AI_HBM_TOT"]), ("L2_BW", None))
        percent = 100 * 8000 / L2_BANDWIDTH
        self.assert_cells(rows[3], RuntimeNs=16000, Throughput=8, AI_L2_TOT=0.001, PercentAchieved=percent)

    def test_threads_change_no_digit(self):
        for rank in range(5):
            self.write_rank(f"job/rank_{rank}", [launch("k", 7001 + 13 * rank, STREAM)] * 3)
        command = ["roofline", "job", "--output-format", "json"]
        texts = {self.purlin(*command, env={"PURLIN_THREADS": n}).stdout for n in "14"}
        self.assertEqual(len(texts), 1)

    def assert_same_dump(self, path, reference, *key):
        got = {tuple(row.get(k) for k in key): row for row in read_csv(path)}
        want = read_csv(reference)
        self.assertEqual(len(got), len(want))
        for row in want:
            found = got[tuple(row.get(k) for k in key)]
            self.assertEqual(sorted(found), sorted(row))
            for column in filter(None, row):
                try:
                    number = float(row[column])
                except ValueError:
                    self.assertEqual(found[column], row[column], column)
                    continue
                if math.isinf(number):
                    self.assertEqual(found[column], "", column)
                else:
                    self.assertAlmostEqual(
                        float(found[column]), number, delta=1e-9 * abs(number), msg=column
                    )

    @needs_shared
    def test_dumps_and_summary_equal_the_reference(self):
        for name in ("dense-gfx90a", "dense-gfx942", "dense-gfx950", "mpi4", "bundle"):
            with self.subTest(name):
                case = SHARED / "cases/roofline" / f"synthetic-{name}"
                shutil.copytree(case / "input", self.folder / name)
                # The copy of a read-only folder is read-only too, for anyone but root.
                for folder, _, _ in os.walk(self.folder / name):
                    os.chmod(folder, 0o700)
                bundle = name == "bundle"
                gpu = json.loads((case / "case.json").read_text())["gpu"]
                report = self.report("roofline", *["-D"][:bundle], name, "--arch", gpu, "--dump")
                stem, expected = self.folder / (name if bundle else "") / name, case / "expected"
                self.assert_same_dump(f"{stem}_EXTRACTED_AGG.csv", expected / "roofline.csv", "KernelName")
                self.assert_same_dump(
                    f"{stem}_EXTRACTED.csv", expected / "roofline_dispatches.csv", "Application", "Index"
                )
                want = json.loads((expected / "summary.json").read_text())
                (got,) = report.tables["roofline_summary"]
                self.assertEqual(round(got["Achieved(%)"], 3), want["average_percent_curved"])
                self.assertEqual(round(got["Linear(%)"], 3), want["average_percent_linear"])


if __name__ == "__main__":
    unittest.main()
