"""the memory for one synthetic rank of six million launches"""

from sql_bench import job


def run(bench):
    rank = job(bench, 1, 6_000_000)
    for command, most_megabytes in (("analyze", 300), ("report", 500)):
        cost = bench.once([bench.purlin, command, rank])
        print(f"  {command}: {cost}")
        bench.check(f"{command}, memory", cost.megabytes, most_megabytes, "MB")
