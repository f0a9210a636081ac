"""Gains and forecasts on synthetic programs whose true step is known, from a simulator in ../shared."""

import contextlib
import sys
import unittest

from harness import SHARED, PurlinTest, needs_shared
from pytorch_files import Trace

if SHARED.is_dir():
    sys.path.append(str(SHARED / "tools"))
    import make_steps
    import step_programs as programs


class RanksWithoutMarks(PurlinTest):
    def test_their_whole_recording_is_not_averaged_with_the_steps_of_others(self):
        for marked in range(3):
            for rank in range(3):
                trace = Trace(rank=rank, world_size=3)
                for step in range(6):
                    trace.now = 1000 * (step + 1)
                    with trace.label(f"ProfilerStep#{step}") if rank == marked else contextlib.nullcontext():
                        trace.gemm(64, 32, 16, 600)
                        trace.now = 1000 * (step + 2)
                self.write(f"job/rank_{rank}.json", trace.text())
            others = ", ".join(str(rank) for rank in range(3) if rank != marked)
            found, forecast = self.report("diagnose", "job"), self.report("forecast", "job", "--network", 2)
            (step,) = found.tables["step"]
            self.assertEqual((step["Steps"], step["Ranks"], step["Marked_Steps"]), (6, 1, True))
            self.assertAlmostEqual(step["Step(ms)"], 1, 2)
            self.assertAlmostEqual(forecast.tables["forecast"][0]["Measured_Step(ms)"], 1, 2)
            for report in (found, forecast):
                self.assertIn(f"leaves out ranks {others}", str(report.warnings))


