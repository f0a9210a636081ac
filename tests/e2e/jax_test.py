"""JAX profiles: kernels get their shapes from the programs that the file holds."""

import gzip
import json
import random
import subprocess
import unittest

from harness import BINARY, PurlinTest
from rocprof_files import SECRET
from wire import message, varint

BF16 = 16
STATS = ["program_id", "hlo_op", "correlation_id", "kernel_details", "Hlo Proto", "note"]


def packed(numbers):
    return b"".join(map(varint, numbers))


def shape(dims):
    return message((2, BF16), (3, packed(dims)), (5, message((1, packed(range(len(dims))[::-1])))))


def program(name, opcode, operands, result, *fields):
    """A module that applies one instruction to its parameters."""
    parameters = [
        message((1, f"p{i}"), (2, "parameter"), (3, shape(dims)), (35, i))
        for i, dims in enumerate(operands, 1)
    ]
    ids = packed(range(1, len(operands) + 1))
    root = message((1, name), (2, opcode), (3, shape(result)), (35, 99), (36, ids), *fields)
    return message((1, message((1, "jit_step"), (3, message((2, [*parameters, root]))))))


def gemm(m, n, k):
    axes = {"lhs_contracting_dimensions": ["1"], "rhs_contracting_dimensions": ["0"]}
    config = json.dumps({"gemm_backend_config": {"dot_dimension_numbers": axes, "note": SECRET}})
    call = (28, "__cublas$lt$matmul"), (43, config)
    return program("custom-call.1", "custom-call", [[m, k], [k, n]], [m, n], *call)


def attention():
    config = (
        "{attn_heads = 8 : i64, input_batch = 2 : i64, kv_max_seqlen = 128 : i64, mask_type = 2 : "
        "i64, num_gqa_groups = 2 : i64, q_max_seqlen = 128 : i64, qk_head_dim = 64 : i64, "
        "v_head_dim = 64 : i64}"
    )
    call, dims = ((28, "te_fused_attn_forward_ffi"), (43, config)), [2, 128, 8, 64]
    return program("custom-call.1", "custom-call", [dims], dims, *call)


def convolution():
    axes = message(
        (7, 0), (8, 3), (11, [1, 2]), (3, 2), (4, 3), (6, [0, 1]), (9, 0), (10, 3), (12, [1, 2])
    )
    operands = [[4, 10, 10, 16], [3, 3, 16, 32]]
    call = (28, "__cudnn$convForward"), (16, axes)
    return program("custom-call.1", "custom-call", operands, [4, 8, 8, 32], *call)


def fusion(*body):
    """`body` lists (opcode, result's sizes, operands), where an operand is a position from 1."""
    inner = [
        message((2, opcode), (3, shape(dims)), (35, i), (36, packed(operands)))
        for i, (opcode, dims, operands) in enumerate(body, 1)
    ]
    call = message((1, "loop_fusion.1"), (2, "fusion"), (3, shape(body[-1][1])), (35, 99), (38, packed([7])))
    return message((1, message((1, "jit_step"), (3, [message((2, inner), (5, 7)), message((2, call), (5, 8))]))))


def stat(name, value):
    return message((1, STATS.index(name) + 1), ({int: 4, str: 5, bytes: 6}[type(value)], value))


def plane(name, lines, event_metadata):
    entries = [message((1, key), (2, value)) for key, value in event_metadata.items()]
    stat_names = [message((1, i), (2, message((2, text)))) for i, text in enumerate(STATS, 1)]
    return message((2, name), (3, lines), (4, entries), (5, stat_names), (6, stat("note", SECRET)))


def profile(programs, kernels, instruction="custom-call.1"):
    """`kernels` lists (name, program id, microseconds). They run one after another."""
    names = sorted({name for name, _, _ in kernels})
    events, offset = [], 0
    for number, (name, program_id, microseconds) in enumerate(kernels, 1):
        stats = [
            stat("program_id", program_id),
            stat("hlo_op", instruction),
            stat("correlation_id", number),
            stat("kernel_details", "grid:8,1,1 block:256,1,1"),
            stat("note", SECRET),
        ]
        picoseconds = microseconds * 10**6
        events.append(message((1, names.index(name) + 1), (2, offset), (3, picoseconds), (4, stats)))
        offset += picoseconds
    lines = [
        message((1, 2**63 + 1), (2, "Stream #1(Compute)"), (3, 1000), (4, events)),
        message((1, 2), (2, "XLA Ops"), (3, 1000), (4, events)),
    ]
    modules = {key: message((5, stat("Hlo Proto", hlo))) for key, hlo in programs.items()}
    gpu = plane("/device:GPU:0", lines, {i: message((2, n)) for i, n in enumerate(names, 1)})
    planes = [gpu, plane("/host:metadata", [], modules), plane("Task Environment", [], {})]
    return message((1, planes), (4, "node7"))


