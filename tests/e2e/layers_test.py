"""The check of which folders may include which."""

import subprocess
import sys
import unittest

from harness import ROOT, PurlinTest


class LayersTest(PurlinTest):
    def faults(self, *includes):
        for source, included in includes:
            self.write(source, f'#include "{included}"\n')
        command = [sys.executable, "-B", ROOT / "tools/layers.py", self.folder]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, int(bool(done.stdout)), done.stderr)
        return done.stdout.splitlines()

    def test_a_folder_includes_only_those_below_it(self):
        self.assertEqual(self.faults(("commands/a.cc", "report/report.h"), ("analysis/a.cc", "proto/a.pb.h")), [])
        faults = self.faults(("analysis/b.cc", "report/report.h"), ("analysis/c.cc", "proto/query.h"))
        self.assertEqual([fault.split(":")[0] for fault in faults], ["analysis/b.cc", "analysis/c.cc"])

    def test_subfolders_form_no_circle(self):
        chain = [("gpu/all.cc", "gpu/x/a.h"), ("gpu/x/a.cc", "gpu/y/b.h"), ("gpu/y/b.cc", "gpu/common.h")]
        self.assertEqual(self.faults(*chain), [])
        (fault,) = self.faults(("gpu/common.cc", "gpu/x/other.h"))
        self.assertIn("gpu/common.cc includes gpu/x/other.h", fault)


if __name__ == "__main__":
    unittest.main()
