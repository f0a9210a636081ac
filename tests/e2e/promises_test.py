"""The two promises: names only grow, and what a release stored still opens.

`promises_test.py --record` adds new names to tests/promises/names.txt; nothing ever takes one out.
`promises_test.py --store NAME` saves all that this build can store as NAME.tar.gz (release_archive.py).
"""

import ast
import base64
import json
import re
import shutil
import sys
import unittest

from agents import AgentTest
from buckets import BUCKET, MockS3, keys_text
from harness import ROOT
from job_files import changed, write_job
from lockstep_files import Lockstep
from python_stacks_test import TRAINED, modules
from pytorch_files import Trace
from release_archive import COUNTED, ArchiveTest, crossing_sends, file_of_each_reader, three_gemms
from servers import Etcd, eventually, fetch, files_below, program

FOLDER = ROOT / "tests/promises"
FIRST_ARCHIVE = FOLDER / "formats-1.tar.gz"
LATER_ARCHIVES = sorted(set(FOLDER.glob("*.tar.gz")) - {FIRST_ARCHIVE})
QUERIES = {
    "analyze": [{"source": "job:s0", "block": "2"}, {"source": "job:engines"}, [("source", "job:s0"), ("source", "job:s7"), ("block", "2")]],
    "roofline": [{"source": "job:s0", "per-dispatch": ""}],
    "report": [{"source": f"job:{name}", "short_kernel_study": ""} for name in ("trace", "nsight", "nsight-ranks", "xplane", "stacks", "sends")],
    "diagnose": [{"source": f"job:{name}"} for name in ("trace", "host-only", "serving")] + [{"source": "bundle:b"}],
    "timeline": [{"source": "job:trace"} | flags for flags in ({}, {"lanes": 0}, {"rows": "0"}, {"find": "hipLaunchKernel"}, {"whole": ""})],
    "simulate": [{"M": 64, "N": 64, "K": 64}],
    "forecast": [{"source": "job:trace", "to": "MI355X"}, {"source": "bundle:b", "to": "MI355X"}],
    "compare": [
        {"source": "job:s7", "baseline": "job:s0"},
        {"source": "job:trace", "baseline": "job:trace", "by": "operator"},
        {"source": "job:trace", "baseline": "job:trace", "by": "module"},
        {"source": "job:stacks", "baseline": "job:stacks", "by": "module"},
    ],
    "sql": [{"schema": ""}],
    "flags": [{}],
    "check": [{"source": "job:s7", "baseline": "job:s0"}],
    "ranks": [{"source": "job:s0", "host": "node0"}, {"source": "job:nsight-ranks"}],
    "regressions": [{"series": "s"}, {"series": "t"}, {"between": "v=0,v=1"}],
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


def cells(rows, *columns):
    return [[round(row[name], 6) if isinstance(row[name], float) else row[name] for name in columns] for row in rows]


def python_names():
    """What the package exports, the methods of those classes, and its programs."""
    trees = [ast.parse(path.read_text()) for path in (ROOT / "python/purlin").rglob("*.py")]
    classes = {node.name: node for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)}

    def methods(name):
        if name in classes:
            yield from (each.name for each in classes[name].body if isinstance(each, ast.FunctionDef))
            yield from (method for base in classes[name].bases for method in methods(ast.unparse(base)))

    for name in re.findall(r'^    "(\w+)",$', (ROOT / "python/purlin/__init__.py").read_text(), re.MULTILINE):
        yield f"python {name}"
        yield from (f"python {name}.{method}" for method in methods(name) if not method.startswith("_"))
    yield from (f"command {name}" for name in re.findall(r'^(purlin-\w+) = "', (ROOT / "python/pyproject.toml").read_text(), re.MULTILINE))


def names_in_help(command, text):
    """The words that may follow the command, and the values that its flags offer."""
    usage = re.search(rf"^  purlin {command}(.*)", text, re.MULTILINE)[1]
    yield from (f"command {command} {word}" for word in re.findall(r"(?<![\w-])[a-z][a-z-]+", usage))
    for entry in re.split(r"\n(?=  -)|\n\n", text):
        if found := re.search(r"^(?:-\w, )?(--[\w-]+).*One of: ([^.(]*)", " ".join(entry.split())):
            yield from (f"value {command} {found[1]} {value.strip()}" for value in found[2].split(","))


def metric_names(text):
    for name, labels in re.findall(r"^(\w+)(\S*) ", text, re.MULTILINE):
        yield " ".join(["metric", name, *sorted(re.findall(r'[{,](\w+)="', labels))])


def column_names(command, text):
    for table in json.loads(text)["tables"]:
        yield from (f"column {command} {table['id']}: {column}" for row in table["rows"][:1] for column in row)


