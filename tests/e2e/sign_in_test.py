"""Users whom a proxy has signed in: their teams and roles, and whose word is believed."""

import base64
import json
import unittest

from job_files import write_job
from nginx import SECRET, nginx_command, server_flags
from servers import Process, ServerTest, fetch, free_address

PAGE = {"Purlin-Page": "1", "Sec-Fetch-Site": "same-origin"}
ADMIN = {"X-Forwarded-User": "ops", "X-Forwarded-Groups": "hpc admins"}


class SignInTest(ServerTest):
    def ask(self, url, route, headers, data=None):
        """The status, and the rows of the first table or else the text."""
        status, body, _ = fetch(f"{url}/api/v1/{route}", headers, data, self.server.authority)
        return status, json.loads(body)["tables"][0]["rows"] if b'"tables"' in body else body.decode()

    def who(self, headers, url=None, team=""):
        status, rows = self.ask(url or self.server.url, f"whoami?team={team}", headers)
        return (rows[0]["User"], rows[0]["Team"], rows[0]["Role"]) if status == 200 else status


class NginxTest(SignInTest):
    def setUp(self):
        super().setUp()
        self.serve_with_tls(*server_flags(self.folder))
        address = free_address()
        command = nginx_command(self.folder / "nginx", address, self.server.http, self.server.authority)
        proxy = self.own(Process(command or self.skipTest("nginx is not installed"), self.folder / "nginx.log"))
        self.url = f"http://{address}"
        proxy.await_true(lambda: fetch(self.url)[0], "nginx")

    def test_groups_give_teams_and_roles(self):
        job = write_job(self.folder / "job", ranks=1, rounds=2)
        for team in ("climate", "ocean", "physics"):
            self.push(job, f"of-{team}", "--team", team)
        ada, bob, eve, ops = ({"Cookie": f"session={user}"} for user in ("ada", "bob", "eve", "ops"))
        self.assertEqual(self.who(ada, self.url), ("ada", "climate", "write"))
        self.assertEqual(self.who(ada, self.url, "ocean"), ("ada", "ocean", "read"))
        self.assertEqual(self.who(ops, self.url, "physics"), ("ops", "physics", "admin"))
        for user, route, jobs in ((ada, "jobs", 1), (ada, "jobs?team=ocean", 1), (ops, "jobs", 3)):
            self.assertEqual(len(self.ask(self.url, route, user)[1]), jobs)
        self.assertEqual(self.ask(self.url, "analyze?source=job:of-climate", bob)[0], 200)
        self.assertEqual(self.ask(self.url, "analyze?source=job:of-ocean", bob)[0], 404)
        for user, route, data, words in (
            (ada, "jobs?team=physics", None, "user ada is not in team physics"),
            (eve, "jobs", None, "no group of user eve"),
            (bob, "accept", b"job=of-climate", "needs the role write"),
            (ada, "accept", b"job=of-ocean&team=ocean", "yours in team ocean is read"),
        ):
            status, text = self.ask(self.url, route, user | PAGE, data)
            self.assertEqual(status, 403)
            self.assertIn(words, text)

    def test_a_client_cannot_name_itself(self):
        self.assertEqual(fetch(self.url + "/", ADMIN)[1], b"the identity provider")
        self.assertEqual(self.who(ADMIN | PAGE, self.url), 401)
        self.assertEqual(self.who(ADMIN | {"Cookie": "session=bob"}, self.url), ("bob", "climate", "read"))
        for secret in ({}, {"Purlin-Proxy-Secret": ""}, {"Purlin-Proxy-Secret": SECRET[:-1]}):
            self.assertEqual(self.who(ADMIN | secret), 401)
            self.assertEqual(
                fetch(self.server.url + "/metrics", ADMIN | secret, authority=self.server.authority)[0], 401
            )
        self.assertNotIn(SECRET, self.server.output() + self.server.get("/", token="")[1].decode())

    def test_a_change_must_come_from_the_page(self):
        self.push(write_job(self.folder / "job", ranks=1, rounds=2), "a", "--team", "climate")
        ada = {"Cookie": "session=ada"}

        def accepted():
            return self.server.rows("jobs", "jobs")[0]["Accepted"]

        for headers in ({}, {"Sec-Fetch-Site": "same-origin"}, PAGE | {"Sec-Fetch-Site": "same-site"}):
            status, text = self.ask(self.url, "accept", ada | headers, b"job=a")
            self.assertEqual(status, 403)
            self.assertIn("forged", text)
        self.assertNotEqual(self.ask(self.url, "accept?job=a", ada)[0], 200)
        self.assertFalse(accepted())
        self.assertEqual(self.ask(self.url, "accept", ada | PAGE, b"job=a")[0], 200)
        self.assertTrue(accepted())


