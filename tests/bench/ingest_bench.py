"""one worker taking 1,024 and 10,240 ranks from 64 senders, and what real cases take to store"""

import json
import subprocess

from bench import files_in
from roofline_bench import job
from service import await_reports, peak_megabytes, serving

REAL = ("roofline/real-llama-decode-gfx1151", "counters/mi325x-bf16-gemm", "traces/v100_dlrm_8ranks", "traces/mi300x_qwen1.5_0.5b")


def run(bench):
    eight = job(bench, 8, 1000)
    csv_bytes = sum(path.stat().st_size for path in files_in(eight, "*.csv")) / 8
    peaks = {}
    for ranks in (1024, 10240):
        with serving(bench, f"data-{ranks}") as server:
            command = [bench.purlin.parent / "tests/replay_ranks", eight, "replayed", str(ranks), "64"]
            took = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
            await_reports(server)
            peaks[ranks] = peak_megabytes(server)
        bench.check(f"{ranks} ranks, missing", ranks - took["ranks"], 0, "ranks")
        bench.check(f"{ranks} ranks, taken in", took["shards"] / took["sending"], None, "shards a second")
        bench.check(f"{ranks} ranks, from the last shard to the result", took["merging"], None, "s")
        bench.check(f"{ranks} ranks, stored", 100 * took["bytes"] / (ranks * csv_bytes), None, "% of the CSV")
        bench.check(f"{ranks} ranks, the worker's memory", peaks[ranks], 500, "MB")
    bench.check("ten times the ranks", peaks[10240] / peaks[1024], 2, "times the memory")

    with serving(bench) as server:
        for case in REAL:
            bench.once([bench.purlin, "push", bench.shared(f"cases/{case}/input"), "--job", case, "--wait"])
            (row,) = server.rows("jobs", "jobs", name=case)
            bench.check(f"{case}, {row['Launches']} launches", row["Stored_Bytes"] / row["Launches"], None, "stored bytes a launch")
