"""push --wait of the roofline benchmark's job, against its local analysis"""

from roofline_bench import job
from service import await_idle, fresh_push, peak_megabytes, serving


def run(bench):
    whole = job(bench, 8, 10000)
    with serving(bench) as server:
        bench.settle = lambda: await_idle(server)
        bench.against("push", fresh_push(bench, whole), [bench.purlin, "roofline", whole], most_ratio=2)
        bench.scales("push", fresh_push(bench, whole), tenth=fresh_push(bench, job(bench, 8, 1000)))
        bench.scales_with_ranks("push", fresh_push(bench, job(bench, 80, 1000)), tenth=fresh_push(bench, job(bench, 8, 1000)))
        bench.check("the server's memory", peak_megabytes(server), None, "MB")
