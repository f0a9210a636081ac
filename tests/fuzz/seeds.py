"""Writes a folder for each fuzz target, with synthetic seeds: seeds.py FOLDER

A reader's folder also holds a job, the name of the file in it that is fuzzed, and the commands to
run on it. An input that once broke a target is in found.py.
"""

import gzip
import json
import shutil
import struct
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import rocprof_files as rocprof
from analyze_test import LAUNCHES, PANEL
from found import FOUND
from jax_test import attention, convolution, profile, two_gemms
from pytorch_files import Trace
from roofline_test import PASSES
from shader_engines_test import as_json, run_of, waves
from trace_databases import rpd_tables, with_everything
from workloads import SYSTEM, as_csv, long, native, wide

TRACE = "analyze block=0 histogram\nreport\n"
ROOFLINE = "roofline arch=MI300X dump per-dispatch\n"
METRICS = "analyze block=0 block=2 block=4\n"
UNUSED_EVENTS = [
    dict(ph="X", cat="python_function", name="a.py(1): f", pid=1, tid=1, ts=5.25, dur=0.5, args={"Python id": None}),
    dict(ph="f", id=4, pid=1, tid=1, ts=5.25, cat="ac2g", name="ac2g", bp="e"),
]


def pytorch_trace():
    trace = Trace(rank=0, world_size=1)
    with trace.label("ProfilerStep#1"):
        with trace.operator("aten::linear"):
            trace.gemm(64, 32, 16, 100)
        with trace.operator("aten::add", (8, 8), (8,), None):
            trace.launch("add_kernel", 10)
        with trace.operator("aten::_scaled_dot_product_flash_attention", *[(1, 2, 8, 4)] * 3):
            trace.launch("attn_fwd", 10)
        with trace.operator("aten::convolution", (1, 3, 8, 8), (4, 3, 3, 3)):
            trace.launch("conv", 10)
        trace.launch("Memcpy HtoD", 5, category="gpu_memcpy")
        trace.collective("allreduce", 1024, 5000, 50, [0])
    return trace.text()


def training_rank(rank):
    """Steps with each kind of dependency that the replay knows."""
    trace = Trace(rank=rank, world_size=2)
    for step in range(3):
        trace.now = 1000 * (step + 1)
        with trace.label(f"ProfilerStep#{step}"):
            with trace.label("DataLoader"):
                trace.call("hipMemcpyAsync")
                trace.work("Memcpy HtoD", 5, at=trace.now, category="gpu_memcpy")
            trace.gemm(64, 32, 16, 100 + 200 * rank)
            trace.call("hipEventRecord")
            record = {"wait_on_stream": 0, "wait_on_cuda_event_record_corr_id": trace.correlation}
            trace.call("hipStreamWaitEvent")
            trace.work("Stream Wait Event", 0, at=trace.now, stream=5, category="cuda_sync", **record)
            trace.call("hipGraphLaunch")
            trace.work("node", 20)
            trace.work("node", 30)
            trace.collective("allreduce", 1024, 1000 * step + 1700, 550 - 200 * rank, [0, 1])
            trace.correlation += 1
            with trace.span("cuda_runtime", "hipDeviceSynchronize", correlation=trace.correlation):
                trace.now = 1000 * step + 1700
            trace.call("hipFree")
            trace.now += 280
    return trace.text()


def manifest(*ranks):
    def field(number, content):
        return bytes([number << 3 | 2, len(content)]) + content

    sources = (bytes([1 << 3, rank]) + field(2, b"trace.json") for rank in ranks)
    return b"".join(field(1, field(1, source) + field(3, b"1-a.shard")) for source in sources)


