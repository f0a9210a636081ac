"""The two promises: names only grow, and what a release stored still opens.

`promises_test.py --record` adds new names to tests/promises/names.txt; nothing ever takes one out.
`promises_test.py --store NAME` saves a data folder and a spool of this build as NAME.tar.gz.
"""

import json
import re
import shutil
import signal
import sys
import tarfile
import unittest
from dataclasses import replace

from harness import ROOT
from job_files import SOLVER, changed, roofline_counters, write_job
from pytorch_files import Trace
from servers import ServerTest, eventually, free_address

FOLDER = ROOT / "tests/promises"
QUERIES = {
    "analyze": [{"source": "job:s0", "block": "2"}],
    "roofline": [{"source": "job:s0", "per-dispatch": ""}],
    "report": [{"source": "job:trace"}],
    "diagnose": [{"source": "job:trace"}],
    "timeline": [{"source": "job:trace"}],
    "simulate": [{"M": 64, "N": 64, "K": 64}],
    "forecast": [{"source": "job:trace", "to": "MI355X"}],
    "compare": [
        {"source": "job:s7", "baseline": "job:s0"},
        {"source": "job:trace", "baseline": "job:trace", "by": "operator"},
        {"source": "job:trace", "baseline": "job:trace", "by": "module"},
    ],
    "sql": [{"schema": ""}],
    "flags": [{}],
    "check": [{"source": "job:s7", "baseline": "job:s0"}],
    "ranks": [{"source": "job:s0", "host": "node0"}],
    "regressions": [{"series": "s"}, {"between": "v=0,v=1"}],
    "top": [{}, {"causes": ""}],
    "jobs": [{"name": "s0"}, {"kernel": "flux"}],
    "bundles": [{}],
    "health": [{}],
    "captures": [{}],
    "site": [{}],
    "quotas": [{}],
    "tokens": [{}],
    "whoami": [{}],
}
COUNTED = tuple(replace(each, counters=roofline_counters(10**6, 10**5)) for each in SOLVER)


def proto_names():
    for path in sorted((ROOT / "proto").glob("*.proto")):
        # The others describe outside formats, or pass only between workers of one build.
        if "package purlin.v1;" not in path.read_text() or path.name == "scan.proto":
            continue
        scope = []
        for statement in re.findall(r"[^;{}]*[;{}]", re.sub("//.*", "", path.read_text())):
            words = statement.split()
            if statement.endswith("{"):
                scope.append("" if words[0] == "oneof" else words[1])
            elif statement.endswith("}"):
                scope.pop()
            elif scope and scope[0] != "Peer":
                yield f"proto {'.'.join(filter(None, scope))}: {' '.join(words)}"


