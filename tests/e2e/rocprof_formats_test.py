"""ROCm's profilers save a run in many formats. Each must give the same answers, or say why not."""

import csv
import gzip
import itertools
import json
import random
import shutil
import sqlite3
import subprocess
import unittest
from contextlib import closing

from harness import BINARY, PurlinTest, Report
from rocprof_files import (
    FORMATS_WITH_RANGES,
    V3_FORMATS,
    Kernel,
    Run,
    as_csv,
    as_json,
    with_pc_samples,
    as_pftrace,
    as_rocpd,
    as_v1_database,
    as_v1_json,
    as_v2_csv,
    database_bytes,
    json_process,
    json_text,
    rocpd_tables,
    solver_run,
)

SOLVER_KERNELS = {"sweep(double*, int)": (2, 60_003), "norm(double*)": (2, 9_000)}
ONE_FILE_FORMATS = [as_rocpd, as_json, as_pftrace, as_v1_database, as_v1_json]


def kernels_of(report):
    return {row["Kernel_Name"]: (row["Count"], row["Sum(ns)"]) for row in report.tables["0.1"]}


def long_run(launches=2000):
    return Run(kernels=[Kernel("step", i, 1000 * i, 1000 * i + 700) for i in range(launches)])


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


class FormatTest(PurlinTest):
    def save(self, folder, run, *formats):
        for files in formats:
            for name, content in files(run).items():
                self.write(f"{folder}/{name}", content)
        return folder

    def assert_kernels(self, source, expected):
        report = self.report("analyze", source, "-b", "0")
        self.assertEqual(kernels_of(report), expected)
        self.assertEqual(report.warnings, [])


class SameRun(FormatTest):
    def test_every_format_gives_the_same_kernels_and_timeline(self):
        for files in [*FORMATS_WITH_RANGES, as_v2_csv]:
            with self.subTest(files.__name__):
                source = self.save(files.__name__, solver_run(), files)
                self.assert_kernels(source, SOLVER_KERNELS)
                report = self.report("report", source)
                timeline = report.by("gpu_timeline", "type")
                self.assertAlmostEqual(timeline["computation_time"]["time ms"], 0.069003)
                self.assertAlmostEqual(timeline["exposed_memcpy_time"]["time ms"], 0.05)
                self.assertEqual(report.warnings, [])

    def test_gzipped_files_read_the_same(self):
        for files in ONE_FILE_FORMATS:
            for name, content in files(solver_run()).items():
                with self.subTest(name):
                    packed = self.write(f"{name}.gz", gzip.compress(as_bytes(content)))
                    self.assert_kernels(packed, SOLVER_KERNELS)

    def test_a_run_saved_in_several_formats_counts_once(self):
        mixes = [*itertools.combinations(V3_FORMATS, 2), V3_FORMATS, (as_v1_database, as_v1_json)]
        for mix in mixes:
            name = "-".join(files.__name__ for files in mix)
            with self.subTest(name):
                self.assert_kernels(self.save(name, solver_run(), *mix), SOLVER_KERNELS)
                tree = self.report("report", name).by("range_tree", "Path")
                self.assertEqual(tree["solve > sweep, x"]["Calls"], 2)

    def test_one_cut_line_does_not_let_a_lossy_copy_win(self):
        def run(end_of_long_ones):
            ends = [end_of_long_ones if i % 20 == 4 else 12003 for i in range(60)]
            kernels = [Kernel("k()", i + 1, 10000 * i + 7001, 10000 * i + end) for i, end in enumerate(ends)]
            return Run(kernels=kernels, ranges=[], calls=[], copies=[])

        for name, content in (as_csv(run(19003)) | as_pftrace(run(17001))).items():
            self.write(f"job/{name}", content[:-30] if "kernel_trace" in name else content)
        report = self.report("analyze", "job")
        self.assertEqual(report.tables["0.1"][0]["Sum(ns)"], 59 * 5002 + 3 * 7000)
        self.assertIn("cut short", str(report.warnings))

    def test_a_copy_in_a_folder_of_its_own_counts_once(self):
        self.save("run", solver_run(), as_rocpd)
        self.save("run/converted", solver_run(), as_pftrace)
        self.assert_kernels("run", SOLVER_KERNELS)

    def test_processes_that_share_a_file_all_count(self):
        runs = [solver_run(pid=700), solver_run(pid=701, boot=5_000_000)]
        twice = {name: (2 * count, 2 * total) for name, (count, total) in SOLVER_KERNELS.items()}
        merged = database_bytes(rocpd_tables(runs[0]) | rocpd_tables(runs[1]))
        self.assert_kernels(self.write("db/merged.db", merged), twice)
        self.assert_kernels(self.write("js/a.json", json_text(*map(json_process, runs))), twice)

    def test_json_with_its_keys_sorted_reads_the_same(self):
        text = json_text(json_process(solver_run()), sort_keys=True, indent=1)
        self.assert_kernels(self.write("app_results.json", text), SOLVER_KERNELS)

    def test_samples_that_come_before_their_dispatches_keep_their_kernel(self):
        def backwards(pairs):
            return dict(reversed(pairs))

        document = json.loads(with_pc_samples(solver_run(), [28]))
        (process,) = document["rocprofiler-sdk-tool"]
        process["buffer_records"] = backwards(process["buffer_records"].items())
        for each in (process, backwards(process.items())):
            (row,) = self.report("analyze", self.write("1_results.json", json_text(each)), "-b", 21).tables["21.1"]
            self.assertEqual((row["Kernel_Name"], row["count"]), ("sweep(double*, int)", 1))

    def test_counter_instances_add_up_and_a_second_format_adds_nothing(self):
        counted = Run(kernels=[Kernel("step", 1, 100, 900, {"SQ_WAVES_SAVED": [10, 20, 12]})])
        for mix in ([as_rocpd], [as_json], [as_pftrace], [as_rocpd, as_json, as_pftrace]):
            name = "-".join(files.__name__ for files in mix)
            with self.subTest(name):
                self.save(f"{name}/pmc_1", counted, *mix)
                self.save(name, Run(pid=9, kernels=[Kernel("step", 1, 5000, 5300)]), as_rocpd)
                report = self.report("analyze", name, "-b", "0", "7.1", "-n", "per_kernel")
                self.assertEqual(kernels_of(report), {"step": (1, 300)})
                self.assertEqual(report.by("7.1", "Metric")["Saved Wavefronts"]["Avg"], 42)


