"""The systemd units, the Helm chart against a real API server, and the PyTorch example."""

import json
import os
import shutil
import subprocess
import sys
import unittest

from agents import AgentTest
from harness import BINARY, ROOT, TEST_PYTHON, environment, needs_test_python
from pytorch_files import Trace
from servers import Etcd, Process, eventually, fetch, free_address, program

CHART = ROOT / "deploy/kubernetes/chart"
EXAMPLE = ROOT / "deploy/kubernetes/pytorch"
REQUIRED = ["--set=image=purlin:test,sharedClaim=shards", "--set=etcd.addresses={e1:2379,e2:2379}"]
EVERYTHING = [
    *REQUIRED,
    "--set=tlsSecret=tls,etcd.tlsSecret=etcd,agent.attach=true,serviceMonitor.enabled=true,serviceMonitor.labels.release=site",
    '--set-json=agent.teamRules=["models:namespace=llm-*"]',
    "--set=etcd.user=purlin",
    '--set-json=gateway.proxy.groups=["hpc-*=*:write"]',
]
BUCKET = [
    *EVERYTHING,
    "--set=sharedClaim=,bucket.url=s3://shards/site,bucket.endpoint=https://s3.test,bucket.region=r1,bucket.caSecret=ca",
]
# Enough of the Prometheus Operator's kind for the server to store one. It checks none of the fields.
SERVICE_MONITOR = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "servicemonitors.monitoring.coreos.com"},
    "spec": {
        "group": "monitoring.coreos.com",
        "scope": "Namespaced",
        "names": {"kind": "ServiceMonitor", "plural": "servicemonitors"},
        "versions": [
            {"name": "v1", "served": True, "storage": True}
            | {"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}}
        ],
    },
}
STAND_IN_TORCH = """
import shutil, types
class Profile:
    def __init__(self, record_shapes): pass
    def start(self): print("start")
    def stop(self): print("stop")
    def export_chrome_trace(self, path): shutil.copyfile("trace.json", path)
profiler, version = types.SimpleNamespace(profile=Profile), types.SimpleNamespace(hip="7.1.0")
"""
TRAINING = """
from purlin_capture import StepCapture
capture = StepCapture(2, "capture", "pod")
for step in range(6):
    capture.before_step(step)
    print(step)
capture.finish()
"""


class Systemd(AgentTest):
    def test_units_are_valid(self):
        analyze = program(self, "systemd-analyze")
        for name in ("purlin-agent.service", "purlin-server.service"):
            text = (ROOT / "deploy/systemd" / name).read_text().replace("ExecStart=purlin", f"ExecStart={BINARY}")
            # It exits 0 on an unknown key, so any word about the unit is a failure.
            for addition in ("", "[Service]\nMemoryMaks=1\n"):
                done = subprocess.run(
                    [analyze, "verify", self.write(name, text + addition)], capture_output=True, text=True
                )
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertEqual(name in done.stdout + done.stderr, bool(addition), done.stderr)

    def test_the_agents_configuration_is_understood(self):
        self.serve()
        flags = [
            "--server",
            self.server.grpc,
            "--token-file",
            self.server.token_file,
            "--tls-ca",
            self.certificates()[0],
        ]
        self.once("--config", ROOT / "deploy/systemd/agent.yaml", *flags)


