"""Checks gains and forecasts against simulated jobs, or skips if the simulator is absent."""

import os
import sys

from harness import SHARED

TOOL = SHARED / "tools/check_steps.py"
SKIPPED = 77

if not TOOL.exists():
    print("skipped: the reference material in ../shared is absent")
    sys.exit(SKIPPED)
os.execv(sys.executable, [sys.executable, "-B", str(TOOL), *sys.argv[1:]])
