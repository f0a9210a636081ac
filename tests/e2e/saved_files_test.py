"""Files that went through a spreadsheet or through Windows, in ways that change their values or their names."""

import json
import re
import unittest

import rocprof_files as rocprof
from analyze_test import LAUNCHES, PANEL
from csv_inputs_test import rewrite
from harness import PurlinTest
from workloads import SYSTEM, as_csv, launch, long, native, wide, write_workload

ROUNDED = "timestamps were rounded"
WORKBOOK = b"PK\3\4" + bytes(60)


def rounded(text):
    """As Excel saves numbers of 12 digits or more."""
    return re.sub(r"\b\d{12,}\b", lambda number: f"{int(number[0]):.5E}", text)


class SavedProfilesTest(PurlinTest):
    def write_all(self, files):
        for name, content in files.items():
            self.write(f"job/{name}", content)

    def counters(self):
        query = "SELECT counter, sum(value) AS total FROM counters GROUP BY 1"
        report = self.report("sql", "job", "--query", query)
        rows = next(iter(report.tables.values()))
        return {row["counter"]: row["total"] for row in rows}, report.warnings

    def test_rounded_times_of_native_counters_are_not_taken_for_durations(self):
        launches = [launch(0, "k", 6 * 10**9, {"TCC_HIT_sum": 8})]
        self.write_all({name: rounded(text) for name, text in native(launches).items()})
        report = self.report("analyze", "job", "-b", 0)
        self.assertEqual([(row["Count"], row["Sum(ns)"]) for row in report.tables["0.1"]], [(1, 0)])
        self.assertIn(ROUNDED, report.warnings[0])
        self.assertEqual(self.counters()[0], {"TCC_HIT_sum": 8})

    def test_a_bad_cell_of_a_native_launch_is_reported_with_its_own_file(self):
        files = native(LAUNCHES)
        name = "dispatch_pmc_perf_0_700.csv"
        self.write_all(files | {name: files[name].replace("1048576", "#REF!", 1)})
        self.assertIn(f"line 2): in {name}", self.report("analyze", "job", "-b", 0).warnings[0])
        (self.folder / "job" / name).unlink()
        self.assert_refused(["analyze", "job"], f"{name} is missing")

    def test_operators_come_from_a_pass_whose_times_were_not_rounded(self):
        write_workload(self, "job", LAUNCHES, long)
        heads = "Domain,Function,Correlation_Id,Start_Timestamp,End_Timestamp"
        markers = f"{heads}\nMARKER,aten::mm:#1@net.py:5,7,10,90\n"
        launches = f"Correlation_Id,Kernel_Name,Start_Timestamp,End_Timestamp\n7,k,{10**15},{10**15 + 4000}\n"

        def write_pass(number, change):
            self.write(f"job/ml_api_trace_pmc_perf_{number}_marker_api_trace.csv", markers)
            self.write(f"job/ml_api_trace_pmc_perf_{number}_counter_collection.csv", change(launches))

        command = ["analyze", "job", "--list-torch-operators"]
        write_pass(0, str)
        want = self.report(*command).tables
        write_pass(0, rounded)
        self.assert_refused(command, "pmc_perf_0_counter_collection.csv", ROUNDED)
        write_pass(1, str)
        got = self.report(*command).tables
        self.assertEqual({id: got[id] for id in want}, want)

    def test_rounded_calls_ranges_and_copies_are_left_out_with_a_warning(self):
        files = rocprof.as_csv(rocprof.solver_run())
        for name in ("app_hip_api_trace.csv", "app_marker_api_trace.csv", "app_memory_copy_trace.csv"):
            self.write_all(files | {name: rounded(files[name])})
            self.assertRegex(str(self.report("report", "job").warnings), f"{name}.*line 2.*{ROUNDED}")

    def test_a_copy_of_a_file_of_calls_ranges_or_copies_counts_once(self):
        files = rocprof.as_csv(rocprof.solver_run())
        self.write_all(files)
        want = self.report("report", "job").tables
        for ending in (" - Copy.csv", " (1).csv", ".csv.bak"):
            self.write_all({name.replace(".csv", ending): rewrite(text, delimiter=";") for name, text in files.items()})
        self.write("job/~$app_kernel_trace.csv", b"\3ada")
        got = self.report("report", "job")
        self.assertEqual((got.warnings, got.tables), ([], want))

    def test_text_that_is_named_like_a_workbook_is_read(self):
        text = rocprof.as_csv(rocprof.solver_run())["app_kernel_trace.csv"]
        want = self.report("analyze", self.write("a.csv", text)).tables["0.1"]
        self.assertEqual(self.report("analyze", self.write("b.xls", text)).tables["0.1"], want)

    def test_a_workbook_in_place_of_a_csv_file_is_named(self):
        files = rocprof.as_csv(rocprof.solver_run())
        self.write_all(files | {"app_marker_api_trace.xlsx": WORKBOOK})
        self.assertEqual(self.report("report", "job").warnings, [])
        (self.folder / "job/app_marker_api_trace.csv").unlink()
        self.assertRegex(self.report("report", "job").warnings[0], "app_marker_api_trace.xlsx.*save it as CSV")
        self.write("job/app_counter_collection.XLSX", WORKBOOK)
        self.assert_refused(["roofline", "job"], "no hardware counters", "app_counter_collection.XLSX")
        self.assert_refused(["analyze", self.write("mine.ods", WORKBOOK)], "mine.ods", "save it as CSV")

    def test_a_derived_counter_need_not_have_a_value_in_the_first_row(self):
        for first in ("", "NaN", "#DIV/0!"):
            launches = [launch(i, "k", 5, {"SQ_WAVES": 1, "L2CacheHit": hit}) for i, hit in enumerate((first, 62.5))]
            self.write("job/pmc_perf.csv", wide(launches))
            self.assertEqual(self.counters()[0], {"SQ_WAVES": 2, "L2CacheHit": 62.5})

    def test_decimal_commas_in_quotes_between_commas(self):
        launches = [launch(i, "k", 5, {"TCC_HIT_sum": value}) for i, value in enumerate(("1,125", "0,5"))]
        self.write("job/pmc_perf.csv", wide(launches))
        self.assertEqual(self.counters(), ({"TCC_HIT_sum": 1.625}, []))

    def test_a_row_of_units_below_the_header_of_sysinfo(self):
        write_workload(self, "job", LAUNCHES)
        want = self.report("analyze", "job").tables
        units = ["MHz" if name.endswith("clk") else "" for name in SYSTEM]
        self.write("job/sysinfo.csv", as_csv([SYSTEM, units, SYSTEM.values()]))
        self.assertEqual(self.report("analyze", "job").tables, want)

    def test_when_no_row_is_of_use_the_error_says_so(self):
        self.write("job/pmc_perf.csv", wide(LAUNCHES).replace("1048576", "#REF!"))
        self.assert_refused(["analyze", "job"], "pmc_perf.csv: 4 malformed lines", "line 2")

    def test_a_mistake_in_a_panel_from_windows_has_the_same_line(self):
        write_workload(self, "job", LAUNCHES)
        text = "# ours\n" * 30 + PANEL % "SUM(TCC_HITZ)"
        self.write("panels/4000_site.yaml", "\ufeff" + text.replace("\n", "\r\n"))
        self.assertIn("4000_site.yaml:41", self.report("analyze", "job", "--config-dir", "panels").warnings[0])


