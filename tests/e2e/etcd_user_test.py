"""A cluster whose etcd asks for a user and a password."""

import base64
import json
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from cluster import ClusterTest
from job_files import write_job
from servers import Server, eventually, fetch, program

PASSWORD = "a pass:word with é"


class EtcdUserTest(ClusterTest):
    def setUp(self):
        super().setUp()
        self.job = write_job(self.folder / "job", ranks=1, rounds=2)
        self.password_file = self.write("password", PASSWORD + "\r\n")
        self.login = ["--etcd-user", "purlin", "--etcd-password-file", self.password_file]

    def call_etcd(self, method, token=None, **request):
        headers = {"Authorization": token} if token else {}
        status, body, _ = fetch(f"http://{self.etcd.addresses}/v3/{method}", headers, json.dumps(request).encode())
        self.assertEqual(status, 200, body)
        return json.loads(body)

    def as_root(self, method, **request):
        return self.call_etcd(
            method, self.call_etcd("auth/authenticate", name="root", password="r")["token"], **request
        )

    def ask_for_users(self):
        """purlin's user may do nothing but read and write its prefix."""
        for name, password in (("root", "r"), ("purlin", PASSWORD)):
            self.call_etcd("auth/user/add", name=name, password=password)
            self.call_etcd("auth/role/add", name=name)
            self.call_etcd("auth/user/grant", user=name, role=name)
        first, end = (base64.b64encode(key).decode() for key in (b"purlin/", b"purlin0"))
        self.call_etcd("auth/role/grant", name="purlin", perm={"permType": "READWRITE", "key": first, "range_end": end})
        self.call_etcd("auth/enable")

    def stop_etcd(self):
        self.etcd.members[0].stop(signal.SIGTERM)
        self.etcd.members[0].log.unlink()

    def test_a_token_from_beyond_a_restored_etcds_log_is_given_up(self):
        self.start_etcd(1, "--bcrypt-cost", 4)
        self.ask_for_users()
        server = self.join("w1", *self.login)
        self.push(self.job, "kept")
        data, copy = self.folder / "etcd" / "e0", self.folder / "etcd-copy"
        self.stop_etcd()
        shutil.copytree(data, copy)
        self.etcd.start()
        # Each login lengthens the log, and setting a password ends the user's tokens.
        for _ in range(50):
            self.call_etcd("auth/authenticate", name="root", password="r")
        self.as_root("auth/user/changepw", name="purlin", password=PASSWORD)
        eventually(lambda: server.get("/api/v1/jobs")[0] == 200, "a later token")

        self.stop_etcd()
        shutil.rmtree(data)
        copy.rename(data)
        self.etcd.start()
        eventually(lambda: b'"kept"' in server.get("/api/v1/jobs")[1], "a token of the restored etcd")

    def test_tokens_are_renewed_and_the_password_can_change(self):
        self.start_etcd(1, "--bcrypt-cost", 4)
        server = self.join("w1", *self.login)
        self.push(self.job, "before")
        self.ask_for_users()
        self.push(self.job, "after")

        # etcd forgets its tokens at a restart.
        self.stop_etcd()
        self.etcd.start()
        self.push(self.job, "restarted")

        self.as_root("auth/user/changepw", name="purlin", password="another")
        self.assert_refused(["jobs"], "refuses user 'purlin' or the password")
        self.assertEqual(server.get("/api/v1/jobs")[0], 503)
        self.password_file.write_text("another")
        self.push(self.job, "changed")
        self.await_workers(server)
        self.purlin("backup", "copy")
        for text in (server.output(), Path(f"/proc/{server.process.pid}/cmdline").read_text()):
            self.assertNotIn("pass:word", text)
            self.assertNotIn("another", text)

    def test_an_idle_server_learns_that_the_space_alarm_has_ended(self):
        """Newer releases of etcd tell their status only to root, and a gateway writes nothing by itself."""
        self.start_etcd(1, "--bcrypt-cost", 4)
        self.ask_for_users()
        server = self.join("g", "--role", "gateway", *self.login)
        member = self.as_root("maintenance/status")["header"]["member_id"]
        for action, full in (("ACTIVATE", 1), ("DEACTIVATE", 0)):
            self.as_root("maintenance/alarm", action=action, memberID=member, alarm="NOSPACE")
            if full:
                self.assert_refused(["token", "create"], "space exceeded")
            sample = f'purlin_storage_full{{storage="etcd"}} {full}'.encode()
            eventually(lambda sample=sample: sample in server.get("/metrics")[1], sample)

    def test_signed_tokens_expire_and_go_stale(self):
        _, certificate, pkcs8 = self.certificates()
        # Early releases of etcd 3.4 read only the older form of a key.
        key = self.folder / "signing.key"
        subprocess.run([program(self, "openssl"), "ec", "-in", pkcs8, "-out", key], check=True, capture_output=True)
        signing = f"jwt,pub-key={certificate},priv-key={key},sign-method=ES256,ttl=2s"
        self.start_etcd(1, "--bcrypt-cost", 4, "--auth-token", signing)
        self.ask_for_users()
        self.server = Server(self.folder / "w1", *self.store, token_file=self.token_file)
        self.server.env = {"PURLIN_ETCD_USER": "purlin", "PURLIN_ETCD_PASSWORD": PASSWORD}
        self.own(self.server)

        def logins():
            lines = fetch(f"http://{self.etcd.addresses}/metrics")[1].decode().splitlines()
            start = 'grpc_server_started_total{grpc_method="Authenticate"'
            return next(int(line.split()[-1]) for line in lines if line.startswith(start))

        before = logins()
        eventually(lambda: self.push(self.job, "a") and logins() >= before + 2, "two tokens to expire")
        self.as_root("auth/role/add", name="any-change")
        self.purlin("token", "create")
        self.await_workers(self.server)

    def test_what_is_wrong_with_the_user_is_said_at_the_start(self):
        self.start_etcd(1, "--bcrypt-cost", 4)
        self.ask_for_users()
        serve = ["serve", "--data-dir", "data", "--admin-token-file", self.token_file, *self.store]
        serve += ["--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"]
        wrong = self.write("wrong", "not-this-one")
        for flags, words in (
            ([], "give --etcd-user"),
            (self.login[:2], "go together"),
            (["--etcd-user", "purlin:not-this-one"], "user alone"),
            ([*self.login[:3], wrong], "refuses user 'purlin' or the password"),
            ([*self.login[:3], self.write("two", "not-this-one\nb\n")], "on one line"),
            ([*self.login, "--etcd-prefix", "other/"], "read and write the prefix other/"),
        ):
            message = self.purlin(*serve, *flags, status=2).stderr
            self.assertIn(words, message)
            self.assertNotIn("not-this-one", message)


if __name__ == "__main__":
    unittest.main()
