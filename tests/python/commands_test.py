"""The functions for commands, through the program and over HTTP."""

import datetime
import json
import os
import subprocess
import sys
import unittest
import warnings
from unittest import mock

import pandas
import purlin
from analyze_test import LAUNCHES, PANEL
from job_files import SOLVER, scaled, write_job
from pytorch_files import Trace
from servers import ServerTest
from workloads import write_workload


class CommandsTest(ServerTest):
    def trace(self, name="trace.json", **options):
        trace = Trace(**options)
        trace.gemm(123, 456, 789, 10)
        trace.launch("<b>$bold$</b>", 5)
        return self.write(name, trace.text())

    def test_tables_are_those_of_the_command_line(self):
        path = self.trace()
        result = purlin.report(path, include_unlinked_kernels=True, topk_ops=None, table=["GEMM", "kernels"])
        self.assertEqual(list(result), ["GEMM", "kernels"])
        self.assertEqual(result["kernels"].to_dict("records"), self.report("report", path).tables["kernels"])
        with self.assertRaisesRegex(KeyError, "GEMM, kernels"):
            result["gemm"]
        self.assertIn("&lt;b&gt;", result._repr_html_())
        self.assertNotIn("<b>$bold", result._repr_html_())

    def test_large_integers_stay_exact_and_empty_tables_keep_their_columns(self):
        path = self.trace()
        column = purlin.sql(path, query=f"SELECT {2**62 + 1} AS x UNION ALL SELECT NULL")["sql"]["x"]
        self.assertEqual((column[0], column[1] is pandas.NA), (2**62 + 1, True))
        self.assertEqual(
            list(purlin.sql(path, query="SELECT rank, kernel FROM launches WHERE 0")["sql"]), ["rank", "kernel"]
        )

    def test_warnings_errors_and_verdicts(self):
        with self.assertWarnsRegex(purlin.PurlinWarning, "missing") as caught:
            purlin.report(self.trace(rank=0, world_size=4))
        self.assertEqual(caught.filename, __file__)
        with self.assertRaisesRegex(purlin.PurlinError, "--help"):
            purlin.report("--help")
        with self.assertRaisesRegex(TypeError, "tabel"):
            purlin.report(self.trace(), tabel="GEMM")
        before, after = write_job(self.folder / "a"), write_job(self.folder / "b", scaled(SOLVER, 1.5))
        self.assertEqual([purlin.check(each, baseline=before).exit_status for each in (before, after)], [0, 1])

    def test_sources_and_values_come_as_python_has_them(self):
        self.trace()
        with mock.patch.dict(os.environ, HOME=str(self.folder)):
            for source in ("~/trace.json", self.folder.glob("*.json")):
                self.assertEqual(list(purlin.report(source, table=pandas.Series(["GEMM"]))), ["GEMM"])

    def test_it_can_be_imported_without_the_modules_of_unix(self):
        code = "import sys; sys.path[:] = sys.argv[1:]; sys.modules['fcntl'] = None; import purlin"
        subprocess.run([sys.executable, "-B", "-c", code, *sys.path], check=True)

    def test_a_token_and_panels_saved_on_another_system_reach_a_server(self):
        self.serve()
        self.push(write_workload(self, "counted", LAUNCHES), "a")
        self.write("panels/4000_site.YML", PANEL % "SUM(TCC_HIT_sum)")
        self.write("panels/._4000_site.yaml", b"\0\5\26\7")
        token = self.write("token", f"\ufeff{self.server.token}\r\n")
        flags = {"server": self.server.url, "token_file": token, "config_dir": self.folder / "panels", "block": 40}
        self.assertEqual(purlin.analyze("job:a", **flags)["40.1"]["Avg"].tolist(), [265])
        self.write("token", self.server.token.encode("utf-16"))
        with self.assertRaisesRegex(purlin.PurlinError, "token must hold a token.*UTF-8"):
            purlin.analyze("job:a", **flags)

    def test_a_server_needs_no_program(self):
        self.serve()
        path = self.trace()
        gpu = self.write(
            "gpu.json", json.dumps({"name": "X", "mem_bw_gbps": 100, "max_achievable_tflops": {"matrix_bf16": 9}})
        )
        purlin.push(
            path, job="a&b=c", label={"user": "ann"}, wait=True, server=self.server.grpc, token=self.server.token
        )
        self.push(write_job(self.folder / "a"), "fast")
        self.push(write_job(self.folder / "b", scaled(SOLVER, 1.5)), "slow")
        local = purlin.report(path, gpu_arch_json_path=gpu, table="GEMM")
        connection = {"server": self.server.url, "token_file": self.server.token_file}
        with mock.patch.dict(os.environ, PURLIN_BINARY="absent"), warnings.catch_warnings():
            warnings.simplefilter("error")
            stored = purlin.report("job:a&b=c", gpu_arch_json_path=gpu, table="GEMM", **connection)
            self.assertEqual(list(stored), ["GEMM"])
            pandas.testing.assert_frame_equal(stored["GEMM"], local["GEMM"])
            jobs = purlin.jobs(label={"user": "ann"}, since=datetime.timedelta(days=36500), **connection)
            self.assertEqual(jobs["jobs"]["Job"].tolist(), ["a&b=c"])
            self.assertEqual(purlin.check("job:slow", baseline="job:fast", **connection).exit_status, 1)
            for source, changes, reason in (
                ("job:none", {}, "none"),
                ("job:fast", {"token_file": None, "token": "wrong"}, "token"),
                (path, {}, "need the program"),
            ):
                with self.assertRaisesRegex(purlin.PurlinError, reason):
                    purlin.analyze(source, **(connection | changes))
            with self.assertRaisesRegex(purlin.PurlinError, "PURLIN_BINARY"):
                purlin.report(path)
            self.server.stop()
            with self.assertRaisesRegex(purlin.PurlinError, self.server.url):
                purlin.jobs(**connection)


if __name__ == "__main__":
    unittest.main()
