"""Checks which parts of the sources may include which. `tools/lint layers` runs it.

Folders follow the table below. Within a folder, the parts are its subfolders and its own modules
(a header with its source file), and no circle of includes may lead through a subfolder.
"""

import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path, PurePosixPath

# What each folder may include, besides itself and base/.
MAY_INCLUDE: dict[str, set[str]] = {
    "base": set(),
    "proto": set(),
    "gpu": set(),
    "shard": {"proto"},
    "report": {"proto"},
    "analysis": {"proto", "gpu", "shard"},
    "commands": {"proto", "gpu", "shard", "analysis", "report"},
    "ingest": {"proto", "gpu", "shard"},
    "store": {"proto", "shard"},
    "worker": {"proto", "gpu", "shard", "analysis", "report", "commands", "store"},
    "gateway": {"proto", "gpu", "shard", "analysis", "report", "commands", "store"},
    "cli": {"proto", "gpu", "shard", "analysis", "report", "commands", "store", "ingest", "worker", "gateway"},
}
# An analysis takes the messages, but knows nothing of flags, queries or calls.
NOT_FOR_ANALYSES = re.compile(r"proto/(rpc/|query\.h|\w+_api\.h|service\.)")
INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)

Includes = list[tuple[PurePosixPath, PurePosixPath]]


def read_includes(root: Path) -> Includes:
    sources = sorted(
        path for folder in MAY_INCLUDE for end in ("cc", "h") for path in root.glob(f"{folder}/**/*.{end}")
    )
    return [
        (PurePosixPath(source.relative_to(root)), PurePosixPath(included))
        for source in sources
        for included in INCLUDE.findall(source.read_text())
    ]


def forbidden_includes(includes: Includes) -> list[str]:
    faults = []
    for source, included in includes:
        folder = source.parts[0]
        allowed = included.parts[0] in MAY_INCLUDE[folder] | {folder, "base"}
        if not allowed or (folder == "analysis" and NOT_FOR_ANALYSES.match(str(included))):
            faults.append(f"{source}: {folder}/ may not include {included}")
    return faults


def part_at(path: PurePosixPath, depth: int) -> str:
    """The subfolder or module that holds the file, at that depth."""
    part = "/".join(path.parts[: depth + 1])
    return f"{part}/" if depth + 1 < len(path.parts) else part.split(".")[0]


def circles(includes: Includes) -> list[str]:
    needs: dict[str, dict[str, str]] = defaultdict(dict)  # with an include that shows each need
    for source, included in includes:
        depth = next((i for i, (a, b) in enumerate(zip(source.parts, included.parts, strict=False)) if a != b), 0)
        if depth > 0 and part_at(source, depth) != part_at(included, depth):
            needs[part_at(source, depth)][part_at(included, depth)] = f"{source} includes {included}"
    faults = []
    while True:
        try:
            graphlib.TopologicalSorter(needs).prepare()
        except graphlib.CycleError as error:
            parts: list[str] = error.args[1][::-1]
            if any(part.endswith("/") for part in parts):
                faults.append("a circle: " + "; ".join(needs[a][b] for a, b in zip(parts, parts[1:], strict=False)))
            del needs[parts[0]][parts[1]]
        else:
            return faults


def main(root: Path) -> int:
    includes = read_includes(root)
    faults = forbidden_includes(includes) + circles(includes)
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else ".")))
