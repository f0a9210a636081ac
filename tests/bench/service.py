"""A real server for a benchmark."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from bench import ROOT, Bench

sys.path.append(str(ROOT / "tests/e2e"))
from servers import Server, eventually


@contextlib.contextmanager
def serving(bench: Bench, name: str = "data") -> Iterator[Server]:
    """Commands that start meanwhile reach it."""
    server = Server(bench.folder / name, binary=bench.purlin)
    try:
        with mock.patch.dict(os.environ, server.start().settings):
            yield server
    finally:
        server.stop()


def peak_megabytes(server: Server) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def fresh_push(bench: Bench, folder: Path) -> list:
    """A command that pushes under a new name each time, since a repeat sends nothing."""
    return ["sh", "-c", 'exec "$0" push "$1" --job "push-$$" --wait -q', bench.purlin, folder]


def cpu_seconds(server: Server) -> float:
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def await_idle(server: Server) -> None:
    """Until it has stored the reports that follow a push, which would slow the next command."""
    before = None
    while before != (before := cpu_seconds(server)):
        time.sleep(0.1)


def await_reports(server: Server) -> None:
    """Until its first merge has ended, with the reports that follow it."""
    ended = b'purlin_merges_total{result="done"} 1'
    eventually(lambda: ended in server.get("/metrics")[1], "the end of the merge", seconds=1800)
