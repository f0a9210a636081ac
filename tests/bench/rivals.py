"""What the benchmarks that run another tool beside purlin have in common."""

import json
import subprocess

# Other tools take up to a minute. Their first run may also pay for compiling their Python.
MOST_RUNS = 2


def fastest(bench, command):
    return min((bench.once(command) for _ in range(min(bench.runs, MOST_RUNS))), key=lambda cost: cost.seconds)


def compare(bench, command, ours, tool, theirs):
    """Reports the tool's cost as a multiple of that of purlin's command, and fails the run if purlin is slower."""
    print(f"  {command}: {ours}, {ours.megabytes:.0f} MB; {tool}: {theirs}, {theirs.megabytes:.0f} MB")
    bench.check(f"{tool}, time", theirs.seconds / ours.seconds, unit=f"times that of {command}")
    bench.check(f"{tool}, memory", theirs.megabytes / ours.megabytes, unit=f"times that of {command}")
    if theirs.seconds < ours.seconds:
        bench.missed.append(f"{command} is slower than {tool}")


def rows_of(bench, table, *args):
    """One table of a purlin command."""
    command = [bench.purlin, *args, "--quiet", "--output-format", "json", "--table", table]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"purlin {args[0]} failed: {done.stderr}")
    (found,) = json.loads(done.stdout)["tables"]
    return found["rows"]
