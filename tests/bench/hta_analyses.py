"""Runs those analyses of Holistic Trace Analysis that are nearest to `diagnose`: TRACE OUT.json"""

import json
import sys
from pathlib import Path

from hta.trace_analysis import TraceAnalysis


def main(trace, out):
    # purlin keeps the last step too.
    analysis = TraceAnalysis({0: trace}, str(Path(trace).parent), include_last_profiler_step=True)
    (times,) = analysis.get_temporal_breakdown(visualize=False).to_dict("records")
    idle, _ = analysis.get_idle_time_breakdown(visualize=False)
    _, kernels = analysis.get_gpu_kernel_breakdown(visualize=False)
    graph, found = analysis.critical_path_analysis(rank=0, annotation="ProfilerStep", instance_id=1)
    if not found:
        sys.exit("no critical path was found")
    result = {
        "total_ms": times["kernel_time(us)"] / 1000,
        "busy_ms": (times["kernel_time(us)"] - times["idle_time(us)"]) / 1000,
        "rows": {"idle time": len(idle), "kernels": len(kernels), "critical path": len(graph.summary())},
    }
    Path(out).write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