class HeadersTest(SignInTest):
    def test_the_ways_of_oauth2_proxy_itself(self):
        self.serve(*server_flags(self.folder))

        def basic(password):
            return {"Authorization": "Basic " + base64.b64encode(f"urn:ops:{password}".encode()).decode()}

        self.assertEqual(self.who(ADMIN | basic(SECRET)), ("ops", "default", "admin"))
        self.assertEqual([self.who(ADMIN | basic(wrong)) for wrong in ("", SECRET[1:], "x" + SECRET)], [401] * 3)
        proven = ADMIN | {"Purlin-Proxy-Secret": SECRET}
        self.assertEqual(self.who(proven | {"Authorization": "Bearer eyJh.b.c"}), ("ops", "default", "admin"))
        token = self.new_token("read", "ocean")["PURLIN_TOKEN"]
        self.assertEqual(self.who(proven | {"Authorization": f"Bearer {token}"}), (None, "ocean", "read"))
        self.assertEqual(self.who({"Purlin-Proxy-Secret": SECRET}), 401)
        self.assertEqual(self.who(proven | {"X-Forwarded-Groups": "hpc-../x,hpc-,HPC admins"}), 403)

    def test_without_a_secret_no_header_is_believed(self):
        self.serve()
        self.assertEqual(self.who(ADMIN | {"Purlin-Proxy-Secret": ""}), 401)

    def test_other_headers_and_ldap_names_from_a_file(self):
        settings = {
            "proxy-secret-file": server_flags(self.folder)[1],
            "proxy-user-header": "Remote-User",
            "proxy-groups-header": "isMemberOf",
            "proxy-groups-separator": ";",
            "proxy-group": ["cn=*,ou=gpu=*:write", "*=public:read"],
        }
        self.serve("--config", self.write("server.yaml", json.dumps(settings)))
        user = {"Purlin-Proxy-Secret": SECRET, "remote-user": "ada@example.org"}
        self.assertEqual(self.who(user | ADMIN)[1:], ("public", "read"))
        self.assertEqual(self.who(user | {"isMemberOf": "cn=a,ou=cpu; cn=b,ou=gpu"})[1:], ("b", "write"))

    def test_wrong_settings_are_refused(self):
        serve = ["serve", "--data-dir", "data", "--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"]
        good = server_flags(self.folder)
        for flags, words in (
            (good[:2], "go together"),
            (good[2:], "go together"),
            ([good[0], self.write("short", "secret"), good[2]], "could be guessed"),
            ([*good, "--proxy-group=a=b"], "GROUP=TEAM:read"),
            ([*good, "--proxy-group=a=b:admin"], "GROUP=admin"),
            ([*good, "--proxy-group=a=*:read"], "one *"),
            ([*good, "--proxy-group=a=b c:read"], "team name"),
            ([*good, "--proxy-group=cn=a,ou=b=c:read"], "separator"),
            ([*good, "--proxy-sign-out=javascript:void(0)"], "https://"),
        ):
            self.assert_refused([*serve, *flags], words)


if __name__ == "__main__":
    unittest.main()