@needs_shared
class DiagnoseTest(PurlinTest):
    def simulate(self, program, job, change):
        out = self.folder / str(len(list(self.folder.iterdir())))
        flags = f"--ranks 4 --steps 4 --layers 4 {job}".split()
        return (
            out,
            make_steps.generate([out, *flags], program),
            make_steps.generate(["-", *flags, *change.split()], program),
        )

    def assert_gain(self, program, job, mend, cause, rank=None):
        with self.subTest(job):
            out, before, after = self.simulate(program, job, mend)
            tables = self.report("diagnose", out).tables
            self.assertLess(abs(tables["step"][0]["Replay_Error(%)"]), 0.5)
            found = next(row for row in tables["findings"][:3] if row["Cause"] == cause)
            self.assertAlmostEqual(found["Gain(ms)"], before - after, delta=0.1 * (before - after))
            self.assertEqual(found["Rank"], rank)
            if cause != "straggler":
                self.assertNotIn("straggler", [row["Cause"] for row in tables["findings"] if row["Gain(%)"] > 3])

    def assert_forecast(self, program, job, change, flags=None):
        with self.subTest(f"{job} with {change}"):
            out, before, after = self.simulate(program, job, change)
            row = self.report("forecast", out, *(flags or change).split()).tables["forecast"][0]
            self.assertAlmostEqual(row["Measured_Step(ms)"], before, delta=0.02 * before)
            self.assertAlmostEqual(row["Forecast_Step(ms)"], after, delta=0.03 * after)

    def check_program(self, program):
        self.assert_gain(program, "--slow-rank 1=1.4", "--slow-rank 1=1", "straggler", rank=1)
        self.assert_gain(program, "--link-gbps 15", "--link-gbps 1e9", "communication")
        self.assert_forecast(program, "--link-gbps 60", "--speed-up Cijk=3")
        self.assert_forecast(program, "--link-gbps 100", "--link-gbps 25", "--network 0.25")

    def test_tensor_parallel(self):
        self.check_program(programs.tensor_parallel)

    def test_sharded(self):
        self.check_program(programs.sharded)
        self.assert_gain(programs.sharded, "--tokens 64 --weights 65536", "--host-factor 0", "launch")

    def test_pipeline(self):
        self.check_program(programs.pipeline)
        self.assert_gain(programs.pipeline, "--input-ms 30", "--input-ms 0", "input", rank=0)

    def test_expert_parallel(self):
        self.check_program(programs.expert_parallel)

    def test_pipelines_of_other_schedules(self):
        self.assert_gain(programs.one_forward_one_backward, "--link-gbps 20", "--link-gbps 1e9", "communication")
        self.assert_gain(programs.replicated_pipeline, "--slow-rank 1=1.3", "--slow-rank 1=1", "straggler", rank=1)
        self.assert_forecast(programs.interleaved_pipeline, "--link-gbps 40", "--speed-up Cijk=2")

    def test_collectives_that_share_a_stream(self):
        self.assert_forecast(programs.hybrid_sharded, "--link-gbps 40", "--speed-up Cijk=2")
        self.assert_forecast(programs.overlapped_experts, "--link-gbps 20", "--speed-up Cijk=0.5")

    def test_a_replayed_graph(self):
        self.assert_gain(programs.graphed, "--link-gbps 20", "--link-gbps 1e9", "communication")

    def test_a_host_that_runs_ahead_hides_a_part_of_its_loader(self):
        self.assert_gain(programs.accumulating, "--input-ms 60", "--input-ms 0", "input")
        self.assert_gain(programs.unsynchronised, "--input-ms 70", "--input-ms 0", "input")
        self.assert_forecast(programs.unsynchronised, "--link-gbps 40 --layers 3", "--speed-up Cijk=2")

    def test_two_faults_at_once(self):
        both = "--slow-rank 2=1.3 --link-gbps 20"
        self.assert_gain(programs.hybrid_sharded, both, "--slow-rank 2=1", "straggler", rank=2)
        out, before, after = self.simulate(programs.hybrid_sharded, both, "--slow-rank 2=1 --link-gbps 1e9")
        together = self.report("diagnose", out).tables["step"][0]["All_Fixes_Gain(ms)"]
        self.assertAlmostEqual(together, before - after, delta=0.15 * (before - after))

    def test_a_wait_that_the_trace_names_is_not_inferred(self):
        self.assert_forecast(
            programs.naming_waits(programs.newest_first), "--link-gbps 150", "--link-gbps 30", "--network 0.2"
        )

    def test_another_gpu_shortens_only_the_kernels_of_the_step(self):
        out, _, _ = self.simulate(make_steps.data_parallel, "--ranks 1 --input-ms 50", "")
        row = self.report("forecast", out, "--to", "MI355X").tables["forecast"][0]
        saved = (row["Measured(ms)"] - row["Forecast(ms)"]) / 4
        self.assertGreater(saved, 5)
        self.assertAlmostEqual(row["Measured_Step(ms)"] - row["Forecast_Step(ms)"], saved, delta=0.05 * saved)

    def test_report_and_ranks_agree_with_the_diagnosis(self):
        out, _, _ = self.simulate(make_steps.data_parallel, "--slow-rank 1=1.4", "")
        diagnosis, report = self.report("diagnose", out).tables, self.report("report", out).tables
        self.assertEqual(report["diagnosis"][0], diagnosis["diagnosis"][0])
        ranks = self.report("ranks", out).tables
        self.assertEqual(ranks["diagnosis"], report["diagnosis"])
        self.assertAlmostEqual(ranks["imbalance"][0]["Loss(%)"], diagnosis["findings"][0]["Gain(%)"])

    def test_a_kernel_that_the_step_does_not_wait_for_wins_nothing(self):
        def won(job):
            out, _, _ = self.simulate(programs.unsynchronised, f"--ranks 1 --speed-up Cijk=0.5 {job}", "")
            rows = self.report("report", out).tables["simulated"]
            gains = [row["Won_per_Step(ns)"] for row in rows]
            self.assertEqual(gains, sorted(gains, reverse=True))
            return gains[0] / (rows[0]["To_Win(ns)"] / 4)

        self.assertAlmostEqual(won(""), 1, delta=0.05)
        self.assertLess(won("--input-ms 200"), 0.05)

    def test_the_phases_of_real_servers(self):
        cases = {"vllm_piecewise_graph": ("mixed", 46, 8155, 37), "sglang_prefill": ("prefill", 15, 15360, 0)}
        for case, expected in cases.items():
            (row,) = self.report("diagnose", SHARED / f"cases/traces/mi300x_{case}/input").tables["phases"]
            self.assertEqual((row["Phase"], row["Batch"], row["Prefill_Tokens"], row["Decode_Tokens"]), expected)

    def test_a_slow_link_is_told_from_a_large_message(self):
        cases = [  # A host has two ranks, which share one link of 64 GB/s.
            ("--ranks 2 --link-gbps 45", "large message", "not from a slow link"),
            ("--ranks 2 --link-gbps 8", "slow link", "a link is slow"),
            ("--ranks 4 --link-gbps 3", "unknown network", "Gb/s would explain the time"),
        ]
        for job, verdict, evidence in cases:
            with self.subTest(job):
                out, _, _ = self.simulate(make_steps.data_parallel, job, "")
                findings = self.report("diagnose", out).tables["findings"]
                self.assertIn(evidence, next(row for row in findings if row["Cause"] == "communication")["Evidence"])
                self.assertEqual(self.report("report", out).tables["nccl_summary_implicit_sync"][0]["Links"], verdict)

    def test_two_slow_ranks_hide_each_other(self):
        slow, mended = "--slow-rank 2=1.3 --slow-rank 3=1.3", "--slow-rank 2=1 --slow-rank 3=1"
        self.assert_gain(make_steps.data_parallel, slow, mended, "straggler")

    def test_waiting_for_room_in_the_queue_is_not_the_hosts_own_time(self):
        self.assert_forecast(programs.limited_queue, "--ranks 1", "--speed-up Cijk=4")

    def test_freeing_memory(self):
        self.assert_gain(programs.freeing, "--ranks 1 --pause-ms 5", "--pause-ms 0", "allocator")

    def test_a_bad_speed_up_is_refused(self):
        out, _, _ = self.simulate(programs.freeing, "--ranks 1", "")
        self.assert_refused(["forecast", out, "--speed-up", "Cijk"], "--speed-up", "Cijk=2")
        self.assert_refused(["forecast", out, "--speed-up", "absent=2"], "no kernel's name contains 'absent'")

    def test_the_unchanged_replay_gives_the_step_of_real_traces(self):
        inputs = sorted((SHARED / "cases/traces").glob("*/input"))
        errors = sorted(abs(self.report("diagnose", path).tables["step"][0]["Replay_Error(%)"]) for path in inputs)
        self.assertLess(errors[len(errors) // 2], 1)
        self.assertLess(errors[-3], 3)


if __name__ == "__main__":
    unittest.main()