class PromisesTest(ServerTest):
    def write_trace(self):
        trace = Trace()
        for step in range(3):
            with trace.label(f"ProfilerStep#{step}"):
                trace.gemm(512, 256, 128, 30)
        return self.write("trace.json", trace.text())

    def names(self):
        yield from proto_names()
        for command in re.findall(r"^  ([a-z]+)  +[A-Z]", self.purlin("--help").stdout, re.MULTILINE):
            yield f"command {command}"
            for term in re.findall(r"^  (-[\w-]+(?:, -[\w-]+)*)", self.purlin(command, "--help").stdout, re.MULTILINE):
                yield from (f"flag {command} {name}" for name in term.split(", "))
        yield from (f"python {name}" for name in re.findall(r'^    "(\w+)",$', (ROOT / "python/purlin/__init__.py").read_text(), re.MULTILINE))
        yield from (f"sql {row['Of']} {row['Table']}: {row['Column']}" for row in self.report("sql", "--schema").tables["schema"])
        self.serve()
        self.new_token("read")
        for run in range(8):
            job = write_job(self.folder / f"s{run}", changed(COUNTED, 0, 1.5, scratch=8) if run > 4 else COUNTED, ranks=2, seed=run, rounds=4)
            self.push(job, f"s{run}", "--label", "series=s", "--label", f"v={int(run > 4)}")
        for name in ("earlier", "trace"):
            self.push(self.write_trace(), name, "--label", "series=t")
        self.purlin("bundle", "create", "b", "s0")
        for command, parameters in ((command, each) for command, queries in QUERIES.items() for each in queries):
            status, body, _ = self.server.get(f"/api/v1/{command}", parameters)
            self.assertEqual(status, 200, body)
            yield f"route GET /api/v1/{command}"
            for table in json.loads(body)["tables"]:
                yield from (f"column {command} {table['id']}: {column}" for row in table["rows"][:1] for column in row)
        for path, data in (("/healthz", None), ("/readyz", None), ("/metrics", None), ("/api/v1/accept", b"job=s0"), ("/api/v1/bundle", b"name=c&job=s0"), ("/api/v1/remove-bundle", b"name=c"), ("/api/v1/capture", b"id=41")):
            if self.server.get(path, data=data)[0] == 200:
                yield f"route {'POST' if data else 'GET'} {path}"
        for name, labels in re.findall(r"^(\w+)(\S*) ", self.server.get("/metrics")[1].decode(), re.MULTILINE):
            yield " ".join(["metric", name, *sorted(re.findall(r'[{,](\w+)="', labels))])

    def test_names_only_grow(self):
        recorded, current = set((FOLDER / "names.txt").read_text().splitlines()), set(self.names())
        if "--record" in OPTIONS:
            recorded |= current
            (FOLDER / "names.txt").write_text("".join(f"{name}\n" for name in sorted(recorded)))
        self.assertEqual(sorted(recorded - current), [], "promised, and gone")
        self.assertEqual(sorted(current - recorded), [], "new: run this file with --record")

    def figures(self, source, env):
        """What no later correction of a formula can change."""
        kernels = self.report("analyze", source, "-b", 0, env=env).tables["0.1"]
        return [[row["Kernel_Name"], row["Count"], row["Sum(ns)"]] for row in kernels]

    def store(self, name):
        self.serve()
        token = self.new_token("write", "physics")
        self.push(write_job(self.folder / "job", COUNTED, ranks=2, rounds=2), "counted", "--label", "series=s", env=token)
        self.push(self.write_trace(), "trace", env=token)
        self.purlin("bundle", "create", "mix", "counted=2", "trace", env=token)
        self.purlin("jobs", "accept", "counted", env=token)
        self.purlin("backup", "backup")
        figures = {source: self.figures(source, token) for source in ("job:counted", "job:trace", "bundle:mix")}
        spooled = write_job(self.folder / "watched/spooled", ranks=2, rounds=2)
        flags = ["--watch", "watched", "--spool", "spool", "--settle", "0", "--team", "physics", "--server", free_address()]
        self.purlin("agent", "--once", *flags, status=2)
        self.write("facts.json", json.dumps({"token": token, "figures": figures, "spooled": self.figures(spooled, {})}))
        self.server.stop(signal.SIGTERM)
        # RocksDB's own logs name this machine's folders.
        for log in (self.folder / "data").glob("*/LOG*"):
            log.unlink()
        with tarfile.open(FOLDER / f"{name}.tar.gz", "w:gz") as archive:
            for part in ("data", "backup", "spool", "facts.json"):
                archive.add(self.folder / part, part)

    def test_what_each_release_stored_still_opens(self):
        if "--store" in OPTIONS:
            return self.store(OPTIONS[-1])
        archives = sorted(FOLDER.glob("*.tar.gz"))
        self.assertTrue(archives)
        for archive in archives:
            home = self.folder / archive.name
            shutil.unpack_archive(archive, home)
            facts = json.loads((home / "facts.json").read_text())
            token = facts["token"]
            self.purlin("restore", home / "backup", "--data-dir", home / "restored")
            for folder in ("restored", "data"):
                self.serve("--quiet-time", "1s", name=home / folder)
                self.assertEqual({source: self.figures(source, token) for source in facts["figures"]}, facts["figures"])
                job = self.report("jobs", env=token).by("jobs", "Job")["counted"]
                self.assertEqual((job["Labels"], job["Accepted"]), ("series=s", True))
                self.assertEqual(self.report("roofline", "job:counted", env=token).tables["roofline"][0]["SQ_INSTS_VALU"], 10**6)
                self.assertEqual(self.report("report", "job:trace", env=token).tables["GEMM"][0]["param: K"], 128)
            (home / "empty").mkdir()
            self.purlin("agent", "--once", "--watch", home / "empty", "--spool", home / "spool")
            eventually(lambda: self.server.rows("jobs", "jobs", search="spooled", state="done"), "the spooled job")
            self.assertEqual(self.figures("job:spooled", token), facts["spooled"])
        return None


OPTIONS = sys.argv[1:] if sys.argv[1:2] in (["--record"], ["--store"]) else []
if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] if OPTIONS else None)
