"""The Python package, built and installed outside the checkout."""

import re
import shutil
import subprocess
import unittest
from pathlib import Path

from docs_test import DocsTest, blocks
from harness import BINARY, ROOT, TEST_PYTHON, environment, needs_test_python
from lockstep_files import Lockstep, slow_rank_one
from servers import ServerTest


@needs_test_python
class PythonPackageTest(ServerTest):
    def python(self, *args, **settings):
        command = [TEST_PYTHON, "-B", *map(str, args)]
        done = subprocess.run(command, cwd=self.folder, env=environment(**settings), capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def install(self, what):
        site = self.folder / "site"
        self.python("-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--target", site, what)
        return site

    def assert_diagnoses(self, site):
        """The package finds the program on the PATH, as it does for a user."""
        Lockstep(3).run(slow_rank_one, steps=3).write(self.folder / "slow")
        code = "import purlin; print(*purlin.diagnose('slow')['findings'].loc[0, ['Cause', 'Rank', 'Gain(ms)']])"
        printed = self.python("-c", code, PYTHONPATH=str(site), PATH=str(Path(BINARY).parent))
        self.assertEqual(printed, "straggler 1 0.4\n")

    def test_the_wheel_runs_the_examples_of_the_manual(self):
        self.python("-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", ROOT / "python")
        (wheel,) = (self.folder / "dist").glob("*.whl")
        self.assertEqual(wheel.name, f"purlin-{self.purlin('--version').stdout.split()[-1]}-py3-none-any.whl")
        site = self.install(wheel)
        self.assertTrue((site / "purlin/py.typed").exists())
        self.assert_diagnoses(site)
        DocsTest.make_inputs(self)
        examples = blocks(ROOT / "docs/python.md", "python")
        self.assertGreaterEqual(len(examples), 5)
        settings = {"PURLIN_URL": self.server.url, "PURLIN_TOKEN": self.server.token, "PURLIN_BINARY": BINARY}
        printed = self.python("-c", "\n".join(examples), PYTHONPATH=str(site), **settings)
        self.assertTrue(re.search(r"aten::mm +256 +4096 +4096", printed), printed)
        self.assertIn("nightly-0412", printed)
        again = self.python(site / "bin/purlin-export", "fleet", PYTHONPATH=str(site), **settings)
        self.assertEqual(again.split()[-1], "0")

    def test_it_installs_from_a_git_url(self):
        repository = self.folder / "repository"
        shutil.copytree(ROOT / "python", repository / "python")
        for command in (["init"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@t", "commit", "-m", "all"]):
            subprocess.run(["git", *command], cwd=repository, check=True, capture_output=True)
        site = self.install(f"git+file://{repository}#subdirectory=python")
        self.assert_diagnoses(site)
        code = "import purlin; print(purlin.simulate(M=64, N=64, K=64, dtype='bf16', arch='MI300X')['simulated'].simulated_us[0] > 0)"
        self.assertEqual(self.python("-c", code, PYTHONPATH=str(site), PURLIN_BINARY=BINARY).strip(), "True")


if __name__ == "__main__":
    unittest.main(defaultTest="PythonPackageTest")
