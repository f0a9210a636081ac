"""A stand-in for rocprofv3, since the tests have no AMD GPU. All its data is synthetic.

It runs the program, then writes what three kernels would have left. It knows those of rocprofv3's flags that purlin
has a use for, and refuses a pass that the hardware could not count. It is stricter than the real one about an unknown
counter, of which that only warns.

STAND_IN_ROCM      7.13, 7.1 (no flags for children and synchronous output), 7 (the default, which cannot attach),
                   6.4 (no -f or --version, and it ignores -E) or 6.3 (no -E, sampling or --list-avail either)
STAND_IN_GPU       a key of GPUS (default MI300X)
STAND_IN_COUNTERS  ROCm's share/rocprofiler-sdk/config.yaml, to check each name against. Without it, names are checked
                   by their block, their form, and the families that an architecture lacks, and --list-avail lists none.
STAND_IN_ROCTX     a library to preload for --marker-trace, which writes a line to $ROCTX_LOG for each push and pop
"""

import argparse
import csv
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
import zlib
from collections import Counter
from pathlib import Path

# Architecture, compute units, dies, L2 channels of a die, chip ID.
GPUS = {
    "MI100": ("gfx908", 120, 1, 32, 29580),
    "MI250X": ("gfx90a", 110, 1, 32, 29704),
    "MI300A": ("gfx942", 228, 6, 16, 29856),
    "MI300X": ("gfx942", 304, 8, 16, 29857),
    "MI300X-CPX": ("gfx942", 38, 1, 16, 29857),
    "MI355X": ("gfx950", 256, 8, 16, 30115),
    "8060S": ("gfx1151", 40, 1, 0, 5510),
}
CDNA_LIMITS = {"SQ": 8, "TA": 2, "TD": 2, "TCP": 4, "TCC": 4, "CPC": 2, "CPF": 2, "SPI": 6, "GRBM": 2, "GDS": 4}
RDNA_LIMITS = {"SQ": 8, "TA": 2, "TCP": 4, "CPC": 2, "SPI": 6, "GRBM": 2, "GCEA": 2}
RDNA_LIMITS |= dict.fromkeys(("GL1A", "GL1C", "GL2A", "GL2C"), 4)
LACKS = {
    "gfx908": r"TCC_EA0_(RD|WR)REQ(_32B|_64B)?(_sum)?$|TCC_EA_\w+_LEVEL|TCC_BUBBLE|SQ_INSTS_VALU_|SQ_VMEM_\w+_FIFO_FULL",
    "gfx90a": r"TCC_EA0_|TCC_BUBBLE|_F8$|_F6F4$|SQ_VMEM_\w+_FIFO_FULL",
    "gfx942": r"TCC_EA_|_F6F4$|SQ_VMEM_\w+_FIFO_FULL|_DRAM_32B",
    "gfx950": r"TCC_EA_|TCC_PROBE_EVICT_sum|TCP_CACHE_MISS_sum|^TD_\w+_FIFO_FULL",
    "gfx1151": r"MFMA|^CPC_(STAT_|TCIU_BUSY|UTCL2IU_BUSY)",
}
# Name, Kokkos label, nanoseconds.
KERNELS = [("flux(double*, int)", "flux", 400_000), ("void scale<float>(float*)", "scale", 90_000), ("pack()", "pack", 8_000)]
ROUNDS = int(os.environ.get("STAND_IN_ROUNDS", 5))
SLOWDOWN_UNDER_COUNTERS = 1.25

MODEL = os.environ.get("STAND_IN_GPU", "MI300X")
GFX, UNITS, DIES, CHANNELS, CHIP_ID = GPUS[MODEL]
LIMITS = CDNA_LIMITS if GFX.startswith("gfx9") else RDNA_LIMITS
ROCM = tuple(map(int, os.environ.get("STAND_IN_ROCM", "7").split(".")))
PRODUCT = f"AMD Instinct {MODEL.split('-')[0]}"


def fail(message):
    sys.exit(f"[rocprofv3] Fatal error: {message}")


