"""`purlin profile` with a stand-in rocprofv3: one process, real mpirun, and other launchers' command lines."""

import json
import shlex
import shutil
import signal
import subprocess
import unittest

from harness import BINARY, environment
from profiling import MPIRUN, ProfileTest
from stand_in_rocprofv3 import KERNELS, value_of

FLUX, SCALE, _ = (kernel[0] for kernel in KERNELS)


def metrics_of(report):
    rows = [row for table in report.tables.values() for row in table if "Metric_ID" in row]
    return {row["Metric_ID"]: row for row in rows}


class OneProcess(ProfileTest):
    def test_records_analyses_and_plots(self):
        self.write("trace_notes.txt", "mine")
        done = self.profile("--", "./app", "two words", "--", "$HOME", "-h")
        self.assertEqual(self.runs(), [f"{self.folder}|two words|--|$HOME|-h"] * 5)
        self.assertIn("flux", done.stdout)
        self.assertEqual(self.names_in("."), ["app", "bin", "output", "runs.log", "trace_notes.txt"])
        self.assertLessEqual({"counters.html", "counters_EXTRACTED_AGG.csv", "pass_4", "trace"}, set(self.names_in("output")))
        self.assert_whole_job("output", 1)

    def test_never_writes_over_an_earlier_run(self):
        self.write("output/mine.txt", "mine")
        self.profile("--trace-only", "--", "./app")
        self.assertEqual(self.names_in("output"), ["mine.txt"])
        self.assertIn("trace", self.names_in("output_2"))
        self.assertIn("never writes over", self.profile("-o", "output_2", "--", "./app", status=2).stderr)
        self.assertEqual(len(self.runs()), 1)

    def test_json_is_not_mixed_with_the_programs_output(self):
        done = self.profile("--trace-only", "--output-format", "json", "--", "./app")
        self.assertEqual(json.loads(done.stdout)["tables"][0]["rows"][0]["Kernel_Name"], FLUX)
        self.assertIn("the program's output", done.stderr)

    def test_falls_back_on_rocm_6(self):
        self.profile("--", "./app", STAND_IN_ROCM="6.4")
        self.assertEqual(len(self.runs()), 5)
        self.assert_whole_job("output", 1)

    def test_leaves_out_what_an_old_profiler_cannot_define(self):
        for version in ("6.3", "6.4"):
            done = self.profile("-o", version, "-b", "sol", "--", "./app", STAND_IN_ROCM=version)
            self.assertRegex(done.stderr, "cannot collect .*SQ_LEVEL_WAVES_ACCUM")
            self.assertEqual(len(self.runs()), 1 + len(self.passes_in(version)))
            (self.folder / "runs.log").unlink()

    def test_an_interruption_while_the_profiler_is_asked_runs_nothing(self):
        self.executable("bin/rocprofv3", '#!/bin/sh\n[ "$1" = --version ] || exec ./app\nkill $PPID\nexec sleep 60\n')
        self.assertIn("interrupted", self.profile("--trace-only", "--", "./app", status=2).stderr)
        self.assertEqual(self.runs(), [])

    def test_a_failing_program_is_not_run_again(self):
        self.executable("bad", "#!/bin/sh\n./app\necho 'bad: error: unrecognized arguments: -f csv' >&2\nexit 7\n")
        self.assertIn("the trace failed with status 7", self.profile("--", "./bad", status=2).stderr)
        self.assertEqual(len(self.runs()), 1)
        self.assertFalse((self.folder / "output").exists())

    def test_a_late_failure_keeps_the_earlier_runs(self):
        self.executable("late", '#!/bin/sh\n./app\n[ "$(wc -l < runs.log)" -lt 3 ]\n')
        self.assertRegex(self.profile("--", "./late", status=2).stderr, "pass 2 of 4 failed.*is in output")
        self.assertEqual(self.names_in("output"), ["pass_1", "perfmon", "trace"])

    def test_every_run_reads_a_redirected_file(self):
        self.executable("reader", "#!/bin/sh\ncat >> runs.log\n")
        with self.write("input", "line\n").open() as file:
            options = {"cwd": self.folder, "env": environment(**self.settings), "capture_output": True}
            subprocess.run([BINARY, "profile", "--", "./reader"], stdin=file, check=True, **options)
        self.assertEqual(self.runs(), ["line"] * 5)

    def test_sigterm_reaches_the_profiler_and_ends_the_passes(self):
        self.executable("bin/rocprofv3", '#!/bin/sh\n[ $# = 1 ] && exit\n./app\nexec sleep 200\n')
        options = {"cwd": self.folder, "env": environment(**self.settings), "text": True}
        with subprocess.Popen([BINARY, "profile", "--", "./app"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as child:
            child.stdout.readline()
            child.send_signal(signal.SIGTERM)
            self.assertIn("interrupted", child.communicate(timeout=100)[1])
        self.assertEqual((child.returncode, len(self.runs())), (2, 1))

    def test_kernels_are_chosen_by_plain_text(self):
        self.profile("-k", "scale<float>(float*)", "-d", "2:3", "--", "./app")
        counted = next((self.folder / "output/pass_1").rglob("*counter_collection.csv")).read_text().splitlines()[1:]
        self.assertEqual({(line.split(",")[0], SCALE in line) for line in counted}, {("5", True), ("8", True)})
        self.assertIn("none matches -k", self.profile("-k", "f.ux", "--", "./app", status=2).stderr)

    def test_kokkos_labels_name_the_kernels_of_trace_and_passes_alike(self):
        self.profile("--kokkos-trace", "--runtime-trace", "--", "./app")
        self.assert_whole_job("output", 1)
        ranges = self.report("report", "output").tables["ranges"]
        self.assertEqual({(row["Range"], row["Count"]) for row in ranges}, {("flux", 5), ("scale", 5), ("pack", 5)})

    def test_mistakes_show_before_anything_runs(self):
        for flags, words in {
            "": "name the program",
            "mpirun -n 4 ./app": "put -- before mpirun",
            "-- ./absent": "no program './absent'",
            "--arch H100 -- ./app": "MI300X",
            "--arch MI100 -- ./app": "no measured roofline",
            "-b nonsense -- ./app": "nonsense",
            "-n ../up -- ./app": "cannot name a folder",
            "-o 100%pid% -- ./app": "placeholder",
            "-o run{rank} -- ./app": "placeholder",
            "-o app -- ./app": "not an empty folder",
            "-d 0 -- ./app": "from 1",
            "--roof-only --no-roof -- ./app": "not both",
            "--set mem_thruput -b 2 -- ./app": "not both",
            "--set speed -- ./app": "launch_stats",
            "--pc-sampling-interval 100000 -- ./app": "power of 2",
            "--arch MI250X --pc-sampling-method stochastic -- ./app": "host_trap",
            "--torch-trace -- ./app": "python train.py",
            "--attach 1 -- ./app": "not both",
            "--attach-duration-msec 5 -- ./app": "needs --attach",
            "--single-run -- ./app": "4 counter groups",
            "--single-run -- srun -n2 ./app": "starts 2",
            "--job nightly -- ./app": "needs a server",
            "-- mpirun --novel thing ./app": "second --",
            "-- mpirun -n 4": "no program follows",
            "-- srun --multi-prog tasks.conf": "in a file",
            "-- sbatch job.sh": "job's script",
            "-- nice flux -v submit ./app": "flux submit does not",
        }.items():
            with self.subTest(flags):
                self.assertIn(words, self.profile(*flags.split(), status=2).stderr)
        self.assertEqual(self.names_in("."), ["app", "bin"])

    def test_says_what_this_machine_lacks(self):
        (self.folder / "bin/rocminfo").unlink()
        self.assertIn("--arch", self.profile("--", "./app", status=2, PATH="/absent").stderr)
        (self.folder / "bin/rocprofv3").unlink()
        self.assertIn("rocprofv3", self.profile("--trace-only", "--", "./app", status=2, PATH="/absent").stderr)


class Workloads(ProfileTest):
    def test_every_block_on_every_architecture(self):
        for gpu, folder in [("MI100",) * 2, ("MI250X",) * 2, ("MI300A",) * 2, ("MI355X",) * 2, ("8060S", "gfx1151")]:
            with self.subTest(gpu):
                self.profile("-n", "all", "--", "./app", STAND_IN_GPU=gpu)
                counters = [name for names in self.passes_in(f"workloads/all/{folder}") for name in names]
                self.assertEqual(len(counters), len(set(counters)))
                report = self.report("analyze", f"workloads/all/{folder}")
                values = [row["Avg"] for row in metrics_of(report).values() if "Avg" in row]
                self.assertGreater(sum(value is not None for value in values), 0.9 * len(values))
        self.assert_whole_job("workloads/all/MI355X", 1)

    def test_channels_and_running_sums_reach_their_metrics(self):
        self.profile("-n", "some", "-b", "18", "lds_latency", "--", "./app", STAND_IN_GPU="MI300X-CPX")
        report = self.report("analyze", "workloads/some/MI300X", "-k", "flux")
        latency = report.by("12.2", "Metric")["LDS Latency"]
        self.assertAlmostEqual(latency["Avg"], value_of("SQ_INST_LEVEL_LDS_ACCUM", FLUX) / value_of("SQ_INSTS_LDS", FLUX))
        self.assertEqual(len(report.tables["18.3"]), 16)
        self.assertIn(value_of("TCC_REQ[15]", FLUX), report.tables["18.3"][15].values())
        self.assertNotIn("17.1", report.tables)

    def test_passes_are_as_few_as_the_fullest_block_allows(self):
        self.profile("-n", "mix", "-b", "10", "--", "./app")
        passes = self.passes_in("workloads/mix/MI300X")
        self.assertEqual(len(passes), -(-sum(name.startswith("SQ") for names in passes for name in names) // 8))

    def test_roof_only_and_no_roof(self):
        self.profile("-n", "roof", "--roof-only", "--", "./app")
        self.assert_whole_job("workloads/roof/MI300X", 1)
        self.assertLess(len(self.passes_in("workloads/roof/MI300X")), 6)
        self.profile("-n", "rest", "-b", "4", "cpc", "--no-roof", "--", "./app")
        self.assertNotIn("counters.html", self.names_in("workloads/rest/MI300X"))
        self.assertNotIn("SQ_INSTS_VALU", sum(self.passes_in("workloads/rest/MI300X"), []))


class CommandLines(ProfileTest):
    def commands(self, *args):
        lines = self.profile("--dry-run", *args, PYTHON_EXEC="python").stdout.splitlines()
        return [line for line in lines if not line.startswith("#")]

    def test_the_profiler_goes_between_launcher_and_program(self):
        # @ marks its place, and [] a word that only the user gives.
        for line, variable in {
            "mpirun -np 4 --mca btl self,vader -x A=1 --bind-to core @ ./app -n 3": "OMPI_COMM_WORLD_RANK",
            "/opt/bin/mpiexec.hydra -ppn 4 -genv A 1 -env B=2 @ app": "PMI_RANK",
            "mpirun -n 1 @ ./lead : -n 3 @ ./follow x": "PMIX_RANK",
            "mpirun --novel a b [--] @ ./app -- x": "OMPI_COMM_WORLD_RANK",
            "mpirun -n 2 @ ./app -- x": "OMPI_COMM_WORLD_RANK",
            "srun -p pbatch --gpus-per-task 1 -lN2 -n8 --exclusive --mpi=pmix --novel 3 @ ./app": "SLURM_PROCID",
            "env A=1 srun -J mpirun -u @ ./app": "SLURM_PROCID",
            "numactl -N 0 --localalloc taskset -c 0-3 mpirun -n 2 @ ./app": "PMI_RANK",
            "timeout -s INT 1h env -u A - B=/x nice -5 stdbuf -oL time -p mpirun -n 2 @ ./flux in.dat": "PMI_RANK",
            "salloc -N 2 -J srun --novel thing --bell srun @ env ./app --launcher mpirun": "SLURM_PROCID",
            "aprun -n 8 -cc depth -ss @ ./app": "ALPS_APP_PE",
            "jsrun -n 6 -a1 -g 1 -b packed:7 @ ./app": "JSM_NAMESPACE_RANK",
            "flux run -N2 -n 8 -x -o mpibind=off @ ./app": "FLUX_TASK_RANK",
            "torchrun --nproc-per-node gpu --no-python @ ./app": "RANK",
        }.items():
            with self.subTest(line):
                given = [word.strip("[]") for word in line.split() if word != "@"]
                words = shlex.split(self.commands("--trace-only", "--", *given)[0])
                script = words[words.index("/bin/sh") + 2]
                self.assertIn("${" + variable + ":", script)
                self.assertEqual(" ".join(words).replace(f"/bin/sh -c {script} purlin", "@"), line.replace("[--] ", ""))
        self.assertEqual(self.names_in("."), ["app", "bin"])

    def test_a_programs_name_or_argument_is_not_taken_for_a_launcher(self):
        for line in ("./flux in.dat", "flux", "env A=1 ./app --solver flux", "timeout 60 app --launcher srun in.dat", "time -v app sbatch", "timeout -k"):
            self.assertRegex(self.commands("--trace-only", "--", *line.split())[0], rf"^\S*rocprofv3 .* -- {line}$")

    def test_the_slurm_prolog_is_told_to_stay_away(self):
        self.executable("app", '#!/bin/sh\necho "$PURLIN_PROFILE" >> runs.log\n')
        self.profile("--trace-only", "--", "./app", PURLIN_PROFILE="on")
        self.assertEqual(self.runs(), ["off"])

    def test_python_moves_inside_torchrun(self):
        for line, launcher, program in [
            ("torchrun --standalone train.py -m 1", "torchrun --standalone", "train.py -m 1"),
            ("srun -N2 torchrun --nnodes 2 -m pkg.train", "srun -N2 torchrun --nnodes 2", "-m pkg.train"),
            ("python3 -m torch.distributed.run train.py", "python3 -m torch.distributed.run", "train.py"),
        ]:
            command = self.commands("--trace-only", "--", *line.split())[0]
            self.assertRegex(command, rf"^{launcher} --no-python /bin/sh -c 'rank=\${{RANK:.*' purlin python -u {program}$")

    def test_a_printed_command_runs_with_awkward_names(self):
        self.executable("bin/flux", '#!/bin/sh\nshift 2\nFLUX_TASK_RANK=3 exec "$@"\n')
        folder = "it's $(a) \"b\""
        commands = self.commands("-o", folder, "--", "flux", "run", "-n1", "./app", "'; `c`")
        subprocess.run("\n".join(commands), shell=True, cwd=self.folder, env=self.settings, check=True, capture_output=True)
        self.assertEqual(self.runs(), [f"{self.folder}|'; `c`"] * 5)
        self.assertEqual(self.names_in(folder), ["rank_3"])

    def test_a_launcher_that_gives_no_rank_is_an_error(self):
        self.executable("bin/flux", '#!/bin/sh\nshift\nexec "$@"\n')
        self.assertIn("gave no rank", self.profile("--", "flux", "run", "./app", status=2).stderr)

    def test_rocm_6_behind_a_launcher_that_keeps_errors_to_itself(self):
        self.executable("bin/flux", '#!/bin/sh\nshift\nFLUX_TASK_RANK=0 exec "$@" 2> errors.log\n')
        self.profile("--", "flux", "run", "./app", STAND_IN_ROCM="6.4")
        self.assert_whole_job("output", 1)


@unittest.skipUnless(shutil.which("mpirun") and shutil.which("ompi_info"), "Open MPI is not installed")
class UnderMpirun(ProfileTest):
    def test_each_rank_has_its_folder(self):
        self.profile("--", *MPIRUN, "-n", "2", "./app", "a b")
        self.assertEqual(self.runs(), [f"{self.folder}|a b"] * 10)
        self.assertEqual(self.names_in("output/rank_1"), ["pass_1", "pass_2", "pass_3", "pass_4", "trace"])
        self.assert_whole_job("output", 2)

    def test_a_single_run_gives_the_figures_of_five(self):
        self.profile("-o", "traced", "--", "./app")
        expected = self.report("roofline", "traced").by("roofline", "KernelName")
        for version in ("7", "6.4"):
            (self.folder / "runs.log").unlink()
            folder = f"single_{version}"
            done = self.profile("-o", folder, "--single-run", "--", *MPIRUN, "-n", "5", "./app", STAND_IN_ROCM=version)
            self.assertEqual(len(self.runs()), 5)
            self.assertEqual([self.names_in(f"{folder}/rank_{rank}") for rank in (0, 3, 4)], [["pass_1"], ["pass_4"], ["pass_1"]])
            self.assertIn("while counting", " ".join(done.stdout.split()))
            report = self.report("roofline", folder)
            self.assertEqual((report.warnings, len(report.tables["roofline"])), ([], 3))
            for row in report.tables["roofline"]:
                self.assertEqual(row["Count"], 25)
                self.assertAlmostEqual(row["AI_HBM_TOT"], expected[row["KernelName"]]["AI_HBM_TOT"])
        self.assertIn("timed under counters", self.purlin("compare", "traced", "single_7", status=2).stderr)

    def test_metrics_combine_the_groups_of_a_single_run(self):
        self.profile("-o", "traced", "-b", "10", "--", "./app")
        groups = len(self.passes_in("traced"))
        self.assertGreater(groups, 1)
        self.profile("-o", "single", "-b", "10", "--single-run", "--", *MPIRUN, "-n", groups, "./app")
        traced, single = (metrics_of(self.report("analyze", folder)) for folder in ("traced", "single"))
        self.assertGreater(len(traced), 30)
        for key, row in traced.items():
            self.assertAlmostEqual(single[key]["Avg"], row["Avg"], msg=key)

    def test_purlin_inside_the_launcher(self):
        command = [*MPIRUN, "-n", "4", BINARY, "profile", "--single-run", "--", "./app"]
        subprocess.run(command, cwd=self.folder, env=environment(**self.settings), check=True, capture_output=True)
        self.assertEqual([row["Count"] for row in self.report("roofline", "output").tables["roofline"]], [20] * 3)


if __name__ == "__main__":
    unittest.main()
