"""Merged traces, replicas that repeat rank numbers, and the CPU-only traces of front ends."""

import gzip
import json
import unittest

from agents import AgentTest
from harness import PurlinTest
from pytorch_files import Trace

GPU_CATEGORIES = ("kernel", "gpu_memcpy")
STEPS = 3
COMPUTING = {0: 100, 1: 110, 2: 120, 3: 130}  # microseconds a step, for the ranks of job()


def traced(rank, size, process, gpu, work=100, clock=10**9, stated=True):
    """Each step computes for `work` and then all-reduces until 900 microseconds into the step."""
    trace = Trace(rank if stated else None, size, clock=clock)
    for step in range(STEPS):
        trace.now = 1000 * step
        with trace.label(f"ProfilerStep#{step}"):
            trace.launch("compute", work, at=1000 * step + 50)
            trace.collective("allreduce", 1024, 1000 * step + 900, 850 - work, range(size))
            trace.now = 1000 * step + 990
    for event in trace.events:
        if event["cat"] in GPU_CATEGORIES:
            event["pid"] = event["args"]["device"] = gpu
        else:
            event["pid"] = event["tid"] = process
    return trace


def job(size=4, gpu=lambda rank: rank, process=lambda rank: 700 + rank):
    return [traced(rank, size, process(rank), gpu(rank), work=100 + 10 * rank) for rank in range(size)]


def merge(traces, rename=lambda rank, pid: pid, order=None, args=lambda rank, pid: {}, shift=0):
    events = [
        event
        | {
            "pid": rename(rank, event["pid"]),
            "ts": event["ts"] + shift,
            "args": event["args"] | args(rank, event["pid"]),
        }
        for rank, trace in enumerate(traces)
        for event in trace.events
    ]
    return json.dumps({"traceEvents": sorted(events, key=order) if order else events} | traces[0].head)


def by_time(event):
    return event["ts"]


def sglang(rank, pid):
    return f"[TP{rank:02d}] {pid}"


def cpu_only(process, rank=None, size=None):
    trace = Trace(rank, size)
    with trace.operator("aten::empty"):
        pass
    trace.events[0]["pid"] = process
    return trace.text()


class RankTest(PurlinTest):
    def computing(self, *sources):
        """For each rank, the microseconds that it computed in a step."""
        report = self.report("report", *sources)
        self.assertEqual(report.warnings, [])
        rows = report.tables["rank_timelines"]
        return {row["Rank"]: row["Compute(ns)"] / 1000 / STEPS for row in rows}