def parse(words):
    is_7 = ROCM >= (7,)
    parser = argparse.ArgumentParser(prog="rocprofv3", allow_abbrev=False)
    parser.add_argument("-i", "--input")
    parser.add_argument("-o", "--output-file", default="%hostname%/%pid%")
    parser.add_argument("-d", "--output-directory", default=".")
    formats = ["csv", "json", "pftrace", "otf2", *["rocpd"] * is_7]
    default = ["rocpd" if is_7 else "csv"]
    parser.add_argument(*["-f"] * is_7, "--output-format", nargs="+", choices=formats, default=default)
    if ROCM >= (6, 4):
        parser.add_argument("-E", "--extra-counters")
    parser.set_defaults(extra_counters=None)
    parser.add_argument("--pmc", nargs="*")
    parser.add_argument("--kernel-include-regex", default="")
    parser.add_argument("--kernel-iteration-range", nargs="+")
    parser.add_argument("--log-level", choices=("fatal", "error", "warning", "info"))
    switches = ["kernel-trace", "runtime-trace", "kokkos-trace", "marker-trace"]
    if ROCM >= (6, 4):
        parser.add_argument("--pc-sampling-method", choices=["host_trap", *["stochastic"] * is_7])
        parser.add_argument("--pc-sampling-unit", choices=("instructions", "cycles", "time"))
        parser.add_argument("--pc-sampling-interval", type=int)
        switches += ["pc-sampling-beta-enabled", "list-avail"]
    for switch in [*switches, *["version"] * is_7, *["attach-sync-output"] * (ROCM >= (7, 13))]:
        parser.add_argument(f"--{switch}", action="store_true")
    if ROCM >= (7, 1):
        parser.add_argument("-p", "--pid", "--attach", type=int)
        parser.add_argument("--attach-duration-msec", type=int)
    if ROCM >= (7, 13):
        parser.add_argument("--attach-children", choices=("true", "false"), default="true")
    parser.set_defaults(version=False, pid=None, list_avail=False, pc_sampling_method=None)
    end = words.index("--") if "--" in words else len(words)
    return parser.parse_args(words[:end]), words[end + 1 :]


def block_of(name):
    return {"SQC": "SQ", "SP": "SQ"}.get(name.split("_")[0], name.split("_")[0])


def listed_names(path):
    entries = re.split(r"^\s*- name: ", Path(path).read_text(encoding="utf-8"), flags=re.MULTILINE)[1:]
    return {entry.split()[0] for entry in entries if re.search(rf"- {GFX}$", entry, re.MULTILINE)}


def is_built_in(name, listed):
    if listed is not None:
        return name in listed
    well_formed = re.fullmatch(r"[A-Z0-9]+_\w+", name) and not re.search(r"_ACCUM$|CACHE_INFLIGHT_LEVEL", name)
    return well_formed and block_of(name) in LIMITS and not re.search(LACKS[GFX], name)


def check_pass(names, definitions_file):
    listed = listed_names(os.environ["STAND_IN_COUNTERS"]) if "STAND_IN_COUNTERS" in os.environ else None
    text = Path(definitions_file).read_text(encoding="utf-8") if definitions_file and ROCM >= (7,) else ""
    if text and not text.startswith("rocprofiler-sdk:\n  counters-schema-version: 1\n"):
        fail("the extra counters have no schema")
    defined = dict(re.findall(rf'name: "(.*?)".*architectures: \[{GFX}\], expression: "(.*?)"', text))
    events, sums = set(), set()
    for name in names:
        event, expression = name, defined.get(name, "")
        if level := re.fullmatch(r"accumulate\((SQC?_\w+), (HIGH|LOW)_RES\)", expression):
            event = level[1]
            sums.add(event)
        elif total := re.fullmatch(r"reduce\((\w+),sum\)", expression):
            event = total[1]
        elif one := re.fullmatch(r"select\((\w+),\[DIMENSION_XCC=\[(\d+)\], DIMENSION_INSTANCE=\[(\d+)\]\]\)", expression):
            event = one[1]
            if int(one[2]) >= DIES or int(one[3]) >= CHANNELS:
                fail(f"{name} selects an instance that this GPU lacks")
        if not is_built_in(event, listed):
            fail(f"Unable to find counter {name} for {GFX}")
        events.add(re.sub(r"_(sum|avr|min|max)$", "", event))
    used = Counter(map(block_of, events)) + Counter(SQ=len(sums))
    if len(sums) > 1 or any(count > LIMITS[block] for block, count in used.items()):
        fail(f"Request exceeds the capabilities of the hardware to collect: {dict(used)}")


def value_of(counter, kernel):
    """The same in every run and rank. Totals are larger than their parts."""
    is_total = re.fullmatch(r"SQ_INSTS_VALU|SQ_LDS_IDX_ACTIVE|TCC_EA0?_(RD|WR)REQ_sum|GRBM_\w+", counter)
    return (1000 + zlib.crc32(f"{counter} {kernel}".encode()) % 1000) * (100 if is_total else 1)


def write(prefix, kind, head, rows):
    if rows:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{prefix}_{kind}.csv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows([head.split(), *rows])


