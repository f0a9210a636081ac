"""Cluster mode, with real etcd."""

import shutil
import signal
import unittest

from cluster import ClusterTest
from job_files import write_job
from servers import eventually


class ClusterModeTest(ClusterTest):
    def jobs(self, count):
        return {f"j{i}": write_job(self.folder / f"j{i}", ranks=2, seed=i) for i in range(count)}

    def test_a_gateway_spreads_queries_and_workers_come_and_go(self):
        self.start_etcd()
        self.join("gateway", "--role", "gateway")
        first, second = (self.join(name, "--role", "worker") for name in ("w1", "w2"))
        self.await_workers(first, second)
        jobs = self.jobs(16)
        for name, path in jobs.items():
            self.push(path, name, "--label", "series=s")
        reports = [worker.metric_sum("purlin_reports_total") for worker in (first, second)]
        for name, path in jobs.items():
            self.assert_stored_as_local(path, name)
        self.assertTrue(all(worker.metric_sum("purlin_reports_total") > before for worker, before in zip((first, second), reports)))

        first.stop()
        for name, path in jobs.items():
            self.assert_stored_as_local(path, name)
        self.assertEqual(second.stop(signal.SIGTERM), 0)
        self.await_workers()
        self.assert_refused(["analyze", "job:j0"], "worker")

        self.await_workers(self.join("empty", "--role", "worker"))
        for name, path in jobs.items():
            self.assert_stored_as_local(path, name, ("analyze", "ranks"))
        self.assertEqual(self.report("regressions").tables["series"][0]["Runs"], 16)

    def test_an_embedded_server_moves_into_a_cluster_and_back(self):
        jobs = self.jobs(2)
        self.serve()
        for name, path in jobs.items():
            self.push(path, name)
        self.purlin("bundle", "create", "both", *jobs)
        reader = self.new_token("read")
        expected = self.purlin("analyze", "bundle:both").stdout
        self.purlin("backup", "from-embedded")

        self.start_etcd()
        self.purlin("restore", "from-embedded", *self.store)
        self.server = self.join("worker")
        self.assertEqual(self.purlin("analyze", "bundle:both", env=reader).stdout, expected)
        self.purlin("backup", "from-cluster")
        self.purlin("restore", "from-cluster", "--data-dir", "again")
        self.serve(name="again")
        self.assertEqual(self.purlin("analyze", "bundle:both", env=reader).stdout, expected)

    def test_a_catalogue_refuses_files_that_are_not_its_own(self):
        self.start_etcd()
        self.join("worker")
        serve = ["serve", *self.store, "--data-dir", "d", "--admin-token-file", self.token_file]
        self.assert_refused(["wrong" if each == self.folder / "shared" else each for each in serve], "is it mounted?")
        self.push(self.jobs(1)["j0"], "j0")
        self.server.stop()
        self.assert_refused([*serve, "--etcd-prefix", "other/"], "another catalogue")
        shutil.move(self.folder / "shared", self.folder / "unmounted")
        self.assert_refused(serve, "is it mounted?")
        self.assert_refused(serve[:-2], "--admin-token-file")

    def test_it_says_so_while_etcd_is_away_and_recovers(self):
        self.start_etcd()
        self.join("worker")
        self.push(self.jobs(1)["j0"], "j0")
        self.etcd.stop()
        self.assertEqual([self.server.get(path)[0] for path in ("/healthz", "/readyz")], [200, 503])
        self.assertIn(b"purlin_catalogue_up 0", self.server.get("/metrics")[1])
        self.assert_refused(["jobs"], "etcd at")
        self.etcd.start()
        eventually(lambda: self.server.get("/readyz")[0] == 200, "the server")
        self.assert_stored_as_local("j0", "j0")

    def test_tls_between_all_parts(self):
        authority, certificate, key = self.certificates()
        self.start_etcd(1, "--cert-file", certificate, "--key-file", key, "--trusted-ca-file", authority, "--client-cert-auth", scheme="https")
        self.store += ["--etcd-ca", authority]
        self.assert_refused(["restore", "anything", *self.store], "etcd at")
        self.store += ["--etcd-cert", certificate, "--etcd-key", key]
        tls = ["--tls-cert", certificate, "--tls-key", key, "--tls-ca", authority]
        self.join("gateway", "--role", "gateway", *tls, authority=authority)
        self.await_workers(self.join("worker", "--role", "worker", *tls, authority=authority))
        self.push(self.jobs(1)["j0"], "j0")
        self.assert_stored_as_local("j0", "j0")


if __name__ == "__main__":
    unittest.main()