class MergedTest(RankTest):
    def test_every_kind_of_merge_gives_the_tables_of_the_ranks_own_files(self):
        for rank, trace in enumerate(job()):
            self.write(f"own/{rank}.json", trace.text())
        own = self.report("report", "own").tables
        alike = job(gpu=lambda rank: 0, process=lambda rank: 700)
        merges = {
            "SGLang": merge(job(), sglang),
            "SGLang, with the same ids on every host": merge(alike, sglang, by_time),
            "a word": merge(alike, lambda rank, pid: f"Rank {rank}: {pid}", by_time),
            "a host": merge(alike, lambda rank, pid: f"node{rank}/{pid}", by_time),
            "a suffix": merge(alike, lambda rank, pid: f"{pid}_{rank}", by_time),
            "the rank for an id": merge(alike, lambda rank, pid: rank, by_time),
            "an offset": merge(alike, lambda rank, pid: pid + 10000 * rank, by_time),
            "TraceLens": merge(alike, lambda r, pid: pid + 7 * r, by_time, lambda r, pid: {"rank": r, "pid_raw": pid}),
            "one after another": merge(job()),
            "one after another, each on its GPU 0": merge(job(gpu=lambda rank: 0)),
        }
        for kind, text in merges.items():
            with self.subTest(kind):
                merged = self.report("report", self.write("merged.json.gz", gzip.compress(text.encode())))
                self.assertEqual(merged.warnings, [])
                for table in ("gpu_timeline", "steps", "ops_summary"):
                    self.assertEqual(merged.tables[table], own[table])
                self.assertEqual(self.computing("merged.json.gz"), COMPUTING)

    def test_more_mixed_ranks_than_one_pass_takes(self):
        self.write("merged.json", merge(job(70, gpu=lambda rank: 0) * 2, sglang, by_time))
        rows = self.report("report", "merged.json").tables["rank_timelines"]
        self.assertEqual([row["Compute(ns)"] for row in rows], [3000 * (100 + 10 * (r % 70)) for r in range(140)])

    def test_ranks_that_cannot_be_told_apart_give_a_warning(self):
        for text in (merge(job(), order=by_time), merge(job(gpu=lambda rank: 0, process=lambda rank: 1))):
            warnings = self.report("report", self.write("all.json", text)).warnings
            self.assertIn("merged file", " ".join(warnings))

    def test_one_process_with_several_gpus_is_one_rank(self):
        trace = traced(0, 1, 700, 0)
        trace.launch("compute", 300, at=5000, device=1)
        trace.events[-2]["pid"] = 700
        self.write("one.json", trace.text())
        self.assertEqual(list(self.computing("one.json")), [0])

    def test_beside_all_or_some_of_its_parts_each_launch_counts_once(self):
        merges = {
            "labelled": merge(job(), sglang),
            "plain": merge(job()),
            "renumbered": merge(job(), lambda rank, pid: rank),
            "shifted": merge(job(), lambda rank, pid: f"rank{rank}_{pid}", shift=-5000),
        }
        for kind, text in merges.items():
            for ranks in ((0, 1, 2, 3), (1, 3), (0,)):
                with self.subTest(kind, ranks=ranks):
                    folder = f"{kind}{len(ranks)}"
                    self.write(f"{folder}/merged-1.5.trace.json", text)
                    for rank in ranks:
                        self.write(f"{folder}/1.5-TP-{rank}.trace.json", job()[rank].text())
                    self.assertEqual(self.computing(folder), COMPUTING)

    def test_a_tangled_file_gives_way_to_its_parts(self):
        self.write("job/all.json", merge(job(), order=by_time))
        for rank, trace in enumerate(job()):
            self.write(f"job/rank{rank}.json", trace.text())
        self.assertEqual(self.computing("job"), COMPUTING)

    def test_a_merged_file_of_another_window_adds_to_the_ranks(self):
        self.write("job/merged-2.5.trace.json", merge(job(2), sglang, shift=10**7))
        for rank, trace in enumerate(job(2)):
            self.write(f"job/1.5-TP-{rank}.trace.json", trace.text())
        self.assertEqual(self.computing("job"), {0: 200, 1: 220})

    def test_a_file_stands_in_for_only_one_of_several_identical_ranks(self):
        traces = [traced(rank, 3, 700, 0) for rank in range(3)]
        self.write("job/merged.json", merge(traces, lambda rank, pid: rank))
        self.write("job/own.json", traces[1].text())
        self.assertEqual(self.computing("job"), {0: 100, 1: 100, 2: 100})


