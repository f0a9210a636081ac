"""One synthetic run, saved in each of the formats of ROCm's profilers."""

import csv
import io
import json
import sqlite3
import tempfile
from collections import namedtuple
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from wire import message

SECRET = "must-not-be-stored"
BOOT = 9_100_000_000_000_001  # past 2**53, where doubles lose nanoseconds

Kernel = namedtuple("Kernel", "name correlation start end counters", defaults=[{}])
Span = namedtuple("Span", "name thread correlation start end")
Copy = namedtuple("Copy", "correlation start end")
COPY_NAME = "MEMORY_COPY_HOST_TO_DEVICE"


@dataclass
class Run:
    pid: int = 700
    boot: int = BOOT
    kernels: list = field(default_factory=list)
    calls: list = field(default_factory=list)
    ranges: list = field(default_factory=list)
    copies: list = field(default_factory=list)

    def times(self, record):
        return self.boot + record.start, self.boot + record.end

    def kernel_ids(self):
        return {name: 10 + i for i, name in enumerate(sorted({k.name for k in self.kernels}))}

    def counter_ids(self):
        return {name: i for i, name in enumerate(sorted({c for k in self.kernels for c in k[4]}))}


def solver_run(**settings):
    """Every kernel runs long after its range has closed, while another is open."""
    return Run(
        ranges=[
            Span("sweep, x", 7, 2, 2_000, 9_000),
            Span("sweep, x", 7, 4, 10_000, 19_000),
            Span("checkpoint", 7, 6, 19_500, 19_500),
            Span("solve", 7, 1, 1_000, 30_000),
            Span("wait", 7, 10, 50_000, 900_000),
        ],
        calls=[
            Span("hipLaunchKernel", 7, 3, 3_000, 5_000),
            Span("hipLaunchKernel", 7, 5, 11_000, 13_000),
            Span("hipLaunchKernel", 7, 7, 20_000, 22_000),
            Span("hipLaunchKernel", 8, 8, 23_000, 25_000),
            Span("hipMemcpyAsync", 7, 9, 40_000, 42_000),
        ],
        kernels=[
            Kernel("sweep(double*, int)", 3, 100_000, 130_001),
            Kernel("sweep(double*, int)", 5, 140_000, 170_002),
            Kernel("norm(double*)", 7, 200_000, 205_000),
            Kernel("norm(double*)", 8, 210_000, 214_000),
        ],
        copies=[Copy(9, 300_000, 350_000)],
        **settings,
    )


def csv_text(header, rows):
    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(
        [header.split(), *rows]
    )
    return out.getvalue()


def as_csv(run):
    def spans(domain, records):
        header = "Domain Function Process_Id Thread_Id Correlation_Id Start_Timestamp End_Timestamp"
        rows = [[domain, s.name, run.pid, s.thread, s.correlation, *run.times(s)] for s in records]
        return csv_text(header, rows)

    return {
        "app_kernel_trace.csv": csv_text(
            "Kind Agent_Id Queue_Id Stream_Id Dispatch_Id Kernel_Name Correlation_Id "
            "Start_Timestamp End_Timestamp Workgroup_Size_X Workgroup_Size_Y Workgroup_Size_Z "
            "Grid_Size_X Grid_Size_Y Grid_Size_Z",
            [
                ["KERNEL_DISPATCH", "Agent 2", 1, 0, i, k.name, k.correlation, *run.times(k)]
                + [64, 1, 1, 1024, 1, 1]
                for i, k in enumerate(run.kernels, 1)
            ],
        ),
        "app_hip_api_trace.csv": spans("HIP_RUNTIME_API_EXT", run.calls),
        "app_marker_api_trace.csv": spans("MARKER_CORE_RANGE_API", run.ranges),
        "app_memory_copy_trace.csv": csv_text(
            "Kind Direction Stream_Id Source_Agent_Id Destination_Agent_Id Correlation_Id "
            "Start_Timestamp End_Timestamp",
            [
                ["MEMORY_COPY", COPY_NAME, 0, "Agent 0", "Agent 2", c.correlation, *run.times(c)]
                for c in run.copies
            ],
        ),
    }


