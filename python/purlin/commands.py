"""A function for each command.

Positional arguments are the command's sources or words. Keywords are its flags, with `_` for `-`: True gives a switch,
a list gives several values, a dict gives NAME=VALUE for each item, and None or False leaves the flag out.
"""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

from .errors import warn
from .result import Result
from .transport import ask

Source = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


class Command(Protocol):
    def __call__(self, *sources: Source, **flags: Any) -> Result: ...


def run(command: str, sources: Sequence[Source], flags: Mapping[str, Any]) -> Result:
    status = 0

    def lines() -> Iterator[bytes]:
        nonlocal status
        status = yield from ask(command, sources, flags)

    printed = b"".join(lines())
    result = Result(json.loads(printed) if printed else {"tables": [], "warnings": []}, status)
    for text in result.warnings:
        warn(text)
    return result


def _command(name: str, summary: str) -> Command:
    def function(*sources: Source, **flags: Any) -> Result:
        return run(name, sources, flags)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{summary}\n\nThe keywords are the flags of `purlin {name} --help`, with _ for -."
    return function


diagnose = _command("diagnose", "Why a step takes as long as it does, and what each fix would gain.")
analyze = _command("analyze", "Kernel statistics and counter metrics.")
roofline = _command("roofline", "How close each kernel comes to the GPU's limits.")
report = _command("report", "Where a trace's GPU time goes.")
timeline = _command("timeline", "The ranks, streams and threads on one clock, with the critical path.")
simulate = _command("simulate", "The time of a shape on a GPU, from a model.")
forecast = _command("forecast", "A job's time on another GPU, with faster kernels or with other links.")
compare = _command("compare", "What changed from the first source to the others.")
check = _command("check", "Whether a source is slower than its baseline. The result's exit_status is the verdict.")
ranks = _command("ranks", "Which ranks hold a job up.")
sql = _command("sql", "One SELECT statement, given as query=. The result is the table 'sql'.")
regressions = _command("regressions", "What has become slower in each series of stored jobs.")
top = _command("top", "Where the fleet's GPU hours go.")
jobs = _command("jobs", "The stored jobs. With words, as in jobs('remove', NAME), it manages them.")
bundle = _command("bundle", "Manages bundles, as in bundle('create', NAME, JOB).")
push = _command("push", "Stores a profile on the server, under the name given as job=.")
capture = _command("capture", "Has the agents record a running job, named by its scheduler's id.")