class SavedShapesTest(PurlinTest):
    def test_a_column_that_is_there_twice_must_agree(self):
        command = ["simulate", "s.csv", "--gpu", "H100"]
        self.write("s.csv", "m,n,k,note,note,K\n64,64,64,a,b,64\n")
        self.purlin(*command)
        self.write("s.csv", "m,n,k,measured_us,Measured us\n64,64,64,5,9\n")
        self.assert_refused(command, "s.csv: line 2: columns 4 and 5 are both called measured_us")

    def test_a_time_that_may_be_a_fraction_or_a_thousand_is_refused_as_such(self):
        self.write("s.csv", "m;n;k;measured_us\n64;64;64;12.345\n")
        self.assert_refused(["simulate", "s.csv", "--gpu", "H100"], "line 2", "'12.345'", "a fraction or a thousand")

    def test_a_workbook_is_named_as_the_cause(self):
        self.assert_refused(["simulate", "--shapes", self.write("s.xlsx", WORKBOOK)], "s.xlsx", "save the sheet as CSV")

    def test_the_keys_of_a_gpu_file_may_have_any_case(self):
        def simulate(change):
            gpu = {"name": "MI300X", "mem_bw_gbps": 100, "max_achievable_tflops": {"matrix_bf16": 3}}
            path = self.write("gpu.json", change(json.dumps(gpu)))
            return self.report("simulate", "--M", 512, "--N", 512, "--K", 512, "--gpu_arch_json_path", path).tables

        self.assertEqual(simulate(str.upper), simulate(str))


if __name__ == "__main__":
    unittest.main()
