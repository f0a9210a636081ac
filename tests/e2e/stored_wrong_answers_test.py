"""Summaries that the first release stored with wrong answers in them are made again from the shards.

The archive was written by that release: PURLIN_BINARY=ITS_BINARY stored_wrong_answers_test.py --store
"""

import shutil
import signal
import sys
import tarfile
import unittest

from harness import ROOT
from pytorch_files import Trace
from servers import ServerTest

ARCHIVE = ROOT / "tests/promises/summaries/version-2.tar.gz"
ALL_REDUCE = "void quickreduce::allreduce_prototype_twoshot<half>(half const*, half*)"


class StoredWrongAnswersTest(ServerTest):
    def write_job(self):
        """Rank 2 computes for 600 us where the others take 400, and they wait for it in a custom all-reduce."""
        for rank in range(4):
            trace = Trace(rank, 4)
            computing = 600 if rank == 2 else 400
            for _ in range(20):
                trace.gemm(512, 512, 512, computing)
                trace.launch(ALL_REDUCE, 680 - computing)
            self.write(f"job/rank{rank}.json", trace.text())

    def store(self):
        self.write_job()
        self.serve()
        self.push("job", "waiting")
        self.assertFalse(any(row["Straggler"] for row in self.report("ranks", "job:waiting").tables["ranks"]))
        self.server.stop(signal.SIGTERM)
        # RocksDB's own logs name this machine's folders.
        for log in (self.folder / "data").glob("*/LOG*"):
            log.unlink()
        ARCHIVE.parent.mkdir(exist_ok=True)
        with tarfile.open(ARCHIVE, "w:gz") as archive:
            archive.add(self.folder / "data", "data")

    def test_a_stored_job_gets_todays_answer(self):
        if STORES:
            return self.store()
        shutil.unpack_archive(ARCHIVE, self.folder)
        self.serve()
        ranks = self.report("ranks", "job:waiting").tables["ranks"]
        self.assertEqual([row["Rank"] for row in ranks if row["Straggler"]], [2])
        self.write_job()
        self.assertEqual(ranks, self.report("ranks", "job").tables["ranks"])
        self.assert_stored_as_local("job", "waiting", ("report",))
        return None


STORES = sys.argv[1:] == ["--store"]
if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] if STORES else None)
