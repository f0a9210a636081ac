"""the diagnosis of a real trace against gzip -t, and of synthetic jobs of 100 and 1,000 ranks"""

from report_bench import repeated


def job(bench, ranks):
    shape = ["--ranks", ranks, "--steps", 4, "--layers", 4, "--slow-rank", "5=1.3"]
    folder = bench.generate(f"steps-{ranks}", lambda out: bench.shared_tool("make_steps.py", out, *shape))
    return [bench.purlin, "diagnose", folder]


def run(bench):
    trace = repeated(bench, 4)
    diagnose = [bench.purlin, "diagnose", trace]
    bench.against("diagnose", diagnose, ["gzip", "-t", trace], most_ratio=1, most_megabytes=1000)
    bench.against("diagnose beside report", diagnose, [bench.purlin, "report", trace], most_ratio=2)

    few, many = bench.measure(job(bench, 100), job(bench, 1000))
    bench.check("ten times the ranks, time", many.seconds / few.seconds, 12, "times")
    bench.check("1,000 ranks, memory", many.megabytes, 1000, "MB")
