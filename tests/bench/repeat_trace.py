"""Makes a long PyTorch trace by playing a short one again and again: IN.gz TIMES OUT.gz"""

import gzip
import re
import sys
from pathlib import Path

# The numbers that must differ from one repetition to the next.
MOVING = re.compile(rb'("(ts|correlation|External id|id|Sequence number|Python id|Ev Idx)": *)(\d+)')


def repeat(source: Path, times: int, target: Path) -> None:
    text = gzip.decompress(source.read_bytes())
    start = text.index(b"[", text.index(b'"traceEvents"')) + 1
    end = [found.start() + 1 for found in re.finditer(rb"\}\s*\]", text)][-1]
    events = text[start:end]
    numbers = [(found[2] == b"ts", int(found[3])) for found in MOVING.finditer(events)]
    template = MOVING.sub(rb"\1%d", events.replace(b"%", b"%%"))
    clock = [number for is_time, number in numbers if is_time]
    period = 2 * (max(clock) - min(clock))
    ids = 1 + max(number for is_time, number in numbers if not is_time)
    target.parent.mkdir(parents=True, exist_ok=True)
    with gzip.open(target, "wb", compresslevel=6) as out:
        out.write(text[:start])
        for turn in range(times):
            moved = (number + turn * (period if is_time else ids) for is_time, number in numbers)
            out.write((b"," if turn else b"") + template % tuple(moved))
        out.write(text[end:])


if __name__ == "__main__":
    repeat(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
