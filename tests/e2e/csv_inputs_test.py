"""The CSV readers on files as they really come: saved again, damaged, or past a limit."""

import csv
import gzip
import io
import itertools
import random
import re
import resource
import subprocess
import unittest

from harness import BINARY, PurlinTest
from workloads import LAUNCH_HEADS, as_csv, launch, long, wide, write_workload

VALUES = [0, 7, 1234, 99999999, 10**8, 2**32 - 2, 2**32 - 1, 10**15 + 1, 2**60, 0.5, 1234.25]
LAUNCHES = [
    launch(i, f'f<{i % 2}, "é">(a; b)', 1000 + i, {"TCC_HIT_sum": value, "TCC_MISS_sum": 3})
    for i, value in enumerate(VALUES)
]


def rewrite(text, change=lambda field: field, **dialect):
    out = io.StringIO()
    rows = [[change(field) for field in row] for row in csv.reader(io.StringIO(text))]
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return out.getvalue()


def numbers(spell):
    def change(field):
        return spell(float(field) if "." in field else int(field)) if re.fullmatch(r"[\d.]+", field) else field

    return change


def with_head(change):
    return lambda text: change(text[: text.index("\n")]) + text[text.index("\n") :]


SWAP_MARKS = str.maketrans(",.", ".,")
SAVED_AGAIN = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last break": lambda text: text[:-1],
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16, big end": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "all quoted": lambda text: rewrite(text, quoting=csv.QUOTE_ALL),
    "tabs": lambda text: rewrite(text, delimiter="\t"),
    "decimal commas": lambda text: rewrite(text, numbers(lambda n: str(n).replace(".", ",")), delimiter=";"),
    "thousands": lambda text: rewrite(text, numbers(lambda n: f"{n:,}")),
    "thousands and tabs": lambda text: rewrite(text, numbers(lambda n: f"{n:,}"), delimiter="\t"),
    "thousands as points": lambda text: rewrite(text, numbers(lambda n: f"{n:,}".translate(SWAP_MARKS)), delimiter=";"),
    "point zero": lambda text: rewrite(text, numbers(lambda n: f"{n}.0" if isinstance(n, int) else n)),
    "lower case": with_head(str.lower),
    "words": with_head(lambda head: head.replace("_", " ").title()),
    "empty rows": lambda text: text.replace("\n", "\n,,,\n\n"),
    "empty columns": lambda text: text.replace("\n", ",,\n"),
    "all in one column": lambda text: as_csv([line] for line in text.splitlines()),
    "title": lambda text: "Run of Monday\n\n" + text,
}
NAMES = {wide: "pmc_perf.csv", long: "results_pmc_perf_0.csv"}


