"""The two ways to ask: by running the program, or over a server's HTTP."""

import contextlib
import datetime
import functools
import http.client
import json
import os
import re
import shutil
import ssl
import subprocess
import tempfile
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import PurlinError, warn

# The lines of a JSON document. The generator returns the command's exit status.
Lines = Generator[bytes, None, int]

_STORED = ("job:", "bundle:", "jobs:")
# Done, and the two other verdicts of `check`.
_EXITS_WITH_ANSWER = (0, 1, 3)
# Of silence. A server says nothing while it scans a large job.
_HTTP_TIMEOUT_SECONDS = 3600


def texts_of(value: object) -> list[str]:
    """A keyword's values as a command line has them. A dict gives NAME=VALUE for each item."""
    if isinstance(value, Mapping):
        return [f"{name}={each}" for name, each in value.items()]
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | os.PathLike):
        return [text for each in value for text in texts_of(each)]
    if isinstance(value, datetime.datetime):
        return [value.astimezone().isoformat()]
    if isinstance(value, datetime.timedelta):
        return [f"{value.total_seconds():f}s"]
    text = os.fsdecode(value) if isinstance(value, os.PathLike | bytes) else str(value)
    # As a shell would.
    return [os.path.expanduser(text) if text.startswith("~/") else text]


def _given_flags(known: Sequence[Any], command: str, keywords: Mapping[str, Any]) -> Iterator[tuple[Any, list[str]]]:
    """Each keyword's row of the table `flags`, with its values. A switch has none."""
    flags = {row["Flag"].lstrip("-").replace("-", "_"): row for row in known if row["Command"] == command}
    for keyword, value in keywords.items():
        flag = flags.get(keyword.replace("-", "_"))
        if flag is None:
            raise TypeError(f"{command}() has no keyword {keyword!r}; `purlin {command} --help` lists its flags")
        if value is True:
            yield flag, []
        elif value is not None and value is not False and (values := texts_of(value)):
            yield flag, values


@functools.cache
def _flags_of_program(program: str) -> list[Any]:
    done = subprocess.run([program, "help", "--json"], capture_output=True, check=False)
    if done.returncode != 0:
        raise PurlinError(f"{program} is older than this package: {done.stderr.decode(errors='replace').strip()}")
    return list(json.loads(done.stdout)["tables"][0]["rows"])


@dataclass(frozen=True)
class Program:
    token: str | None

    def ask(self, command: str, words: Sequence[str], keywords: Mapping[str, Any]) -> Lines:
        name = os.environ.get("PURLIN_BINARY", "purlin")
        program = shutil.which(name)
        if program is None:
            raise PurlinError(
                f"the program {name} was not found. Put it on the PATH, or name it in PURLIN_BINARY. "
                "Stored jobs need no program if PURLIN_URL or server= gives their server's http:// or https:// address"
            )
        known = _flags_of_program(program)
        arguments = [program, command, *(f"./{word}" if word.startswith("-") else word for word in words)]
        for flag, values in _given_flags(known, command, keywords):
            joint = "=" if flag["Flag"].startswith("--") else ""
            arguments += [f"{flag['Flag']}{joint}{value}" for value in values] or [flag["Flag"]]
        reports = any((row["Command"], row["Flag"]) == (command, "--output-format") for row in known)
        arguments += ["--output-format=json"] * reports
        environment = os.environ | ({"PURLIN_TOKEN": self.token} if self.token else {})
        with tempfile.TemporaryFile() as errors:
            with subprocess.Popen(
                arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, env=environment
            ) as process:
                assert process.stdout is not None
                try:
                    printed = False
                    for line in process.stdout:
                        printed = True
                        yield line
                except BaseException:
                    process.kill()
                    raise
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip()
        if process.returncode not in _EXITS_WITH_ANSWER:
            raise PurlinError(said.removeprefix("error: ") or f"{program} ended with status {process.returncode}")
        # A document holds its own warnings.
        for text in [] if printed else said.splitlines():
            if text.startswith("warning: "):
                warn(text.removeprefix("warning: "))
        return process.returncode


def _read_token(path: str) -> str:
    token = Path(path).read_text(encoding="utf-8-sig", errors="replace").strip()
    if not re.fullmatch("[!-~]+", token):
        raise PurlinError(f"{path} must hold a token: one word of plain ASCII, saved as UTF-8")
    return token


