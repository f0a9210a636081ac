"""Real servers on loopback, for tests and benchmarks. Each is ended by its own process id."""

import atexit
import base64
import json
import os
import shutil
import signal
import socket
import ssl
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from harness import BINARY, ROOT, PurlinTest, environment


def free_address(host="127.0.0.1"):
    """Reserved until this program ends: a server may listen there, but the kernel gives the port to nobody else."""
    holder = socket.socket()
    atexit.register(holder.close)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((host, 0))
    return f"{host}:{holder.getsockname()[1]}"


def files_below(folder):
    """Unlike rglob, it does not mind a folder that a running server removes meanwhile."""
    return sorted(Path(parent, name) for parent, _, names in os.walk(folder) for name in names)


def largest(folder, suffix="shard"):
    return max(folder.rglob(f"*.{suffix}"), key=lambda path: path.stat().st_size)


def flip(path):
    """Damages the first block of a shard or record file, or mends it again."""
    data = bytearray(path.read_bytes())
    data[14] ^= 0xFF
    path.write_bytes(data)


def eventually(condition, what, seconds=90):
    """Polls until `condition` gives something true. The limit only ends a test that has hung."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.05)
    return result


def fetch(url, headers=None, data=None, authority=None):
    """The status, body and headers; status 0 if nothing answers."""
    handlers = [urllib.request.ProxyHandler({})]
    if authority:
        handlers.append(urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=authority)))
    request = urllib.request.Request(url, data, headers or {})
    try:
        with urllib.request.build_opener(*handlers).open(request, timeout=120) as response:
            return response.status, response.read(), response.headers
    except urllib.error.HTTPError as error:
        return error.code, error.read(), error.headers
    except OSError:
        return 0, b"", {}


def program(test, name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or test.skipTest(f"{name} is not installed")


class Process:
    """A command that can be started again. What it prints goes to `log`."""

    def __init__(self, command, log, env=None):
        self.command, self.log, self.env = list(map(str, command)), Path(log), env or {}
        self.process = None

    def start(self):
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment(**self.env)
            )
        return self

    def running(self):
        return self.process is not None and self.process.poll() is None

    def send(self, number):
        if self.running():
            self.process.send_signal(number)

    def stop(self, number=signal.SIGKILL):
        self.send(number)
        return self.process.wait() if self.process else None

    def output(self):
        return self.log.read_text(errors="replace")

    def await_true(self, condition, what):
        def check():
            assert self.running(), f"{self.command[0]} ended: {self.output()[-2000:]}"
            return condition()

        return eventually(check, what)


class Server(Process):
    def __init__(self, folder, *flags, token_file=None, authority=None, binary=BINARY, host=None):
        """`host` is one of private_network.py."""
        self.grpc, self.http = (f"{host.address}:{port}" if host else free_address() for port in (8051, 8050))
        self.data, self.authority = Path(folder), authority
        self.url = f"{'https' if authority else 'http'}://{self.http}"
        self.token_file = Path(token_file or self.data / "admin.token")
        command = [binary, "serve", "--data-dir", folder, "--grpc", self.grpc, "--http", self.http, *flags]
        command = [*host.launcher, *command] if host else command
        super().__init__(command + (["--admin-token-file", token_file] if token_file else []), f"{folder}.log")

    def start(self):
        super().start()
        self.await_true(lambda: self.get("/readyz", token="")[0] == 200, "the server")
        return self

    @property
    def token(self):
        return self.token_file.read_text().strip()

    @property
    def settings(self):
        """The environment of a client."""
        tls = {"PURLIN_TLS_CA": str(self.authority)} if self.authority else {}
        return {"PURLIN_SERVER": self.grpc, "PURLIN_TOKEN": self.token} | tls

    def get(self, path, parameters=(), token=None, data=None):
        token = self.token if token is None else token
        query = "?" + urllib.parse.urlencode(parameters) if parameters else ""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return fetch(self.url + path + query, headers, data, self.authority)

    def metric(self, sample):
        """The value of a line of /metrics, such as 'purlin_jobs_damaged{team="a"}'; None if it is absent."""
        lines = dict(line.rsplit(" ", 1) for line in self.get("/metrics")[1].decode().splitlines() if " " in line)
        return float(lines[sample]) if sample in lines else None

    def metric_sum(self, prefix):
        """Of all the lines of /metrics that begin so."""
        lines = self.get("/metrics")[1].decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(prefix))

    def rows(self, command, table, **parameters):
        status, body, _ = self.get(f"/api/v1/{command}", list(parameters.items()))
        tables = json.loads(body)["tables"] if status == 200 else []
        return next((each["rows"] for each in tables if each["id"] == table), [])


class Etcd:
    def __init__(self, binary, folder, size, *flags, scheme="http", host="127.0.0.1"):
        clients, peers = ([free_address(host) for _ in range(size)] for _ in range(2))
        cluster = ",".join(f"e{i}=http://{peer}" for i, peer in enumerate(peers))
        self.clients, self.addresses = clients, ",".join(clients)
        self.members = [
            Process(
                [binary, "--name", f"e{i}", "--data-dir", f"{folder}/e{i}", "--initial-cluster", cluster]
                + ["--listen-client-urls", f"{scheme}://{client}", "--advertise-client-urls", f"{scheme}://{client}"]
                + ["--listen-peer-urls", f"http://{peer}", "--initial-advertise-peer-urls", f"http://{peer}"]
                + ["--auto-compaction-retention", "1h", *flags],
                f"{folder}/e{i}.log",
                {"ETCD_UNSUPPORTED_ARCH": "arm64"},
            )
            for i, (client, peer) in enumerate(zip(clients, peers))
        ]

    def start(self):
        for member in self.members:
            member.start()
        for member in self.members:
            member.await_true(lambda: "ready to serve client requests" in member.output(), "etcd")
        return self

    def stop(self):
        for member in self.members:
            member.stop()

    def ask(self, call: str, **fields: str) -> dict:
        """A call of its key-value service, at the first member that answers."""
        body = json.dumps({name: base64.b64encode(text.encode()).decode() for name, text in fields.items()}).encode()
        answers = (fetch(f"http://{client}/v3/kv/{call}", data=body) for client in self.clients)
        return json.loads(next(answer for status, answer, _ in answers if status == 200))

    def keys(self, prefix: str) -> list[str]:
        found = self.ask("range", key=prefix, range_end=prefix + "\x7f").get("kvs", [])
        return [base64.b64decode(each["key"]).decode() for each in found]

    def leader(self):
        for member, client in zip(self.members, self.clients):
            if member.running() and b"\netcd_server_is_leader 1" in fetch(f"http://{client}/metrics")[1]:
                return member
        return None


class ServerTest(PurlinTest):
    """After self.serve(), self.purlin reaches that server as its admin."""

    server = None

    def own(self, process):
        self.addCleanup(process.stop)
        return process.start()

    def serve(self, *flags, name="data", **options):
        self.server = self.own(Server(self.folder / name, *flags, **options))
        return self.server

    def serve_with_tls(self, *flags):
        """As deploy/systemd/server.yaml sets a server up."""
        authority, certificate, key = self.certificates()
        flags = ["--config", ROOT / "deploy/systemd/server.yaml", "--tls-cert", certificate, "--tls-key", key, *flags]
        return self.serve(*flags, authority=authority)

    def purlin(self, *args, status=0, env=None):
        settings = self.server.settings if self.server else {}
        return super().purlin(*args, status=status, env=settings | (env or {}))

    def push(self, path, name, *flags, **options):
        return self.purlin("push", path, "--job", name, "--wait", *flags, **options)

    def new_token(self, role, team="default"):
        return {"PURLIN_TOKEN": self.purlin("token", "create", "--role", role, "--team", team).stdout.strip()}

    def assert_stored_as_local(self, path, name, commands=("analyze",), env=None):
        for command in commands:
            local, stored = (self.purlin(command, each, "--output-format", "json", env=env) for each in (path, f"job:{name}"))
            self.assertEqual(stored.stdout, local.stdout, f"{command} of {name}")

    def certificates(self):
        """An authority, and a certificate for loopback with its key."""
        openssl = program(self, "openssl")
        for name, more in (
            ("ca", []),
            ("own", ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1"]),
        ):
            command = [openssl, "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
            command += ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *more]
            command += ["-addext", "keyUsage=keyCertSign,digitalSignature"]
            subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        return self.folder / "ca.pem", self.folder / "own.pem", self.folder / "own.key"
