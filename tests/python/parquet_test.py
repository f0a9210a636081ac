"""The export to Parquet, read by real DuckDB and, where it is installed, real Spark."""

import importlib.util
import os
import unittest
from pathlib import Path
from unittest import mock

import duckdb
import pandas
import purlin
from job_files import SOLVER, scaled, write_job
from pytorch_files import Trace
from servers import ServerTest, eventually

SIDE = 170_001  # its GEMM has more than 2**53 operations
ODD_NAME = "a/b=c %41+ü 'q'"
TOTALS = "SELECT team, job, kernel, COUNT(*), SUM(duration_ns) FROM launches GROUP BY team, job, kernel"


class ParquetTest(ServerTest):
    def setUp(self):
        super().setUp()
        # The limit is lower than a rank's launches, so pages end within ranks.
        self.serve("--sql-max-rows", "100")
        self.out = self.folder / "fleet"
        trace = Trace()
        trace.gemm(SIDE, SIDE, SIDE, 10)
        self.push(write_job(self.folder / "a", ranks=3, rounds=30), "solver", "--team", "red", "--time", "2026-03-01")
        self.push(self.write("t.json", trace.text()), ODD_NAME, "--team", "blue", "--label", "user=ann")

    def export(self, tables=("launches", "jobs")):
        return sorted(purlin.export(self.out, tables, server=self.server.url, token=self.server.token))

    def own_totals(self):
        return sorted(
            (job["Team"], job["Job"], row["Kernel_Name"], row["Count"], row["Sum(ns)"])
            for job in self.report("jobs").tables["jobs"]
            for row in self.report("analyze", f"job:{job['Job']}", "--team", job["Team"], "-b", "0").tables["0.1"]
        )

    def duck(self, statement, table="launches"):
        database = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
        database.read_parquet(f"{self.out}/{table}/**/*.parquet", hive_partitioning=True).create_view(table)
        return sorted(database.sql(statement).fetchall())

    def test_duckdb_gets_purlins_totals_in_the_schema_of_sql(self):
        self.assertEqual(self.export(None), [ODD_NAME, "solver"])
        self.assertEqual(self.duck(TOTALS), self.own_totals())
        self.assertEqual(self.duck("SELECT DISTINCT day::TEXT FROM launches WHERE job = 'solver'"), [("2026-03-01",)])
        self.assertEqual(self.duck("SELECT job, value FROM labels", "labels"), [(ODD_NAME, "ann")])
        self.assertEqual(self.duck("SELECT flops FROM operators", "operators"), [(float(2 * SIDE**3),)])
        schema = self.report("sql", "--schema").tables["schema"]
        columns = [row["Column"] for row in schema if row["Table"] == "launches"]
        self.assertEqual(list(pandas.read_parquet(self.out / "launches")), [*columns, "team", "day"])

    def test_only_what_is_new_or_revised_is_written(self):
        self.export()
        self.assertEqual(self.export(), [])
        slower = write_job(self.folder / "b", scaled(SOLVER, 2), ranks=2)
        self.push(slower, "solver", "--team", "red", "--time", "2026-03-02", "--replace")
        self.assertEqual(self.export(), ["solver"])
        self.assertEqual(self.duck(TOTALS), self.own_totals())
        self.assertEqual(self.export(["ranks"]), [ODD_NAME, "solver"])
        self.assertEqual(self.export(), [])

    def test_what_was_exported_outlasts_the_shards(self):
        self.export()
        totals = self.own_totals()
        self.push("a", "unexported", "--team", "red")
        self.server.stop()
        self.serve("--retain-shards", "1s", "--clean-up-every", "1s")
        eventually(lambda: all(row["Shards_Dropped"] for row in self.server.rows("jobs", "jobs")), "the drop")
        self.push("a", "solver", "--team", "red", "--add", "--label", "user=bo")
        with self.assertWarnsRegex(UserWarning, "'unexported' are exported, since its shards were dropped"):
            self.assertEqual(self.export(), ["solver", "unexported"])
        self.assertEqual((self.export(), self.duck(TOTALS)), ([], totals))

    def test_an_interrupted_run_leaves_only_whole_files(self):
        for owner, name, call in ((os, "fsync", 1), (Path, "replace", 3)):
            real, calls = getattr(owner, name), []

            def interrupt(*args, real=real, calls=calls, call=call):
                calls.append(args)
                if len(calls) == call:
                    raise KeyboardInterrupt
                return real(*args)

            with mock.patch.object(owner, name, interrupt), self.assertRaises(KeyboardInterrupt):
                self.export()
            for file in self.out.rglob("*.parquet"):
                self.assertEqual(len(pandas.read_parquet(file)), 3 * 30 * sum(kernel.launches for kernel in SOLVER))
        self.assertEqual(self.export(), [ODD_NAME, "solver"])
        self.assertEqual(self.duck(TOTALS), self.own_totals())
        self.assertEqual(list(self.out.rglob("*.partial")), [])

    @unittest.skipUnless(importlib.util.find_spec("pyspark"), "pyspark is not installed")
    def test_spark_gets_purlins_totals(self):
        from pyspark.sql import SparkSession

        self.export()
        builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
        builder = builder.config("spark.driver.host", "127.0.0.1").config("spark.driver.bindAddress", "127.0.0.1")
        spark = builder.config("spark.sql.warehouse.dir", str(self.folder / "warehouse")).getOrCreate()
        self.addCleanup(spark.stop)
        spark.read.parquet(str(self.out / "launches")).createTempView("launches")
        self.assertEqual(sorted(map(tuple, spark.sql(TOTALS).collect())), self.own_totals())


if __name__ == "__main__":
    unittest.main()
