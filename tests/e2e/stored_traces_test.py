"""Traces on a server: the same reports, forecasts and exports, and nothing of their environment."""

import shutil
import subprocess
import unittest

from pytorch_files import SECRET, Trace
from rocprof_files import as_json, as_rocpd, solver_run
from servers import ServerTest

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class StoredTraces(ServerTest):
    def setUp(self):
        super().setUp()
        for rank in range(2):
            trace = Trace(rank, 2)
            with trace.label("ProfilerStep#1"):
                for size in (1, 2, 3):
                    trace.gemm(2048 * size, 4096, 1024, 100 * size + rank)
                trace.collective("allreduce", 1000, 2000, 50 - rank, range(2))
            self.write(f"train/rank{rank}.json", trace.text())
        self.serve()
        self.push("train", "train")

    def test_a_stored_job_answers_as_its_files_do(self):
        gpu = self.write("gpu.json", '{"name": "MI355X", "mem_bw_gbps": 9000}')
        for command, *flags in (
            ("report",),
            ("report", "--output-format", "json"),
            ("report", "--rank", 1, "--enable-origami", "--detailed_analysis", "--output-format", "json"),
            ("report", "--gpu_arch_json_path", gpu, "--table", "GEMM", "nccl_implicit_sync"),
            ("forecast", "--to", gpu),
            ("simulate", "--calibrate"),
        ):
            local, stored = (self.purlin(command, each, *flags) for each in ("train", "job:train"))
            self.assertEqual(stored.stdout, local.stdout, (command, flags))
        self.assertEqual(self.server.rows("report", "simulated", source="job:train")[0]["Calls"], 2)

    def test_the_trace_for_perfetto_is_the_same_from_files_grpc_and_http(self):
        for source, name in (("train", "local"), ("job:train", "stored")):
            self.purlin("report", source, "--perfetto", name, "--perfetto-ranks", 1)
        local = (self.folder / "local").read_bytes()
        self.assertIn(b"aten::mm", local)
        self.assertEqual((self.folder / "stored").read_bytes(), local)
        wanted = {"source": "job:train", "perfetto-trace": "", "perfetto-ranks": 1, "attachment": ""}
        self.assertEqual(self.server.get("/api/v1/report", wanted)[:2], (200, local))

    def test_an_environment_reaches_neither_the_store_nor_the_log(self):
        zstd = shutil.which("zstd") or self.skipTest("zstd is not installed")
        for files in (as_rocpd, as_json):
            for name, content in files(solver_run()).items():
                self.assertIn(SECRET.encode(), self.write(f"{files.__name__}/{name}", content).read_bytes())
            self.push(files.__name__, files.__name__)
        self.server.stop()
        kept = self.server.output().encode()
        for path in filter(lambda each: each.is_file(), self.server.data.rglob("*")):
            data = path.read_bytes()
            kept += data
            for frame in data.split(ZSTD_MAGIC)[1:]:
                kept += subprocess.run([zstd, "-dc"], input=ZSTD_MAGIC + frame, capture_output=True, check=False).stdout
        self.assertIn(b"hipLaunchKernel", kept, "the shards' texts were not unpacked")
        self.assertNotIn(SECRET.encode(), kept)


if __name__ == "__main__":
    unittest.main()
