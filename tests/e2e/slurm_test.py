"""deploy/slurm under a real Slurm. A stand-in takes the place of the GPU program and the profiler's library."""

import json
import shutil
import signal
import subprocess
import sys
import unittest
from pathlib import Path

from agents import AgentTest
from harness import ROOT
from servers import eventually, program
from slurm import enter_own_network, start_slurm

# As rocprofiler-sdk's tool does, it writes only if it was preloaded and told what to record.
PROGRAM = f"""#!{sys.executable} -B
import os, sys
sys.path.insert(0, {str(Path(__file__).resolve().parent)!r})
from job_files import Kernel, SOLVER, write_rank
rank, get = os.environ["SLURM_PROCID"], os.environ.get
if "librocprofiler-sdk-tool.so" in open("/proc/self/maps").read() and get("ROCPROF_OUTPUT_FORMAT") == "csv":
    counters = dict.fromkeys(get("ROCPROF_COUNTERS", "").split()[1:], 64)
    kernels = [Kernel("flux(double*)", 400_000, counters=counters)] if counters else SOLVER
    for folder in (get("ROCPROF_OUTPUT_PATH"), f"local/rank_{{rank}}"):
        write_rank(f"{{folder}}/node/{{os.getpid()}}", kernels, seed=rank, traced=get("ROCPROF_KERNEL_TRACE") == "1")
print("rank", rank)
sys.exit(int(get("STATUS", 0)))
"""
SHOW_ENVIRONMENT = f"#!{sys.executable}\nimport json, os\nprint(json.dumps(dict(os.environ)))\n"
OUTPUT = [f"rank {rank}" for rank in range(4)]