class Databases(FormatTest):
    def test_a_files_views_never_run(self):
        tables = rocpd_tables(solver_run())
        del tables["rocpd_region_700"]
        endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT * FROM n"
        views = ["kernels", "rocpd_kernel_dispatch", "rocpd_region_700"]
        script = "".join(f"CREATE VIEW {name} AS {endless};" for name in views)
        self.assert_kernels(self.write("a.db", database_bytes(tables, script)), SOLVER_KERNELS)

    def test_the_log_of_a_killed_writer_is_read_and_left_alone(self):
        live = self.write("live/app_results.db", as_rocpd(solver_run())["app_results.db"])
        with closing(sqlite3.connect(live)) as database:
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("UPDATE rocpd_kernel_dispatch_700 SET end = start + 5")
            database.commit()
            killed = shutil.copytree(live.parent, self.folder / "killed")
        before = {path: path.read_bytes() for path in killed.iterdir()}
        self.assert_kernels(killed, dict.fromkeys(SOLVER_KERNELS, (2, 10)))
        self.assertEqual({path: path.read_bytes() for path in killed.iterdir()}, before)

    def test_a_damaged_page_costs_only_its_rows(self):
        data = bytearray(as_rocpd(long_run())["app_results.db"])
        data[-8 * 4096 : -7 * 4096] = bytes(4096)
        report = self.report("analyze", self.write("app_results.db", bytes(data)), "-b", "0")
        count, total = kernels_of(report)["step"]
        self.assertTrue(1850 < count < 2000, count)
        self.assertEqual(total, 700 * count)
        self.assertRegex(report.warnings[0], "app_results.db.*damaged")

    def test_another_programs_database_is_refused_by_name(self):
        other = self.write("notes.db", database_bytes({"notes": ("text", [["hello"]])}))
        self.assert_refused(["analyze", other], "notes.db")