class CsvInputsTest(PurlinTest):
    def read(self, shape, content, *flags):
        folder = write_workload(self, shape.__name__, LAUNCHES, shape)
        self.write(f"{folder}/{NAMES[shape]}", content)
        return self.report("analyze", folder, "--explain", "l2_hit_rate", *flags)

    def hits(self, report):
        return report.by("explain_counters", "Counter")["TCC_HIT_sum"]

    def test_every_size_of_value_is_exact(self):
        for shape in NAMES:
            for id, value in enumerate(VALUES):
                self.assertEqual(self.hits(self.read(shape, shape(LAUNCHES), "-d", id))["Sum"], value)

    def test_the_largest_id_of_a_gpu_does_not_wrap_round(self):
        path = self.write("pmc_perf.csv", wide([launch(1, "copy", 1000, {"SQ_WAVES": 10}, gpu=2**63 - 1)]))
        (row,) = self.report("roofline", path, "--merged-counters").tables["counters"]
        self.assertEqual(float(row["Agent_Id"].removeprefix("Agent ")), 2.0**63)

    def test_a_file_saved_again_gives_the_same_result(self):
        for shape in NAMES:
            text = shape(LAUNCHES[:7] + LAUNCHES[9:])
            want = self.read(shape, text)
            for name, save in SAVED_AGAIN.items():
                with self.subTest(shape=shape.__name__, way=name):
                    got = self.read(shape, save(text))
                    self.assertEqual((got.warnings, got.tables), ([], want.tables))

    def test_sysinfo_saved_again_gives_the_same_result(self):
        write_workload(self, "job", LAUNCHES)
        text, want = (self.folder / "job/sysinfo.csv").read_text(), self.report("analyze", "job").tables
        for name in SAVED_AGAIN.keys() - {"thousands and tabs", "thousands as points"}:
            with self.subTest(name):
                self.write("job/sysinfo.csv", SAVED_AGAIN[name](text))
                self.assertEqual(self.report("analyze", "job").tables, want)

    def test_a_number_that_may_be_a_fraction_or_a_thousand_is_not_guessed(self):
        for shape in NAMES:
            launches = [launch(0, "k", 5, {"TCC_MISS_sum": 1, "TCC_HIT_sum": "1.234"})]
            report = self.read(shape, rewrite(shape(launches), delimiter=";"))
            self.assertIsNone(self.hits(report)["Sum"])
            self.assertRegex(report.warnings[0], f"{NAMES[shape]}.*line.*TCC_HIT_sum")

    def test_a_column_that_only_looks_like_numbers_settles_no_mark(self):
        for delimiter, misses, hits, note in (
            ("\t", "1.234.567", "12.345", "6.2"),
            (",", "1.234.567", "12.345", "6.2"),
            (";", "1,234,567", "12,345", "0,1"),
            (",", "3", "12,345", "0,1"),
        ):
            launches = [launch(0, "k", 5, {"TCC_MISS_sum": misses, "TCC_HIT_sum": hits, "My note": note})]
            report = self.read(wide, rewrite(wide(launches), delimiter=delimiter))
            self.assertIsNone(self.hits(report)["Sum"], (delimiter, hits))
            self.assertRegex(report.warnings[0], "line.*TCC_HIT_sum")

    def test_a_number_that_the_searched_head_cuts_settles_no_mark(self):
        launches = [launch(i, "k", 5, {"TCC_MISS_sum": "149.792.458", "TCC_HIT_sum": "1.250"}) for i in range(4000)]
        text = rewrite(wide(launches), delimiter="\t")
        start = text.rindex("149.792.458", 0, 2**18 - 20)
        for kept in ("149.", "149.7"):
            padded = text.replace("\tk\t", "\t" + "k" * (2**18 - start - len(kept) + 1) + "\t", 1)
            self.assertTrue(padded[: 2**18].endswith("\t" + kept))
            self.assertEqual(self.hits(self.read(wide, padded))["Sum"], 1250 * len(launches))

    def test_a_failed_division_in_the_first_row_costs_only_its_value(self):
        for failed in ("inf", "-nan", "#DIV/0!"):
            path = self.write("a.csv", wide([launch(0, "k", 5, {"L2CacheHit": failed}), launch(1, "k", 5, {"L2CacheHit": 7.5})]))
            rows = self.report("sql", path, "--query", "SELECT counter, value FROM counters").tables["sql"]
            self.assertEqual(rows, [{"counter": "L2CacheHit", "value": 7.5}])

    def test_a_file_cut_anywhere_keeps_its_whole_rows(self):
        launches = [launch(i, "k", 5, {"TCC_HIT_sum": "100.0"}) for i in range(4)]
        for shape in NAMES:
            text = shape(launches)
            for end in range(text.rindex("\n", 0, -1) + 2, len(text) - 1, 3):
                report = self.read(shape, text[:end])
                self.assertEqual(self.hits(report)["Sum"], 300, text[:end])
                self.assertIn("cut short", report.warnings[0])

    def test_damage_far_into_a_file_costs_only_its_line_and_names_it(self):
        chance = random.Random(3)
        launches = [launch(i, "k" * 100, 5, {"TCC_MISS_sum": 1, "TCC_HIT_sum": chance.randrange(10**7)}) for i in range(6000)]
        for shape in NAMES:
            lines = shape(launches).splitlines(keepends=True)
            lines.insert(5001, "12,oops\n")
            report = self.read(shape, "".join(lines))
            self.assertEqual(report.warnings, [f"{NAMES[shape]}: 1 malformed line was set aside (line 5002)"])
            self.assertEqual(self.hits(report)["Sum"], sum(c["TCC_HIT_sum"] for _, c in launches))

    def test_a_cut_gzip_stream_keeps_its_start(self):
        launches = [launch(i, "k", 5, {"TCC_HIT_sum": 100}) for i in range(6000)]
        for shape in NAMES:
            report = self.read(shape, gzip.compress(shape(launches).encode())[:20000])
            hits = self.hits(report)
            self.assertEqual((hits["Min"], 0 < hits["Launches"] < 6000), (100, True))
            self.assertIn("gzip data is cut short", " ".join(report.warnings))

    def test_rounded_timestamps_lose_the_rates_and_keep_the_counts(self):
        report = self.read(wide, re.sub(r"\b1000000\d{9}\b(?=,1000000|,\d+,3\n)", "1E+15", wide(LAUNCHES[:2])))
        self.assertIn("timestamps were rounded", report.warnings[0])
        self.assertEqual((report.tables["0.1"][0]["Sum(ns)"], self.hits(report)["Sum"]), (0, 7))

    def test_a_file_that_fills_a_spreadsheet_may_have_been_cut_by_one(self):
        for shape, rows in itertools.product(NAMES, (2**20, 2**20 + 1)):
            text = shape(LAUNCHES)
            warnings = self.read(shape, text + "\n" * (rows - text.count("\n"))).warnings
            self.assertEqual(["1,048,576 lines" in each for each in warnings], [True] * (rows == 2**20))

    def assert_refused_under_caps(self, content, words):
        def cap():
            resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
            resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

        path = self.write("limit/pmc_perf.csv", content)
        done = subprocess.run(
            [BINARY, "analyze", path], preexec_fn=cap, env={"PURLIN_THREADS": "2"}, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, 2, done.stderr)
        self.assertRegex(done.stderr, f"pmc_perf.csv.*{words}")

    def test_an_overlong_line_costs_only_itself(self):
        launches = [launch(i, "k", 5, {"TCC_HIT_sum": 100}) for i in range(4)]
        for shape, place in itertools.product(NAMES, (3, 5)):
            lines = shape(launches).splitlines(keepends=True)
            lines.insert(place, "\0" * (40 << 20) + ("\n" if place < len(lines) else ""))
            report = self.read(shape, "".join(lines))
            self.assertEqual(self.hits(report)["Sum"], 400)
            self.assertRegex(report.warnings[0], f"line {place + 1}.*limit of 16 MiB")

    def test_reading_stops_at_a_header_with_other_columns(self):
        def table(counter, value):
            return wide([launch(i, "k", 5, {counter: value}) for i in range(5000)])

        report = self.read(wide, table("TCC_HIT_sum", 1) + table("TCC_MISS_sum", 900))
        self.assertEqual(self.hits(report)["Sum"], 5000)
        self.assertRegex(report.warnings[0], "line 5002.*another header")
        report = self.read(wide, table("TCC_HIT_sum", 1) + "done" + table("TCC_HIT_sum", 1))
        self.assertEqual(self.hits(report)["Sum"], 10000)

    def test_a_very_wide_header_is_read(self):
        counters = {f"TCC_EA0_WRREQ_64B[{i}]": 1 for i in range(20000)} | {"TCC_HIT_sum": 7}
        self.assertEqual(self.hits(self.read(wide, wide([launch(0, "k", 5, counters)])))["Sum"], 7)

    def test_every_line_with_an_unescaped_name_is_counted(self):
        counters = {f"SQ_C{i}": i for i in range(20)}
        text = long([launch(i, "f<a, b>", 5, counters) for i in range(500)]).replace("<a,", '<"a",')
        self.assertIn("10,000 names", self.read(long, text).warnings[0])

    def test_limits(self):
        self.assert_refused_under_caps(wide([launch(0, "k", 5, {f"SQ_C{i}": 1 for i in range(70000)})]), "limit of 65536")
        self.assert_refused_under_caps(",".join(LAUNCH_HEADS) + ",SQ_" + "X" * (5 << 20), "header is longer than the limit")
        lines = gzip.compress(b" " * 4095 * 4096 + b"\n", 9)
        self.assert_refused_under_caps(gzip.compress(long(LAUNCHES).encode()) + lines * 2000, "inflates")
        head = as_csv([[*LAUNCH_HEADS, "Counter_Name", "Counter_Value"]])
        row = "%d,2,64,64,0,0,4,0,8,k,5,9,SQ_C%d,1\n"
        self.assert_refused_under_caps(head + "".join(row % (0, i) for i in range(70000)), "limit of 65536")
        self.assert_refused_under_caps(head + "".join(row % (i, i) for i in range(60000)), "fewer than 1 in")


if __name__ == "__main__":
    unittest.main()