def two_gemms():
    programs = {11: gemm(64, 128, 256), 12: gemm(512, 32, 16)}
    return profile(programs, [("mm", 11, 10), ("mm", 12, 3), ("mm", 11, 12)])


class Jax(PurlinTest):
    def report_on_xplane(self, data):
        return self.report("report", self.write("host.xplane.pb", data))

    def test_programs_whose_instructions_share_a_name_keep_their_own_shapes(self):
        report = self.report_on_xplane(two_gemms())
        self.assertEqual(
            {
                tuple(row[f"param: {size}"] for size in "MNK"): row["Kernel Time (µs)_sum"]
                for row in report.tables["GEMM"]
            },
            {(64, 128, 256): 22, (512, 32, 16): 3},
        )
        self.assertAlmostEqual(report.by("gpu_timeline", "type")["busy_time"]["time ms"], 0.025)
        self.assertEqual(report.warnings, [])

    def test_an_instruction_with_several_kernels_does_its_work_once(self):
        kernels = [("transpose", 11, 2), ("conv", 11, 8)] * 3
        (row,) = self.report_on_xplane(profile({11: convolution()}, kernels)).tables["CONV_fwd"]
        self.assertEqual((row["name_count"], row["Kernel Time (µs)_mean"]), (3, 10))
        self.assertAlmostEqual(row["GFLOPS_first"] * 1e9, 2 * (4 * 8 * 8 * 32) * (3 * 3 * 16), 3)

    def test_fused_attention_takes_its_sizes_from_its_attributes(self):
        (row,) = self.report_on_xplane(profile({11: attention()}, [("fmha", 11, 5)])).tables["SDPA_fwd"]
        self.assertEqual((row["param: H_Q"], row["param: H_KV"]), (8, 2))
        self.assertAlmostEqual(row["GFLOPS_first"] * 1e9, 2 * 8 * 128 * 128 * (64 + 64), 3)

    def test_a_fusion_moves_only_the_parts_that_it_slices_and_updates(self):
        table, row = ("parameter", [1000, 64], []), ("parameter", [1, 64], [])
        sliced = fusion(table, ("negate", [1000, 64], [1]), ("slice", [10, 64], [2]))
        updated = fusion(table, row, ("dynamic-update-slice", [1000, 64], [1, 2]))
        two_results = fusion(row, ("negate", [1, 64], [1]), ("broadcast", [4, 64], [1]), ("tuple", [1], [2, 3]))
        programs = {1: sliced, 2: updated, 3: two_results}
        kernels = [("loop_fusion_1", number, 9 - number) for number in programs]
        for instruction in ("loop_fusion.1", "command_buffer.3"):
            rows = self.report_on_xplane(profile(programs, kernels, instruction)).tables["Fusion"]
            moved = [(row["param: bytes_read"], row["param: bytes_written"]) for row in rows]
            self.assertEqual(moved, [(1280, 1280), (128, 128), (128, 640)], instruction)

    def test_the_json_saved_beside_it_adds_nothing(self):
        self.write("run/host.xplane.pb", two_gemms())
        events = [
            {"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "/device:GPU:0"}},
            {"ph": "X", "pid": 1, "tid": 1, "ts": 1, "dur": 10, "name": "mm"},
        ]
        copy = json.dumps({"displayTimeUnit": "ns", "traceEvents": events}).encode()
        self.write("run/host.trace.json.gz", gzip.compress(copy))
        report = self.report("analyze", "run", "-b", "0")
        self.assertEqual((report.tables["0.1"][0]["Count"], report.warnings), (3, []))

    def test_a_file_cut_after_the_gpus_plane_keeps_its_kernels(self):
        data = two_gemms()
        report = self.report_on_xplane(data[: data.index(b"jit_step")])
        self.assertAlmostEqual(report.by("gpu_timeline", "type")["busy_time"]["time ms"], 0.025)
        self.assertRegex(report.warnings[0], "host.xplane.pb.*cut short")

    def test_a_file_with_nothing_to_report_is_refused_by_name(self):
        self.assert_refused(["report", self.write("cut.xplane.pb", two_gemms()[:90])], "cut short")
        idle = self.write("cpu.xplane.pb", message((1, plane("/host:CPU", [], {}))))
        self.assert_refused(["report", idle], "cpu.xplane.pb", "no GPU activity")

    def test_changed_bytes_give_a_report_or_an_error(self):
        rng = random.Random(7)
        programs = {11: gemm(64, 128, 256), 12: attention(), 13: convolution()}
        whole = profile(programs, [("mm", 11, 10), ("fmha", 12, 3), ("conv", 13, 4)])
        for attempt in range(40):
            data = bytearray(whole)
            for at in rng.sample(range(len(data)), 3):
                data[at] = rng.randrange(256)
            command = [BINARY, "report", self.write("host.xplane.pb", bytes(data))]
            done = subprocess.run(command, capture_output=True, timeout=60, check=False)
            self.assertIn(done.returncode, (0, 2), (attempt, done.stderr))


if __name__ == "__main__":
    unittest.main()
