"""Three etcd members, two workers and an agent, killed and paused at random while jobs arrive.

FAULT_SEED and FAULT_ROUNDS choose another or a longer run. Each round has every kind of fault once.
"""

import errno
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
import unittest
from dataclasses import replace

from cluster import ClusterTest
from harness import BINARY, environment
from job_files import SOLVER, roofline_counters, write_job
from servers import Process, eventually

SEED, ROUNDS = int(os.environ.get("FAULT_SEED", 1)), int(os.environ.get("FAULT_ROUNDS", 1))
PAST_THE_LEASE = 3.5
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
KERNELS = [replace(each, counters=roofline_counters(10**6, 10**5)) for each in SOLVER]


class FaultsTest(ClusterTest):
    def mount_small_disk(self):
        (self.folder / "shared").mkdir()
        if not os.environ.get("FAULT_OWN_MOUNTS"):
            self.skipTest("this system allows no private mounts, so there is no disk to fill")
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={64 * ROUNDS}m", "tmpfs", self.folder / "shared"], check=True)
        self.addCleanup(subprocess.run, ["umount", self.folder / "shared"], check=True)

    def pause(self, process):
        process.send(signal.SIGSTOP)
        time.sleep(PAST_THE_LEASE)
        process.send(signal.SIGCONT)

    def kill(self, process):
        process.stop()
        time.sleep(self.random.uniform(0, 1))
        Process.start(process)

    def fill_disk(self):
        ballast = self.folder / "shared/ballast"
        with ballast.open("wb", buffering=0) as file:
            for _ in range(20):
                with self.assertRaises(OSError) as full:
                    while True:
                        file.write(bytes(1 << 16))
                self.assertEqual(full.exception.errno, errno.ENOSPC)
                time.sleep(0.1)
        ballast.unlink()

    def keep_sending(self):
        """By the agent and by push in turn. A push may fail, and then nothing was promised."""
        while not self.done.is_set():
            name = f"job{len(self.sent)}"
            job = write_job(self.folder / "local" / name, KERNELS, seed=name, rounds=6)
            self.sent.append(name)
            if len(self.sent) % 2:
                shutil.move(shutil.copytree(job, self.folder / "staged" / name), self.folder / "capture")
                self.promised.append(name)
            else:
                command = [BINARY, "push", job, "--job", name]
                if subprocess.run(command, env=environment(**self.settings), capture_output=True, check=False).returncode == 0:
                    self.promised.append(name)
            time.sleep(0.1)

    def test_every_acknowledged_job_ends_as_its_local_analysis(self):
        self.random = random.Random(SEED)
        self.mount_small_disk()
        self.start_etcd(3)
        workers = [self.join(name, "--quiet-time", "2s") for name in ("w1", "w2")]
        self.settings = self.server.settings | {"PURLIN_SERVER": ",".join(each.grpc for each in workers)}
        (self.folder / "capture").mkdir()
        flags = ["--capture-dir", self.folder / "capture", "--spool", self.folder / "spool", "--settle", "0", "--every", "50ms"]
        agent = self.own(Process([BINARY, "agent", *flags], self.folder / "agent.log", self.settings))

        def leader():
            return eventually(self.etcd.leader, "a leader")

        faults = [self.fill_disk, lambda: self.kill(leader()), lambda: self.pause(leader()), lambda: self.pause(agent)]
        faults += [lambda: self.kill(agent), lambda: self.pause(self.random.choice(workers))]
        faults += [lambda each=each: self.kill(each) for each in workers]
        self.sent, self.promised, self.done = [], [], threading.Event()
        sender = threading.Thread(target=self.keep_sending)
        sender.start()
        try:
            for fault in self.random.sample(faults * ROUNDS, len(faults) * ROUNDS):
                count = len(self.sent)
                eventually(lambda: len(self.sent) > count + 1, "jobs to flow")
                time.sleep(self.random.uniform(0, 0.3))
                fault()
                for process in (*workers, agent):
                    # A worker cannot start while etcd elects or the disk is full; its supervisor tries again.
                    if not process.running():
                        Process.start(process)
        finally:
            self.done.set()
            sender.join()

        def finished():
            for process in (*workers, agent):
                if not process.running():
                    Process.start(process)
            jobs = {row["Job"]: (row["State"], row["Ranks"]) for row in self.server.rows("jobs", "jobs")}
            return all(jobs.get(name) == ("done", 4) for name in self.promised)

        eventually(finished, "every acknowledged job", 300)
        self.assertGreater(len(self.promised), len(faults) * ROUNDS)
        self.server = self.join("empty")
        for name in self.sent:
            if name not in self.promised:
                self.push(f"local/{name}", name)
            self.assert_stored_as_local(f"local/{name}", name, ("roofline", "ranks"))


if __name__ == "__main__":
    if "FAULT_OWN_MOUNTS" not in os.environ and shutil.which("unshare"):
        if subprocess.run([*OWN_MOUNTS, "true"], capture_output=True, check=False).returncode == 0:
            os.execvpe("unshare", [*OWN_MOUNTS, sys.executable, "-B", *sys.argv], os.environ | {"FAULT_OWN_MOUNTS": "1"})
    unittest.main()
