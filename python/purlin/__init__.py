"""purlin's commands as Python functions.

    import purlin
    purlin.report("trace.json.gz")["GEMM"]
    purlin.sql("job:nightly", query="SELECT * FROM ranks", server="https://purlin.example")["sql"]

Sources are positional, and flags are keywords. Local sources need the program `purlin`; a server does not.
"""

from typing import TYPE_CHECKING

from .commands import (
    analyze,
    bundle,
    capture,
    check,
    compare,
    diagnose,
    forecast,
    jobs,
    push,
    ranks,
    regressions,
    report,
    roofline,
    simulate,
    sql,
    timeline,
    top,
)
from .errors import NotSupportedError, PurlinError, PurlinWarning
from .parquet import export
from .Reporting import generate_perf_report_jax, generate_perf_report_pytorch, generate_perf_report_pytorch_inference
from .result import Result
from .TreePerf import JaxTreePerfAnalyzer, TreePerfAnalyzer

__all__ = [
    "JaxTreePerfAnalyzer",
    "NotSupportedError",
    "PurlinError",
    "PurlinWarning",
    "Result",
    "TreePerfAnalyzer",
    "analyze",
    "bundle",
    "capture",
    "check",
    "compare",
    "diagnose",
    "export",
    "forecast",
    "generate_perf_report_jax",
    "generate_perf_report_pytorch",
    "generate_perf_report_pytorch_inference",
    "jobs",
    "push",
    "ranks",
    "regressions",
    "report",
    "roofline",
    "simulate",
    "sql",
    "timeline",
    "top",
]

_INSTEAD_OF_TRACELENS = {
    "GPUEventAnalyser": "use purlin.report(trace)['gpu_timeline']",
    "PytorchGPUEventAnalyser": "use purlin.report(trace)['gpu_timeline']",
    "JaxGPUEventAnalyser": "use purlin.report(trace)['gpu_timeline_by_gpu']",
    "JaxAnalyses": "use generate_perf_report_jax",
    "NcclAnalyser": "purlin.report(folder) has the tables of the collectives",
    "JaxNcclAnalyser": "purlin.report(folder) has the tables of the collectives",
    "TraceDiff": "use purlin.compare(before, after, by='operator')",
    "TraceFuse": "use purlin.report(folder, perfetto=FILE)",
    "TraceToTree": "use TreePerfAnalyzer.from_file(trace).tree, or purlin.sql",
    "JaxTraceToTree": "use TreePerfAnalyzer.from_file(trace).tree, or purlin.sql",
    "EventReplayer": "it runs nothing on a GPU; purlin.simulate gives the time of a shape",
    "DataLoader": "purlin.sql gives a trace's events",
}

# Hidden from type checkers, which would otherwise accept any name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # An import statement would replace the text of an AttributeError.
        if name in _INSTEAD_OF_TRACELENS:
            raise ImportError(f"purlin has no {name}; {_INSTEAD_OF_TRACELENS[name]}")
        raise AttributeError(f"module 'purlin' has no attribute {name!r}")
