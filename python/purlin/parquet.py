"""Exports stored jobs to Parquet files, for DuckDB, Spark and their kin.

Each job gets the file FOLDER/TABLE/team=TEAM/day=DAY/job=JOB/data.parquet in every table in which it has rows. A job's
files are written under other names first, and are renamed once all are whole. FOLDER/_export remembers which revision
each job's files hold.
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, product
from pathlib import Path
from typing import Any

from .commands import run
from .errors import PurlinError, warn
from .transport import ask

Row = dict[str, Any]

# A page is one statement. It must stay within the server's limits, and shrinks when it does not.
_PAGE_ROWS = 1_000_000
_PAGE_RANKS = 64
# Held at once, and written as one row group.
_BATCH_ROWS = 20_000
_MAX_FOLDER_NAME_BYTES = 255


def _rows(statement: str, sources: Sequence[str], connection: Mapping[str, Any], said: set[str]) -> Iterator[Row]:
    """Streams a result. In purlin's JSON each row and each warning has a line, which begins with two spaces."""
    decoder, in_result = json.JSONDecoder(), False
    for line in ask("sql", sources, {"query": statement, **connection}):
        if not line.startswith(b"  "):
            in_result = line.startswith(b' {"id": "sql"')
            continue
        item = decoder.raw_decode(line.decode(), 2)[0]
        if isinstance(item, str):
            said.add(item)
        elif in_result:
            yield item


class _Exporter:
    def __init__(self, folder: Path, tables: Iterable[str] | None, connection: Mapping[str, Any]) -> None:
        import pyarrow  # type: ignore[import-not-found, import-untyped, unused-ignore]

        self.folder, self.connection = folder, connection
        self.page_rows, self.page_ranks = _PAGE_ROWS, _PAGE_RANKS
        types = {"INTEGER": pyarrow.int64(), "REAL": pyarrow.float64(), "TEXT": pyarrow.string()}
        # pyarrow reads a folder's name as this type, and refuses a file whose own column differs.
        partition_type = pyarrow.dictionary(pyarrow.int32(), pyarrow.string())
        fields = defaultdict(list)
        for row in run("sql", [], {"schema": True, **connection})["schema"].to_dict("records"):
            if row["Of"] == "source" or row["Table"] in ("jobs", "labels"):
                kind = partition_type if row["Column"] in ("team", "job") else types[row["Type"]]
                fields[row["Table"]].append(pyarrow.field(row["Column"], kind))
        chosen = list(fields if tables is None else tables)
        if unknown := [name for name in chosen if name not in fields]:
            raise PurlinError(f"there is no table {unknown[0]!r} to export; there are {', '.join(fields)}")
        self.schemas = {name: pyarrow.schema(fields[name]) for name in chosen}

    def _shrink_page(self, error: PurlinError) -> None:
        if "stopped at its time limit" in str(error) and self.page_ranks > 1:
            self.page_ranks //= 8
        elif re.search(r"stopped at its (memory limit|limit of \S+ rows?;)", str(error)) and self.page_rows > 1:
            self.page_rows //= 10
        else:
            # One job that no page fits must not make all later ones slow.
            self.page_rows, self.page_ranks = _PAGE_ROWS, _PAGE_RANKS
            raise error

    def _paged(
        self, statement: str, sources: Sequence[str], connection: Mapping[str, Any], said: set[str]
    ) -> Iterator[Row]:
        offset = 0
        while True:
            first = offset
            try:
                for row in _rows(f"{statement} LIMIT {self.page_rows} OFFSET {offset}", sources, connection, said):
                    offset += 1
                    yield row
            except PurlinError as error:
                self._shrink_page(error)
                continue
            if offset - first < self.page_rows:
                return

    def _of_ranks(self, table: str, job: Row, ranks: Sequence[int], said: set[str]) -> Iterator[Row]:
        """Rows come in order of rank, so each page begins at the rank in which the last one ended."""
        sources, connection = [f"job:{job['job']}"], {**self.connection, "team": job["team"]}
        if table == "findings":
            yield from self._paged("SELECT * FROM findings", sources, connection, said)
            return
        position = offset = 0
        while position < len(ranks):
            page = ranks[position : position + self.page_ranks]
            statement = f"SELECT * FROM {table} WHERE rank BETWEEN {page[0]} AND {page[-1]}"
            count = 0
            try:
                for row in _rows(f"{statement} LIMIT {self.page_rows} OFFSET {offset}", sources, connection, said):
                    if row["rank"] != ranks[position]:
                        position, offset = ranks.index(row["rank"], position), 0
                    count, offset = count + 1, offset + 1
                    yield row
            except PurlinError as error:
                self._shrink_page(error)
                continue
            if count < self.page_rows:
                position, offset = ranks.index(page[-1], position) + 1, 0

    def _write(self, table: str, rows: Iterator[Row], path: Path) -> bool:
        import pyarrow
        import pyarrow.parquet  # type: ignore[import-not-found, import-untyped, unused-ignore]

        batch = list(islice(rows, _BATCH_ROWS))
        if not batch:
            return False
        reals = [field.name for field in self.schemas[table] if field.type == pyarrow.float64()]
        with path.open("wb") as file:
            with pyarrow.parquet.ParquetWriter(file, self.schemas[table], compression="zstd") as writer:
                while batch:
                    # JSON writes a whole double without a point, and pyarrow refuses such an integer past 2**53.
                    for row, name in product(batch, reals):
                        row[name] = row[name] and float(row[name])
                    writer.write_table(pyarrow.Table.from_pylist(batch, self.schemas[table]))
                    batch.clear()
                    batch.extend(islice(rows, _BATCH_ROWS))
            file.flush()
            os.fsync(file.fileno())
        return True

    def _show(self, job: Row) -> tuple[str, list[int]]:
        shown = run("jobs", [], {**self.connection, "team": job["team"], "name": job["job"]})
        return shown["jobs"]["Revision_Id"][0], shown["job_ranks"]["Rank"].tolist()

    def stored_jobs(self) -> Iterator[tuple[Row, list[Row]]]:
        """The merged jobs, each with its labels."""
        labels = defaultdict(list)
        for row in self._paged("SELECT * FROM labels", [], self.connection, set()):
            labels[row["team"], row["job"]].append(row)
        for job in list(self._paged("SELECT * FROM jobs WHERE revision IS NOT NULL", [], self.connection, set())):
            yield job, labels[job["team"], job["job"]]

    def export(self, job: Row, labels: list[Row]) -> bool:
        """Whether anything had to be written."""
        work = self.folder / "_export"
        record = work / f"{_digest([job['team'], job['job']])}.json"
        known = json.loads(record.read_text()) if record.exists() else {"version": None, "place": None, "tables": []}
        version = _digest([job["revision_id"], job["time"], job["gpu_hours"], labels])
        done = known["tables"] if known["version"] == version else []
        own = {"jobs": [job], "labels": labels}
        # New labels must not cost the files that can no longer be written again.
        if job.get("shards_dropped") and not done and known.get("revision") == job["revision_id"]:
            done = [table for table in known["tables"] if table not in own]
        missing = [table for table in self.schemas if table not in done]
        if not missing:
            return False

        said: set[str] = set()
        ranks = self._show(job)[1]
        written = []
        for table in missing:
            if job.get("shards_dropped") and table not in own:
                said.add(
                    f"only the record and labels of job {job['job']!r} are exported, since its shards were dropped"
                )
                continue
            rows = iter(own[table]) if table in own else self._of_ranks(table, job, ranks, said)
            if self._write(table, rows, work / f"{table}.partial"):
                written.append(table)
        if self._show(job)[0] != job["revision_id"]:
            raise PurlinError("it changed while it was being read")
        for text in sorted(said):
            warn(text)

        # An earlier revision may lie under another day, where it would be counted twice.
        if not done and known["place"]:
            for earlier in self.folder.iterdir():
                if (earlier / known["place"]).is_dir():
                    shutil.rmtree(earlier / known["place"])
        place = f"team={job['team']}/day={job['time'][:10]}/{_job_folder(job['job'])}"
        state = {"version": version, "revision": job["revision_id"], "place": place}
        _save(record, {**state, "tables": done})
        for table in written:
            (self.folder / table / place).mkdir(parents=True, exist_ok=True)
            (work / f"{table}.partial").replace(self.folder / table / place / "data.parquet")
        _save(record, {**state, "tables": [*done, *missing]})
        return True


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