class ReplicaTest(RankTest):
    def write_replicas(self, name_of, sizes=(2, 2), stated=True, windows=1, own_gpus=True, apart=0):
        for replica, size in enumerate(sizes):
            for rank in range(size):
                for window in range(windows):
                    process = 700 + 10 * replica + rank
                    gpu = rank + (4 * replica if own_gpus else 0)
                    clock = 10**9 + window * 10**7 + replica * apart
                    trace = traced(rank, size, process, gpu, 100 + 300 * replica + 10 * rank, clock, stated)
                    name = name_of.format(replica=replica, rank=rank, process=process, time=1700000000 + window)
                    self.write(name, trace.text())
        return name_of.split("/")[0]

    def waits(self, source):
        rows = self.report("report", source).by("straggler_summary", "rank")
        return [rows[rank]["Wait(ns)"] / 1000 / STEPS for rank in sorted(rows)]

    def assert_waits_within_replicas(self, source):
        """Rank 0 of each replica waits 10 microseconds a step for rank 1, and nobody for the slower replica."""
        self.assertEqual(self.waits(source), [10, 0, 10, 0])

    def test_each_replica_has_ranks_and_collectives_of_its_own(self):
        layouts = (
            ("a/1.5-TP-{rank}-DP-{replica}.trace.json", {"apart": 10**6, "own_gpus": False}),
            ("b/1.5-TP-{rank}-DP-{replica}.trace.json", {"stated": False}),
            ("c/dp{replica}_pp0_tp{rank}_dcp0_ep0_rank{rank}.{time}.pt.trace.json", {}),
            ("d/dp{replica}_pp0_tp{rank}_dcp0_ep0_rank{rank}.{time}.pt.trace.json", {"stated": False}),
            ("e/server{replica}/rank{rank}.json", {"own_gpus": False}),
            ("f/server{replica}/rank_{rank}/trace.json", {"stated": False}),
            ("g/node{replica}_{process}.{time}.pt.trace.json", {"apart": 10**6, "own_gpus": False}),
            ("h/node_{process}.{time}.pt.trace.json", {}),
        )
        for name, options in layouts:
            with self.subTest(name, **options):
                folder = self.write_replicas(name, **options)
                self.assertEqual(self.computing(folder), {0: 100, 1: 110, 2: 400, 3: 410})
                self.assert_waits_within_replicas(folder)

    def test_replicas_in_a_merged_file(self):
        traces = [traced(i % 2, 2, 700 + i, i, 100 + 300 * (i // 2) + 10 * (i % 2)) for i in range(4)]
        self.write("merged.json", merge(traces, lambda i, pid: f"[TP{i % 2:02d}-DP{i // 2:02d}] {pid}"))
        self.assert_waits_within_replicas("merged.json")

    def test_replicas_of_different_sizes(self):
        self.write_replicas("job/{replica}x/TP-{rank}.trace.json", sizes=(2, 3))
        self.assertEqual(self.computing("job"), {0: 100, 1: 110, 2: 400, 3: 410, 4: 420})
        self.assertEqual(self.waits("job"), [10, 0, 20, 10, 0])

    def test_windows_stay_with_their_rank(self):
        self.write_replicas("job/node_{process}.{time}.pt.trace.json", windows=2, own_gpus=False)
        self.assertEqual(self.computing("job"), {0: 200, 1: 220, 2: 800, 3: 820})

    def test_a_restart_on_the_same_gpus_is_no_replica(self):
        self.write_replicas("job/node_{process}.{time}.pt.trace.json", own_gpus=False, apart=10**8)
        self.assertEqual(self.computing("job"), {0: 500, 1: 520})

    def test_data_parallel_attention_is_one_world(self):
        for rank, trace in enumerate(job(2)):
            self.write(f"job/1.5-TP-{rank}-DP-{rank}.trace.json", trace.text())
        self.assertEqual(self.computing("job"), {0: 100, 1: 110})

    def test_the_last_rank_of_the_last_replica_is_missed(self):
        self.write_replicas("job/1.5-TP-{rank}-DP-{replica}.trace.json")
        (self.folder / "job/1.5-TP-1-DP-1.trace.json").unlink()
        self.assertIn("3 of 4", " ".join(self.report("report", "job").warnings))


class FrontEndTest(RankTest):
    def setUp(self):
        super().setUp()
        self.files = [self.write(f"job/node_70{r}.1700000000.pt.trace.json", t.text()) for r, t in enumerate(job(2))]

    def test_a_front_end_gets_a_note(self):
        for name in ("node_650.async_llm.1700000000.pt.trace.json", "node_650.1700000000.pt.trace.json"):
            front_end = self.write(f"job/{name}", cpu_only(650))
            self.assertEqual(self.computing("job"), {0: 100, 1: 110})
            self.assertEqual(self.computing(front_end, *self.files), {0: 100, 1: 110})
            self.assertIn(name, self.purlin("report", "job").stderr)
            front_end.unlink()

    def test_a_rank_or_window_without_gpu_events_gets_a_warning(self):
        self.write("job/node_701.1700000060.pt.trace.json", cpu_only(701, 1, 2))
        self.assertIn("ProfilerActivity.CUDA", " ".join(self.report("report", "job").warnings))
        self.files[1].unlink()
        self.assertIn("ProfilerActivity.CUDA", " ".join(self.report("report", "job").warnings))

    def test_alone_it_is_refused(self):
        self.assert_refused(["report", self.write("alone.json", cpu_only(650))], "ProfilerActivity.CUDA")


class StoredTest(AgentTest):
    def replica(self, folder, replica):
        for rank in range(2):
            trace = traced(rank, 2, 700 + 10 * replica + rank, rank, 100 + 300 * replica + 10 * rank)
            self.write(f"{folder}/1.5-TP-{rank}-DP-{replica}.trace.json", trace.text())
        self.write(f"{folder}/node_650.async_llm.1700000000.pt.trace.json", cpu_only(650))

    def test_a_pushed_job_answers_as_its_files_do(self):
        self.replica("replicas", 0)
        self.replica("replicas", 1)
        self.write("merged/merged-1.5.trace.json", merge(job(), sglang))
        self.write("merged/1.5-TP-2.trace.json", job()[2].text())
        self.serve()
        for name in ("replicas", "merged"):
            self.push(name, name)
            stored = self.report("report", f"job:{name}")
            self.assertEqual((len(stored.tables["rank_timelines"]), stored.warnings), (4, []))
            self.assertEqual(stored.tables, self.report("report", name).tables)

    def test_tasks_that_each_run_a_replica_are_numbered_in_turn(self):
        for replica in range(2):
            self.replica(self.task(replica, size=2, data=False), replica)
        self.serve()
        self.once()
        (name,) = self.names()
        self.await_job(name, 4)
        report = self.report("report", f"job:{name}")
        waits = {row["rank"]: row["Wait(ns)"] / 1000 / STEPS for row in report.tables["straggler_summary"]}
        self.assertEqual((waits, report.warnings), ({0: 10, 1: 0, 2: 10, 3: 0}, []))


if __name__ == "__main__":
    unittest.main()
