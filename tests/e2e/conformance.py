"""Runs the reference material's conformance tool, or skips if that material is absent."""

import os
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
TOOL = TESTS.parent.parent / "shared/tools/conformance.py"
DIFFERENCES = TESTS / "differences.csv"
SKIPPED = 77

if not TOOL.exists():
    print("skipped: the reference material in ../shared is absent")
    sys.exit(SKIPPED)
differences = ["--differences", str(DIFFERENCES)] if DIFFERENCES.exists() else []
os.execv(sys.executable, [sys.executable, "-B", str(TOOL), *sys.argv[1:], *differences])
