"""the roofline of a synthetic job of 8 ranks with 10,000 dispatches each, against wc -l"""

from bench import files_in


def run(bench):
    job = bench.generate(
        "job-8x10000",
        lambda out: bench.shared_tool("make_job.py", out, "--ranks", 8, "--dispatches", 10000),
    )
    bench.against(
        "roofline",
        [bench.purlin, "roofline", job],
        ["wc", "-l", *files_in(job, "*.csv")],
        most_ratio=10,
        most_megabytes=300,
    )
