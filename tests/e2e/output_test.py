"""The flag parser and the renderers, with names that try to be more than text."""

import csv
import os
import pty
import subprocess
import unittest

from harness import BINARY, PurlinTest, environment
from pytorch_files import Trace
from rocprof_files import as_rocpd, solver_run
from workloads import launch, write_workload

NAMES = ["=SUM(1)", "a|b <script>*c*", "wipe\x1b[2J\x9b2J", "宽" * 90, "long<" + "x, " * 99 + "1>", "long<" + "x, " * 99 + "2>"]


class OutputTest(PurlinTest):
    def setUp(self):
        super().setUp()
        counters = {"SQ_THREAD_CYCLES_VALU": 630, "SQ_ACTIVE_INST_VALU": 10}
        write_workload(self, "job", [launch(i, name, 9000 - i, counters) for i, name in enumerate(NAMES)])

    def on_terminal(self, *args, **env):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        settings = environment(TERM="xterm", **env)
        subprocess.run([BINARY, *args], cwd=self.folder, env=settings, stdout=theirs, check=True, timeout=60)
        return os.read(ours, 1 << 16).decode()

    def test_json_has_names_unchanged(self):
        self.assertEqual(list(self.report("analyze", "job").by("0.1", "Kernel_Name")), NAMES)

    def test_tables_fit_the_window_and_names_stay_distinct(self):
        for width in (50, 80, 200):
            text = self.purlin("analyze", "job", "-b", "0.1", env={"COLUMNS": str(width)}).stdout
            self.assertNotIn("\x1b", text)
            self.assertLessEqual(max(len(line) + line.count("宽") for line in text.splitlines()), width)
            shown = {line.split(None, 1)[1].split("  ")[0] for line in text.splitlines() if "long" in line}
            self.assertEqual(len(shown), 2, text)

    def test_colour_is_for_terminals_that_want_it(self):
        command = ["analyze", "job", "-b", "valu_active_threads", "--max-stat-num", "0"]
        self.assertRegex(self.on_terminal(*command), r"\x1b\[[\d;]*31m98.44")
        self.assertNotIn("\x1b", self.on_terminal(*command, NO_COLOR="1"))

    def test_names_never_become_markup_or_formulas(self):
        page = self.purlin("analyze", "job", "-b", "0.1", "--output-format", "md").stdout
        rows = [line for line in page.splitlines() if line.startswith("|")]
        self.assertEqual(len({row.replace("\\|", "").count("|") for row in rows[:8]}), 1)
        self.assertNotIn("\x1b", page)
        self.purlin("analyze", "job", "--output-format", "csv", "--output-name", "out")
        for name, column in (("0.1", "Kernel_Name"), ("kernel", "kernel_name")):
            with open(self.folder / f"out/{name}.csv", newline="", encoding="utf-8") as file:
                self.assertCountEqual([row[column] for row in csv.DictReader(file)], ["'=SUM(1)", *NAMES[1:]])

    def test_txt_is_a_file_with_the_decimals_asked_for(self):
        self.purlin("analyze", "job", "--output-format", "txt", "--output-name", "a/b", "--decimal", 4)
        self.assertIn("98.4375", (self.folder / "a/b.txt").read_text())

    def test_no_input_is_written_over(self):
        trace = Trace()
        trace.gemm(512, 512, 512, 300)
        inputs = [self.write("run/results.db", as_rocpd(solver_run())["app_results.db"]), self.write("trace.json", trace.text())]
        inputs.append(self.write("shapes/simulated.csv", "gpu,dtype,m,n,k\nMI300X,bf16,512,512,512\n"))
        (self.folder / "link.html").symlink_to("trace.json")
        before = [path.read_bytes() for path in inputs]
        for line in (
            "analyze run/results.db --output-format db --output-name run/results",
            "analyze run --output-format db --output-name ./run/results.db",
            "report trace.json --perfetto trace.json",
            "report trace.json --output-format html --output-name link",
            "simulate --shapes shapes/simulated.csv --output-format csv --output-name shapes",
        ):
            self.assert_refused(line.split(), "overwrite an input")
        self.assertEqual([path.read_bytes() for path in inputs], before)
        for _ in range(2):
            self.purlin("analyze", "run", "--output-format", "db", "--output-name", "run/analysis")

    def test_flags_may_be_spelt_in_the_usual_ways(self):
        want = self.purlin("analyze", "job", "-b", 2, 7, "-n", "per_wave").stdout
        for words in (
            "-p job --block 2 7 --normal-unit per_wave",
            "--path=job -b 2 -b 7 --normal-unit=PER_WAVE",
            "-n per_wave -b sol wavefront -p job --experimental -V",
        ):
            self.assertEqual(self.purlin("analyze", *words.split()).stdout, want, words)

    def test_mistakes_name_their_cause(self):
        (self.folder / "empty").mkdir()
        self.write("notes.csv", "a,b\n1,2\n")
        for words, cause in {
            "analyze job --blokc 2": "--blokc",
            "analyze job -n per_moon": "per_wave",
            "analyze job -n": "normal-unit",
            "analyze job --decimal many": "many",
            "analyze job --output-format pdf": "pdf",
            "analyse job": "analyse",
            "analyze": "source",
            "roofline job job": "source",
            "analyze absent": "absent",
            "analyze empty": "empty",
            "analyze notes.csv": "notes.csv",
        }.items():
            self.assert_refused(words.split(), cause)


if __name__ == "__main__":
    unittest.main()
