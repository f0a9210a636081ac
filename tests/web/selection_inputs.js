// Synthetic inputs for the tests of the selection. Each function returns the folder that it wrote.

export const GEMM =
  "Cijk_Ailk_Bljk_BBS_BH_MT256x224x64_MI16x16x1_SN_LDSB1_AFC1_AFEM1_ASEM1_ISA942_WG32_8_1";

/**
 * Two ranks of 15 kernels, launched in turn. The GEMM comes last in a round and is short, so its
 * number changes with the dispatches. Rank 1 has another longest kernel than rank 0.
 */
export function writeMixedJob(bench, folder, slowness = 1) {
  bench.python(
    `
import sys
from job_files import Kernel, changed, roofline_counters, write_job
folder, gemm, slowness = sys.argv[1], sys.argv[2], float(sys.argv[3])
def counters(hits, requests, **more):
    metrics = {"TCC_HIT_sum": hits, "TCC_MISS_sum": 1000 - hits, "SQ_WAVES": 64, "GRBM_GUI_ACTIVE": 80000}
    return roofline_counters(64000, requests) | metrics | more
kernels = [Kernel("add", 900_000 * slowness, counters=counters(950 / slowness, 5e7))]
kernels += [Kernel("add_bias", 500_000, grid=1 << 22, counters=counters(600, 4000))]
kernels += [Kernel(f"smooth_{i}", 90_000 - 5000 * i, counters=counters(500, 900)) for i in range(12)]
kernels += [Kernel(gemm, 10_000, counters=counters(250, 40, SQ_INSTS_VALU_MFMA_MOPS_BF16=1e7))]
write_job(folder, kernels, 2, special={1: changed(kernels, 1, 3)}, rounds=3)
`,
    folder,
    GEMM,
    String(slowness),
  );
  return folder;
}

/** A rocprof-compute workload with markers of PyTorch's operators, and no memory clock. */
export function writeMarkedJob(bench, folder) {
  bench.python(
    `
import sys
from pathlib import Path
from workloads import SYSTEM, as_csv, launch, long
folder = Path(sys.argv[1])
folder.mkdir(parents=True)
system = SYSTEM | {"gpu_model": "unknown", "gpu_arch": "gfx1151", "max_mclk": ""}
(folder / "sysinfo.csv").write_text(as_csv([system, system.values()]))
calls = {"net/aten::mm": ("mm_kernel", 9000), "net/aten::copy_": ("copy_kernel", 1000), "loss/aten::sum": ("sum_kernel", 5000)}
launches = long([launch(i, *each, {"SQ_WAVES": 1}) for i, each in enumerate(calls.values())])
(folder / "results_pmc_perf_0.csv").write_text(launches)
head, *rows = launches.splitlines()
markers = ["Domain,Function,Process_Id,Thread_Id,Correlation_Id,GUID,Start_Timestamp,End_Timestamp"]
markers += [f"MARKER_CORE_RANGE_API,{path}:#1@net.py:5/#1@net.py:{i},1,1,{i + 7},g,10,90" for i, path in enumerate(calls)]
counted = [f"GUID,Correlation_Id,{head}", *(f"g,{i + 7},{row}" for i, row in enumerate(rows))]
for kind, lines in (("marker_api_trace", markers), ("counter_collection", counted)):
    (folder / f"ml_api_trace_pmc_perf_0_{kind}.csv").write_text("\\n".join([*lines, ""]))
`,
    folder,
  );
  return folder;
}

/** A trace in which sorting by any column would mix the children of two operators. */
export function writeNestedTrace(bench, folder) {
  bench.python(
    `
import sys
from pathlib import Path
from pytorch_files import Trace
trace = Trace(0)
for outer, lengths in (("first", (100, 500)), ("second", (300, 200))):
    with trace.operator(outer):
        for letter, length in zip("az", lengths):
            with trace.operator(f"{letter}_of_{outer}"):
                trace.launch("kernel", length)
Path(sys.argv[1]).mkdir()
Path(sys.argv[1], "rank0.json").write_text(trace.text())
`,
    folder,
  );
  return folder;
}
