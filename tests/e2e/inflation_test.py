"""Compressed input that inflates past the limit is refused, and leaves nothing behind."""

import gzip
import random
import sqlite3
import unittest
import zlib
from contextlib import closing

from harness import PurlinTest
from pytorch_files import Trace

MIB = 1 << 20


def filler(ratio):
    """A MiB that shrinks by about `ratio`, as a gzip member. Zeros alone shrink 1,000 times."""
    return gzip.compress(random.Random(1).randbytes(MIB // ratio - MIB // 1000).ljust(MIB, b"\0"))


def bytes_field(number, payload):
    encoded = bytearray()
    for value in (number << 3 | 2, len(payload)):
        while value > 127:
            encoded.append(value & 127 | 128)
            value >>= 7
        encoded.append(value)
    return bytes(encoded) + payload


class InflationTest(PurlinTest):
    def assert_past_limit(self, name, content, ratio):
        temporary = self.folder / "tmp"
        temporary.mkdir()
        message = self.purlin("analyze", self.write(name, content), status=2, env={"TMPDIR": str(temporary)}).stderr
        self.assertIn(f"{name}: it inflates to more than the limit of 64 MiB plus {ratio} times its size", message)
        self.assertEqual(list(temporary.iterdir()), [])

    def test_a_database_has_the_lower_limit_since_it_goes_to_disk(self):
        with closing(sqlite3.connect(self.folder / "plain.db")) as database:
            database.execute("CREATE TABLE rocpd_metadata (tag, value)")
            database.execute("CREATE TABLE rocpd_kernel_dispatch (id)")
        start = gzip.compress((self.folder / "plain.db").read_bytes())
        self.assert_past_limit("results.db.gz", start + filler(200) * 200, 64)

    def test_a_stream(self):
        trace = Trace()
        trace.launch("kernel", 5)
        start = gzip.compress(trace.text().removesuffix("]\n}").encode())
        blanks = bytes(random.Random(1).choices(b" \t\r\n", k=4000))
        padding = gzip.compress(blanks.ljust(MIB))
        self.assertTrue(350 < MIB / len(padding) < 500, len(padding))
        self.assert_past_limit("trace.json.gz", start + padding * 300, 250)

    def test_packets_that_are_compressed_within_a_file(self):
        packet = bytes_field(1, bytes_field(50, zlib.compress(bytes_field(1, bytes_field(900, bytes(MIB))))))
        self.assert_past_limit("results.pftrace", packet * 200, 250)


if __name__ == "__main__":
    unittest.main()
