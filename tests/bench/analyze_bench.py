"""every counter metric of a real MI300X workload grown to 100,000 dispatches, against wc -l"""

from bench import files_in


def workload(bench, dispatches):
    source = bench.shared("cases/counters/mi300x-vcopy/input")
    return bench.generate(
        f"wide-{dispatches}",
        lambda out: bench.shared_tool("scale_workload.py", source, out, dispatches),
    )


def job(bench, ranks, dispatches):
    one = workload(bench, dispatches)

    def link(out):
        for rank in range(ranks):
            (out / str(rank)).mkdir(parents=True)
            for file in files_in(one):
                (out / str(rank) / file.name).hardlink_to(file)

    return bench.generate(f"wide-{ranks}x{dispatches}", link)


def run(bench):
    def analyze(folder):
        return [bench.purlin, "analyze", folder]

    large = workload(bench, 100000)
    count_lines = ["wc", "-l", *files_in(large, "*.csv")]
    bench.against("analyze", analyze(large), count_lines, most_ratio=6.5, most_megabytes=1000)
    bench.scales("analyze", analyze(large), tenth=analyze(workload(bench, 10000)))
    bench.scales_with_ranks(
        "analyze", analyze(job(bench, 40, 2500)), tenth=analyze(job(bench, 4, 2500))
    )
    (small,) = bench.measure(analyze(bench.shared("cases/counters/mi300x-vcopy/input")))
    bench.check("the three-dispatch original", small.seconds * 1000, unit="ms")