class Damage(FormatTest):
    def test_a_cut_file_keeps_its_start_and_warns(self):
        for files in ONE_FILE_FORMATS:
            ((name, content),) = files(long_run()).items()
            whole = as_bytes(content)
            for path, data in ((name, whole), (name + ".gz", gzip.compress(whole))):
                with self.subTest(path):
                    cut = self.write(path, data[: len(data) * 9 // 10 + 1])
                    report = self.report("analyze", cut, "-b", "0")
                    count, total = kernels_of(report)["step"]
                    self.assertTrue(1000 < count < 2000, count)
                    self.assertEqual(total, 700 * count)
                    self.assertIn(path, report.warnings[0])

    def test_a_failure_of_the_machine_is_not_taken_for_damage(self):
        self.save("job/rank_0", solver_run(), as_rocpd)
        self.write("job/rank_1/app_results.db.gz", gzip.compress(as_rocpd(solver_run())["app_results.db"]))
        done = self.purlin("analyze", "job", status=2, env={"TMPDIR": str(self.folder / "absent")})
        self.assertRegex(done.stderr, "rank_1/app_results.db.gz.*TMPDIR")

    def test_a_damaged_rank_costs_no_other(self):
        self.save("job/rank_0", solver_run(), as_rocpd)
        self.write("job/rank_1/app_results.db", as_rocpd(solver_run())["app_results.db"][:300])
        report = self.report("analyze", "job", "-b", "0")
        self.assertEqual(kernels_of(report), SOLVER_KERNELS)
        self.assertIn("rank_1/app_results.db", " ".join(report.warnings))

    def test_a_launch_of_an_unknown_kernel_is_counted_as_set_aside(self):
        process = json_process(solver_run())
        process["buffer_records"]["kernel_dispatch"][0]["dispatch_info"]["kernel_id"] = 999
        report = self.report("analyze", self.write("a.json", json_text(process)), "-b", "0")
        self.assertEqual(kernels_of(report)["sweep(double*, int)"], (1, 30_002))
        self.assertEqual(report.warnings, ["a.json: 1 malformed record was set aside"])

    def test_a_run_without_kernels_is_refused_by_name(self):
        empty = self.write("idle_results.json", json_text(json_process(Run())))
        self.assert_refused(["analyze", empty], "idle_results.json")

    def test_changed_bytes_give_a_report_or_an_error(self):
        rng = random.Random(4)
        for files in ONE_FILE_FORMATS:
            ((name, content),) = files(solver_run()).items()
            whole = as_bytes(content)
            used = [at for at, byte in enumerate(whole) if byte]
            for attempt in range(12):
                data = bytearray(whole)
                for at in rng.sample(used, 6):
                    data[at] = rng.randrange(256)
                command = [BINARY, "report", self.write(name, bytes(data)), "--output-format=json"]
                done = subprocess.run(command, capture_output=True, timeout=60, check=False)
                with self.subTest(name=name, attempt=attempt):
                    self.assertIn(done.returncode, (0, 2), done.stderr)
                    if done.returncode == 0:
                        self.assertIn("gpu_timeline", Report(done.stdout).tables)
                    else:
                        self.assertIn(name.encode(), done.stderr)


class ActivityCsv(FormatTest):
    def test_labels_with_unescaped_quotes_are_recovered(self):
        self.save("run", solver_run(), as_csv)
        markers = self.folder / "run/app_marker_api_trace.csv"
        markers.write_text(markers.read_text().replace("sweep, x", 'copy "a", "b"'))
        ranges = self.report("report", "run").by("ranges", "Range")
        self.assertEqual(ranges['copy "a", "b"']["Sum(ns)"], 60_003)

    def test_files_saved_by_a_spreadsheet_read_the_same_and_an_empty_one_warns(self):
        expected = self.report("report", self.save("run", solver_run(), as_csv)).tables
        for name, text in as_csv(solver_run()).items():
            rows = "".join(";".join(row) + "\r\n" for row in csv.reader(text.splitlines()))
            self.write(f"saved/{name}", f"Run 7\r\n{rows};;;\r\n".encode("utf-16"))
        saved = self.report("report", "saved")
        self.assertEqual((saved.tables, saved.warnings), (expected, []))
        self.write("saved/app_marker_api_trace.csv", "")
        self.assertIn("app_marker_api_trace.csv", self.report("report", "saved").warnings[0])

    def test_a_cut_or_malformed_line_costs_only_itself(self):
        self.save("run", solver_run(), as_csv)
        calls = self.folder / "run/app_hip_api_trace.csv"
        lines = calls.read_text().splitlines()
        calls.write_text("\n".join([*lines[:2], "no call", *lines[2:]])[:-9])
        report = self.report("report", "run")
        self.assertEqual(report.by("ranges", "Range")["sweep, x"]["Count"], 2)
        warnings = " ".join(report.warnings)
        for word in ("app_hip_api_trace.csv", "line 3", "cut short"):
            self.assertIn(word, warnings)


if __name__ == "__main__":
    unittest.main()
