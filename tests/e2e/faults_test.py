"""Three etcd members, two workers and an agent, killed and paused at random while jobs arrive.

The shards are in a folder that fills up, or in MinIO, which is killed and paused too. Where the system allows it, each
worker has a network namespace of its own, whose link is cut.
Half the jobs have ranks in three ranges, each of which is folded by a task of its own.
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

from buckets import Minio
from cluster import ClusterTest
from harness import BINARY, environment
from job_files import SOLVER, roofline_counters, write_job
from private_network import BRIDGE, PREPARE, Bridge, Host
from servers import Process, eventually, program
from small_disks import INSIDE, OWN_MOUNTS, mount_small_disk

SEED, ROUNDS = int(os.environ.get("FAULT_SEED", 1)), int(os.environ.get("FAULT_ROUNDS", 1))
PAST_THE_LEASE = 3.5
# A request is repeated for ten seconds, and then fails.
PAST_THE_RETRIES = 13
OWN_NETWORK = os.environ.get("FAULT_OWN_NETWORK")

RANKS_OF_THREE_RANGES = (0, 1, 40, 70)
KERNELS = [replace(each, counters=roofline_counters(10**6, 10**5)) for each in SOLVER]


class FaultsTest(ClusterTest):
    def setUp(self):
        super().setUp()
        self.random = random.Random(SEED)
        self.address, self.hosts = "127.0.0.1", [None, None]
        if OWN_NETWORK:
            self.own(Bridge())
            self.address, self.hosts = BRIDGE, [self.own(Host(number, self.folder)) for number in range(2)]
        else:
            print("this system allows no network namespaces, so no link is cut", file=sys.stderr)
        self.start_etcd(3, host=self.address)
        self.store.append("--insecure")


    def pause(self, process):
        process.send(signal.SIGSTOP)
        time.sleep(PAST_THE_LEASE)
        process.send(signal.SIGCONT)

    def kill(self, process, seconds=0):
        process.stop()
        time.sleep(seconds + self.random.uniform(0, 1))
        Process.start(process)

    def cut_off(self, host):
        host.cut()
        time.sleep(PAST_THE_LEASE)
        host.connect()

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
            ranks = RANKS_OF_THREE_RANGES if len(self.sent) % 4 < 2 else 4
            job = write_job(self.folder / "local" / name, KERNELS, ranks, seed=name, rounds=6)
            self.sent.append(name)
            if len(self.sent) % 2:
                shutil.move(shutil.copytree(job, self.folder / "staged" / name), self.folder / "capture")
                self.promised.append(name)
            else:
                command = [BINARY, "push", job, "--job", name]
                if subprocess.run(command, env=environment(**self.settings), capture_output=True, check=False).returncode == 0:
                    self.promised.append(name)
            time.sleep(0.1)

    def test_on_a_folder(self):
        mount_small_disk(self, self.folder / "shared", f"size={64 * ROUNDS}m")
        self.assert_every_acknowledged_job_ends_as_its_local_analysis([self.fill_disk])

    def test_on_a_bucket(self):
        minio = self.own(Minio(program(self, "minio"), self.folder / "minio", self.address))
        self.use_bucket(minio)
        faults = [lambda: self.kill(minio, PAST_THE_RETRIES), lambda: self.pause(minio)]
        self.assert_every_acknowledged_job_ends_as_its_local_analysis(faults)

    def assert_every_acknowledged_job_ends_as_its_local_analysis(self, faults):
        workers = [self.join(f"w{i}", "--quiet-time", "2s", host=host) for i, host in enumerate(self.hosts)]
        self.settings = self.server.settings | {"PURLIN_SERVER": ",".join(each.grpc for each in workers)}
        (self.folder / "capture").mkdir()
        flags = ["--capture-dir", self.folder / "capture", "--spool", self.folder / "spool", "--settle", "0", "--every", "50ms"]
        agent = self.own(Process([BINARY, "agent", *flags], self.folder / "agent.log", self.settings))

        def leader():
            return eventually(self.etcd.leader, "a leader")

        faults += [lambda: self.kill(leader()), lambda: self.pause(leader()), lambda: self.pause(agent)]
        faults += [lambda: self.kill(agent), lambda: self.pause(self.random.choice(workers))]
        faults += [lambda each=each: self.kill(each) for each in workers]
        faults += [lambda each=each: self.cut_off(each) for each in self.hosts if each]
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
                    # A worker cannot start while etcd elects or the store fails; its supervisor tries again.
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
        eventually(lambda: not self.etcd.keys("purlin/fold/"), "the last fold")
        self.assertTrue(self.etcd.keys("purlin/range/"))
        for name in self.sent:
            if name not in self.promised:
                self.push(f"local/{name}", name)
            self.assert_stored_as_local(f"local/{name}", name, ("roofline", "ranks"))
        self.assertNotIn("damaged", "".join(each.output() for each in workers))


if __name__ == "__main__":
    if INSIDE not in os.environ and shutil.which("unshare"):
        # A proxy would be asked for the private addresses.
        settings = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        settings |= {INSIDE: "1", "PATH": os.environ["PATH"] + ":/usr/sbin"}
        for flags, prepare, more in ((["--net"], PREPARE, {"FAULT_OWN_NETWORK": "1"}), ([], "true", {})):
            shell = [*OWN_MOUNTS, *flags, "sh", "-c"]
            if subprocess.run([*shell, prepare], env=settings, capture_output=True, check=False).returncode == 0:
                script = f'({prepare}) >/dev/null && exec "$@"'
                os.execvpe("unshare", [*shell, script, "sh", sys.executable, "-B", *sys.argv], settings | more)
    unittest.main()