def rocprofv3_job():
    keys = ["Dispatch_Id", "Agent_Id", "Queue_Id", "Grid_Size", "Kernel_Name", "Workgroup_Size"]
    launches = [[id, "Agent 2", 1, 4096, "f<1, 2>(int)", 256] for id in (1, 2)]
    names = [name for names in PASSES for name in names]
    values = [10**6 if name == "SQ_INSTS_VALU" else 100 for name in names]
    counted = [[*key, name, f"{value}.000000"] for key in launches for name, value in zip(names, values)]
    timed = [[*key, 1000 * key[0], 1000 * key[0] + 500] for key in launches]
    agent = [2, "GPU", "gfx942", "AMD Instinct MI300X", 304, 8]
    merged = as_csv([[*keys, *names], *([*key, *values] for key in launches)])
    return merged, {
        "a_kernel_trace.csv": as_csv([[*keys, "Start_Timestamp", "End_Timestamp"], *timed]),
        "a_counter_collection.csv": as_csv([[*keys, "Counter_Name", "Counter_Value"], *counted]),
        "a_agent_info.csv": as_csv([["Node_Id", "Agent_Type", "Name", "Product_Name", "Cu_Count", "Num_Xcc"], agent]),
    }


def workload():
    marker = ["MARKER_CORE_RANGE_API", "net/aten::mm:#1@net.py:5/#2@net.py:9", 1, 1, 7, "g", 10, 90, "torch"]
    heads = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,GUID,Start_Timestamp,End_Timestamp,Backend"
    head, *rows = long(LAUNCHES[:1]).splitlines()
    operators = "\n".join([f"GUID,Correlation_Id,{head}", *(f"g,7,{row}" for row in rows), ""])
    system = SYSTEM | {"total_l2_chan": 1}  # each channel costs time
    return {
        "sysinfo.csv": as_csv([system, system.values()]),
        "roofline.csv": "device,HBMBw,HBMBwLow,L2Bw,FP32Flops\n0,4000.5,3900,20000,100000\n",
        "profiling_config.yaml": "format_rocprof_output: csv\nfilter_blocks: ['2', roof]\niteration_multiplexing: kernel\n",
        "results_pmc_perf_0.csv": long(LAUNCHES),
        "ml_api_trace_pmc_perf_0_marker_api_trace.csv": as_csv([heads.split(","), marker]),
        "ml_api_trace_pmc_perf_0_counter_collection.csv": operators,
    }


def readers():
    """Each target's name, commands, job, fuzzed file, and any seeds besides that file."""
    run = rocprof.solver_run()
    for save in (rocprof.as_csv, rocprof.as_rocpd, rocprof.as_json, rocprof.as_pftrace, rocprof.as_v1_database, rocprof.as_v1_json, rocprof.as_v2_csv):
        job, name = save(run), save.__name__.removeprefix("as_")
        for file in job:
            kind = Path(file).stem.replace("app", "").strip("_")
            yield f"{name}_{kind}" if len(job) > 1 else name, TRACE, job, file
    yield "pc_samples", "analyze block=21\n", {"1_results.json": rocprof.with_pc_samples(run, [28])}, "1_results.json"
    engines = as_json(run_of(("k", waves(heavy=3))), dimensions=[("XCC", 8), ("SHADER_ENGINE", 4)])
    yield "counter_instances", "analyze block=7\n", {"1_results.json": engines}, "1_results.json"
    yield "nsight", TRACE, {"report.sqlite": with_everything().bytes()}, "report.sqlite"
    older, newer = (rocprof.database_bytes(rpd_tables(version)) for version in (2, 3))
    yield "rpd", TRACE, {"trace.rpd": newer}, "trace.rpd", older

    merged, job = rocprofv3_job()
    yield "long_counters", ROOFLINE, job, "a_counter_collection.csv"
    yield "agent_info", ROOFLINE, job, "a_agent_info.csv"
    yield "merged_counters", ROOFLINE, {"counters.csv": merged, "t_kernel_trace.csv": job["a_kernel_trace.csv"]}, "counters.csv"

    job, text = workload(), wide(LAUNCHES)
    saved_again = [text.encode("utf-16"), text.replace(",", ";").replace("\n", "\r"), gzip.compress(text.encode(), mtime=0)]
    yield "wide_workload", "analyze block=0\nroofline merged-counters\n", {"pmc_perf.csv": text}, "pmc_perf.csv", *saved_again
    yield "long_workload", "analyze block=0\n", job, "results_pmc_perf_0.csv"
    for name in (files := native(LAUNCHES)):
        yield f"native_{name.split('_')[0]}", "analyze block=0\n", files, name
    yield "sysinfo", METRICS, job, "sysinfo.csv"
    yield "empirical_peaks", "analyze block=4\n", job, "roofline.csv"
    yield "profiling_config", "analyze block=0\n", job, "profiling_config.yaml"
    for name, kind in dict(operator_markers="marker_api_trace", operator_launches="counter_collection").items():
        yield name, "analyze list-torch-operators\n", job, f"ml_api_trace_pmc_perf_0_{kind}.csv"

    job = {"trace.json": pytorch_trace()}
    with_unused = json.loads(job["trace.json"])
    with_unused["traceEvents"][2:2] = UNUSED_EVENTS
    yield "pytorch", TRACE, job, "trace.json", json.dumps(with_unused)
    captures = json.dumps([{"file": "graph.json", "batch_size": 8, "mode": "FULL"}])
    yield "capture_list", TRACE, job | {"execution_details.json": captures}, "execution_details.json"
    ranks = {f"rank_{rank}.json": training_rank(rank) for rank in (0, 1)}
    yield "replay", "diagnose\nforecast network=2 to=MI355X\ntimeline whole\n", ranks, "rank_0.json"
    others = profile({1: attention(), 2: convolution()}, [("attn", 1, 9), ("conv", 2, 5)])
    yield "xplane", TRACE, {"host.xplane.pb": two_gemms()}, "host.xplane.pb", others


