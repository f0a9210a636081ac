"""purlin sql: its sums on the shared cases, and what a server allows."""

import json
import unittest

from harness import SHARED, Report, needs_shared
from job_files import SOLVER, Kernel, write_job
from pytorch_files import Trace
from servers import ServerTest

SUMS = "SELECT kernel, COUNT(*) AS count, SUM(duration_ns) AS ns FROM launches GROUP BY kernel"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


class SqlTest(ServerTest):
    def ask(self, statement, *source, **options):
        rows = self.report("sql", *source, "--query", statement, **options).tables["sql"]
        return [tuple(row.values()) for row in rows]

    def starved_job(self):
        trace = Trace()
        for step in range(4):
            with trace.label(f"ProfilerStep#{step}"):
                with trace.label("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"):
                    trace.now += 5000
                with trace.operator("aten::relu"):
                    trace.launch("relu", 100, at=trace.now + 10)
                trace.now += 120
        return self.write("starved.json", trace.text())

    def test_a_step_range_that_matches_nothing_is_not_silent(self):
        job = self.starved_job()
        for statement in ("SELECT step FROM launches", "SELECT * FROM steps", "SELECT * FROM findings"):
            for name, warned in (("ProfilerStep#*", False), ("absent", True)):
                warnings = self.report("sql", job, "--step-range", name, "--query", statement).warnings
                self.assertEqual(any(f"no range named '{name}'" in each for each in warnings), warned, statement)

    @needs_shared
    def test_sums_equal_those_of_analyze_on_every_shared_case(self):
        compared = 0
        for case in sorted(SHARED.glob("cases/*/*/input")):
            source = (
                ["-D", case] if "-D" in json.loads((case.parent / "case.json").read_text()).get("args", []) else [case]
            )
            done = self.purlin("analyze", *source, "-b", "0", "--output-format", "json", status=None)
            if done.returncode != 0:
                continue
            with self.subTest(case=case.parent.name):
                expected = [
                    (row["Kernel_Name"], row["Count"], row["Sum(ns)"]) for row in Report(done.stdout).tables["0.1"]
                ]
                self.assertEqual(sorted(self.ask(SUMS, *source)), sorted(expected))
                compared += 1
        self.assertGreater(compared, 100)

    def test_a_stored_job_answers_as_its_files_do(self):
        job = self.starved_job()
        self.serve()
        self.push(job, "starved")
        for statement in (
            "SELECT rank, kernel, step, operator, start_ns FROM launches",
            "SELECT cause, gain_ns FROM findings",
        ):
            local = self.ask(statement, job)
            self.assertTrue(local)
            self.assertEqual(self.ask(statement, "job:starved"), local)
            rows = self.server.rows("sql", "sql", source="job:starved", query=statement)
            self.assertEqual([tuple(row.values()) for row in rows], local)
        self.assertEqual(self.ask("SELECT cause, gain_ns FROM findings WHERE job = 'starved'"), local)
        self.assertEqual(local[0][0], "input")
        self.assertEqual(self.ask("SELECT DISTINCT job FROM launches", "job:starved"), [("starved",)])
        self.assertNotEqual(*(self.ask("SELECT random()", "job:starved") for _ in range(2)))
        csv = self.server.get(
            "/api/v1/sql", {"source": "job:starved", "query": "SELECT 7 AS x", "output-format": "csv", "table": "sql"}
        )
        self.assertEqual(csv[1].split(), [b"x", b"7"])

    def test_a_team_sees_only_its_own_jobs(self):
        self.serve()
        self.push(write_job(self.folder / "a", ranks=2), "open", "--team", "red", "--label", "user=ann")
        self.push(
            write_job(self.folder / "b", [*SOLVER, Kernel("hidden_kernel", 9e4)], ranks=1), "secret", "--team", "blue"
        )
        red = self.new_token("read", "red")
        for table in ("jobs", "labels", "kernels"):
            self.assertEqual(self.ask(f"SELECT DISTINCT team, job FROM {table}", env=red), [("red", "open")])
        for flags in (["job:secret"], ["job:secret", "--team", "blue"], ["--team", "blue"]):
            self.purlin("sql", *flags, "--query", "SELECT 1", env=red, status=2)
        self.assertEqual(
            self.ask("SELECT job, j.ranks FROM kernels JOIN jobs j USING (team, job) WHERE kernel LIKE 'HIDDEN%'"),
            [("secret", 1)],
        )
        totals = self.ask("SELECT kernel, launches, total_ns FROM kernels", env=red)
        self.assertEqual(sorted(totals), sorted(self.ask(SUMS, "job:open", env=red)))
        for pattern, jobs in (
            ("den_ker", ["secret"]),
            ("hidden_*", ["secret"]),
            ("*", ["open", "secret"]),
            ("none", []),
        ):
            self.assertEqual(sorted(self.report("jobs", "--kernel", pattern).by("jobs", "Job")), jobs)
        self.assertEqual(self.report("jobs", "--kernel", "hidden", env=red).tables["jobs"], [])

    def test_a_kernels_whole_name_does_not_hide_the_jobs_with_longer_ones(self):
        self.serve()
        for kernel in ("gemm", "gemm_v2", "sweep"):
            self.push(write_job(self.folder / kernel, [Kernel(kernel, 9e4)], ranks=1), kernel)
        self.assertEqual(sorted(self.report("jobs", "--kernel", "gemm").by("jobs", "Job")), ["gemm", "gemm_v2"])

    def test_a_server_refuses_changes_and_stops_at_its_limits(self):
        self.serve("--sql-timeout", "2s", "--sql-max-rows", "100", "--sql-max-mb", "1")
        self.push(self.starved_job(), "a")
        target = self.folder / "copy.db"
        for source, table in ((["job:a"], "launches"), ([], "jobs")):
            for statement, reason in (
                (f"DELETE FROM {table}", "read|modified"),
                (f"ATTACH '{target}' AS other", "only read"),
                (f"VACUUM INTO '{target}'", "only read"),
                (ENDLESS + "SELECT COUNT(*) FROM n", "time limit of 2 s"),
                (ENDLESS + "SELECT i FROM n", "limit of 100 rows"),
                (ENDLESS + "SELECT hex(randomblob(500)) FROM n ORDER BY 1", "memory limit of 1 MB"),
            ):
                # A caller cannot raise a limit.
                more = ["--timeout", "1h", "--max-rows", "1000000", "--max-mb", "9999"]
                self.assertRegex(self.purlin("sql", *source, "--query", statement, *more, status=2).stderr, reason)
        self.assertFalse(target.exists())
        self.assertEqual(self.server.get("/api/v1/sql", {"query": ENDLESS + "SELECT i FROM n"})[0], 422)
        self.assertEqual(self.ask("SELECT COUNT(*) FROM launches", "job:a"), [(4,)])

    def test_the_schema_describes_every_column_that_can_be_read(self):
        schema = self.report("sql", "--schema").tables["schema"]
        self.assertTrue(all(row["Meaning"] for row in schema))
        job = self.starved_job()
        self.serve()
        self.push(job, "a", "--label", "user=ann")
        for scope, table in sorted({(row["Of"], row["Table"]) for row in schema}):
            parameters = {"query": f"SELECT * FROM {table}", "output-format": "csv", "table": "sql"} | (
                {"source": "job:a"} if scope == "source" else {}
            )
            head = self.server.get("/api/v1/sql", parameters)[1].decode().splitlines()[0]
            self.assertEqual(
                head.split(","), [row["Column"] for row in schema if (row["Of"], row["Table"]) == (scope, table)]
            )

    def test_mistakes_are_explained(self):
        job = self.starved_job()
        self.assert_refused(["sql", job], "--query")
        self.assert_refused(["sql", job, "--query", "SELECT * FROM launch"], "no such table", "launches")
        self.assert_refused(["sql", job, "--query", 'SELECT "kernal" FROM launches'], "kernal", "--schema")


if __name__ == "__main__":
    unittest.main()