def _save(path: Path, value: object) -> None:
    partial = path.with_name("record.partial")
    with partial.open("w") as file:
        json.dump(value, file)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def _job_folder(name: str) -> str:
    """Escaped as Hive does. Spark decodes byte by byte, so what is not ASCII stays as it is."""
    folder = "job=" + re.sub(r"[^\w.\-\x80-\U0010ffff]", lambda match: f"%{ord(match[0]):02X}", name)
    if len(folder.encode()) <= _MAX_FOLDER_NAME_BYTES:
        return folder
    short = _job_folder(f"{name[:40]}-{_digest(name)}")
    warn(f"job {name!r} has too long a name for a folder, so engines will know it as {short}")
    return short


def export(folder: str | os.PathLike[str], tables: Iterable[str] | None = None, **connection: Any) -> list[str]:
    """Writes the stored jobs that are new or revised since the last export to `folder`, and returns their names.

    `tables` are some of those of `purlin sql`; by default, all of a source's, and `jobs` and `labels`. The keywords
    are those that reach a server: server, token, token_file, team and tls_ca. A job that fails does not stop the
    others, and the PurlinError that names it is raised at the end.
    """
    # Here, so that the rest of the package can be imported on Windows.
    import fcntl

    try:
        exporter = _Exporter(Path(folder), tables, connection)
    except ModuleNotFoundError as error:
        raise PurlinError(f"the export needs pyarrow, which the extra purlin[parquet] brings: {error}") from error
    work = Path(folder, "_export")
    work.mkdir(parents=True, exist_ok=True)
    exported, failures = [], []
    with (work / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for job, labels in exporter.stored_jobs():
            try:
                if exporter.export(job, labels):
                    exported.append(job["job"])
            except PurlinError as error:
                failures.append(f"job {job['job']!r} was not exported: {error}")
        for partial in work.glob("*.partial"):
            partial.unlink()
    if failures:
        raise PurlinError("\n".join(failures))
    return exported


def main() -> int:
    parser = argparse.ArgumentParser(description="Export purlin's stored jobs to Parquet, as far as they are new.")
    parser.add_argument("folder")
    parser.add_argument("--tables", nargs="+", metavar="TABLE", help="only these tables")
    parser.add_argument("--server", help="the server's URL (default $PURLIN_URL), or its gRPC address")
    parser.add_argument("--token-file", help="a file that holds the token (default: the value of $PURLIN_TOKEN)")
    parser.add_argument("--team", help="with an admin's token, only this team")
    parser.add_argument("--tls-ca", help="the authority to trust")
    try:
        exported = export(**{name: value for name, value in vars(parser.parse_args()).items() if value})
    except (PurlinError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(f"Jobs that were new or revised: {len(exported)}")
    return 0