class SlurmTest(AgentTest):
    def setUp(self):
        super().setUp()
        self.scripts = Path(shutil.copytree(ROOT / "deploy/slurm", self.folder / "scripts"))
        hooks = [f"TaskProlog={self.scripts}/task-prolog", f"TaskEpilog={self.scripts}/task-epilog"]
        self.slurm = start_slurm(self, *hooks, "RequeueExit=75")
        rocm = self.write("rocm/.info/version", "7.1.0\n").parents[1]
        for name in ("rocprofiler-sdk/librocprofiler-sdk-tool.so", "librocprofiler-sdk.so"):
            command = [program(self, "cc"), "-shared", "-x", "c", "/dev/null", "-o", self.write(f"rocm/lib/{name}", "")]
            subprocess.run(command, check=True)
        self.set(CAPTURE_DIR=self.capture, DEFAULT_ROCM=rocm, SAMPLE_PERCENT=100, LEAST_FREE_MB=1)
        self.slurm.settings["ROCM_PATH"] = ""
        self.write("solver", PROGRAM).chmod(0o755)
        self.write("show", SHOW_ENVIRONMENT).chmod(0o755)
        self.serve()

    def set(self, **settings):
        with (self.scripts / "settings").open("a") as file:
            file.writelines(f"{name}={value}\n" for name, value in settings.items())

    def solve(self, **options):
        done = self.slurm.run("srun", "--quiet", "-n", 4, "./solver", **options)
        self.assertEqual((sorted(done.stdout.splitlines()), done.stderr), (OUTPUT, ""))

    def seen_by(self, *command, **variables):
        return json.loads(self.slurm.run("srun", "-n", 1, *command, env=variables).stdout)

    def test_an_unmodified_job_appears_merged_even_if_the_server_was_down(self):
        self.set(VERDICT="yes")
        self.start_agent("--page-url", self.server.url)
        self.solve(env={"PURLIN_LABELS": "case=a b"})
        self.assertEqual(self.await_job("solver-1.0@test", ranks=4)["Expected_Ranks"], 4)
        self.assert_stored_as_local("local", "solver-1.0@test")
        labels = ["case=a b", "partition=gpu", "user=root", "rocm=7.1.0", "series=default/solver"]
        self.assertEqual(self.names(*labels), ["solver-1.0@test"])
        verdict = (self.folder / "purlin-solver-1.0_test.txt").read_text()
        self.assertRegex(verdict, r"4\d\.\d%  flux")
        self.assertIn(f"{self.server.url}/#/job?source=job:solver-1.0%40test", verdict)

        shutil.rmtree(self.folder / "local")
        self.server.stop(signal.SIGKILL)
        self.solve()
        eventually(lambda: self.states().count("spooled") == 4, "the spool")
        self.server.start()
        self.await_job("solver-2.0@test", ranks=4)
        self.assert_stored_as_local("local", "solver-2.0@test")
        eventually(lambda: not self.captures(), "an empty capture folder")

    def test_steps_of_an_array_and_counter_groups(self):
        groups = self.purlin("agent", "counter-groups", "gfx942").stdout
        self.set(COUNTER_GROUPS=self.write("groups.txt", groups))
        self.write("batch", "#!/bin/sh\nsrun -n 2 ./solver\nrm -r local\nsrun -n 4 ./solver\n")
        self.slurm.run("sbatch", "--array=7", "-n", 4, "-J", "sweep", "batch")
        self.slurm.await_empty_queue()
        self.once()
        self.await_job("sweep-1_7.0@test", ranks=2)
        self.await_job("sweep-1_7.1@test", ranks=4)
        self.assertEqual(len(self.names()), 2)
        for rank, group in enumerate(groups.splitlines()):
            [file] = self.folder.glob(f"local/rank_{rank}/node/*_counter_collection.csv")
            self.assertEqual({line.split(",")[-2] for line in file.read_text().splitlines()[1:]}, set(group.split()))
        self.assert_stored_as_local("local", "sweep-1_7.1@test", commands=("analyze", "roofline"))

    def test_a_requeued_job_is_another_attempt(self):
        self.write("batch", "#!/bin/sh\nsrun -n 2 ./solver\nexit $((${SLURM_RESTART_COUNT:-0} == 0 ? 75 : 0))\n")
        self.slurm.run("sbatch", "--requeue", "-n", 2, "-J", "again", "batch")
        eventually(lambda: "Restarts=1" in self.slurm.run("scontrol", "show", "job", 1).stdout, "the requeue")
        self.slurm.await_empty_queue()
        self.once()
        self.assertEqual(len(self.names("slurm_job=1")), 2)
        [second] = self.names("attempt=1")
        self.assertRegex(second, r"again-1\.\d\.r1@test")
        self.await_job(second, ranks=2)

    def test_a_step_within_a_task_has_its_own_capture(self):
        inner = self.seen_by("srun", "--overlap", "./show")
        self.assertTrue(inner["ROCPROF_OUTPUT_PATH"].endswith("-1.0.1.0"), inner["ROCPROF_OUTPUT_PATH"])
        self.assertEqual(inner["LD_PRELOAD"].count("sdk-tool.so"), 1)
        inner = self.seen_by("env", "PURLIN_PROFILE=off", "srun", "--overlap", "./show")
        self.assertEqual([name for name in inner if name.startswith(("ROCP", "LD_PRELOAD"))], [])

    def test_a_job_that_a_task_submits_inherits_nothing(self):
        self.slurm.run("srun", "-n", 1, "sbatch", "--output", "seen.json", "--wrap", "./show; srun ./show >step.json")
        self.slurm.await_empty_queue()
        seen = json.loads((self.folder / "seen.json").read_text())
        self.assertEqual([name for name in seen if name.startswith(("ROCP", "LD_PRELOAD", "PURLIN_CAPTURE"))], [])
        self.assertNotIn(str(self.capture), seen["PATH"])
        self.assertTrue(json.loads((self.folder / "step.json").read_text())["PURLIN_CAPTURE"].endswith("-2.0.0.0"))

    def test_who_is_profiled(self):
        seen = self.seen_by("./show", SECRET="hunter2")
        self.assertEqual(seen["ROCPROF_COLLECTION_PERIOD"], "60000000000:30000000000:1")
        self.assertNotIn("hunter2", Path(seen["PURLIN_CAPTURE"], ".purlin-env").read_text())

        (self.folder / "bin").mkdir()
        shutil.copy(self.folder / "show", self.folder / "bin/rocprofv3")
        path = f"{self.folder}/bin:/usr/bin:/bin"
        own = self.seen_by("sh", "-c", "rocprofv3 -- ./solver", PATH=path, LD_PRELOAD="libm.so.6")
        self.assertEqual([name for name in own if name.startswith(("ROCP", "PURLIN"))], [])
        self.assertEqual((own["PATH"], own["LD_PRELOAD"]), (path, "libm.so.6"))

        self.assertNotIn("PURLIN_CAPTURE", self.seen_by("./show", PURLIN_PROFILE="off"))
        self.assertNotIn("PURLIN_CAPTURE", self.seen_by("./show", ROCPROF_KERNEL_TRACE="1"))
        self.set(SAMPLE_PERCENT=0)
        self.assertNotIn("PURLIN_CAPTURE", self.seen_by("./show"))
        self.assertIn("PURLIN_CAPTURE", self.seen_by("./show", PURLIN_PROFILE="on"))
        self.once()
        for part, words in (("show-3.", "PURLIN_PROFILE=off"), ("show-4.", "its own"), ("show-5.", "sample")):
            self.assertIn(words, self.status(part).tables["captures"][0]["Reason"])

    def test_a_broken_installation_never_touches_the_job(self):
        self.slurm.run("srun", "./solver", env={"STATUS": "3"}, status=3)
        shutil.rmtree(self.folder / "local")
        shutil.rmtree(self.capture)
        self.solve()
        self.write("scripts/settings", "if (")
        self.solve()
        self.write("scripts/start-capture", "#!/bin/sh\necho export STATUS=9\nexec sleep 60\n")
        self.solve()
        self.assertFalse((self.folder / "local").exists())


if __name__ == "__main__":
    enter_own_network()
    unittest.main()
