"""Gains and forecasts on synthetic programs whose true step is known, from a simulator in ../shared."""

import sys
import unittest

from harness import SHARED, PurlinTest, needs_shared

if SHARED.is_dir():
    sys.path.append(str(SHARED / "tools"))
    import make_steps
    from make_steps import AUTOGRAD, COMPUTE, MAIN, WIDTH, Moment


def blocking(rank, name, elements, members, stream=4):
    rank.wait(COMPUTE, rank.collective(name, elements, members, stream))


def tensor_parallel(rank, step):
    """Pairs of ranks share each layer, and the pairs reduce their gradients on another stream."""
    options = rank.options
    pair = [rank.number // 2 * 2, rank.number // 2 * 2 + 1]
    replicas = range(rank.number % 2, options.ranks, 2)
    rank.load_batch(step)
    for layer in range(options.layers):
        rank.forward(layer)
        blocking(rank, "allreduce", options.tokens * WIDTH, pair)
    rank.thread = AUTOGRAD
    reduced = []
    for _ in range(options.layers):
        rank.backward()
        blocking(rank, "allreduce", options.tokens * WIDTH, pair)
        reduced.append(rank.collective("allreduce", options.weights, replicas, stream=5))
    for event in reduced:
        rank.wait(COMPUTE, event)
    rank.thread = MAIN
    rank.optimizer()


def sharded(rank, step):
    """Each layer's parameters are gathered while the layer before it runs."""
    options, everyone = rank.options, range(rank.options.ranks)
    rank.load_batch(step)
    reduced = []
    for backward in (False, True):
        rank.thread = AUTOGRAD if backward else MAIN
        gathered = rank.collective("_allgather_base", options.weights, everyone)
        for layer in range(options.layers):
            ready = gathered
            if layer + 1 < options.layers:
                gathered = rank.collective("_allgather_base", options.weights, everyone)
            rank.wait(COMPUTE, ready)
            if backward:
                rank.backward()
                reduced.append(rank.collective("_reduce_scatter_base", options.weights, everyone, stream=5))
            else:
                rank.forward(layer)
    rank.wait(COMPUTE, reduced[-1])
    rank.thread = MAIN
    rank.optimizer()


def pipeline(rank, step):
    """Each rank is a stage. Three microbatches go forward, and then backward."""
    size = rank.options.tokens * WIDTH
    before = [rank.number - 1, rank.number] if rank.number > 0 else None
    after = [rank.number, rank.number + 1] if rank.number + 1 < rank.options.ranks else None
    if not before:
        rank.load_batch(step)
    for backward, (source, target) in enumerate([((before, 4), (after, 5)), ((after, 5), (before, 4))]):
        for _ in range(3):
            if source[0]:
                blocking(rank, "recv", size, *source)
            rank.backward() if backward else rank.forward(rank.number)
            if target[0]:
                rank.collective("send", size, *target)
    rank.optimizer()


def expert_parallel(rank, step):
    """Tokens go to their experts and back, and the host reads each layer's counts."""
    options, everyone = rank.options, range(rank.options.ranks)
    rank.load_batch(step)
    for layer in range(options.layers):
        rank.gemm(options.tokens, WIDTH, 512)
        rank.item()
        blocking(rank, "all_to_all", options.tokens * WIDTH, everyone)
        rank.forward(layer)
        blocking(rank, "all_to_all", options.tokens * WIDTH, everyone)
    rank.optimizer()


def limited_queue(rank, step):
    """Never synchronises, so only a launch queue of 20 kernels holds the host back."""
    ends = vars(rank).setdefault("kernel_ends", [])
    rank.load_batch(step)
    for _ in range(40):
        with rank.operator("aten::mm"):
            with rank.call("hipLaunchKernel"):
                rank.now = Moment((rank.now, 0), *((end, 3) for end in ends[-20:-19]))
            start = Moment((rank.now, 6), (rank.stream_end[COMPUTE], 1.5))
            ends.append(Moment((start, 500 / rank.options.speed_up.get("Cijk", 1))))
            rank.run("kernel", "Cijk_Ailk_Bljk", COMPUTE, start, ends[-1])


def freeing(rank, step):
    """With --pause-ms, each layer frees memory, which waits for the GPU and then takes that long."""
    for layer in range(rank.options.layers):
        rank.forward(layer)
        if rank.options.pause_ms:
            with rank.call("hipFree"):
                rank.now = Moment((rank.now, 0), (rank.stream_end[COMPUTE], 0))
                rank.pass_time(1e3 * rank.options.pause_ms)
    rank.optimizer()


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
        self.check_program(tensor_parallel)

    def test_sharded(self):
        self.check_program(sharded)
        self.assert_gain(sharded, "--tokens 64 --weights 65536", "--host-factor 0", "launch")

    def test_pipeline(self):
        self.check_program(pipeline)
        self.assert_gain(pipeline, "--input-ms 30", "--input-ms 0", "input", rank=0)

    def test_expert_parallel(self):
        self.check_program(expert_parallel)

    def test_two_slow_ranks_hide_each_other(self):
        slow, mended = "--slow-rank 2=1.3 --slow-rank 3=1.3", "--slow-rank 2=1 --slow-rank 3=1"
        self.assert_gain(make_steps.data_parallel, slow, mended, "straggler")

    def test_waiting_for_room_in_the_queue_is_not_the_hosts_own_time(self):
        self.assert_forecast(limited_queue, "--ranks 1", "--speed-up Cijk=4")

    def test_freeing_memory(self):
        self.assert_gain(freeing, "--ranks 1 --pause-ms 5", "--pause-ms 0", "allocator")

    def test_a_bad_speed_up_is_refused(self):
        out, _, _ = self.simulate(freeing, "--ranks 1", "")
        self.assert_refused(["forecast", out, "--speed-up", "Cijk"], "--speed-up", "Cijk=2")
        self.assert_refused(["forecast", out, "--speed-up", "absent=2"], "no kernel's name contains 'absent'")

    def test_the_unchanged_replay_gives_the_step_of_real_traces(self):
        inputs = sorted((SHARED / "cases/traces").glob("*/input"))
        errors = sorted(abs(self.report("diagnose", path).tables["step"][0]["Replay_Error(%)"]) for path in inputs)
        self.assertLess(errors[len(errors) // 2], 1)
        self.assertLess(errors[-3], 3)


if __name__ == "__main__":
    unittest.main()
