"""`purlin profile --attach`, with stand-ins for rocprofv3 and for the program that it attaches to."""

import os
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from attaching import NOBODY, PYTHON, Attaching
from harness import BINARY, PurlinTest
from servers import Process


def yama_scope():
    setting = Path("/proc/sys/kernel/yama/ptrace_scope")
    return int(setting.read_text()) if setting.exists() else 0


@unittest.skipIf(yama_scope() >= (3 if os.geteuid() == 0 else 1), "this machine's Yama forbids attaching")
class ProfileAttach(Attaching, PurlinTest):
    def attach(self, program, *flags, status=0):
        flags = ["--attach", program.pid, "--attach-duration-msec", 50, *flags]
        return self.purlin("profile", *flags, status=status, env={"TMPDIR": str(self.folder), "SECRET": "x"})

    def attach_for_long(self, program):
        command = [
            BINARY,
            "profile",
            "--attach",
            program.pid,
            "--attach-duration-msec",
            600_000,
            "-o",
            self.folder / "long",
        ]
        purlin = Process(command, self.folder / "purlin.log", {"TMPDIR": str(self.folder)}).start()
        self.addCleanup(purlin.stop)
        return purlin, program.await_events("attached")[0]["caller"]

    def test_records_a_trace_with_each_versions_flags(self):
        for version, children, synchronous in (("7.1", None, None), ("7.13", "false", True)):
            program = self.start_program(version)
            self.assertIn("flux", self.attach(program, "-o", version).stdout)
            [call] = program.events("attached")
            options = call["options"]
            self.assertEqual(
                (options.get("attach_children"), options.get("attach_sync_output")), (children, synchronous)
            )
            self.assertNotIn("SECRET", call["variables"])
            self.assertEqual((len(program.events("detached")), program.stop(signal.SIGTERM)), (1, 0))

    def test_counters_take_turns_and_a_second_time_must_ask_the_same(self):
        program = self.start_program(STAND_IN_ROUNDS=30)
        for folder in ("first", "second"):
            self.attach(program, "--arch", "MI300X", "--roof-only", "-o", folder)
            self.assertEqual(len(self.report("roofline", folder).tables["roofline"]), 3)
        self.assertIn("with other flags", self.attach(program, status=2).stderr)
        self.assertEqual((len(program.events("attached")), program.stop(signal.SIGTERM)), (2, 0))
        self.assertFalse((self.folder / "output").exists())

    def test_leaves_alone_what_it_could_harm(self):
        stopped = self.start_program()
        stopped.send(signal.SIGSTOP)
        for program, words in (
            (self.start_program("7.0"), "needs ROCm 7.1"),
            (self.start_program(ROCP_TOOL_ATTACH=0), "without ROCP_TOOL_ATTACH=1"),
            (self.start_program(libraries=["libtorch_hip.so"]), "PyTorch"),
            (self.start_program(libraries=["librocprofiler-sdk.so"]), "profiler of its own"),
            (self.start_program(libraries=["rocprofiler-sdk/librocprofiler-sdk-tool.so"]), "somebody else"),
            (self.start_program(TMPDIR="/absent"), "cannot see the folder /absent"),
            (stopped, "it is stopped"),
        ):
            with self.subTest(words):
                self.assertIn(words, self.attach(program, status=2).stderr)
                self.assertEqual((program.events("attached"), program.running()), ([], True))
        self.write("sockets/refuse", "")
        self.assertIn("ptrace is not allowed", self.attach(self.start_program(), status=2).stderr)

    def test_ctrl_c_detaches_and_keeps_the_recording(self):
        program = self.start_program()
        purlin, _ = self.attach_for_long(program)
        self.assertEqual(purlin.stop(signal.SIGINT), 0, purlin.output())
        self.assertIn("flux", purlin.output())
        self.assertEqual(len(program.events("detached")), 1)

    def test_rocprofv3_can_detach_after_purlin_is_killed(self):
        program = self.start_program()
        purlin, profiler = self.attach_for_long(program)
        self.assertIn("another", self.attach(program, status=2).stderr)
        purlin.stop(signal.SIGKILL)
        os.kill(profiler, signal.SIGINT)
        program.await_events("detached")

    def test_a_killed_rocprofv3_is_followed_by_one_that_detaches(self):
        program = self.start_program()
        purlin, profiler = self.attach_for_long(program)
        purlin.await_true(lambda: b":: success" in Path(f"/proc/{profiler}/fd/1").read_bytes(), "rocprofv3's word")
        os.kill(profiler, signal.SIGKILL)
        self.assertEqual((purlin.process.wait(), len(program.events("detached"))), (0, 1))

    def test_a_failure_to_detach_is_noticed_although_rocprofv3_exits_with_0(self):
        program = self.start_program()
        self.write("sockets/stuck1", "")
        self.assertIn("flux", self.attach(program).stdout)
        self.assertEqual((len(program.events("attached")), len(program.events("detached"))), (2, 1))
        for name in ("stuck1", "stuck2"):
            self.write(f"sockets/{name}", "")
        self.assertIn("may still be recording", self.attach(program, status=2).stderr)

    @unittest.skipIf(yama_scope() > 0, "this machine's Yama forbids attaching as another user")
    def test_root_attaches_as_the_processs_user(self):
        program = self.start_program(before=self.as_nobody())
        self.attach(program)
        [call] = program.events("attached")
        self.assertEqual((call["user"], call["capabilities"]), (NOBODY, 0))
        (self.folder / "private").mkdir(0o700)
        self.assertIn("cannot write", self.attach(program, "-o", "private/output", status=2).stderr)
        self.assertEqual(program.stop(signal.SIGTERM), 0)

    @unittest.skipIf(yama_scope() > 0, "this machine's Yama forbids attaching in a container")
    def test_in_a_container_it_runs_the_containers_rocprofv3(self):
        user = self.as_nobody()
        if not shutil.which("pivot_root", path="/usr/sbin:/sbin"):
            self.skipTest("pivot_root is not installed")
        self.install_rocm("7.13")
        (self.folder / "image").mkdir()
        # An image of the machine's own folders, under a root of its own. It has the node's /tmp, as with Apptainer.
        enter = f"""cd {self.folder} && mount -t tmpfs none image && cd image && mkdir old proc tmp &&
            mount --bind /tmp tmp && mkdir -p .{self.folder} &&
            for each in /usr /lib /lib64 /bin /sbin /etc; do [ ! -e $each ] || {{ mkdir .$each && mount --rbind $each .$each; }}; done &&
            mount --bind {self.folder} .{self.folder} && mount -t proc none proc &&
            PATH=$PATH:/usr/sbin pivot_root . old && cd / && exec "$@" """
        container = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", enter, "sh"]
        if subprocess.run([*container, *user, PYTHON, "-c", ""], capture_output=True, check=False).returncode:
            self.skipTest("this machine cannot make such a container")
        no_capabilities = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
        for number, (before, owner) in enumerate(((user, NOBODY), (no_capabilities, 0), ([], None))):
            program = self.start_program(before=[*container, *before])
            self.assertEqual(program.pid, 1)
            program.pid = Path(f"/proc/{program.process.pid}/task/{program.process.pid}/children").read_text().strip()
            # A change of user cancels --kill-child.
            self.addCleanup(os.kill, int(program.pid), signal.SIGKILL)
            if owner is None:
                self.assertIn("it has capabilities", self.attach(program, status=2).stderr)
                continue
            earlier_flags = Path("/tmp/rocprofv3_attach_1.pkl")
            earlier_flags.touch()
            self.assertIn("flux", self.attach(program, "-o", number).stdout)
            self.assertFalse(earlier_flags.exists())
            [call] = program.events("attached")
            self.assertEqual((call["options"]["pid"], call["user"], call["capabilities"]), (1, owner, 0))
            (self.folder / "sockets/1").unlink()


if __name__ == "__main__":
    unittest.main()
