"""Text that is not plain UTF-8: a byte-order mark is obeyed, and no other encoding is guessed."""

import json
import unittest

from harness import PurlinTest

HEADER = "Kind,Agent_Id,Queue_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp\n"


def csv_trace(names):
    rows = [f"KERNEL_DISPATCH,1,1,{i},{name},{1000 * i},{1010 * i}\n" for i, name in enumerate(names, 1)]
    return HEADER + "".join(rows)


def json_trace(names):
    events = [
        {"ph": "X", "cat": "kernel", "name": name, "pid": 0, "tid": 7, "ts": i, "dur": i / 100, "args": {"stream": 7}}
        for i, name in enumerate(names, 1)
    ]
    return json.dumps({"schemaVersion": 1, "traceEvents": events}, ensure_ascii=False)


TRACES = {"1_kernel_trace.csv": csv_trace, "trace.json": json_trace}


class EncodingsTest(PurlinTest):
    def read(self, name, content):
        report = self.report("analyze", self.write(name, content), "-b", "0")
        return {row["Kernel_Name"]: row["Sum(ns)"] for row in report.tables["0.1"]}, report.warnings

    def test_bytes_that_do_not_decode_keep_names_apart_and_give_a_warning(self):
        for name, trace in TRACES.items():
            with self.subTest(name):
                sums, warnings = self.read(name, trace(["café", "cafè", "café"]).encode("latin-1"))
                self.assertEqual(sums, {r"caf\xE9": 40, r"caf\xE8": 20})
                self.assertEqual(len(warnings), 1)
                self.assertRegex(warnings[0], f"{name}.*not valid UTF-8")

    def test_a_stray_byte_leaves_the_other_escapes_of_a_json_string_alone(self):
        sums, _ = self.read("trace.json", json_trace(['a"é\\b']).encode("latin-1"))
        self.assertEqual(sums, {r'a"\xE9\b': 10})

    def test_a_mark_is_obeyed_throughout_a_long_file(self):
        names = ["😀" * 30 + "é"] * 2000  # so that some character straddles two buffers
        for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
            with self.subTest(encoding):
                got = self.read("1_kernel_trace.csv", ("\ufeff" + csv_trace(names)).encode(encoding))
                self.assertEqual(got, ({names[0]: 10 * 2000 * 2001 // 2}, []))

    def test_half_a_character_of_utf16_gives_a_warning(self):
        text = csv_trace(["k\ud800", "k\ud801"])
        sums, warnings = self.read("1_kernel_trace.csv", text.encode("utf-16", "surrogatepass"))
        self.assertEqual(sorted(sums.values()), [10, 20])
        self.assertRegex(warnings[0], "1_kernel_trace.csv.*not valid")

    def test_utf16_without_a_mark_is_named_as_the_cause(self):
        self.write("job/rank0/trace.json", json_trace(["k"]))
        for encoding in ("utf-16-le", "utf-16-be"):
            with self.subTest(encoding):
                self.write("job/rank1/trace.json", json_trace(["k"]).encode(encoding))
                warnings = self.report("analyze", "job", "-b", "0").warnings
                self.assertRegex(str(warnings), "rank1/trace.json.*without a byte-order mark")


if __name__ == "__main__":
    unittest.main()
