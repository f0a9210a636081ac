"""A real Slurm cluster of one node, with its own key, ports and folders.

    class MyTest(ServerTest):
        def test_it(self):
            slurm = start_slurm(self)
            slurm.run("srun", "-n", 4, "hostname")

    if __name__ == "__main__":
        enter_own_network()
        unittest.main()
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

from harness import environment
from servers import Process, eventually, free_address, program

INSIDE = "TEST_HAS_OWN_NETWORK"


def enter_own_network():
    """Starts this script again in a network of its own, if it may, since srun listens on every interface."""
    ip = shutil.which("ip") or shutil.which("ip", path="/usr/sbin:/sbin")
    if INSIDE in os.environ or os.geteuid() != 0 or not ip or not shutil.which("unshare"):
        return
    # Slurm finds no address at all on a machine that has only 127.0.0.1.
    prepare = f"{ip} link set lo up && {ip} addr add 127.0.0.2/8 dev lo"
    if subprocess.run(["unshare", "-n", "sh", "-c", prepare], capture_output=True, check=False).returncode == 0:
        command = ["unshare", "-n", "sh", "-c", f'{prepare} && exec "$@"', "sh", sys.executable, "-B", *sys.argv]
        os.execvpe("unshare", command, os.environ | {INSIDE: "1"})


class Slurm:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.host = socket.gethostname().split(".")[0]
        self.settings = {"SLURM_CONF": str(self.folder / "slurm.conf")}

    def run(self, *command, env=None, cwd=None, status=0, **options):
        clean = {name: value for name, value in environment().items() if not name.startswith(("SLURM_", "SBATCH_"))}
        done = subprocess.run(
            list(map(str, command)),
            env=clean | self.settings | (env or {}),
            cwd=cwd or self.folder.parent,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
            **options,
        )
        assert status in (None, done.returncode), f"{command} gave {done.returncode}: {done.stderr}"
        return done

    def await_empty_queue(self):
        eventually(lambda: not self.run("squeue", "-h").stdout, "Slurm's jobs")

    def write_configuration(self, more):
        folder = self.folder
        ports = [free_address().split(":")[1] for _ in range(2)]
        lines = f"""ClusterName=test SlurmctldHost={self.host}(127.0.0.1) SlurmUser=root
            SlurmctldPort={ports[0]} SlurmdPort={ports[1]} AuthInfo=socket={folder}/munge.socket,cred_expire=10
            CommunicationParameters=NoInAddrAny,NoCtldInAddrAny ProctrackType=proctrack/linuxproc
            TaskPlugin=task/none MpiDefault=none SelectType=select/cons_tres SelectTypeParameters=CR_CPU
            SlurmdParameters=config_overrides SchedulerParameters=batch_sched_delay=0,sched_interval=1
            StateSaveLocation={folder}/state SlurmdSpoolDir={folder}/spool MailProg=/bin/true
            SlurmctldPidFile={folder}/slurmctld.pid SlurmdPidFile={folder}/slurmd.pid""".split()
        lines += [f"NodeName={self.host} NodeAddr=127.0.0.1 CPUs=8", "PartitionName=gpu Nodes=ALL Default=YES"]
        (folder / "slurm.conf").write_text("\n".join([*lines, *more, ""]))


def start_slurm(test, *configuration):
    """Lasts until the test ends, or skips it. The node has 8 CPUs, in the partition `gpu`."""
    munged, controller, node, _ = (program(test, name) for name in ("munged", "slurmctld", "slurmd", "srun"))
    if INSIDE not in os.environ:
        test.skipTest("Slurm needs root and a network namespace")
    slurm = Slurm(test.folder / "slurm")
    folder = slurm.folder
    for name in ("state", "spool"):
        (folder / name).mkdir(parents=True)
    slurm.write_configuration(configuration)
    key = folder / "munge.key"
    key.touch(0o600)
    key.write_bytes(os.urandom(128))

    def start(name, *command):
        process = Process(command, folder / f"{name}.out", slurm.settings).start()
        test.addCleanup(process.stop, signal.SIGTERM)
        return process

    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
    munge = start("munged", munged, "-F", "-f", f"--socket={folder}/munge.socket", *files)
    munge.await_true((folder / "munge.socket").exists, "munge")
    start("slurmctld", controller, "-D", "-i")
    daemon = start("slurmd", node, "-D")
    daemon.await_true(lambda: slurm.run("sinfo", "-h", "-o", "%t", status=None).stdout.strip() == "idle", "Slurm")
    test.addCleanup(slurm.await_empty_queue)
    test.addCleanup(slurm.run, "scancel", "--partition=gpu", status=None)
    return slurm
