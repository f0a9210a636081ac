"""`purlin profile --torch`, with real PyTorch where it is there, and with a stand-in for the rarer cases."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import unittest

from harness import BINARY, TEST_PYTHON, PurlinTest, Report, environment, needs_test_python
from torch_jobs import STAND_IN, TRAIN, short_folder

# Runs a command, and makes the file `stop` once that many traces have been recorded, and no more follow.
UNTIL_RECORDED = """
import glob, os, pathlib, subprocess, sys, time
count, quiet = int(sys.argv[1]), float(sys.argv[2])
program, since, seen = subprocess.Popen(sys.argv[3:]), time.time(), set()
while program.poll() is None:
    names = glob.glob(os.environ["KINETO_IPC_SOCKET_DIR"] + "/*.json*")
    traces = {name.removesuffix(".tmp") for name in names}
    if traces - seen or any(name.endswith(".tmp") for name in names):
        seen, since = seen | traces, time.time()
    if len(seen) >= count and time.time() > since + quiet:
        pathlib.Path("stop").touch()
    time.sleep(0.1)
sys.exit(program.returncode)
"""
# The children end as the workers of a forking server do.
FORKS = """
import ctypes, os, signal, sys, time, warnings, torch
warnings.simplefilter("ignore")
time.sleep(1)
for status in (0, 3):
    if os.fork() == 0:
        signal.alarm(60)
        print("child")
        ctypes.CDLL(None).printf(b"its C library\\n")
        sys.exit(status)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""
# It evaluates during each recording until one is cut, and then trains until the next is complete.
EVALUATES = """
import glob, os, sys, time, torch
guard, folder = sys.modules["purlin_exit_guard"], os.environ["KINETO_IPC_SOCKET_DIR"]
guard.WATCH_SECONDS, guard.PAUSE_SECONDS, guard.PAUSE_BYTES = 0.2, 1, 100_000
weight = torch.ones(4, requires_grad=True)
optimiser, steps = torch.optim.SGD([weight], lr=0.1), 0

def train_until(pattern):
    global steps
    while not (found := glob.glob(pattern)):
        time.sleep(0.05)
        optimiser.step()
        steps += 1
    return found[0]

# On a slow machine, windows come first.
give_up = time.time() + 120
while not glob.glob(folder + "/cut_*"):
    draft = train_until(folder + "/*.json.tmp")
    while os.path.exists(draft):
        assert time.time() < give_up
        weight.square()
        time.sleep(0.005)
guard.PAUSE_SECONDS = 1000
train_until(train_until(folder + "/*.json.tmp").removesuffix(".tmp"))
print(torch.autograd.profiler.KinetoStepTracker.current_step() - steps, file=sys.stderr)
"""
COUNTS_SIGNALS = """
import signal, sys
wanted = {signal.SIGINT, signal.SIGUSR1, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print(sys.stdin.readline().strip(), flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGTERM:
    print(number.name, flush=True)
"""


def until_recorded(count, *command, quiet=2):
    return ["--", sys.executable, "-c", UNTIL_RECORDED, count, quiet, *command]


