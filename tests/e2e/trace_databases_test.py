"""Nsight Systems' exports and rocmProfileData's databases."""

import gzip
import unittest

from agents import AgentTest
from harness import PurlinTest
from rocprof_files import SECRET, database_bytes
from trace_databases import Nsight, rpd_tables, training, with_everything


def two_ranks(**settings):
    return training(training(Nsight(**settings), 700, slowest=900), 701, gemm=900, slowest=900)


class NsightTest(PurlinTest):
    def ranks(self, source):
        return sorted((row["Rank"], row["Host"]) for row in self.report("ranks", source).tables["ranks"])

    def test_kernels_have_their_sizes_and_operators(self):
        report = self.report("analyze", self.write("a.sqlite", two_ranks().bytes()), "-b", "0")
        gemm = report.by("0.1", "Kernel_Name")["gemm"]
        self.assertEqual((gemm["Count"], gemm["Sum(ns)"], report.warnings), (8, 4 * 1_300_000, []))
        operators = self.report("report", "a.sqlite").by("ops_summary", "name")
        self.assertEqual(operators["aten::mm"]["Count"], 8)

    def test_nccl_calls_are_collectives_with_their_sizes(self):
        report = self.report("report", self.write("a.sqlite", two_ranks().bytes()))
        self.assertEqual(report.warnings, [])
        (row,) = report.tables["nccl_summary_implicit_sync"]
        self.assertEqual((row["Collective name"], row["Full msg size (MB)"]), ("allreduce", 1))

    def test_diagnose_and_ranks_find_the_slow_process(self):
        report = self.report("diagnose", self.write("a.sqlite", two_ranks().bytes()))
        self.assertAlmostEqual(report.tables["step"][0]["Step(ms)"], 1.1, delta=0.02)
        self.assertEqual([report.tables["findings"][0][key] for key in ("Cause", "Rank")], ["straggler", 1])
        self.assertEqual(self.ranks("a.sqlite"), [(0, "node1"), (1, "node1")])

    def test_every_form_of_nvtx(self):
        file = Nsight()
        forms = {
            "before the recording": dict(start=-5, end=20),
            "registered": dict(start=100, end=120, registered=True),
            "started": dict(start=200, end=220, kind=60),
            "imported": dict(start=300, end=320, kind=70),
            "aten::add, op_id = 7": dict(start=400, end=420),
            "another thread ends it": dict(start=500, end=520, kind=60, ended_by=5),
            "mark": dict(start=600, end=None, kind=34),
            "domain": dict(start=700, end=None, kind=75),
            "still open": dict(start=800, end=None),
        }
        for i, (label, form) in enumerate(forms.items()):
            file.nvtx(label, **form)
            file.kernel(f"k{i}", 100 * i + 10, 100 * i + 30, 100 * i + 40)
        ranges = self.report("report", self.write("a.sqlite", file.bytes())).by("ranges", "Kernel_Name")
        self.assertEqual(
            [ranges[f"k{i}"]["Range"] for i in range(len(forms))],
            ["before the recording", "registered", "started", "imported", "aten::add", None, None, None, "still open"],
        )

    def test_copies_fills_and_whole_graphs_keep_the_gpu_busy(self):
        file = Nsight()
        file.on_gpu("MEMCPY", "cudaMemcpy", 1, 10, 30, 4096, 1, 0, 2)
        file.on_gpu("MEMSET", "cudaMemsetAsync", 31, 40, 45, 4096, 2)
        file.on_gpu("GRAPH_TRACE", "cudaGraphLaunch", 50, 60, 160, 5)
        report = self.report("report", self.write("a.sqlite", file.bytes()))
        times = {row["type"]: row["time ms"] for row in report.tables["gpu_timeline"]}
        self.assertAlmostEqual(times["busy_time"], 0.125)
        self.assertIn("CUDA graph 5", report.by("ranges", "Kernel_Name"))
        (warning,) = report.warnings
        self.assertIn("--cuda-graph-trace=node", warning)

    def test_analyze_counts_the_lost_kernels_that_report_does(self):
        for lost, warnings in (([3, 4], 1), ([19], 0)):
            file = Nsight()
            for i in range(20):
                file.nvtx(f"aten::mm, op_id = {i}", 100 * i + 1, 100 * i + 20)
                if i in lost:
                    file.call("cudaLaunchKernel", 100 * i + 10, 100 * i + 12)
                else:
                    file.kernel("gemm", 100 * i + 10, 100 * i + 30, 100 * i + 120)
            found = self.report("analyze", self.write("a.sqlite", file.bytes()), "-b", "0").warnings
            self.assertEqual((len(found), found), (warnings, self.report("report", "a.sqlite").warnings))

    def test_a_process_that_only_copies_is_no_rank_and_lends_nothing(self):
        for pids in ([700], [700, 701]):
            file = Nsight()
            for file.pid in pids:
                file.kernel("gemm", 1, 10, 30)
            file.pid = 650
            file.on_gpu("MEMCPY", "cudaMemcpy", 40, 50, 900, 4096, 1, 0, 2)
            report = self.report("report", self.write("a.sqlite", file.bytes()))
            times = {row["type"]: row["time ms"] for row in report.tables["gpu_timeline"]}
            self.assertAlmostEqual(times["busy_time"], 0.02 * len(pids))
            self.assertEqual(len(self.ranks("a.sqlite")), len(pids))

    def test_pytorch_s_labels_give_shapes(self):
        (gemm,) = self.report("report", self.write("a.sqlite", with_everything().bytes())).tables["GEMM"]
        self.assertEqual([gemm[f"param: {size}"] for size in "MNK"], [8, 32, 64])

    def test_ranks_come_from_mpi_the_launcher_or_hosts_and_processes(self):
        for name, host in [("mpi/a", "x"), ("mpi/b", "y")]:
            file = training(Nsight(host), 700)
            file.add("MPI_RANKS", file.process() | 700, int(host == "x"))
            self.write(f"{name}.sqlite", file.bytes())
            settings = f"LOCAL_RANK=0;SLURM_PROCID={int(host == 'x')};SLURM_STEP_NUM_TASKS=2"
            self.write(f"slurm/{name}.sqlite", training(Nsight(host, settings), 700).bytes())
            # With a launcher inside nsys, both the variable and the name count nodes.
            self.write(f"nodes/rank{int(host == 'x')}.sqlite", two_ranks(host=host, environment=settings).bytes())
        self.assertEqual(self.ranks("mpi"), [(0, "y"), (1, "x")])
        self.assertEqual(self.ranks("slurm"), [(0, "y"), (1, "x")])
        self.assertEqual(self.ranks("nodes"), [(0, "x"), (1, "x"), (2, "y"), (3, "y")])

    def test_the_gpu_is_the_one_that_cuda_numbered(self):
        file = training(Nsight(), 700)
        file.add("TARGET_INFO_GPU", 1, "NVIDIA A100-SXM4-80GB", 108, 84_990_623_744, "")
        file.add("TARGET_INFO_CUDA_DEVICE", 700, 0, 1)
        report = self.report("forecast", self.write("a.sqlite", file.bytes()), "--to", "MI300X")
        self.assertEqual(report.tables["forecast"][0]["From"], "A100")

    def test_it_is_recognised_wherever_its_tables_are_listed(self):
        padding = {
            f"PADDING_{i}": (" ".join(f"column_{c}" for c in range(200)), [[b"\1" * 4000] * 200]) for i in range(3)
        }
        content = database_bytes(padding | two_ranks().tables())
        self.assertNotIn(b"StringIds", content[: 256 << 10])
        for name, data in [("export", content), ("a.sqlite.gz", gzip.compress(content, 0))]:
            self.assertEqual(len(self.ranks(self.write(name, data))), 2)

    def test_what_cannot_be_read_says_what_to_do(self):
        self.write("run/a.nsys-rep", b"NVIDIA Tegra Profiler Report 2025@3@1\0\xff")
        for source in ("run/a.nsys-rep", "run"):
            self.assert_refused(["report", source], "a.nsys-rep", "nsys export --type sqlite")
        self.write("run/a.sqlite", two_ranks().bytes())
        self.assertEqual(self.report("report", "run").warnings, [])
        self.assert_refused(["report", self.write("cpu.sqlite", Nsight().bytes())], "cpu.sqlite", "--trace=cuda")


