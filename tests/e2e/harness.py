"""What end-to-end tests share: running the binary, reading its JSON, and finding inputs."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("PURLIN_BINARY", str(ROOT / "build/purlin"))
SHARED = ROOT.parent / "shared"
# A Python with the packages of tools/packages/python_tools.txt.
TEST_PYTHON = os.environ.get("PURLIN_TEST_PYTHON")

needs_shared = unittest.skipUnless(SHARED.is_dir(), "the reference material in ../shared is absent")
needs_test_python = unittest.skipUnless(TEST_PYTHON, "PURLIN_TEST_PYTHON names no Python with PyTorch and pandas")


def environment(**settings):
    """This process's environment, without settings that would change purlin's behaviour."""
    ours = ("PURLIN_", "NO_COLOR", "COLUMNS", "AWS_")
    return {k: v for k, v in os.environ.items() if not k.startswith(ours)} | settings


class Report:
    def __init__(self, text):
        document = json.loads(text)
        self.warnings = document["warnings"]
        self.tables = {table["id"]: table["rows"] for table in document["tables"]}

    def by(self, table, column):
        return {row[column]: row for row in self.tables[table]}


class PurlinTest(unittest.TestCase):
    """Each test runs purlin in its own empty folder, self.folder."""

    def setUp(self):
        temporary = tempfile.TemporaryDirectory(prefix="purlin-test-")
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def purlin(self, *args, status=0, env=None):
        done = subprocess.run(
            [BINARY, *map(str, args)],
            cwd=self.folder,
            env=environment(**(env or {})),
            capture_output=True,
            encoding="utf-8",
            timeout=300,
            check=False,
        )
        if status is not None:
            self.assertEqual(done.returncode, status, f"{args}: {done.stderr}")
        return done

    def report(self, *args, **options):
        return Report(self.purlin(*args, "--output-format", "json", **options).stdout)

    def report_on(self, trace, *flags):
        """`purlin report` of a synthetic PyTorch trace."""
        return self.report("report", self.write("trace.json", trace.text()), *flags)

    def assert_refused(self, args, *words):
        message = self.purlin(*args, status=2).stderr
        for word in words:
            self.assertIn(word, message)
