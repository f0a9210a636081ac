"""A server under more connections or a larger query than it has room for."""

import http.client
import re
import resource
import socket
import unittest
from pathlib import Path

from job_files import Kernel, write_job
from servers import ServerTest


class OverloadTest(ServerTest):
    def connect(self, count, first_bytes=b""):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        host, port = self.server.http.split(":")
        for _ in range(count):
            client = socket.create_connection((host, int(port)), timeout=60)
            self.addCleanup(client.close)
            client.sendall(first_bytes)

    def assert_serves(self):
        for path in ("/healthz", "/readyz", "/api/v1/jobs"):
            self.assertEqual(self.server.get(path)[0], 200, path)

    def test_silent_clients_keep_nobody_out(self):
        self.serve()
        for first_bytes in (b"", b"GET /healthz HT", b"POST /api/v1/jobs HTTP/1.1\r\nContent-Length: 9\r\n\r\n"):
            self.connect(1100, first_bytes)
            self.assert_serves()

    def test_clients_that_never_begin_tls_keep_nobody_out(self):
        authority, certificate, key = self.certificates()
        self.serve("--tls-cert", certificate, "--tls-key", key, authority=authority)
        self.connect(1100)
        self.assert_serves()

    def test_one_connection_carries_whole_streamed_and_bodiless_answers(self):
        self.serve()
        connection = http.client.HTTPConnection(self.server.http, timeout=60)
        self.addCleanup(connection.close)
        sockets = set()
        for method, path, start in (
            ("GET", "/healthz", b"ok"),
            ("GET", "/api/v1/jobs", b"{"),
            ("HEAD", "/api/v1/jobs", b""),
            ("HEAD", "/", b""),
            ("GET", "/api/v1/jobs?search=a<b>+[c]", b"{"),
        ):
            connection.request(method, path, headers={"Authorization": f"Bearer {self.server.token}"})
            response = connection.getresponse()
            self.assertEqual((response.status, response.read()[: len(start) or None]), (200, start), path)
            sockets.add(connection.sock)
        self.assertEqual(len(sockets), 1)

    def serve_a_large_job(self, *flags):
        self.serve(*flags)
        kernels = [Kernel(f"kernel_{number}(double*)", 1000 + number) for number in range(3000)]
        self.push(write_job(self.folder / "job", kernels, ranks=1, rounds=1), "large")

    def serve_with_little_memory(self):
        self.serve_a_large_job()
        process = self.server.process.pid
        used = int(re.search(r"VmData:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]) << 10
        resource.prlimit(process, resource.RLIMIT_DATA, (used + (200 << 20),) * 2)

    def test_a_comparison_too_large_for_the_memory_is_refused(self):
        self.serve_a_large_job("--query-memory-mb", 30)
        self.assertEqual(self.server.get("/api/v1/analyze", [("source", "job:large")] * 900)[0], 422)
        self.assert_refused(["compare", "job:large", "--baseline", *["job:large"] * 900], "memory")
        self.assertEqual(self.server.get("/api/v1/compare", [("source", "job:large")] * 2)[0], 200)

    def test_a_query_that_runs_out_of_memory_fails_alone(self):
        self.serve_with_little_memory()
        status, body, _ = self.server.get("/api/v1/analyze", [("source", "job:large")] * 900)
        self.assertEqual(status, 429, body[:200])
        self.assertIn(b"out of memory", body)
        self.assertEqual(self.server.get("/healthz")[0], 200)


if __name__ == "__main__":
    unittest.main()