@needs_test_python
class RealPyTorch(PurlinTest):
    def setUp(self):
        super().setUp()
        self.write("train.py", TRAIN)

    def test_a_slow_data_loader_is_the_first_finding(self):
        # On a slow machine windows come first, so it trains until no recording follows.
        settings = {"UNTIL": "$KINETO_IPC_SOCKET_DIR/*.json*", "QUIET": "6", "SIGNAL_PARENT": "1"}
        done = self.purlin("profile", "--torch", "--", TEST_PYTHON, "train.py", env=settings)
        alone = subprocess.run(
            [TEST_PYTHON, "train.py"],
            cwd=self.folder,
            env=environment(UNTIL="*"),
            capture_output=True,
            text=True,
            check=True,
        )
        self.assertEqual(done.stdout.count("got SIGUSR1\n"), 1)
        self.assertEqual(
            done.stdout.replace("got SIGUSR1\n", ""), alone.stdout + self.purlin("diagnose", "output").stdout
        )
        self.assertTrue(done.stderr.startswith(alone.stderr), done.stderr)
        report = self.report("diagnose", "output")
        self.assertEqual((report.tables["step"][0]["Steps"], report.tables["findings"][0]["Cause"]), (5, "input"))
        # A loaded machine sleeps for longer than it is asked to.
        self.assertTrue(39 < report.tables["findings"][0]["Gain(ms)"] < 80, report.tables["findings"])

    def test_stacks_are_recorded_on_request(self):
        # On a slow machine, windows of the program's start come first.
        script = """(cd "$KINETO_IPC_SOCKET_DIR" && while [ -S dynolog ] && ! grep -qs "Optimizer.step#" *.json
            do sleep 0.2; done; touch "$OLDPWD/stop") & "$@" """
        command = ["sh", "-c", script, "sh", TEST_PYTHON, "train.py"]
        self.purlin("profile", "--torch", "--with-stack", "--", *command, env={"UNTIL": "stop"})
        events = json.loads((self.folder / "output/rank_0/trace.pt.trace.json").read_text())["traceEvents"]
        self.assertIn("nn.Module: Linear_0", {event["name"] for event in events})

    def test_a_script_that_ends_in_mid_capture_keeps_its_status(self):
        settings = {"UNTIL": "$KINETO_IPC_SOCKET_DIR/*.json.tmp"}
        self.write("train.py", TRAIN + "sys.exit(7)\n")
        done = self.purlin("profile", "--torch", "--steps", 100, "--", TEST_PYTHON, "train.py", env=settings, status=2)
        self.assertIn("ended with status 7", done.stderr)

    def test_a_forked_child_ends_as_it_would(self):
        done = self.purlin("profile", "--torch", "--", TEST_PYTHON, "-u", "-c", FORKS, status=2)
        self.assertEqual(done.stdout, "child\nits C library\n0\nchild\nits C library\n3\n")
        # Python and C each have a buffer, and neither may be lost.
        command = ["-o", "buffered", "--", TEST_PYTHON, "-c", FORKS]
        buffered = self.purlin("profile", "--torch", *command, env={"PYTHONUNBUFFERED": ""}, status=2)
        self.assertCountEqual(buffered.stdout.splitlines(), done.stdout.splitlines())

    def test_a_recording_is_cut_when_the_steps_stop_and_the_count_stays_that_of_other_ranks(self):
        done = self.purlin("profile", "--torch", "--", TEST_PYTHON, "-c", EVALUATES)
        self.assertIn("0", done.stderr.splitlines())
        self.assertNotIn("aten::square", (self.folder / "output/rank_0/trace.pt.trace.json").read_text())

    def test_the_ranks_of_torchrun_record_the_same_steps(self):
        torchrun = [TEST_PYTHON, "-m", "torch.distributed.run", "--master-addr=127.0.0.1", "--nproc-per-node=2"]
        torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "train.py"]
        command = [
            "profile",
            "--torch",
            "--steps",
            3,
            "--output-format",
            "json",
            *until_recorded(4, *torchrun, quiet=12),
        ]
        report = Report(self.purlin(*command, env={"UNTIL": "stop", "GLOO_SOCKET_IFNAME": "lo"}).stdout)
        self.assertEqual((report.tables["step"][0]["Steps"], report.tables["findings"][0]["Cause"]), (3, "input"))
        traces = [path.read_text() for path in sorted((self.folder / "output").glob("rank_*/*.json"))]
        first, second = (re.findall(r'"number\d+"', trace) for trace in traces)
        self.assertEqual(first[:4], second[:4])
        self.assertIn('"Input Dims"', traces[0])