class Kubernetes(AgentTest):
    def tool(self, name, *words, succeeds=True, text=None):
        # Never the cluster of whoever runs the tests.
        own = {"KUBECONFIG": str(self.folder / "kubeconfig"), "HOME": str(self.folder), "PATH": os.environ["PATH"]}
        command = [program(self, name), *map(str, words)]
        done = subprocess.run(command, env=own, input=text, capture_output=True, text=True, timeout=300)
        self.assertIn(succeeds, (None, done.returncode == 0), done.stdout + done.stderr)
        return done

    def start_api_server(self):
        server, etcd, *_ = (program(self, name) for name in ("kube-apiserver", "etcd", "helm", "kubectl", "openssl"))
        store = self.own(Etcd(etcd, self.folder, 1))
        key, address = self.folder / "accounts.key", free_address()
        self.tool("openssl", "genrsa", "-out", key, 2048)
        authority, certificate, own_key = self.certificates()
        token = os.urandom(16).hex()
        flags = {
            "etcd-servers": f"http://{store.addresses}",
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": address.split(":")[1],
            "tls-cert-file": certificate,
            "tls-private-key-file": own_key,
            "token-auth-file": self.write("tokens.csv", f"{token},admin,1,system:masters\n"),
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-account-issuer": "https://localhost",
            "service-cluster-ip-range": "10.0.0.0/24",
        }
        process = self.own(Process([server, *(f"--{k}={v}" for k, v in flags.items())], self.folder / "api.log"))
        headers = {"Authorization": f"Bearer {token}"}
        process.await_true(
            lambda: fetch(f"https://{address}/readyz", headers, None, authority)[0] == 200, "the API server"
        )
        configuration = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [
                {"name": "test", "cluster": {"server": f"https://{address}", "certificate-authority": str(authority)}}
            ],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.write("kubeconfig", json.dumps(configuration)).chmod(0o600)

    def has_service_monitors(self):
        (definition,) = json.loads(self.tool("kubectl", "get", "crd", "-o", "json").stdout)["items"]
        conditions = definition.get("status", {}).get("conditions") or []
        if not any((each["type"], each["status"]) == ("Established", "True") for each in conditions):
            return False
        return "servicemonitors" in self.tool("kubectl", "api-resources", "-o", "name", succeeds=None).stdout

    def test_a_real_api_server_accepts_the_chart_and_the_example(self):
        self.start_api_server()
        self.tool("kubectl", "apply", "-f", "-", text=json.dumps(SERVICE_MONITOR))
        # `kubectl wait` fails at once while there are no conditions yet.
        eventually(self.has_service_monitors, "the ServiceMonitor's definition")
        self.tool("helm", "lint", "--strict", CHART, *EVERYTHING)
        dry_run = ["kubectl", "apply", "--dry-run=server", "-f", "-"]
        for values in (BUCKET, EVERYTHING, [*REQUIRED, "--set=insecure=true"]):
            manifests = self.tool("helm", "template", "purlin", CHART, *values).stdout
            self.assertEqual(self.tool(*dry_run, text=manifests).stderr, "")
        self.tool(*dry_run, text=manifests.replace("livenessProbe", "livenesProbe"), succeeds=False)
        self.tool(*dry_run, text=(EXAMPLE / "job.yaml").read_text())
        self.assertIn("insecure=true", self.tool("helm", "template", CHART, *REQUIRED, succeeds=False).stderr)

        self.tool("helm", "install", "purlin", CHART, *EVERYTHING)
        kinds = "daemonsets,statefulsets,deployments,servicemonitors"
        made = json.loads(self.tool("kubectl", "get", kinds, "-o", "json").stdout)["items"]
        self.assertEqual(
            [each["kind"] for each in made], ["DaemonSet", "StatefulSet", "Deployment"] + ["ServiceMonitor"] * 2
        )
        pod = made[0]["spec"]["template"]["spec"]
        [agent] = pod["containers"]
        self.assertTrue(pod["hostPID"])
        self.assertLessEqual({"SYS_PTRACE", "SYS_ADMIN"}, set(agent["securityContext"]["capabilities"]["add"]))
        self.assertIn(f"value: &capture {agent['volumeMounts'][0]['mountPath']}}}", (EXAMPLE / "job.yaml").read_text())
        modest = self.tool("helm", "template", CHART, *REQUIRED, "--set=insecure=true,agent.record=false").stdout
        self.assertNotRegex(modest, "hostPID|SYS_")
        # No pod runs here, so at least their flags must exist.
        for each in made[:3]:
            command, *flags = each["spec"]["template"]["spec"]["containers"][0]["args"]
            known = self.purlin(command, "--help").stdout.split()
            for flag in flags:
                self.assertIn(flag.split("=")[0], known)

    def test_the_chart_takes_a_bucket_in_place_of_the_claim(self):
        manifests = self.tool("helm", "template", CHART, *BUCKET).stdout
        self.assertNotRegex(manifests, "persistentVolumeClaim|/shared")
        for text in ("--shared-dir=s3://shards/site", 'secretRef: {name: "purlin-bucket"}', 'secretName: "ca"'):
            self.assertEqual(manifests.count(text), 2, text)
        known = self.purlin("serve", "--help").stdout.split()
        for flag in ("--s3-endpoint=https://s3.test", "--s3-region=r1", "--s3-ca=/secrets/bucket/ca.crt"):
            self.assertIn(flag, manifests)
            self.assertIn(flag.split("=")[0], known)
        for wrong in ("--set=sharedClaim=shards", "--set=bucket.url="):
            self.assertIn("set either", self.tool("helm", "template", CHART, *BUCKET, wrong, succeeds=False).stderr)

    def test_passwords_and_secrets_reach_the_servers_as_files(self):
        manifests = self.tool("helm", "template", CHART, *EVERYTHING).stdout
        # Workers and gateways reach etcd, and only gateways stand behind the proxy.
        for text, times in {
            "--etcd-user=purlin": 2,
            "--etcd-password-file=/secrets/etcd-user/password": 2,
            "mountPath: /secrets/etcd-user": 2,
            'secretName: "purlin-etcd"': 2,
            "--proxy-group=hpc-*=*:write": 1,
            "mountPath: /secrets/proxy": 1,
            'secretName: "purlin-proxy"': 1,
        }.items():
            self.assertEqual(manifests.count(text), times, text)
        plain = self.tool("helm", "template", CHART, *REQUIRED, "--set=insecure=true").stdout
        self.assertNotRegex(plain, "etcd-user|proxy")

    def test_the_pytorch_example_captures_on_request(self):
        self.serve()
        self.write("torch.py", STAND_IN_TORCH)
        self.write("pod/labels", 'job-name="train"\n')
        self.write("pod/annotations", 'other="x"\npurlin/capture-at="3"\n')

        def train(rank, **more):
            trace = Trace(rank, 2)
            trace.gemm(512, 512, 512, 100)
            self.write("trace.json", trace.text())
            env = environment(PYTHONPATH=str(EXAMPLE), RANK=str(rank), WORLD_SIZE="2", POD_NAMESPACE="ml", **more)
            command = [sys.executable, "-B", "-c", TRAINING]
            done = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True, check=True)
            self.assertEqual(done.stdout.split(), "0 1 2 start 3 4 stop 5".split())
            return done.stderr

        self.assertEqual([train(0), train(1)], ["", ""])
        self.once()
        self.await_job("train.step3@ml", ranks=2)
        self.assertEqual(self.names("rocm=7.1.0"), ["train.step3@ml"])
        # A JobSet's second attempt, in which torchrun then restarts its workers.
        self.write("pod/labels", 'job-name="train"\njobset.sigs.k8s.io/restart-attempt="1"\n')
        for restarts, name in (("0", "train.step3.r1@ml"), ("1", "train.step3.r1_1@ml")):
            self.assertEqual([train(rank, TORCHELASTIC_RESTART_COUNT=restarts) for rank in range(2)], ["", ""])
            self.once()
            self.await_job(name, ranks=2)
        shutil.rmtree(self.capture)
        self.assertIn("cannot save a capture", train(0))

    @needs_test_python
    def test_the_pytorch_example_works_with_pytorch(self):
        self.write("pod/annotations", 'purlin/capture-at="3"\n')
        training = "import torch" + TRAINING.replace("print(step)", "torch.ones(8, 8) @ torch.ones(8, 8)")
        env = environment(PYTHONPATH=str(EXAMPLE))
        subprocess.run([TEST_PYTHON, "-B", "-c", training], cwd=self.folder, env=env, capture_output=True, check=True)
        [capture] = self.captures()
        events = json.loads((capture / "steps.pt.trace.json").read_text())["traceEvents"]
        self.assertEqual([event["name"] for event in events].count("aten::mm"), 2)
        self.assertTrue((capture / ".purlin-done").exists())


if __name__ == "__main__":
    unittest.main()
