// Small synthetic inputs for the page. Each function returns the folder that it wrote.

export function writeTrace(bench, folder, operator = "aten::linear") {
  bench.python(
    `
import sys
from pathlib import Path
from pytorch_files import Trace
Path(sys.argv[1]).mkdir()
for rank in range(2):
    trace = Trace(rank)
    for size in (1024, 4096):
        with trace.operator(sys.argv[2]):
            trace.gemm(size, 4096, 4096, size // 8)
    Path(sys.argv[1], f"rank{rank}.json").write_text(trace.text())
`,
    folder,
    operator,
  );
  return folder;
}

/** With the roofline's counters, and those of a few metrics. */
export function writeCounterJob(
  bench,
  folder,
  { name = "flux", ranks = 2, kernels = 2, rounds = 12, counted = true } = {},
) {
  bench.python(
    `
import sys
from job_files import Kernel, roofline_counters, write_job
folder, name = sys.argv[1:3]
ranks, count, rounds, counted = map(int, sys.argv[3:])
def kernel(i):
    hits = 950 if i == 0 else 600
    counters = roofline_counters(64000, 40 * 1.7 ** (i % 17)) | {"TCC_HIT_sum": hits, "TCC_MISS_sum": 1000 - hits, "SQ_WAVES": 64, "SQ_INSTS_MFMA": 0, "GRBM_GUI_ACTIVE": 80000}
    counters |= {f"TCC_{kind}[{channel}]": 10 + channel for kind in ("HIT", "MISS") for channel in range(4)}
    return Kernel(name if i == 0 else f"smooth_{i}", 90_000 / (1 + i % 29), counters=counters if counted else {})
write_job(folder, [kernel(i) for i in range(count)], ranks, rounds=rounds)
`,
    folder,
    name,
    ...[ranks, kernels, rounds, Number(counted)].map(String),
  );
  return folder;
}
