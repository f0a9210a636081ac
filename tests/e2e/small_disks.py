"""Small file systems that a test can really fill, in a mount namespace that ends with the test program."""

import os
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
INSIDE = "TEST_HAS_OWN_MOUNTS"


def enter_own_mounts() -> None:
    """Starts this program again in a mount namespace, if it may mount a tmpfs there."""
    if INSIDE in os.environ or not shutil.which("unshare"):
        return
    trial = subprocess.run([*OWN_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", "/tmp"], capture_output=True, check=False)
    if trial.returncode == 0:
        os.execvpe("unshare", [*OWN_MOUNTS, sys.executable, "-B", *sys.argv], os.environ | {INSIDE: "1"})


def mount_small_disk(test: unittest.TestCase, disk: Path, options: str) -> Path:
    """A new folder with a tmpfs of these mount options, until `test` ends."""
    if INSIDE not in os.environ:
        test.skipTest("this system allows no private mounts, so there is no disk to fill")
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", disk], check=True)
    test.addCleanup(subprocess.run, ["umount", "--lazy", disk], check=True)
    return disk
