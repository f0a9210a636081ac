"""/metrics, the alert rules and the dashboards' queries, against a real Prometheus."""

import json
import shutil
import subprocess
import unittest
import urllib.parse
from dataclasses import replace

from harness import ROOT
from job_files import SOLVER, Kernel, changed, roofline_counters, write_job
from pytorch_files import Trace
from servers import Process, ServerTest, fetch, free_address, program

VARIABLES = {'=~"$team"': '=~".*"', "$team": "default", "$__rate_interval": "1m"}


class PrometheusTest(ServerTest):
    def push_series(self):
        many = [*SOLVER, *(Kernel(f"tail_{i}", 3000) for i in range(20))]
        counted = tuple(replace(each, counters=roofline_counters(10**6, 10**5)) for each in many)
        for run in range(10):
            kernels = changed(counted, 0, 1.2) if run >= 7 else counted
            self.push(write_job(self.folder / f"s{run}", kernels, ranks=2, seed=run, rounds=4), f"s{run}", "--label", "series=solver")
        for run in range(2):
            trace = Trace()
            for step in range(4):
                with trace.label(f"ProfilerStep#{step}"):
                    trace.gemm(512, 512, 512, 300)
            self.push(self.write(f"t{run}.json", trace.text()), f"t{run}", "--label", "series=training")
        self.push("t0.json", "odd", "--label", 'series=a"b\\c\n{d}')

    def start_prometheus(self, binary):
        folder = shutil.copytree(ROOT / "deploy/prometheus", self.folder / "prometheus")
        (folder / "monitor.token").write_text(self.new_token("monitor")["PURLIN_TOKEN"])
        config = (folder / "scrape.yml").read_text().replace("purlin1.example.org:8050", self.server.http)
        config = config.replace("/etc/purlin/ca.pem", str(self.server.authority))
        self.assertNotIn("example.org", config)
        (folder / "scrape.yml").write_text("global: {scrape_interval: 1s, evaluation_interval: 1s}\n" + config)
        self.address = free_address()
        flags = [f"--config.file={folder}/scrape.yml", f"--web.listen-address={self.address}", f"--storage.tsdb.path={folder}/data"]
        return self.own(Process([binary, *flags], folder / "log"))

    def query(self, expression):
        status, body, _ = fetch(f"http://{self.address}/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
        self.assertNotEqual(status, 400, body)
        return json.loads(body)["data"]["result"] if status == 200 else []

    def alerts(self):
        return [tuple(map(each["metric"].get, ("alertname", "series", "alertstate"))) for each in self.query("ALERTS")]

    def test_it_scrapes_alerts_once_and_fills_every_panel(self):
        binary, promtool = program(self, "prometheus"), program(self, "promtool")
        self.serve_with_tls()
        self.push_series()
        metrics = self.server.get("/metrics")[1]
        subprocess.run([promtool, "check", "metrics"], input=metrics, check=True)
        kernels = [line for line in metrics.decode().splitlines() if line.startswith("purlin_series_kernel_time") and "solver" in line]
        self.assertEqual(len(kernels), 11)
        self.assertNotRegex(metrics.decode(), r'"s\d"')

        prometheus = self.start_prometheus(binary)
        subprocess.run([promtool, "check", "config", self.folder / "prometheus/scrape.yml"], check=True, stdout=subprocess.DEVNULL)
        # A scrape that takes over a second fails, and empties every answer until the next, so all of them are polled.
        prometheus.await_true(lambda: self.alerts() == [("PurlinRegression", "solver", "firing")], "one alert")

        dashboards = sorted((ROOT / "deploy/grafana").glob("*.json"))
        self.assertEqual(len(dashboards), 4)
        for path in dashboards:
            for target in (target for panel in json.loads(path.read_text())["panels"] for target in panel["targets"]):
                expression = target["expr"].replace("$series", "training" if "step_time" in target["expr"] else "solver")
                for name, value in VARIABLES.items():
                    expression = expression.replace(name, value)
                prometheus.await_true(lambda: any(each["value"][1] != "NaN" for each in self.query(expression)), f"{path.name}: {expression}")

        self.purlin("jobs", "accept", "s7")
        prometheus.await_true(lambda: self.query("up == 1") and not self.alerts(), "the alert to end")


if __name__ == "__main__":
    unittest.main()
