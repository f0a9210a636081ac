"""What the tests of `purlin profile` share: the stand-in profiler on the PATH, and a program that logs its runs."""

import os
import sys
from pathlib import Path

from harness import PurlinTest

PROGRAM = """#!/bin/sh
line="$PWD"
for word; do line="$line|$word"; done
echo "$line" >> runs.log
echo "the program's output"
"""
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe"]
# Keeps Open MPI 4 on loopback. Given as a flag, it would leave Open MPI 5 without a network.
os.environ["OMPI_MCA_oob_tcp_if_include"] = "lo"


class ProfileTest(PurlinTest):
    def setUp(self):
        super().setUp()
        for name in ("rocprofv3", "rocminfo"):
            script = f"#!{sys.executable} -BS\nimport sys\nsys.path.insert(0, {str(Path(__file__).resolve().parent)!r})\n"
            self.executable(f"bin/{name}", f"{script}from stand_in_rocprofv3 import {name}\nsys.exit({name}())\n")
        self.executable("app", PROGRAM)
        self.settings = {"PATH": f"{self.folder}/bin:{os.environ['PATH']}", "ROCM_PATH": str(self.folder)}

    def executable(self, name, text):
        self.write(name, text).chmod(0o755)

    def profile(self, *args, status=0, **settings):
        return self.purlin("profile", *args, status=status, env=self.settings | settings)

    def runs(self):
        log = self.folder / "runs.log"
        return log.read_text().splitlines() if log.exists() else []

    def names_in(self, folder):
        return sorted(path.name for path in (self.folder / folder).iterdir())

    def passes_in(self, folder):
        return [path.read_text().split()[1:] for path in sorted((self.folder / folder).glob("perfmon/pass_*.txt"))]

    def assert_whole_job(self, folder, ranks):
        report = self.report("roofline", folder)
        self.assertEqual(report.warnings, [])
        self.assertEqual([row["Count"] for row in report.tables["roofline"]], [5 * ranks] * 3)
        top = self.report("analyze", folder).tables["0.1"][0]
        self.assertEqual((top["Count"], top["Mean(ns)"]), (5 * ranks, 400_000))
