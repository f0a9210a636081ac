"""Sums each kernel's counters with DuckDB, and writes them as JSON: THREADS OUT.json FILE.csv...

The files have a row for each counter of a launch (long), or a column for each counter (wide). DuckDB is told their
columns and types, since detecting them would cost it seconds.
"""

import csv
import json
import sys
from pathlib import Path

import duckdb


def scan(files, types):
    return f"""read_csv({files}, columns = {types}, auto_detect = false, header = true, delim = ',', quote = '"',
        escape = '"', strict_mode = false)"""


def long_sums(database, files, header):
    # The columns that the query does not name are never converted.
    types = {name: "DOUBLE" if name == "Counter_Value" else "VARCHAR" for name in header}
    query = f"SELECT Kernel_Name, Counter_Name, sum(Counter_Value) FROM {scan(files, types)} GROUP BY ALL"
    sums = {}
    for kernel, counter, total in database.execute(query).fetchall():
        sums.setdefault(kernel, {})[counter] = total
    return sums


def wide_sums(database, files, header):
    # Counters start with their block's name in capitals. The values end in ".0", and are read faster as DOUBLE.
    others = ("Dispatch_ID", "GPU_ID", "LDS_Per_Workgroup", "SGPR", "XCC_Index")
    counters = [name for name in header if name[:2].isupper() and not name.startswith(others)]
    types = dict.fromkeys(header, "VARCHAR") | dict.fromkeys(counters, "DOUBLE")
    totals = ", ".join(f'sum("{name}")' for name in counters)
    rows = database.execute(f"SELECT Kernel_Name, {totals} FROM {scan(files, types)} GROUP BY Kernel_Name").fetchall()
    return {kernel: dict(zip(counters, sums, strict=True)) for kernel, *sums in rows}


def main(threads, out, *files):
    with open(files[0], newline="") as file:
        header = next(csv.reader(file))
    database = duckdb.connect(config={"threads": threads, "preserve_insertion_order": False})
    sums = (long_sums if "Counter_Name" in header else wide_sums)(database, list(files), header)
    Path(out).write_text(json.dumps({"version": duckdb.__version__, "sums": sums}))


if __name__ == "__main__":
    main(*sys.argv[1:])