def chosen_rounds(ranges):
    if not ranges:
        return range(1, ROUNDS + 1)
    pairs = re.findall(r"(\d+)(?:-(\d+))?", " ".join(ranges))
    return {number for first, last in pairs for number in range(int(first), int(last or first) + 1)}


def record_samples(options, prefix):
    from rocprof_files import solver_run, with_pc_samples

    method, unit, interval = options.pc_sampling_method, options.pc_sampling_unit, options.pc_sampling_interval
    if not options.pc_sampling_beta_enabled or not interval or unit != {"stochastic": "cycles"}.get(method, "time"):
        fail("Given PC sampling configuration is not supported on any of the agents")
    prefix.parent.mkdir(parents=True, exist_ok=True)
    Path(f"{prefix}_results.json").write_text(with_pc_samples(solver_run(), [28, 32, 28]), encoding="utf-8")


def record_operators(prefix, log):
    """The ranges that the program pushed, with a kernel in each that is an operator's."""
    ranges, kernels, pushed = [], [], []
    for number, label in enumerate(log.read_text().splitlines(), 1):
        now = number * 10_000
        if label:
            pushed.append((label, number, now))
            continue
        label, first, start = pushed.pop()
        ranges.append(["MARKER_CORE_API", label, os.getpid(), 1, first, start, now])
        if label.startswith("aten::"):
            kernels.append(["KERNEL_DISPATCH", "Agent 2", 1, number, f"{label.split(':')[2]}_kernel", first, now, now + 1000])
    log.unlink()
    assert not pushed, pushed
    times = "Correlation_Id Start_Timestamp End_Timestamp"
    write(prefix, "marker_api_trace", f"Domain Function Process_Id Thread_Id {times}", ranges)
    write(prefix, "kernel_trace", f"Kind Agent_Id Queue_Id Dispatch_Id Kernel_Name {times}", kernels)


def prefix_of(options, folder):
    name = options.output_file.replace("%hostname%", socket.gethostname()).replace("%pid%", str(os.getpid()))
    return Path(folder, name)


def record(options, folder, groups):
    """Each launch counts the next of the groups."""
    prefix, now = prefix_of(options, folder), time.monotonic_ns()
    traced, counted, calls, ranges = [], [], [], []
    for index, (kernel, label, nanoseconds) in enumerate(KERNELS * ROUNDS):
        number, start, counters = index + 1, now + 2000, groups[index % len(groups)]
        now = start + int(nanoseconds * (SLOWDOWN_UNDER_COUNTERS if counters else 1))
        shown = label if options.kokkos_trace else kernel
        traced.append(["KERNEL_DISPATCH", "Agent 2", 1, number, shown, number, start, now, 256, 1, 1, 65536, 1, 1])
        calls.append(["HIP_RUNTIME_API", "hipLaunchKernel", os.getpid(), 1, number, start - 1500, start - 500])
        ranges.append(["MARKER_CORE_API", label, os.getpid(), 1, 1000 + number, start - 1800, start - 200])
        if re.search(options.kernel_include_regex, kernel) and index // len(KERNELS) + 1 in chosen_rounds(options.kernel_iteration_range):
            launch = [number, number, "Agent 2", 1, os.getpid(), 65536, shown, 256, 0, 0, 32, 16]
            counted += [[*launch, counter, float(value_of(counter, kernel)), start, now] for counter in counters]

    times = "Start_Timestamp End_Timestamp"
    if options.kernel_trace or options.runtime_trace:
        sizes = " ".join(f"{what}_Size_{axis}" for what in ("Workgroup", "Grid") for axis in "XYZ")
        write(prefix, "kernel_trace", f"Kind Agent_Id Queue_Id Dispatch_Id Kernel_Name Correlation_Id {times} {sizes}", traced)
    head = f"Domain Function Process_Id Thread_Id Correlation_Id {times}"
    write(prefix, "hip_api_trace", head, calls if options.runtime_trace else [])
    write(prefix, "marker_api_trace", head, ranges if options.kokkos_trace else [])
    head = "Correlation_Id Dispatch_Id Agent_Id Queue_Id Process_Id Grid_Size Kernel_Name Workgroup_Size LDS_Block_Size"
    write(prefix, "counter_collection", f"{head} Scratch_Size VGPR_Count SGPR_Count Counter_Name Counter_Value {times}", counted)
    head = "Node_Id Logical_Node_Id Agent_Type Cu_Count Num_Xcc Device_Id Name Product_Name"
    write(prefix, "agent_info", head, [[2, 2, "GPU", UNITS, DIES, CHIP_ID, GFX, PRODUCT]])


