"""Each way of installing gives a purlin that runs its demo and a diagnosis away from the checkout."""

import shutil
import subprocess
import unittest
from pathlib import Path

from harness import BINARY, PurlinTest, Report, environment
from lockstep_files import Lockstep, slow_rank_one
from servers import program

BUILD = Path(BINARY).parent


class InstallTest(PurlinTest):
    def run_tool(self, *command):
        done = subprocess.run(list(map(str, command)), cwd=self.folder, env=environment(), capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def package(self, kind, pattern):
        self.run_tool("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", kind, "-B", self.folder / "packed")
        (package,) = (self.folder / "packed").glob(pattern)
        return package

    def assert_works(self, prefix):
        self.assertIn("straggler", self.run_tool(prefix / "bin/purlin", "demo"))
        Lockstep(3).run(slow_rank_one, steps=3).write(self.folder / "traces")
        findings = Report(self.run_tool(prefix / "bin/purlin", "diagnose", "traces", "--output-format", "json")).tables["findings"]
        self.assertEqual([findings[0][key] for key in ("Cause", "Rank", "Gain(ms)")], ["straggler", 1, 0.4])
        self.assertIn("<!doctype html>", (self.folder / "purlin_demo.html").read_text())
        self.assertIn("\\-\\-max\\-slowdown", (prefix / "share/man/man1/purlin.1").read_text())
        self.assertTrue((prefix / "share/purlin/prometheus/rules.yml").exists())

    def test_cmake_install_with_completion(self):
        self.run_tool("cmake", "--install", BUILD, "--prefix", self.folder / "prefix")
        self.assert_works(self.folder / "prefix")
        script = 'source prefix/share/bash-completion/completions/purlin; COMP_WORDS=(purlin "$@"); COMP_CWORD=$#; _purlin; echo "${COMPREPLY[@]}"'
        for words, expected in ((["roo"], "roofline"), (["check", "--base"], "--baseline"), (["top", "--output-format", "j"], "json"), (["analyze", "fi"], "")):
            self.assertEqual(self.run_tool("bash", "-c", script, "-", *words).strip(), expected)

    def test_the_tarball_can_be_moved_and_brings_its_libraries(self):
        self.run_tool("tar", "xf", self.package("TGZ", "*.tar.gz"))
        prefix = Path(shutil.move(next(self.folder.glob("purlin-*")), self.folder / "some where"))
        self.assert_works(prefix)
        outside = [line.split()[0] for line in self.run_tool("ldd", prefix / "bin/purlin").splitlines() if "=>" in line and "some where" not in line]
        self.assertEqual([name for name in outside if name.split(".")[0] not in ("libc", "libm", "libdl", "librt", "libpthread", "libresolv") and "ld-linux" not in name], [])

    def test_the_deb_names_its_dependencies(self):
        if "DEB" not in (BUILD / "CPackConfig.cmake").read_text().split('set(CPACK_GENERATOR "')[1].split('"')[0]:
            self.skipTest("this build makes no .deb")
        package = self.package("DEB", "*.deb")
        self.assertIn("librocksdb", self.run_tool(program(self, "dpkg-deb"), "--field", package, "Depends"))
        self.run_tool("dpkg-deb", "--extract", package, "root")
        self.assertFalse((self.folder / "root/usr/lib/purlin").exists())
        self.assert_works(self.folder / "root/usr")


if __name__ == "__main__":
    unittest.main()