def _panel_files(path: Path) -> list[Path]:
    """The panels that the program would take. A Mac leaves a hidden ._NAME beside each file that it copies."""
    files = [path] if path.is_file() else sorted(path.rglob("[!.]*"))
    panels = [f for f in files if f.suffix.lower() in (".yaml", ".yml") and not f.name.endswith("_template.yaml")]
    if not panels:
        raise PurlinError(f"{path} has no YAML file")
    return panels


@dataclass(frozen=True)
class Server:
    url: str
    token: str
    team: str | None
    authority: str | None

    def _open(self, command: str, parameters: Sequence[tuple[str, str | bytes]]) -> Any:
        everything = [*parameters, *([("team", self.team)] if self.team else [])]
        request = urllib.request.Request(
            f"{self.url.rstrip('/')}/api/v1/{command}", urllib.parse.urlencode(everything).encode()
        )
        # A redirect to another host must not take the token along.
        request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        context = None
        if self.url.startswith("https:"):
            context = ssl.create_default_context(cafile=None if self.authority == "system" else self.authority)
        try:
            return urllib.request.urlopen(request, timeout=_HTTP_TIMEOUT_SECONDS, context=context)
        except urllib.error.HTTPError as error:
            with error:
                is_ours = error.headers.get_content_type() == "application/json"
                raise PurlinError(json.load(error).get("error") if is_ours else f"{self.url}: {error}") from None

    @functools.cached_property
    def _flags(self) -> list[Any]:
        with self._open("flags", []) as response:
            return list(json.load(response)["tables"][0]["rows"])

    def _parameters(self, command: str, keywords: Mapping[str, Any]) -> Iterator[tuple[str, str | bytes]]:
        for flag, values in _given_flags(self._flags, command, keywords):
            name = flag["Flag"].lstrip("-")
            for value in values or [""]:
                # A server opens no path of ours, so it gets the contents.
                if flag["Value"] == "folder":
                    yield from ((name, file.read_bytes()) for file in _panel_files(Path(value)))
                else:
                    yield name, Path(value).read_bytes() if flag["Value"] == "file" else value

    def can_answer(self, command: str, words: Sequence[str], keywords: Mapping[str, Any]) -> bool:
        """Whether the question needs nothing that only the program does, such as reading local files."""
        if not all(word.startswith(_STORED) for word in words):
            return False
        with self._errors():
            if not any(row["Command"] == command for row in self._flags):
                return False
            return not any(
                flag["Value"] == "local"
                or (flag["Value"] == "source" and not all(value.startswith(_STORED) for value in values))
                for flag, values in _given_flags(self._flags, command, keywords)
            )

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, http.client.HTTPException) as error:
            raise PurlinError(f"{self.url}: {error}") from error

    def ask(self, command: str, words: Sequence[str], keywords: Mapping[str, Any]) -> Lines:
        parameters = [*(("source", word) for word in words), *self._parameters(command, keywords)]
        with self._errors(), self._open(command, parameters) as response:
            yield from response
            return int(response.headers.get("Purlin-Exit-Status", 0))


_server = functools.lru_cache(maxsize=16)(Server)


def ask(command: str, sources: Sequence[Any], keywords: Mapping[str, Any]) -> Lines:
    """Asks the server by HTTP if its address is known and it can answer alone, and otherwise runs the program."""
    words = texts_of(list(sources))
    # A generator can be read only once.
    flags: dict[str, Any] = {
        name: list(value) if isinstance(value, Iterator) else value for name, value in keywords.items()
    }
    token = flags.pop("token", None)
    is_url = str(flags.get("server")).startswith(("http://", "https://"))
    url = flags.pop("server") if is_url else None if flags.get("server") else os.environ.get("PURLIN_URL")
    # These two answer without a source and without a server.
    is_self_contained = not words and (command == "simulate" or flags.get("schema"))
    if url and (is_url or not is_self_contained):
        rest = {name: value for name, value in flags.items() if name not in ("token_file", "team", "tls_ca")}
        if flags.get("token_file"):
            token = _read_token(flags["token_file"])
        team = flags.get("team") or os.environ.get("PURLIN_TEAM")
        authority = flags.get("tls_ca") or os.environ.get("PURLIN_TLS_CA")
        server = _server(url, (token or os.environ.get("PURLIN_TOKEN", "")).strip(), team, authority)
        if server.can_answer(command, words, rest):
            return server.ask(command, words, rest)
        if is_url:
            raise PurlinError(
                f"{url} cannot answer this by itself: local files, files to write and changes need the program, "
                "and the server's gRPC address as server= or PURLIN_SERVER"
            )
    return Program(token).ask(command, words, flags)