class PromisesTest(AgentTest):
    def push_further_jobs(self):
        """For the tables and metrics that the simplest jobs leave empty."""
        for name, content in file_of_each_reader().items():
            self.push(self.write(name, content), name)
        self.push(Lockstep(4).run(crossing_sends, steps=3).write(self.folder / "sends"), "sends")
        serving = Trace()
        for batch in ("context_1(100)_generation_0(0)", "context_0(0)_generation_8(8)") * 3:
            with serving.label(f"execute_{batch}"):
                serving.gemm(512, 256, 128, 30)
        self.push(self.write("serving.json", serving.text()), "serving")
        self.purlin("bundle", "add", "b", "trace")
        self.purlin("jobs", "accept", "earlier")
        self.purlin("quota", "set", "1TB")
        self.server.get("/api/v1/capture", data=b"id=40")

    def names_of_agent(self):
        self.task(0, size=1)
        self.once("--metrics-file", "agent.prom")
        yield from metric_names((self.folder / "agent.prom").read_text())
        shutil.unpack_archive(LATER_ARCHIVES[0], self.folder / "saved")
        yield from column_names("agent", self.purlin("agent", "status", "--spool", "saved/spool", "--output-format", "json").stdout)

    def names(self):
        yield from proto_names()
        yield from python_names()
        # Only a cluster serves these, and the list of names must not depend on whether etcd is installed.
        yield from (f"metric {name}" for name in re.findall('"(purlin_peers|purlin_bucket_failing)"', (ROOT / "cli/service/server.cc").read_text()))
        for command in re.findall(r"^  ([a-z]+)  +[A-Z]", self.purlin("--help").stdout, re.MULTILINE):
            yield f"command {command}"
            text = self.purlin(command, "--help").stdout
            yield from names_in_help(command, text)
            for term in re.findall(r"^  (-[\w-]+(?:, -[\w-]+)*)", text, re.MULTILINE):
                yield from (f"flag {command} {name}" for name in term.split(", "))
        yield from (f"sql {row['Of']} {row['Table']}: {row['Column']}" for row in self.report("sql", "--schema").tables["schema"])
        self.serve()
        self.new_token("read")
        for run in range(8):
            job = write_job(self.folder / f"s{run}", changed(COUNTED, 0, 1.5, scratch=8) if run > 4 else COUNTED, ranks=2, seed=run, rounds=4)
            self.push(job, f"s{run}", "--label", "series=s", "--label", f"v={int(run > 4)}")
        for name in ("earlier", "trace"):
            self.push(self.write("trace.json", three_gemms()), name, "--label", "series=t")
        self.purlin("bundle", "create", "b", "s0")
        self.push_further_jobs()
        yield from self.names_of_agent()
        for command, parameters in ((command, each) for command, queries in QUERIES.items() for each in queries):
            status, body, _ = self.server.get(f"/api/v1/{command}", parameters)
            self.assertEqual(status, 200, body)
            yield f"route GET /api/v1/{command}"
            yield from column_names(command, body)
        for path, data in (("/healthz", None), ("/readyz", None), ("/metrics", None), ("/api/v1/progress", None), ("/api/v1/accept", b"job=s0"), ("/api/v1/bundle", b"name=c&job=s0"), ("/api/v1/remove-bundle", b"name=c"), ("/api/v1/capture", b"id=41")):
            if self.server.get(path, data=data)[0] in (200, 204):
                yield f"route {'POST' if data else 'GET'} {path}"
        yield from metric_names(self.server.get("/metrics")[1].decode())

    def test_names_only_grow(self):
        recorded, current = set((FOLDER / "names.txt").read_text().splitlines()), set(self.names())
        if "--record" in OPTIONS:
            recorded |= current
            (FOLDER / "names.txt").write_text("".join(f"{name}\n" for name in sorted(recorded)))
        self.assertEqual(sorted(recorded - current), [], "promised, and gone")
        self.assertEqual(sorted(current - recorded), [], "new: run this file with --record")


