"""Small synthetic jobs, as rocprofv3's kernel traces and counter files."""

import csv
import random
from dataclasses import dataclass, field, replace
from pathlib import Path


@dataclass(frozen=True)
class Kernel:
    name: str
    nanoseconds: float
    launches: int = 1  # in a round
    grid: int = 65536
    registers: int = 32
    scratch: int = 0
    gap: float = 2000  # before each launch
    counters: dict = field(default_factory=dict)


SOLVER = (
    Kernel("flux(double*)", 400_000),
    Kernel("smooth(double*)", 150_000, launches=2),
    Kernel("restrict(double*)", 60_000),
    Kernel("prolong(double*)", 50_000),
    Kernel("norm(double*)", 20_000),
    Kernel("pack(double*)", 8_000, launches=3),
)
COLUMNS = "Dispatch_Id Agent_Id Queue_Id Kernel_Name Grid_Size Workgroup_Size Scratch_Size VGPR_Count".split()


def roofline_counters(instructions, requests):
    """All that an MI300X's roofline needs, for FP32 additions and 64-byte reads."""
    kinds = [f"{op}_F{bits}" for op in ("ADD", "MUL", "FMA", "TRANS") for bits in (16, 32, 64)]
    kinds += ["INT32", "INT64", *(f"MFMA{work}_{type}" for work in ("", "_MOPS") for type in ("F16", "BF16", "F32", "F64"))]
    zeros = [f"SQ_INSTS_VALU_{kind}" for kind in kinds] + ["SQ_INSTS_SALU", "SQ_LDS_IDX_ACTIVE", "SQ_LDS_BANK_CONFLICT"]
    zeros += [f"TCC_{name}_sum" for name in ("BUBBLE", "EA0_RDREQ_32B", "EA0_WRREQ", "EA0_WRREQ_64B")]
    moved = dict.fromkeys(["TCC_EA0_RDREQ_sum", "TCC_REQ_sum", "TCP_TOTAL_CACHE_ACCESSES_sum"], int(requests))
    return dict.fromkeys(zeros, 0) | moved | dict.fromkeys(["SQ_INSTS_VALU", "SQ_INSTS_VALU_ADD_F32"], instructions)


def changed(kernels, index, factor=1.0, **fields):
    """The kernels with one of them slower by `factor`, or otherwise changed."""
    new = replace(kernels[index], nanoseconds=kernels[index].nanoseconds * factor, **fields)
    return (*kernels[:index], new, *kernels[index + 1 :])


def scaled(kernels, factor):
    return tuple(replace(kernel, nanoseconds=kernel.nanoseconds * factor) for kernel in kernels)


def write_rank(prefix, kernels, rounds=12, seed=0, product="MI300X", units=304, traced=True):
    """Writes PREFIX_kernel_trace.csv, the agent info, and a counter pass if the kernels have counters."""
    prefix = Path(prefix)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    noise = random.Random(seed)
    now, rows = noise.randrange(10**12, 10**15), []
    for kernel in [kernel for kernel in kernels for _ in range(kernel.launches)] * rounds:
        start = now + int(kernel.gap)
        now = start + int(kernel.nanoseconds * noise.lognormvariate(0, 0.01))
        fixed = [len(rows) + 1, "Agent 2", 1, kernel.name, kernel.grid, 256, kernel.scratch, kernel.registers]
        rows.append((fixed + [start, now], kernel.counters))

    def write(kind, head, lines, start=prefix):
        with open(f"{start}_{kind}.csv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows([head, *lines])

    head = [*COLUMNS, "Start_Timestamp", "End_Timestamp"]
    if traced:
        write("kernel_trace", head, [row for row, _ in rows])
    if any(kernel.counters for kernel in kernels):
        # A pass is another run, some time later.
        later = [([*row[:-2], row[-2] + 10**11, row[-1] + 10**11], counters) for row, counters in rows]
        lines = [[*row, *counter] for row, counters in later for counter in counters.items()]
        start = prefix.parent / "pmc_1" / prefix.name if traced else prefix
        start.parent.mkdir(exist_ok=True)
        write("counter_collection", [*head, "Counter_Name", "Counter_Value"], lines, start)
    gfx = "gfx950" if product == "MI355X" else "gfx942"
    head = ["Node_Id", "Logical_Node_Id", "Agent_Type", "Cu_Count", "Simd_Count", "Name", "Product_Name"]
    write("agent_info", head, [[2, 2, "GPU", units, 4 * units, gfx, f"AMD Instinct {product}"]])


def write_job(folder, kernels=SOLVER, ranks=4, seed=0, drift=0.004, special=None, **options):
    """`special` gives some ranks other kernels. Two ranks share each host."""
    for rank in range(ranks) if isinstance(ranks, int) else ranks:
        run = random.Random(f"drift {seed}")
        own = (special or {}).get(rank, kernels)
        own = [replace(each, nanoseconds=each.nanoseconds * run.lognormvariate(0, drift)) for each in own]
        write_rank(Path(folder) / f"rank_{rank}/node{rank // 2}/{500 + rank}", own, seed=f"{seed} {rank}", **options)
    return folder