class StandIn(PurlinTest):
    def profile(self, *words, status=0, **variables):
        settings = {name: str(value) for name, value in variables.items()} | {"LOG": str(self.folder / "log")}
        return self.purlin("profile", "--torch", *words, status=status, env=settings)

    def test_several_optimisers_make_one_step(self):
        done = self.profile("--steps", 4, "--output-format", "json", *until_recorded(2, *STAND_IN), OPTIMISERS=3)
        (step,) = Report(done.stdout).tables["step"]
        self.assertEqual((step["Steps"], round(step["Step(ms)"])), (4, 50))
        self.assertTrue(done.stderr.startswith("training\ndone\n"), done.stderr)

    def test_a_terminal_is_told_when_the_steps_are_recorded(self):
        screen, terminal = os.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        command = [BINARY, "profile", "--torch", *map(str, until_recorded(1, *STAND_IN, quiet=6))]
        subprocess.run(
            command, cwd=self.folder, env=environment(), stdout=subprocess.DEVNULL, stderr=terminal, check=True
        )
        self.assertEqual(os.read(screen, 4096).count(b"has recorded 5 steps"), 1)

    def test_an_optimiser_that_is_called_in_every_fifth_step_ends_the_step(self):
        done = self.profile("--output-format", "json", *until_recorded(3, *STAND_IN), OPTIMISERS=2, RARE=5)
        (step,) = Report(done.stdout).tables["step"]
        self.assertEqual((step["Steps"], round(step["Step(ms)"])), (5, 250))

    def test_after_skips_the_first_steps(self):
        start = time.time()
        self.profile("--after", "3s", *until_recorded(1, *STAND_IN))
        self.assertGreaterEqual(json.loads((self.folder / "log").read_text().splitlines()[0])["began"], start + 3)

    def test_a_program_without_an_optimiser_gets_a_window(self):
        done = self.profile(*until_recorded(2, *STAND_IN), OPTIMISERS=0)
        self.assertIn("this is a window", done.stderr)
        self.assertEqual(self.report("diagnose", "output").tables["findings"][0]["Cause"], "input")

    def test_an_older_profiler_is_asked_for_the_window_itself(self):
        self.assertIn("this is a window", self.profile(*until_recorded(2, *STAND_IN), OPTIMISERS=0, OLD=1).stderr)

    def test_a_host_that_runs_ahead_is_recorded_until_the_gpu_has_run_the_steps(self):
        self.profile("--steps", 5, *until_recorded(2, *STAND_IN), AHEAD=3)
        log = map(json.loads, (self.folder / "log").read_text().splitlines())
        # Each request has one call more than steps, since a step lies between two calls.
        self.assertEqual([entry["calls"] for entry in log], ["6", "9"])
        steps = self.report("report", "output").tables["steps"]
        self.assertEqual([row["Kernels"] for row in steps][:5], [1] * 5)

    def test_a_temporary_folder_that_pytorch_would_misread_is_not_used(self):
        odd = short_folder(self) / "job=1#2"
        odd.mkdir()
        self.profile(*until_recorded(1, *STAND_IN), TMPDIR=odd)
        self.assertEqual(self.report("diagnose", "output").tables["step"][0]["Steps"], 5)

    def test_a_process_that_would_write_elsewhere_is_not_asked(self):
        script = '(sleep 3; touch stop) & KINETO_ONDEMAND_TRACE_DIR=/elsewhere "$@"'
        done = self.profile("--", "sh", "-c", script, "sh", *STAND_IN, status=2)
        self.assertIn("KINETO_ONDEMAND_TRACE_DIR must be", done.stderr)
        self.assertFalse((self.folder / "log").exists())

    def test_a_script_that_fails_is_still_diagnosed(self):
        done = self.profile(*until_recorded(1, *STAND_IN), status=2, STATUS=3)
        self.assertIn("ended with status 3", done.stderr)
        self.assertEqual(done.stdout, "training\ndone\n" + self.purlin("diagnose", "output").stdout)

    def test_when_nothing_is_recorded(self):
        self.assertIn("loaded PyTorch", self.profile("--", "true", status=2).stderr)
        self.assertIn("cannot run absent", self.profile("--", "absent", status=2).stderr)
        late = self.profile(
            "--after", "1h", "--", "sh", "-c", '(sleep 2; touch stop) & "$@"', "sh", *STAND_IN, status=2
        )
        self.assertIn("before the time of --after", late.stderr)
        self.assertFalse((self.folder / "output").exists())

    def test_flags_that_do_not_go_together(self):
        self.assert_refused(["profile", "--torch", "--trace-only", "--", "true"], "--torch or --trace-only")
        self.assert_refused(["profile", "--steps", 3, "--", "true"], "--torch")
        self.assert_refused(["profile", "--with-stack", "--", "true"], "--torch")
        self.assert_refused(["profile", "--torch"], "program")

    def test_the_program_gets_its_input_and_each_signal_once(self):
        command = [BINARY, "profile", "--torch", "--", sys.executable, "-c", COUNTS_SIGNALS]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(
            command, cwd=self.folder, env=environment(), text=True, start_new_session=True, **pipes
        ) as purlin:
            purlin.stdin.write("typed\n")
            purlin.stdin.flush()
            self.assertEqual(purlin.stdout.readline(), "typed\n")
            for send, number in ((os.killpg, signal.SIGINT), (os.kill, signal.SIGUSR1), (os.kill, signal.SIGINT)):
                send(purlin.pid, number)
                self.assertEqual(purlin.stdout.readline(), number.name + "\n")
            purlin.terminate()
            output, errors = purlin.communicate()
        self.assertEqual(output, "")
        self.assertNotIn("ended", errors)


if __name__ == "__main__":
    unittest.main()
