"""Faults and new formats of rocprof-compute and rocprofv3, on synthetic files."""

import json
import unittest

from harness import PurlinTest
from rocprof_files import as_rocpd, database_bytes, rocpd_tables, solver_run
from workloads import launch, wide, write_workload

TIMED = [("init", 6000), ("init", 7000), ("plan", 20000), ("attention", 4000000), ("finish", 8000)]


class TimesByRowTest(PurlinTest):
    def analyze(self, kept, rename=str, first_id=0, error=0):
        """pmc_perf.csv has the launches at the positions `kept`, and the timing pass's times by row."""
        timed = [launch(id, name, time, {}) for id, (name, time) in enumerate(TIMED)]
        counted = []
        for (row, _), position in zip(timed, kept, strict=False):
            fields, counters = launch(first_id + position, rename(TIMED[position][0]), 0, {"SQ_WAVES": 64})
            counted.append(([*fields[:-2], row[-2] + error, row[-1] + error], counters))
        write_workload(self, "job", counted)
        self.write("job/timestamps.csv", wide(timed))
        return self.report("analyze", "job", "-b", "0")

    def test_the_timing_pass_overrules_a_file_with_other_launches(self):
        for kept in ([0, 2, 3, 4], [1, 2, 3, 4], [0, 1, 2, 3], [0, 1, 4]):
            with self.subTest(kept):
                report = self.analyze(kept, error=2)
                times = {row["Kernel_Name"]: (row["Count"], row["Sum(ns)"]) for row in report.tables["0.1"]}
                self.assertEqual(
                    times, {"init": (2, 13000), "plan": (1, 20000), "attention": (1, 4000000), "finish": (1, 8000)}
                )
                self.assertRegex(" ".join(report.warnings), r"pmc_perf.csv: \d launch.* disagree.*timestamps.csv")

    def test_launches_in_another_order_get_their_own_times(self):
        swapped = {"plan": "attention", "attention": "plan"}
        report = self.analyze(range(5), rename=lambda name: swapped.get(name, name))
        self.assertEqual(report.by("0.1", "Kernel_Name")["attention"]["Sum(ns)"], 4000000)
        self.assertEqual(len(report.warnings), 1)

    def test_other_ids_or_spellings_are_no_disagreement(self):
        for change in ({"first_id": 1}, {"rename": lambda name: name.replace("plan", "plan(int)")}):
            with self.subTest(change):
                report = self.analyze(range(5), **change)
                self.assertEqual(report.warnings, [])
                self.assertEqual({row["Counters(%)"] for row in report.tables["0.1"]}, {100})


def records_of(run):
    """The tables of a rocpd file as lists of dicts, by their names without prefix and suffix."""
    return {
        name.removeprefix("rocpd_").rpartition("_")[0]: [dict(zip(header.split(), row, strict=True)) for row in rows]
        for name, (header, rows) in rocpd_tables(run).items()
    }


def rocpd_bytes(records):
    tables = {name: (" ".join(rows[0]), [list(row.values()) for row in rows]) for name, rows in records.items() if rows}
    return database_bytes({f"rocpd_{name}_700": table for name, table in tables.items()})


def as_version_4(records, version, times_apart=True):
    names = {row["id"]: row["string"] for row in records["string"]}
    events = {row["id"]: row for row in records["event"]}
    for row in records["region"]:
        event = events[row["event_id"]]
        if label := json.loads(event["extdata"]).get("message"):
            event["extdata"] = json.dumps({"message": names[row["name_id"]]})
            row["name_id"] = len(records["string"])
            records["string"].append({"id": row["name_id"], "string": label})
    tracks, times = [], []
    for row in records["kernel_dispatch"] + records["region"] + records["memory_copy"]:
        row["track_id"] = len(tracks) + 1
        place = {column: row.pop(column, None) for column in ("tid", "agent_id", "queue_id", "stream_id")}
        tracks.append({"id": row["track_id"], **place})
        for column in ("start", "end") if times_apart else ():
            row[f"{column}_id"] = 1000 - len(times)
            times.append({"id": row[f"{column}_id"], "value": row.pop(column)})
    return records | {"track": tracks, "timestamp": times, "metadata": [{"tag": "schema_version", "value": version}]}


class RocpdTest(PurlinTest):
    def assert_like_version_3(self, records, run=None):
        self.write("old/app_results.db", as_rocpd(run or solver_run())["app_results.db"])
        self.write("new/app_results.db", rocpd_bytes(records))
        for command in ("analyze", "report"):
            old, new = self.report(command, "old"), self.report(command, "new")
            self.assertEqual(new.tables, old.tables)
            self.assertEqual(new.warnings, old.warnings)

    def test_a_drivers_event_is_no_counter_and_no_call(self):
        counted = solver_run()
        counted.kernels = [kernel._replace(counters={"SQ_WAVES": [16]}) for kernel in counted.kernels]
        for run in (solver_run(), counted):
            records = records_of(run)
            records["string"].append({"id": 99, "string": "ROCPROFILER_KFD_QUEUE_EVICT_SVM"})
            records["event"].append({"id": 99, "stack_id": 0, "correlation_id": 0, "extdata": "{}"})
            records["info_pmc"].append({"id": 99, "name": "KFD_QUEUE"})
            records["pmc_event"].append({"id": 99, "event_id": 99, "pmc_id": 99, "value": 1.0})
            times = {"start": run.boot + 4000, "end": run.boot + 12000}
            records["region"].append({"tid": 7, **times, "name_id": 99, "event_id": 99})
            self.assert_like_version_3(records, run)

    def test_a_shard_whose_only_counters_are_a_drivers_events_is_a_trace(self):
        """Stored shards can be like that. An event on a dispatch makes the reader write one."""
        records = records_of(solver_run())
        records["info_pmc"].append({"id": 99, "name": "KFD_QUEUE"})
        records["pmc_event"].append({"id": 1, "event_id": 1, "pmc_id": 99, "value": 1.0})
        self.assert_like_version_3(records)

    def test_version_4_gives_the_same_tables(self):
        self.assert_like_version_3(as_version_4(records_of(solver_run()), "4.0.0"))
        self.assert_like_version_3(as_version_4(records_of(solver_run()), "4.1.0", times_apart=False))

    def test_an_unknown_version_is_named(self):
        records = as_version_4(records_of(solver_run()), "5.0.1")
        self.write("job/app_results.db", rocpd_bytes(records))
        self.assertIn("schema version 5.0.1", " ".join(self.report("analyze", "job").warnings))

        records["launch"] = records.pop("kernel_dispatch")
        self.write("job/app_results.db", rocpd_bytes(records))
        self.assert_refused(["analyze", "job"], "app_results.db", "schema version 5.0.1")

    def test_times_that_are_not_found_are_never_missing_in_silence(self):
        records = as_version_4(records_of(solver_run()), "4.7.0") | {"timestamp": []}
        self.write("job/app_results.db", rocpd_bytes(records))
        self.assertIn("schema version 4.7.0", " ".join(self.report("analyze", "job").warnings))

        self.write("job/app_results.db", rocpd_bytes(records | {"metadata": []}))
        self.assertIn("no times were found", " ".join(self.report("analyze", "job").warnings))


if __name__ == "__main__":
    unittest.main()