GPUS = Path(__file__).resolve().parents[2] / "gpu/data/simulator"
PARSERS = {
    "formula": [
        "100 * SUM(TCC_HIT[3]) / SUM(TCC_HIT_sum + 2 ** -1e3) if $x != 0 and not 1 < 2 else None",
        "CONCAT(ROUND(QUANTILE(NOISE_CLAMP(A - B, A) // 2 % 3, 0.25), 1), ' x')",
        "MAX(TO_INT(MOD(End_Timestamp - Start_Timestamp, 4)), STD(A), MEDIAN(B))",
    ],
    "panel": [
        PANEL % "SUM(SQ_WAVES) / SUM($denom)",
        PANEL.replace("Hits:", '"::_1":') % "AVG(TCC_HIT[::_1])" + '        placeholder_range: {"::_1": $total_l2_chan}\n',
    ],
    "s3_reply": [
        '<?xml version="1.0"?><ListBucketResult><IsTruncated>true</IsTruncated>'
        "<NextContinuationToken>1/a=</NextContinuationToken><Contents><Key>a&amp;b/1-0.shard</Key></Contents>"
        "<CommonPrefixes><Prefix>a/b/</Prefix></CommonPrefixes></ListBucketResult>",
        "<Error><Code>SlowDown</Code><Message>Wait.</Message></Error>",
        "<DeleteResult><Error><Key>a</Key><Code>InternalError</Code></Error></DeleteResult>",
        "<InitiateMultipartUploadResult><UploadId>a.b</UploadId></InitiateMultipartUploadResult>",
    ],
    "s3_setting": [
        "[default]\naws_access_key_id = a\nexport AWS_SECRET_ACCESS_KEY='b'\n",
        "s3://bucket/a/b",
        "https://s3.dualstack.eu-west-1.amazonaws.com:443/",
    ],
    "shapes": [
        "gpu,dtype,m,n,k,trans_a,measured_us\nMI300X,bf16,64,128,256,1,9.5\n",
        "Shapes\r\nheads_q;heads_kv;seq_q;head_dim_qk;causal;direction\r\n32;8;2.048;128;1;bwd\r\n",
    ],
    "gpu_file": [
        (GPUS / "H100.calibrated.json").read_text(),
        json.dumps({"name": "next", "mem_bw_gbps": 8000, "num_cus": 256, "freq_mhz": 2000, "max_achievable_tflops": {"matrix_bf16": 2000}}),
    ],
    "kernel_name": [
        "void Kokkos::Impl::hip_parallel_launch_local_memory<Kokkos::Impl::ParallelFor<f()::{lambda(int)#2}, P<1>>>(int) [clone .kd]",
        "Cijk_Alik_Bljk_BBS_BH_MT128x128x64_MI32",
        "_ZN2at6native18elementwise_kernelILi4EEEvi",
        "__omp_offloading_fd00_1a2b_main_l7",
    ],
    "capture_origin": [
        "SLURM_JOB_ID=41\nSLURM_JOB_NAME=solver\nSLURM_STEP_ID=1\nSLURM_PROCID=2\nSLURM_NTASKS=4\n"
        "SLURM_GPUS_ON_NODE=8\nSLURM_STEP_NUM_NODES=2\nexport PURLIN_LABELS='a=b, c=d'\nPURLIN_GPU_HOURS=1.5\n",
        'RANK=1\r\nWORLD_SIZE=2\r\nPOD_NAMESPACE=ml\r\n\0app="llm"\njob-name="train"\ncontroller-uid="0a1b2c3d-4e5f"\n',
    ],
    "proxy_headers": [
        "hpc-*=*:write\nsecret\n\nada\nstaff, hpc-climate,hpc-a b\nsame-origin",
        "cn=ops=admin\n\nBasic YWRhOnNlY3JldA==\nada\ncn=ops",
        "*=public:read\nsecret\nBearer eyJh.b.c\nada@example.org",
    ],
    "encoded_value": [b"\1\1k\1" + struct.pack("d", 0.5) + b"\4\0\1\1\1\1s\2\1\0\2\1"],
    "manifest": [manifest(0, 1, 1, 5), manifest(3) + b"\x10\1" + manifest(2)],
    "saved_index": [bytes(5)],
    "kineto_message": [
        struct.pack("N32siiqii", 24, b"req", 3, 2, 41, 700, 1),
        struct.pack("N32siiq", 16, b"ctxt", 0, 700, 41),
    ],
    "unused_event": [json.dumps([event, {"ph": "M"}])[1:] for event in UNUSED_EVENTS],
    "setting": ["1h30m", "2w", "2026-03-01T14:05:00.5+01:00", "[::1]:8051", "rocm=7.1", "climate:account=cli*,group=x"],
}
REQUESTS = {
    "counter_request": [
        "analyze?source=job:a&block=0&block=2.1.3&kernel=0&normal-unit=per_wave&offset=0&limit=5&max-stat-num=3",
        "analyze?source=job:a&block=0&dispatch.0=0-2&dispatch.0=%3E+1&gpu-id=0&time-unit=us&histogram",
        "analyze?source=job:a&block=sol&specs-correction=max_sclk:1700,cu_per_gpu:104&kernel-verbose=2",
        "analyze?source=job:a&explain=2.1.0&rank=0",
        "analyze?source=job:a&block=0&dispatch=0,+1+-+2+%3E%3D+4&gpu-id=0-3&kernel=0-1&kernel=gem%E2%80%A6",
        "analyze?source=job:a&list-operators&kernel-name=copy",
    ],
    "trace_request": [
        "report?source=job:a&rank=0&step-range=Profiler.*&table=GEMM&arch=MI300X",
        "forecast?source=job:a&to=MI355X",
        "sql?source=job:a&query=SELECT kernel, median(duration_ns) FROM launches WHERE rank IN (0, 1) GROUP BY 1",
        "sql?source=job:a&query=SELECT * FROM launches JOIN operators USING (job, rank, operator_id), findings",
        "simulate?M=64&N=128&K=256&B=2&dtype=bf16",
        "simulate?H_Q=8&H_KV=2&N_Q=512&N_KV=1024&d_h=64",
    ],
}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def main(root):
    for kind in ("seeds", "found", "job"):
        for stale in root.glob(f"*/{kind}"):
            shutil.rmtree(stale)
    seeds = PARSERS | REQUESTS
    for name, job in dict(counter_request=workload(), trace_request={"trace.json": pytorch_trace()}).items():
        for path, content in job.items():
            write(root / name / "job" / path, content)
    for name, commands, job, file, *more in readers():
        write(root / name / "commands", commands)
        write(root / name / "file", file)
        for path, content in job.items():
            write(root / name / "job" / path, content)
        seeds[name] = [job[file], *more]
    for kind, inputs in dict(seeds=seeds, found=FOUND).items():
        for name, contents in inputs.items():
            for number, content in enumerate(contents):
                write(root / name / kind / str(number), content)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