class RpdTest(PurlinTest):
    def test_both_versions_give_kernels_ranges_and_operators(self):
        for version in (2, 3):
            report = self.report("report", self.write("a.rpd", database_bytes(rpd_tables(version))))
            found = {name: (row["Range"], row["Sum(ns)"]) for name, row in report.by("ranges", "Kernel_Name").items()}
            self.assertEqual(found, {"sweep": ("solve", 20_000), "Cijk": ("solve", 30_000), "orphan": (None, 40_000)})
            self.assertIn("aten::mm", report.by("ops_summary", "name"))
            self.assertNotIn("writeRows", str(report.tables))

    def test_each_process_is_a_rank_and_keeps_the_kernel_without_a_call(self):
        # Processes in two containers can have one pid.
        for pids in ((700, 701), (1, 1)):
            self.write("trace.db", database_bytes(rpd_tables(pids=pids)))
            for rank in (0, 1):
                report = self.report("report", "trace.db", "--rank", rank)
                counts = {name: row["Count"] for name, row in report.by("kernels", "Kernel_Name").items()}
                self.assertEqual(counts, dict.fromkeys(("sweep", "Cijk", "orphan", "CopyHostToDevice"), 1))
                self.assertEqual(report.by("ranges", "Kernel_Name")["sweep"]["Range"], "solve")

    def test_the_file_of_a_killed_program_is_explained(self):
        tables = {name: (columns, []) for name, (columns, _) in rpd_tables().items()}
        self.assert_refused(["report", self.write("a.rpd", database_bytes(tables))], "RPDT_AUTOFLUSH")


class StoredTest(AgentTest):
    def test_push_and_the_agent_deliver_both(self):
        self.serve()
        files = {"a.sqlite": two_ranks().bytes(), "a.rpd": database_bytes(rpd_tables(pids=(700, 701)))}
        for name, content in files.items():
            self.push(self.write(name, content), name)
            self.assert_stored_as_local(name, name, ("analyze", "report", "diagnose", "ranks"))
            changes = self.report("compare", name, f"job:{name}").tables["changes"]
            self.assertEqual({row["Verdict"] for row in changes}, {"same"})
            self.assertNotIn(SECRET, self.purlin("report", f"job:{name}", "--output-format", "json").stdout)
        one_process = [training(Nsight(), 700).bytes(), database_bytes(rpd_tables())]
        for rank, (name, content) in enumerate(zip(files, one_process, strict=True)):
            (self.task(rank, size=2, data=False) / name).write_bytes(content)
        self.once()
        (job,) = set(self.names()) - set(files)
        self.await_job(job, 2)


if __name__ == "__main__":
    unittest.main()