class StoredDataTest(ArchiveTest):
    def unpack(self, archive):
        home = self.folder / archive.name
        shutil.unpack_archive(archive, home)
        return home, json.loads((home / "facts.json").read_text())

    def test_what_each_release_stored_still_opens(self):
        if "--store" in OPTIONS:
            return self.make_archive(FOLDER / f"{OPTIONS[-1]}.tar.gz")
        self.assertTrue(LATER_ARCHIVES)
        for archive in (FIRST_ARCHIVE, *LATER_ARCHIVES):
            home, facts = self.unpack(archive)
            self.purlin("restore", home / "backup", "--data-dir", home / "restored")
            for folder in ("restored", "data"):
                self.serve("--quiet-time", "1s", name=home / folder)
                self.assert_first_formats(facts)
                if archive != FIRST_ARCHIVE:
                    self.assert_later_formats(home)
                    self.assertEqual(self.server.rows("health", "troubles"), [])
            if archive != FIRST_ARCHIVE:
                self.assert_state_of_agent(home)
            (home / "empty").mkdir()
            self.purlin("agent", "--once", "--watch", home / "empty", "--spool", home / "spool")
            eventually(lambda: self.server.rows("jobs", "jobs", search="spooled", state="done"), "the spooled job")
            self.assertEqual(self.figures("job:spooled", facts["token"]), facts["spooled"])
            if archive != FIRST_ARCHIVE:
                self.await_job("solver-42.0@test", ranks=2)
                self.assertEqual(self.select("windowed FROM jobs WHERE job = 'solver-42.0@test'"), [[1]])
        return None

    def test_a_cluster_on_a_bucket_opens_and_finishes_its_work(self):
        for archive in LATER_ARCHIVES:
            home, facts = self.unpack(archive)
            self.start_cluster_of(home)
            eventually(lambda: self.jobs()["window"]["Ranks"] == 2, "the fold and the merge of the replacement")
            self.assertEqual(self.select("rank, launches FROM ranks", "job:window"), [[0, 18], [40, 18]])
            (trouble,) = self.server.rows("health", "troubles")
            self.assertEqual(trouble["Trouble"], "damaged_job")
            self.push(home / "late", "offered", env=facts["agent_token"])
            self.assertEqual(self.select("rank, launches FROM ranks", "job:offered"), [[33, 6]])
            self.assert_first_formats(facts)
            self.assert_later_formats(home)

    def test_an_archive_holds_every_key_of_the_catalogue(self):
        kinds = set(re.findall(r'(?<!include )"([a-z_]{2,})/', (ROOT / "store/keys.h").read_text())) - {"live"}
        self.assertGreater(len(kinds), 15)
        for archive in LATER_ARCHIVES:
            kinds -= {key.split("/")[1] for key in json.loads((self.unpack(archive)[0] / "etcd.json").read_text())}
        self.assertEqual(kinds, set(), "new: add them to release_archive.py, and run this file with --store")

    def start_cluster_of(self, home):
        bucket = self.own(MockS3())
        objects = files_below(home / "bucket")
        bucket.objects = {str(path.relative_to(home / "bucket")): path.read_bytes() for path in objects}
        self.etcd = self.own(Etcd(program(self, "etcd"), home / "etcd", 1))
        for key, value in json.loads((home / "etcd.json").read_text()).items():
            entry = json.dumps({"key": base64.b64encode(key.encode()).decode(), "value": value}).encode()
            self.assertEqual(fetch(f"http://{self.etcd.addresses}/v3/kv/put", data=entry)[0], 200)
        flags = ["--etcd", self.etcd.addresses, "--shared-dir", f"s3://{BUCKET}/site", "--s3-endpoint", bucket.url]
        flags += ["--s3-keys-file", self.write("s3.keys", keys_text())]
        self.serve(*flags, name=home / "worker", token_file=home / "data/admin.token")

    def select(self, query, *source):
        return [list(row.values()) for row in self.report("sql", *source, "--query", f"SELECT {query}").tables["sql"]]

    def assert_first_formats(self, facts):
        token = facts["token"]
        self.assertEqual({source: self.figures(source, token) for source in facts["figures"]}, facts["figures"])
        job = self.report("jobs", env=token).by("jobs", "Job")["counted"]
        self.assertEqual((job["Labels"], job["Accepted"]), ("series=s", True))
        self.assertEqual(self.report("roofline", "job:counted", env=token).tables["roofline"][0]["SQ_INSTS_VALU"], 10**6)
        self.assertEqual(self.report("report", "job:trace", env=token).tables["GEMM"][0]["param: K"], 128)

    def assert_later_formats(self, home):
        """The figures follow from the inputs in release_archive.py."""
        self.assert_shards_of_trace_databases()
        self.assert_further_tables_of_shards()
        self.assert_history_without_shards()
        self.assertEqual(self.report("quota").by("quotas", "Team")["physics"]["Quota_Bytes"], 5 * 10**9)
        (request,) = self.server.rows("captures", "captures")
        self.assertEqual([request[key] for key in ("Id", "Run", "State")], ["41", "train-41.0", "done"])
        self.assertEqual(self.select(f"ranks, windowed FROM jobs WHERE job = '{request['Job']}'"), [[2, 1]])
        self.assertIn("no longer the new normal", self.purlin("jobs", "unaccept", "gone").stderr)
        # Its partials are of another build.
        self.push(home / "late", "wide", "--add")
        report = self.report("diagnose", "job:wide")
        self.assertEqual((report.tables["step"][0]["Ranks"], report.warnings), (34, []))
        self.assertEqual(cells(report.tables["findings"][:1], "Cause", "Rank", "Gain(ms)"), [["straggler", 1, 0.4]])

    def assert_shards_of_trace_databases(self):
        launches = "kernel, duration_ns, operator, grid FROM launches WHERE kernel NOT LIKE 'nccl%'"
        self.assertEqual(
            self.select(launches, "job:nsight"),
            [["gemm", 400_000, "aten::mm", 2560], ["gemm", 10_000, "aten::mm", 2560], ["CUDA graph 5", 10_000, None, None]],
        )
        self.assertEqual(self.select("kind, bytes FROM copies", "job:nsight"), [["copy", 4096], ["fill", 4096]])
        self.assertIn("1 graph launch was recorded without", str(self.report("ranks", "job:nsight").warnings))
        self.assertEqual(
            self.select("rank, collective, bytes, group_size, count(*) FROM collectives GROUP BY rank", "job:nsight-ranks"),
            [[rank, "allreduce", 1 << 20, 2, 4] for rank in (0, 1)],
        )
        self.assertEqual(
            self.select(launches, "job:rpd"),
            [["sweep", 20_000, None, 1024], ["Cijk", 30_000, "aten::mm", 2048], ["orphan", 40_000, None, None]],
        )

    def assert_further_tables_of_shards(self):
        fusions = self.report("report", "job:xplane").tables["Fusion"]
        self.assertEqual(cells(fusions, "param: bytes_read", "Sum(ns)"), [[1280, 8000]])
        stacks = self.report("report", "job:stacks")
        self.assertEqual(modules(stacks), TRAINED)
        self.assertEqual(cells(stacks.tables["memory"], "Peak_Bytes", "Reserved_Bytes"), [[500, 900]])
        self.assertEqual(cells(self.report("diagnose", "job:host-only").tables["step"], "Step(ms)"), [[0.51]])
        steps = self.report("forecast", "job:waits", "--speed-up", "first=0.5").tables["forecast_step"]
        self.assertAlmostEqual(steps[0]["Forecast_Step(ms)"], 3, delta=0.05)
        sends = self.report("report", "job:sends").tables["send_recv_summary"]
        self.assertEqual(cells(sends, "From", "To", "Receiver_Wait(ns)"), [[0, 3, 300_000], [1, 2, 0]])
        engines = cells(self.report("analyze", "job:engines").tables["shader_engines"], "Wave_Life(cycles)")
        self.assertEqual(engines, [[3600 if number == 13 else 400] for number in range(32)])

    def assert_history_without_shards(self):
        team = ["--team", "history"]
        self.assert_refused(["analyze", "job:r0", *team], "were dropped")
        found = self.report("regressions", "--series", "s", *team).tables
        self.assertEqual(cells(found["regressions"], "Job", "Kernel_Name"), [["r5", "smooth(double*)"]])
        self.assertAlmostEqual(found["regressions"][0]["Change(%)"], 25, delta=1)
        self.assertEqual(cells(found["accepted"], "Job", "Kernel_Name"), [["r5", "flux(double*)"]])
        findings = self.report("diagnose", "job:diagnosed", *team).tables["findings"]
        self.assertEqual(cells(findings, "Cause", "Rank", "Gain(ms)"), [["straggler", 1, 0.4], ["communication", None, 0.1]])
        ranks = self.report("ranks", "job:diagnosed", *team).tables["ranks"]
        self.assertEqual(sorted(cells(ranks, "Rank", "Collectives")), [[0, 3], [1, 3], [2, 3]])
        self.assertEqual(cells(self.report("diagnose", "job:r0", *team).tables["step"], "Verdict"), [["healthy"]])

    def assert_state_of_agent(self, home):
        status = self.report("agent", "status", "--spool", home / "spool").tables
        self.assertEqual(cells(status["running"], "Job", "Recorder", "Captures"), [["train-41.0", "pytorch", 1]])
        self.assertEqual(sorted(row["State"] for row in status["captures"]), ["delivered"] * 2 + ["spooled"] * 2)


OPTIONS = sys.argv[1:] if sys.argv[1:2] in (["--record"], ["--store"]) else []
if __name__ == "__main__":
    chosen = "StoredDataTest.test_what_each_release_stored_still_opens" if "--store" in OPTIONS else "PromisesTest"
    unittest.main(argv=[sys.argv[0], chosen] if OPTIONS else None)
