"""Follows docs/new-site.md on loopback, with its configuration and the shipped ones, from an empty etcd to Prometheus."""

import json
import re
import shutil
import unittest

from agents import AgentTest
from docs_test import blocks
from harness import BINARY, ROOT
from servers import Etcd, Process, fetch, free_address, program

NAMES = ("purlin1.example.org", "purlin2.example.org")


class NewSiteTest(AgentTest):
    def install(self, name, text, **changes):
        """Writes a configuration, with this test's folders and addresses in place of the site's."""
        text = re.sub(r"(?<= )/(?=etc/|var/|shared/)", f"{self.folder}/", text)
        for key, value in changes.items():
            text = re.sub(f"(?m)^{key}: .*", f"{key}: {value}", text)
        for example, address in self.addresses.items():
            text = text.replace(example, address)
        self.assertNotRegex(text, r"example\.org|0\.0\.0\.0|:2379\b")
        return self.write(name, text)

    def start_servers(self):
        authority, certificate, key = self.certificates()
        copies = {"ca.pem": authority, "server.pem": certificate, "server.key": key}
        copies |= {"etcd-ca.pem": authority, "etcd-client.pem": certificate, "etcd-client.key": key}
        for name, path in copies.items():
            self.write(f"etc/purlin/{name}", path.read_bytes())
        token = self.write("etc/purlin/admin.token", "0123456789abcdef" * 2 + "\n")
        (self.folder / "shared/purlin").mkdir(parents=True)
        tls = ["--cert-file", certificate, "--key-file", key, "--trusted-ca-file", authority, "--client-cert-auth"]
        etcd = self.own(Etcd(program(self, "etcd"), self.folder / "etcd", 1, *tls, scheme="https"))

        self.addresses = {f"{name}:{port}": free_address() for name in NAMES for port in (8050, 8051)}
        (example,) = blocks(ROOT / "docs/new-site.md", "yaml")
        for name in NAMES:
            own = {"grpc": f"{name}:8051", "advertise": f"{name}:8051", "http": f"{name}:8050", "etcd": etcd.clients}
            config = self.install(f"{name}.yaml", example, **own, **{"data-dir": self.folder / name.split(".")[0]})
            server = self.own(Process([BINARY, "serve", "--config", config], self.folder / f"{name}.log"))
            url = f"https://{self.addresses[f'{name}:8050']}/readyz"
            server.await_true(lambda url=url: fetch(url, authority=authority)[0] == 200, name)
        servers = ",".join(self.addresses[f"{name}:8051"] for name in NAMES)
        return {"PURLIN_SERVER": servers, "PURLIN_TLS_CA": str(authority), "PURLIN_TOKEN": token.read_text().strip()}

    def test_a_nodes_capture_reaches_its_team_and_prometheus(self):
        binary = program(self, "prometheus")
        admin = self.start_servers()
        self.assertEqual(len(self.report("jobs", "health", env=admin).tables["workers"]), 2)
        for role, path in (("agent", "etc/purlin/agent.token"), ("monitor", "prometheus/monitor.token")):
            self.write(path, self.purlin("token", "create", "--role", role, env=admin).stdout)

        agent = self.install("agent.yaml", (ROOT / "deploy/systemd/agent.yaml").read_text())
        self.task(0, size=1)
        (self.folder / "var/spool").mkdir(parents=True)
        self.capture.rename(self.folder / "var/spool/purlin-capture")
        self.purlin("agent", "--config", agent, "--once")
        self.assertEqual(list(self.report("jobs", "--since", "1h", env=admin).by("jobs", "Job")), ["solver-41.0@test"])

        shutil.copy(ROOT / "deploy/prometheus/rules.yml", self.folder / "prometheus")
        scrape = "global: {scrape_interval: 1s}\n" + (ROOT / "deploy/prometheus/scrape.yml").read_text()
        config, address = self.install("prometheus/prometheus.yml", scrape), free_address()
        flags = [
            f"--config.file={config}",
            f"--web.listen-address={address}",
            f"--storage.tsdb.path={self.folder}/tsdb",
        ]

        def series():
            status, body, _ = fetch(f"http://{address}/api/v1/query?query=purlin_series_gpu_time_seconds")
            return [each["metric"]["series"] for each in json.loads(body)["data"]["result"]] if status == 200 else []

        prometheus = self.own(Process([binary, *flags], self.folder / "prometheus.log"))
        self.assertEqual(prometheus.await_true(series, "the job's series"), ["default/solver"])


if __name__ == "__main__":
    unittest.main(defaultTest="NewSiteTest")