def database_bytes(tables, script=""):
    """`tables` maps a name to its columns and rows."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.db")
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA synchronous = OFF")
            for name, (header, rows) in tables.items():
                columns = [f'"{column}"' for column in header.split()]
                database.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
                marks = ", ".join("?" * len(columns))
                database.executemany(f"INSERT INTO {name} VALUES ({marks})", rows)
            database.executescript(script)
            database.commit()
        return path.read_bytes()


def rocpd_tables(run):
    kernels, counters = run.kernel_ids(), run.counter_ids()
    strings, events = {"": 0}, []

    def text(value):
        return strings.setdefault(value, len(strings))

    def event(record, **extra):
        events.append([len(events) + 1, record.correlation, 0, json.dumps(extra)])
        return len(events)

    dispatches = [
        [i, kernels[k.name], 5, 1, 0, *run.times(k), 64, 1, 1, 1024, 1, 1, 0, event(k)]
        for i, k in enumerate(run.kernels, 1)
    ]
    instances = [
        [row[-1], counters[name], value]
        for row, k in zip(dispatches, run.kernels, strict=True)
        for name, values in k.counters.items()
        for value in values
    ]
    regions = [[s.thread, *run.times(s), text(s.name), event(s, args=SECRET)] for s in run.calls]
    regions += [
        [s.thread, *run.times(s), text("roctxThreadRangeA"), event(s, message=s.name)]
        for s in run.ranges
    ]
    copies = [[*run.times(c), text(COPY_NAME), 5, 4, 4096, 0, event(c)] for c in run.copies]
    text(SECRET)
    agent = json.dumps({"cu_count": 304, "num_xcc": 8, "uuid": SECRET})
    tables = {
        "info_node": ("id hostname machine_id", [[1, "node7", SECRET]]),
        "info_process": (
            "guid nid pid command environment",
            [["g", 1, run.pid, f"app --key {SECRET}", json.dumps({"TOKEN": SECRET})]],
        ),
        "info_agent": (
            "id type logical_index name product_name extdata",
            [[4, "CPU", 0, "cpu", "cpu", "{}"], [5, "GPU", 2, "gfx942", "MI300X", agent]],
        ),
        "info_kernel_symbol": ("id display_name", [[i, name] for name, i in kernels.items()]),
        "info_pmc": ("id name", [[i, name] for name, i in counters.items()]),
        "string": ("id string", [[i, value] for value, i in strings.items()]),
        "event": ("id stack_id correlation_id extdata", events),
        "arg": ("event_id name value", [[1, "path", SECRET]]),
        "region": ("tid start end name_id event_id", regions),
        "memory_copy": (
            "start end name_id dst_agent_id src_agent_id size stream_id event_id",
            copies,
        ),
        "pmc_event": ("id event_id pmc_id value", [[i, *r] for i, r in enumerate(instances, 1)]),
        "kernel_dispatch": (
            "dispatch_id kernel_id agent_id queue_id stream_id start end workgroup_size_x "
            "workgroup_size_y workgroup_size_z grid_size_x grid_size_y grid_size_z region_name_id "
            "event_id",
            dispatches,
        ),
    }
    return {f"rocpd_{name}_{run.pid}": table for name, table in tables.items()}


def as_rocpd(run):
    return {"app_results.db": database_bytes(rocpd_tables(run))}


def json_process(run):
    kernels, counters = run.kernel_ids(), run.counter_ids()

    def record(source, **more):
        start, end = run.times(source)
        correlation = {"internal": source.correlation, "external": 0}
        return dict(start_timestamp=start, end_timestamp=end, correlation_id=correlation, **more)

    def dispatch(number, kernel):
        info = {
            "agent_id": {"handle": 2**63 + 5},
            "queue_id": {"handle": 1},
            "kernel_id": kernels[kernel.name],
            "dispatch_id": number,
            "workgroup_size": {"x": 64, "y": 1, "z": 1},
            "grid_size": {"x": 1024, "y": 1, "z": 1},
        }
        return record(kernel, stream_id={"handle": 0}, dispatch_info=info)

    def counted(number, kernel):
        records = [
            {"counter_id": {"handle": counters[name]}, "value": value}
            for name, values in kernel.counters.items()
            for value in values
        ]
        return {"dispatch_data": dispatch(number, kernel), "records": records}

    functions = sorted({call.name for call in run.calls})
    numbered = list(enumerate(run.kernels, 1))
    gpu = {"type": 2, "logical_node_id": 2, "name": "gfx942", "cu_count": 304, "uuid": SECRET}
    return {
        "metadata": {"pid": run.pid, "node": {"hostname": "node7"}, "command": ["app", SECRET]},
        "agents": [{"id": {"handle": 4}, "type": 1}, {"id": {"handle": 2**63 + 5}, **gpu}],
        "counters": [{"id": {"handle": i}, "name": name} for name, i in counters.items()],
        "strings": {
            "buffer_records": [{"operations": names} for names in (functions, [COPY_NAME], [])],
            "marker_api": [{"key": s.correlation, "value": s.name} for s in run.ranges],
        },
        "code_objects": [{"uri": f"file:///{SECRET}"}],
        "kernel_symbols": [{"kernel_id": i, "formatted_kernel_name": n} for n, i in kernels.items()],
        "callback_records": {"counter_collection": [counted(*k) for k in numbered if counters]},
        "buffer_records": {
            "kernel_dispatch": [dispatch(*k) for k in numbered],
            "hip_api": [
                record(s, kind=0, operation=functions.index(s.name), thread_id=s[1], args=[SECRET])
                for s in run.calls
            ],
            "marker_api": [record(s, kind=2, operation=0, thread_id=s.thread) for s in run.ranges],
            "memory_copy": [
                record(c, kind=1, operation=0, dst_agent_id={"handle": 2**63 + 5}, bytes=4096)
                for c in run.copies
            ],
        },
    }


def json_text(*processes, **options):
    return json.dumps({"rocprofiler-sdk-tool": processes}, **options)


def as_json(run):
    return {"app_results.json": json_text(json_process(run))}


def with_pc_samples(run, offsets):
    """The run as JSON, with a stalled sample at each offset of its first dispatch."""
    process = json_process(run)
    stall = {"stall_reason": "ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_WAITCNT"}
    record = {"dispatch_id": 1, "wave_issued": 0, "snapshot": stall}
    process["buffer_records"]["pc_sample_stochastic"] = [
        {"inst_index": 0, "record": record | {"pc": {"code_object_id": 1, "code_object_offset": offset}}}
        for offset in offsets
    ]
    process["strings"] |= {"pc_sample_instructions": ["s_waitcnt"], "pc_sample_comments": ["a.hip:3"]}
    return json_text(process)


def as_pftrace(run):
    interned = {1: {}, 2: {}, 3: {}}
    track = message((1, 1), (3, message((1, run.pid), (2, SECRET))))
    packets = [message((10, 1), (13, 1), (60, track))]

    def add(category, name, source, **facts):
        new = []

        def intern(table, text):
            if text not in interned[table]:
                interned[table][text] = len(interned[table]) + 1
                new.append((table, message((1, interned[table][text]), (2, text))))
            return interned[table][text]

        start, end = run.times(source)
        facts.update(begin_ns=start, end_ns=end, corr_id=source.correlation)
        annotations = [
            message((1, intern(3, key)), ({int: 3, float: 5, str: 6}[type(value)], value))
            for key, value in facts.items()
        ]
        begin = message(
            (9, 1), (11, 1), (3, intern(1, category)), (10, intern(2, name)), (4, annotations)
        )
        packets.append(message((8, start), (10, 1), (11, begin), (12, message(*new))))
        packets.append(message((8, end), (10, 1), (11, message((9, 2), (11, 1)))))

    for call in run.calls:
        add("hip_api", call.name, call, tid=call.thread, path=SECRET)
    for span in run.ranges:
        add("marker_api", span.name, span, tid=span.thread)
    for copy in run.copies:
        add("memory_copy", COPY_NAME, copy, dst_agent=2, stream_ID=0, copy_bytes=4096)
    for k in run.kernels:
        shape = {"grid_size": 1024, "workgroup_size": 64}
        totals = {name: float(sum(values)) for name, values in k.counters.items()}
        add("kernel_dispatch", k.name + ".kd", k, agent="Agent-2", queue=0, **shape, **totals)
    return {"app_results.pftrace": message((1, packets))}


def v1_tables(run):
    def rows(records, more):
        return [[*run.times(r), run.pid, r.correlation, *more(r)] for r in records]

    common = "BeginNs EndNs pid Index Name "
    return {
        "HIP": (common + "tid args", rows(run.calls, lambda s: [s.name, s.thread, SECRET])),
        "rocTX": (common + "tid", rows(run.ranges, lambda s: [s.name, s.thread])),
        "OPS": (common + "dev-id", rows(run.kernels, lambda k: [k.name, 2])),
        "COPY": (common + "dev-id", rows(run.copies, lambda _: ["CopyHostToDevice", 2])),
    }


def as_v1_database(run):
    return {"results.db": database_bytes(v1_tables(run))}


def as_v1_json(run):
    titles = {"HIP": "CPU HIP API", "rocTX": "Markers and Ranges", "OPS": "GPU2", "COPY": "COPY"}
    events = []
    for row, (table, (header, rows)) in enumerate(v1_tables(run).items()):
        events.append({"ph": "M", "name": "process_name", "pid": row, "args": {"name": titles[table]}})
        for values in rows:
            args = dict(zip(header.split(), map(str, values), strict=True))
            events.append({"ph": "X", "name": args["Name"], "pid": row, "args": args})
    return {"results.json": json.dumps({"traceEvents": [{}, *events]})}


def as_v2_csv(run):
    calls = "".join(
        f'HIP_API_DOMAIN,"{s.name}",%d,%d,{s.correlation}\n' % run.times(s) for s in run.calls
    )
    work = [(f'"KernelExecution","{k.name}"', k) for k in run.kernels]
    work += [('"CopyHostToDevice",', copy) for copy in run.copies]
    operations = "".join(
        f"HIP_OPS_DOMAIN,{names},%d,%d,{r.correlation}\n" % run.times(r) for names, r in work
    )
    return {
        "hip_api_trace_app.csv": "Domain,Function,Start_Timestamp,End_Timestamp,Correlation_ID\n\n"
        + calls,
        "hcc_ops_trace_app.csv": "Domain,Operation,Kernel_Name,Start_Timestamp,Stop_Timestamp,"
        "Correlation_ID\n\n" + operations,
    }


V3_FORMATS = [as_csv, as_rocpd, as_json, as_pftrace]
FORMATS_WITH_RANGES = [*V3_FORMATS, as_v1_database, as_v1_json]
