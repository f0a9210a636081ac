"""purlin analyze on small workloads whose answers are worked out by hand."""

import csv
import math
import random
import sqlite3
import unittest

from harness import SHARED, PurlinTest, needs_shared
from rocprof_files import solver_run, with_pc_samples
from workloads import counters_of, dense_launches, launch, long, metric_cells, wide, write_workload

PANEL = """Panel Config:
  id: 4000
  title: Site checks
  data source:
  - metric_table:
      id: 4001
      title: Scalar work
      header: {metric: Metric, avg: Avg, max: Max, unit: Unit}
      metric:
        Hits:
          avg: %s
          max: MAX(TCC_HIT_sum / $denom)
          unit: (Hits + $normUnit)
"""


def hits(hit, miss, **more):
    return {"TCC_HIT_sum": hit, "TCC_MISS_sum": miss, "SQ_WAVES": 10, "GRBM_GUI_ACTIVE": 800} | more


LAUNCHES = [
    launch(0, "gemm<1, 2>", 4000, hits(90, 10)),
    launch(1, "copy", 1000, hits(0, 100), gpu=3),
    launch(2, "gemm<1, 2>", 6000, hits(150, 150)),
    launch(3, "copy", 1000, hits(25, 75), gpu=3),
]


class AnalyzeTest(PurlinTest):
    def setUp(self):
        super().setUp()
        write_workload(self, "job", LAUNCHES)

    def row(self, name, *args):
        tables = self.report("analyze", *args).tables
        (row,) = [r for id, rows in tables.items() for r in rows if id[0].isdigit() and r.get("Name") == name]
        return row

    def hit_rate(self, *args):
        return self.row("sol.l2_hit_rate", *args)["Avg"]

    def test_filters(self):
        for flags, want in {
            "-k 0": 60,
            "-k gemm": 60,
            "-k c*y": 12.5,
            "-k 0 1": 100 * 265 / 600,
            "-d 0": 90,
            "-d 2-3": 43.75,
            "-d >2": 25,
            "-d [01]": 45,
            "--dispatch=[01]": 45,
            "--gpu-id 3": 12.5,
            "-k 0 -d 2": 50,
        }.items():
            self.assertEqual(self.hit_rate("job", *flags.split()), want, flags)
        kernels = self.report("analyze", "job", "-k", 1).tables["0.1"]
        self.assertEqual([kernel["Selected"] for kernel in kernels], ["", "*"])
        for flags in (["-k", 7], ["-k", "absent"], ["-d", 9], ["--gpu-id", 5], ["-b", "99"]):
            self.assert_refused(["analyze", "job", *flags], str(flags[1]) if flags[0] != "--gpu-id" else "2-3")

    def test_normalisations(self):
        for unit, want in dict(per_kernel=265 / 4, per_wave=265 / 40, per_cycle=265 / 400, per_second=265 / 12e-6).items():
            row = self.row("l2.l2_hits", "job", "-n", unit)
            self.assertAlmostEqual(row["Avg"] / want, 1, msg=unit)
            self.assertTrue(row["Unit"].endswith(unit.replace("_", " ")))

    def test_long_files_give_the_same_metrics(self):
        write_workload(self, "long", LAUNCHES, long)
        self.assertEqual(*(metric_cells(self.report("analyze", name)) for name in ("job", "long")))

    def test_a_contradiction_in_sysinfo_names_its_correction(self):
        write_workload(self, "wrong", LAUNCHES, num_xcd=1)
        (warning,) = self.report("analyze", "wrong").warnings
        self.assertIn("--specs-correction num_xcd:8", warning)
        mended = self.report("analyze", "wrong", "--specs-correction", "num_xcd:8")
        self.assertEqual(mended.warnings, [])
        self.assertEqual(metric_cells(mended), metric_cells(self.report("analyze", "job")))

    def test_explain_and_definitions(self):
        report = self.report("analyze", "job", "--explain", "l2_hit_rate")
        self.assertIn("SUM(TCC_HIT_sum)", report.by("explain", "Topic")["Avg"]["Text"])
        counter = report.by("explain_counters", "Counter")["TCC_HIT_sum"]
        self.assertEqual((counter["Pass"], counter["Sum"]), ("pmc_perf.csv", 265))
        row = self.report("analyze", "job", "--definitions").by("definitions", "Metric_ID")["2.1.20"]
        self.assertEqual(row["Formula"], "100 * SUM(TCC_HIT_sum) / SUM(TCC_HIT_sum + TCC_MISS_sum)")
        self.assertIn("look-ups", row["Description"])

    def test_histogram_has_the_chosen_launches(self):
        bins = self.report("analyze", "job", "--histogram", "-d", 2).tables["duration_histogram"]
        self.assertEqual([(row["From(ns)"], row["To(ns)"], row["Count"], row["Sum(ns)"]) for row in bins], [(6000, 6001, 1, 6000)])

    def test_panels_are_evaluated_and_never_executed(self):
        self.write("panels/4000_site.yaml", PANEL % "SUM(TCC_HIT_sum) / SUM($denom)")
        command = ["analyze", "job", "--config-dir", "panels"]
        (row,) = self.report(*command).tables["40.1"]
        self.assertEqual((row["Avg"], row["Max"], row["Unit"]), (66.25, 150, "Hits per kernel"))
        self.write("panels/4000_site.yaml", (PANEL % "SUM(TCC_HITZ)").replace("\n", "\r").encode("utf-16"))
        self.assertRegex(self.report(*command).warnings[0], "4000_site.yaml:11.*TCC_HITZ")
        for formula in ("__import__('os').system('touch ran')", "(" * 5000 + "1" + ")" * 5000):
            self.write("panels/4000_site.yaml", PANEL % formula)
            self.assert_refused(command, "4000_site.yaml:11")
        self.assertFalse((self.folder / "ran").exists())

    def test_comparison_goes_by_name_and_leads_with_new_hardware(self):
        write_workload(self, "a", [launch(0, "naive", 9000, hits(50, 50, SQ_INSTS_MFMA=0, SQ_INSTS_LDS=0))])
        tuned = [launch(0, "other", 10, hits(1, 1)), launch(1, "tuned", 900, hits(75, 25, SQ_INSTS_MFMA=9, SQ_INSTS_LDS=9))]
        write_workload(self, "b", tuned, gpu_arch="gfx90a", gpu_model="MI250X")
        report = self.report("analyze", "-p", "a", "-k", "naive", "-p", "b", "-k", "tuned")
        row = report.by("2.1", "Metric")["L2 Cache Hit Rate"]
        self.assertEqual((row["Avg"], row["Avg #2"], row["Change(%)"], row["Abs Diff"]), (50, 75, 50, 25))
        self.assertIn("MFMA) and LDS", report.by("differences_summary", "Topic")["Hardware"]["Text"])

    def test_the_outline_of_a_source_never_reaches_the_user(self):
        self.assertNotIn("outline", self.report("analyze", "job", "job").tables)
        self.assertEqual(self.report("analyze", "job", "--side-by-side").tables, self.report("analyze", "job").tables)

    def test_odd_panels_are_refused_or_shown(self):
        panel = "Panel Config: {id: 400, data source: [metric_table: {id: 401, cli_style: %s, header: %s, metric: %s}]}"
        command = ["analyze", "job", "--config-dir", "panels"]
        self.write("panels/a.yaml", panel % ("Roofline", "{metric: Metric, tips: Tips}", "{Note: {tips: none}}"))
        self.assert_refused(command, "a.yaml:1", "header")
        for style in ("Roofline", "mem_chart"):
            for rows in ("{}", "{x flops: {unit: none}}"):
                self.write("panels/a.yaml", panel % (style, "{metric: Metric, unit: Unit}", rows))
                for flags in (["-b", 4, "--sort", "dispatches"], ["--explain", 4], ["--definitions", "-p", "job"]):
                    self.purlin(*command, *flags)

    def test_sources_with_several_models_pair_by_model(self):
        write_workload(self, "mixed/0", [launch(0, "k", 9, hits(1, 3))], gpu_arch="gfx90a", gpu_model="MI250X")
        write_workload(self, "mixed/1", [launch(0, "k", 9, hits(3, 1))])
        report = self.report("analyze", "job", "mixed", "-b", 2)
        for model, want in dict(MI300X=(100 * 265 / 600, 75), MI250X=(None, 25)).items():
            row = report.by(f"2.1@{model}", "Name")["sol.l2_hit_rate"]
            self.assertEqual((row["Avg"], row["Avg #2"]), want)
        self.assertEqual(report.by("differences", "Name")["sol.l2_hit_rate"]["Value #2"], 75)
        self.assertRegex(report.warnings[0] + report.warnings[-1], "MI250X.*--rank")

    def test_a_small_percentage_is_a_small_difference(self):
        for name, (hit, miss) in dict(a=(1, 10**6), b=(10, 10**6)).items():
            write_workload(self, name, [launch(0, "k", 9, hits(hit, miss))])
        names = [row["Name"] for row in self.report("analyze", "a", "b").tables["differences"]]
        self.assertLess(names.index("l2.l2_hits"), names.index("sol.l2_hit_rate"))

    def test_only_a_rank_of_the_same_job_lends_its_gpu(self):
        for known, bare in (("ranks/0", "ranks/1"), ("jobs/a", "jobs/b")):
            write_workload(self, known, [launch(0, "k", 9, hits(1, 0))])
            self.write(f"{bare}/pmc_perf.csv", wide([launch(0, "k", 9, hits(0, 1))]))
        self.assertEqual((self.hit_rate("ranks"), self.hit_rate("-D", "jobs")), (50, 100))
        self.assertRegex(self.report("analyze", "-D", "jobs").warnings[0], "no metrics.*b: .*--arch")

    def test_flags_that_miss_the_files_give_a_warning(self):
        self.assertIn("describe an MI300X", self.report("analyze", "job", "--arch", "MI325X").warnings[0])
        self.assertEqual(self.report("analyze", "job", "--arch", "MI300X").warnings, [])
        self.assertIn("--gpu-id 99", self.report("analyze", "job", "--gpu-id", 3, 99).warnings[0])

    def test_a_rank_without_timing_is_named_and_lowers_no_mean(self):
        timed = wide(LAUNCHES)
        untimed = "".join(",".join(row[:-6] + row[-4:]) + "\n" for row in (line.split(",") for line in timed.splitlines()))
        for name, text in {"both/0": timed, "both/1": timed, "half/0": timed, "half/1": untimed}.items():
            write_workload(self, name, LAUNCHES)
            self.write(f"{name}/pmc_perf.csv", text)
        report = self.report("analyze", "half")
        self.assertEqual(report.warnings, ["no timing for rank 1, so times cover 1 of 2 ranks"])
        self.assertEqual(report.by("0.1", "Kernel_Name")["copy"]["Mean(ns)"], 1000)
        self.assertIsNone(self.row("runtime.kernel_time", "half", "--rank", 1)["Avg"])
        self.assertIn("+0.0% a launch", self.report("analyze", "both", "half").tables["differences_summary"][0]["Text"])
        compared = self.report("compare", "both", "half")
        self.assertEqual({row["Change(%)"] for row in compared.tables["changes"]}, {0})

    def test_a_name_that_would_explode_stays_mangled(self):
        def doubling(times):
            return "_Z1f1A1BIS_S_E" + "".join(f"S0_IS{d}_S{d}_E" for d in "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:times])

        write_workload(self, "names", [launch(0, doubling(8), 9, {"X": 1}), launch(1, doubling(35), 8, {"X": 1})])
        small, huge = self.report("analyze", "names", "--kernel-verbose", 1).tables["0.1"]
        self.assertEqual((small["Kernel_Name"], huge["Kernel_Name"]), ("f(A" + ", B" * 9 + ")", doubling(35)))

    def test_drawings_fit_120_columns(self):
        for arch in ("gfx942", "gfx1151"):
            launches = dense_launches(random.Random(2), counters_of(self, arch), 4)
            folder = write_workload(self, arch, launches, gpu_arch=arch)
            text = self.purlin("analyze", folder, "--histogram", env={"COLUMNS": "120"}).stdout
            self.assertLessEqual(max(map(len, text.splitlines())), 120)
            self.assertIn("┌", text)
            self.assertNotIn("┌", self.purlin("analyze", folder, "--view", "table").stdout)

    def test_database_and_csv_hold_several_workloads(self):
        write_workload(self, "other", LAUNCHES[:1])
        for form in ("db", "csv"):
            self.purlin("analyze", "job", "other", "-b", 2, "--output-format", form, "--output-name", "out")
        database = sqlite3.connect(self.folder / "out.db")
        self.addCleanup(database.close)
        query = """SELECT workload_id, kernel_name, value FROM compute_kernel_metric_view
                   WHERE metric_id = '2.1.20' AND value_name = 'Avg' ORDER BY 1, 2"""
        want = [(1, "copy", 12.5), (1, "gemm<1, 2>", 60), (2, "gemm<1, 2>", 90)]
        self.assertEqual(database.execute(query).fetchall(), want)
        with open(self.folder / "out/kernel.csv", newline="", encoding="utf-8") as file:
            self.assertEqual(sorted(row["dispatch_count"] for row in csv.DictReader(file)), ["1", "2", "2"])

    @needs_shared
    def test_csv_views_have_the_heads_of_the_reference(self):
        case = SHARED / "cases/counters"
        self.purlin("analyze", case / "mi300x-torch/input", "--output-format", "csv", "--output-name", "out")
        for view in (case / "mi300x-torch-export/expected/views").glob("*.csv"):
            heads = [path.read_text().splitlines()[0] for path in (view, self.folder / "out" / view.name)]
            self.assertEqual(*heads)

    def test_spread_names_the_ranks(self):
        for rank in range(3):
            write_workload(self, f"ranks/{rank}", LAUNCHES[rank : rank + 1])
        row = self.row("sol.l2_hit_rate", "ranks")
        self.assertEqual([row[head] for head in ("Rank Min", "Min At", "Rank Max", "Max At")], [0, 1, 90, 0])
        each = self.report("analyze", "ranks", "--explain", "sol.l2_hit_rate").tables["explain_ranks"]
        self.assertEqual([(row["Rank"], row["Value"]) for row in each[:2]], [(0, 90), (1, 0)])

    def test_a_workload_split_into_ranks_in_any_order_gives_the_same_metrics(self):
        for seed, arch in enumerate(("gfx90a", "gfx942", "gfx950", "gfx1151")):
            with self.subTest(arch):
                chance = random.Random(seed)
                launches = dense_launches(chance, counters_of(self, arch), 30)
                system = dict(gpu_arch=arch, total_l2_chan=32)
                flags = ["-n", chance.choice(("per_kernel", "per_wave", "per_cycle", "per_second"))]
                whole = self.report("analyze", write_workload(self, f"whole{seed}", launches, **system), *flags)
                chance.shuffle(launches)
                cuts = [0, *sorted(chance.sample(range(1, 30), chance.randint(1, 6))), 30]
                for rank, (first, last) in enumerate(zip(cuts, cuts[1:])):
                    shape = chance.choice((wide, long))
                    write_workload(self, f"split{seed}/{rank}", launches[first:last], shape, **system)
                want, got = metric_cells(whole), metric_cells(self.report("analyze", f"split{seed}", *flags))
                self.assertEqual(got.keys(), want.keys())
                self.assertGreater(sum(value is not None for value in want.values()), 190)
                for cell, value in want.items():
                    same = got[cell] == value or math.isclose(got[cell], value, rel_tol=1e-9)
                    self.assertTrue(same, (cell, got[cell], value))

    def test_quartiles_over_many_ranks_are_exact(self):
        chance = random.Random(4)
        rates = [chance.randrange(1, 1000) for _ in range(40001)]
        launches = [launch(i, "k", 9, {"TCC_HIT[0]": n, "TCC_MISS[0]": 1000 - n}) for i, n in enumerate(rates)]
        for rank in range(3):
            write_workload(self, f"ranks/{rank}", launches[rank::3])
        row = self.report("analyze", "ranks", "-b", 18).tables["18.2"][0]
        for head, rate in zip(("Min", "Q1", "Median", "Q3", "Max"), sorted(rates)[::10000]):
            self.assertAlmostEqual(row[head], rate / 10, msg=head)

    def test_multiplexed_sets_fill_one_another(self):
        sets = [{"TCC_HIT_sum": 30}, {"TCC_MISS_sum": 10}, {"TCC_HIT_sum": 10}, {"TCC_MISS_sum": 10}]
        write_workload(self, "turns", [launch(i, "k", 100, counters) for i, counters in enumerate(sets)], long)
        self.write("turns/profiling_config.yaml", "format_rocprof_output: rocpd\niteration_multiplexing: kernel\n")
        row = self.row("l2.l2_hit_rate", "turns")
        self.assertEqual((row["Min"], row["Max"]), (50, 75))

    def test_a_side_file_names_its_level_counter(self):
        self.write("job/SQ_LEVEL_WAVES.csv", wide([(fields, {"SQ_ACCUM_PREV_HIRES": 700}) for fields, _ in LAUNCHES]))
        self.assertEqual(self.row("sol.wavefront_occupancy", "job")["Avg"], 7)

    def test_operators_list_and_pick_kernels(self):
        heads = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,GUID,Start_Timestamp,End_Timestamp"
        calls = {7: "net/aten::mm:#1@net.py:5/#1@net.py:9", 8: "net/aten::copy_:#1@net.py:5/#1@net.py:10"}
        markers = [f"MARKER_CORE_RANGE_API,{call},1,1,{id},g,10,90" for id, call in calls.items()]
        head, *rows = long([(fields, {"SQ_WAVES": 1}) for fields, _ in LAUNCHES[:2]]).splitlines()
        counted = [f"GUID,Correlation_Id,{head}", *(f"g,{id},{row}" for id, row in zip(calls, rows)), ""]
        self.write("job/ml_api_trace_pmc_perf_0_marker_api_trace.csv", "\n".join([heads, *markers, ""]))
        self.write("job/ml_api_trace_pmc_perf_0_counter_collection.csv", "\n".join(counted))
        listed = self.report("analyze", "job", "--list-torch-operators").by("operators", "Operator")
        self.assertEqual((listed["net"]["Dispatches"], listed["net/aten::mm"]["Total_GPU"]), (2, 0.004))
        self.assertEqual(self.hit_rate("job", "--torch-operator", "*copy*"), 12.5)
        markers[0] = markers[0].replace("net/", "net/" * 5000, 1)
        self.write("job/ml_api_trace_pmc_perf_0_marker_api_trace.csv", "\n".join([heads, *markers, ""]))
        deep = self.report("analyze", "job", "--list-torch-operators")
        self.assertEqual(len(deep.tables["operators"]), 101)
        self.assertIn("100 deep", deep.warnings[0])

    def test_pc_samples_are_counted_and_saved_by_kernel(self):
        self.write("sampled/ps_file_results.json", with_pc_samples(solver_run(), [28, 32, 28]))
        rows = self.report("analyze", "sampled", "-b", 21).tables["21.1"]
        self.assertEqual([(row["offset"], row["count"]) for row in rows], [("0x1c", 2), ("0x20", 1)])
        self.purlin("analyze", "sampled", "--output-format", "csv", "--output-name", "out")
        (file,) = (self.folder / "out/per_kernel_pc_sampling").iterdir()
        self.assertIn("WAITCNT", file.read_text())
        self.purlin("analyze", "sampled", "--output-format", "db", "--output-name", "out")
        database = sqlite3.connect(self.folder / "out.db")
        self.addCleanup(database.close)
        schema_2 = """SELECT code_object_id, code_object_offset, comment, total_count, text, count
                      FROM compute_code_object_store JOIN compute_instruction_line USING (code_object_uuid)
                      JOIN compute_pc_sample_state USING (instruction_uuid)
                      JOIN compute_pc_sample_stall_reason USING (pc_sample_state_uuid)
                      JOIN compute_pc_sample_stall_reason_type USING (pc_sample_stall_reason_type_uuid) ORDER BY 2"""
        want = [(1, 28, "a.hip:3", 2, "WAITCNT", 2), (1, 32, "a.hip:3", 1, "WAITCNT", 1)]
        self.assertEqual(database.execute(schema_2).fetchall(), want)
        view = 'SELECT "offset", count FROM compute_pc_sampling_view ORDER BY 1'
        self.assertEqual(database.execute(view).fetchall(), [(28, 2), (32, 1)])

    def test_threads_change_no_digit(self):
        chance = random.Random(5)
        launches = [launch(i, f"k{i % 7}", chance.randrange(1, 10**6), hits(chance.random(), i)) for i in range(5000)]
        for shape in (wide, long):
            command = ["analyze", write_workload(self, shape.__name__, launches, shape), "--output-format", "json"]
            self.assertEqual(len({self.purlin(*command, env={"PURLIN_THREADS": n}).stdout for n in "15"}), 1)


if __name__ == "__main__":
    unittest.main()
