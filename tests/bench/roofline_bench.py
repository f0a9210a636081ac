"""the roofline of a synthetic job of 8 ranks with 10,000 dispatches each, against wc -l"""

from bench import files_in


def job(bench, ranks, dispatches):
    return bench.generate(
        f"job-{ranks}x{dispatches}",
        lambda out: bench.shared_tool("make_job.py", out, "--ranks", ranks, "--dispatches", dispatches),
    )


def run(bench):
    def roofline(ranks, dispatches):
        return [bench.purlin, "roofline", job(bench, ranks, dispatches)]

    count_lines = ["wc", "-l", *files_in(job(bench, 8, 10000), "*.csv")]
    bench.against("roofline", roofline(8, 10000), count_lines, most_ratio=2.5, most_megabytes=300)
    bench.scales("roofline", roofline(8, 10000), tenth=roofline(8, 1000))
    bench.scales_with_ranks("roofline", roofline(80, 1000), tenth=roofline(8, 1000))