def list_counters():
    if "STAND_IN_COUNTERS" in os.environ:
        # ROCm 7.0's form, and the later one.
        gpu, key = (f"NAME:{GFX}", "counter_name        : ") if ROCM < (7, 1) else (f"Name:{GFX}", "Counter_Name        :\t")
        print("GPU     :\t0", f"Name    :\t{GFX}", "configs :", "   Method: host_trap", "GPU:0", gpu, sep="\n")
        for name in sorted(listed_names(os.environ["STAND_IN_COUNTERS"])):
            print(f"{key}{name}\ndescription         : Not TCC_BUBBLE\n")
    return 0


def passes_of(options):
    """The folder of each run, and the counter groups that take turns in it."""
    if not options.input:
        return [(options.output_directory, [options.pmc or []])]
    text = Path(options.input).read_text(encoding="utf-8")
    if options.input.endswith(".json"):
        [job] = json.loads(text)["jobs"]
        assert ROCM >= (7,) and job["pmc_group_interval"] == 1
        if sum(len(f"pmc: {' '.join(group)}\n") for group in job["pmc_groups"]) > 128 << 10:
            fail("Argument list too long")
        return [(options.output_directory, job["pmc_groups"])]
    lines = re.findall(r"^pmc:(.*)", text, re.MULTILINE)
    return [(f"{options.output_directory}/pmc_{i + 1}", [line.split()]) for i, line in enumerate(lines)]


def attach(options, groups):
    """In place of ptrace, it calls on a socket of stand_in_gpu_program.py. The rest follows rocprof-attach.

    A file `refuse` among the sockets makes attaching fail, and each file `stuck*` makes detaching fail once.
    """

    def call(message):
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(os.path.join(os.environ["STAND_IN_SOCKETS"], str(options.pid)))
            link.sendall(json.dumps(message).encode() + b"\n")
            link.recv(1)

    def detach(*signalled):
        print("Detaching. Please wait, this can take up to 1-2 minutes", flush=True)
        stuck = sorted(Path(os.environ["STAND_IN_SOCKETS"]).glob("stuck*"))
        if stuck:
            stuck[0].unlink()
            print("Calling detach in librocprofiler-sdk-rocattach.so returned non-zero status 1")
        else:
            call({})
        sys.exit(0)

    if os.path.exists(os.path.join(os.environ["STAND_IN_SOCKETS"], "refuse")):
        sys.exit("ptrace returned EPERM\nRuntimeError: Calling attach returned non-zero status 5")
    credentials = dict(line.split(":\t", 1) for line in Path("/proc/self/status").read_text().splitlines() if ":\t" in line)
    facts = {"caller": os.getpid(), "user": os.getuid(), "capabilities": int(credentials["CapPrm"], 16)}
    call({"options": vars(options), "groups": groups, "variables": dict(os.environ), **facts})
    print(f"Attaching to PID {options.pid} using library librocprofiler-sdk-rocattach.so :: success")
    signal.signal(signal.SIGINT, detach)
    time.sleep(options.attach_duration_msec / 1000)
    detach()


def rocprofv3():
    options, program = parse(sys.argv[1:])
    if options.version:
        print(f"{'rocm_version':>20}: {'.'.join(map(str, ROCM))}")
        return 0
    if options.list_avail:
        return list_counters()
    passes = passes_of(options)
    if not (program or options.pid) or not (passes[0][1][0] or options.kernel_trace or options.runtime_trace):
        fail("No application or no tracing option was given")
    for folder, groups in passes:
        for counters in {tuple(group) for group in groups if group}:
            check_pass(counters, options.extra_counters)
        if options.pid:
            attach(options, groups)
        log = Path(f"roctx_{os.getpid()}.log").absolute()
        roctx = {"LD_PRELOAD": os.environ["STAND_IN_ROCTX"], "ROCTX_LOG": str(log)} if options.marker_trace else {}
        if status := subprocess.run(program, env=os.environ | roctx, check=False).returncode:
            return status
        if options.marker_trace:
            record_operators(prefix_of(options, folder), log)
        elif options.pc_sampling_method and "json" in options.output_format:
            record_samples(options, prefix_of(options, folder))
        elif "csv" in options.output_format:
            record(options, folder, groups)
    return 0


def rocminfo():
    agents = [("AMD EPYC", "AMD EPYC", 0, 96), (GFX, PRODUCT, CHIP_ID, UNITS)]
    print("HSA Agents")
    for number, (name, product, chip, units) in enumerate(agents, 1):
        print(f"*******\nAgent {number}   \n*******\n  Name:     {name}   \n  Marketing Name:   {product}   ")
        print(f"  Chip ID:    {chip}({chip:#x})\n  Compute Unit:   {units}\n    ISA 1\n      Name:   amdgcn-amd-amdhsa--{name}")
    return 0
