"""The embedded server: pushing, reading back, managing jobs, and surviving a kill."""

import json
import shutil
import signal
import socket
import subprocess
import threading
import unittest
from dataclasses import replace

from harness import BINARY, environment
from job_files import SOLVER, write_job
from servers import ServerTest, eventually, files_below, free_address


class CuttingProxy:
    """Passes the first `budget` bytes of one connection to a server, and then goes silent."""

    def __init__(self, target, budget):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.spent, self.sockets = threading.Event(), [self.listener]
        threading.Thread(target=self.serve, args=(target, budget), daemon=True).start()

    def serve(self, target, budget):
        client = self.listener.accept()[0]
        server = socket.create_connection(("127.0.0.1", int(target.split(":")[1])))
        self.sockets += [client, server]
        threading.Thread(target=self.copy, args=(server, client, 1 << 40), daemon=True).start()
        self.copy(client, server, budget)
        self.spent.set()

    @staticmethod
    def copy(source, sink, budget):
        try:
            while budget > 0 and (data := source.recv(min(budget, 65536))):
                sink.sendall(data)
                budget -= len(data)
        except OSError:
            pass

    def close(self):
        for each in self.sockets[1:]:
            try:
                each.shutdown(socket.SHUT_RDWR)
            except OSError:
                pass
        for each in self.sockets:
            each.close()


class ServiceTest(ServerTest):
    def setUp(self):
        super().setUp()
        self.serve()
        self.job = write_job(self.folder / "job", [replace(each, counters={"SQ_WAVES": 64}) for each in SOLVER])

    def jobs(self, *flags):
        return self.report("jobs", *flags).by("jobs", "Job")

    def stored_files(self):
        return [path for path in files_below(self.server.data / "jobs") if "-" in path.name]

    def push_until_cut(self, budget, *args):
        proxy = CuttingProxy(self.server.grpc, budget)
        settings = environment(**self.server.settings | {"PURLIN_SERVER": proxy.address})
        with subprocess.Popen([BINARY, "push", *args, "-q"], env=settings) as push:
            eventually(lambda: proxy.spent.is_set() or push.poll() is not None, "the cut")
            push.kill()
        proxy.close()

    def test_a_stored_job_reads_as_its_files_do_in_every_format(self):
        self.push(self.job, "a")
        self.assert_stored_as_local(self.job, "a", ("analyze", "report", "ranks"))
        for flags in ([], ["--output-format", "md"], ["--rank", 2, "-k", 0]):
            self.assertEqual(self.purlin("analyze", "job:a", *flags).stdout, self.purlin("analyze", self.job, *flags).stdout)
        status, body, _ = self.server.get("/api/v1/analyze", {"source": "job:a", "rank": 1})
        self.assertEqual(status, 200)
        self.assertEqual(body.decode(), self.purlin("analyze", self.job, "--rank", 1, "--output-format", "json").stdout)

    def test_local_and_stored_sources_mix(self):
        self.push(self.job, "a")
        changes = self.report("compare", "job:a", self.job).tables["changes"]
        self.assertEqual([round(row["Change(%)"], 9) for row in changes], [0] * len(SOLVER))

    def test_a_job_is_whole_after_a_kill(self):
        self.push(self.job, "a", "--label", "k=v")
        self.server.stop()
        self.server.start()
        self.assertEqual((self.jobs()["a"]["State"], self.jobs()["a"]["Labels"]), ("done", "k=v"))
        self.assert_stored_as_local(self.job, "a")

    def test_a_merge_that_was_owed_is_done_after_a_restart_and_results_can_be_lost(self):
        self.purlin("push", self.job, "--job", "a")
        self.server.stop()
        shutil.rmtree(self.server.data / "results")
        self.server.start()
        eventually(lambda: self.jobs()["a"]["State"] == "done", "the merge")
        self.assert_stored_as_local(self.job, "a")

    def test_a_push_that_is_cut_anywhere_can_be_repeated(self):
        states = set()
        for number, budget in enumerate(range(300, 24000, 1300)):
            self.push_until_cut(budget, self.job, "--job", f"j{number}")
            if number % 5 == 4:
                self.server.stop()
                self.server.start()
            states.add(self.jobs().get(f"j{number}", {"State": "absent"})["State"])
            self.push(self.job, f"j{number}")
            self.assert_stored_as_local(self.job, f"j{number}")
        self.assertLessEqual({"absent", "open"}, states)

    def test_a_replacement_that_is_cut_shows_in_health(self):
        self.push(self.job, "a")
        other = write_job(self.folder / "other", seed=1)
        for budget in range(300, 24000, 1300):
            self.push_until_cut(budget, other, "--job", "a", "--replace")
            if rows := self.report("jobs", "health").tables["replacements"]:
                break
        self.assertEqual([(row["Job"], row["State"]) for row in rows], [("a", "open")])
        self.assertEqual(self.report("jobs", "health", env=self.new_token("read", "other")).tables["replacements"], [])
        self.push(other, "a", "--replace")
        self.assertEqual(self.report("jobs", "health").tables["replacements"], [])

    def test_a_repeat_changes_nothing_and_other_data_is_refused(self):
        self.push(self.job, "a")
        before = self.jobs(), self.stored_files()
        self.assertIn("already", self.push(self.job, "a").stderr)
        other = write_job(self.folder / "other", seed=1)
        self.assert_refused(["push", other, "--job", "a"], "'a' exists", "--add", "--replace")
        self.assertEqual((self.jobs(), self.stored_files()), before)

        self.push(other, "a", "--replace")
        self.assert_stored_as_local(other, "a")
        eventually(lambda: not set(before[1]) & set(self.stored_files()), "the old files to go")

    def test_late_ranks_make_a_new_revision(self):
        for rank in (2, 3):
            shutil.move(self.job / f"rank_{rank}", self.folder)
        self.assertIn("2-3", self.push(self.job, "a", "--expected-ranks", 4).stderr)
        self.assertEqual([self.jobs()["a"][key] for key in ("Ranks", "Expected_Ranks", "Revision")], [2, 4, 1])
        for rank in (3, 2):
            self.push(self.folder / f"rank_{rank}", "a", "--add")
            shutil.move(self.folder / f"rank_{rank}", self.job)
        self.assertEqual([self.jobs()["a"][key] for key in ("Ranks", "Missing_Ranks", "Revision")], [4, 0, 3])
        self.assert_stored_as_local(self.job, "a")
        self.assertIn("already", self.push(self.job, "a", "--add").stderr)

    def test_jobs_are_listed_shown_and_removed(self):
        self.push(self.job, "old", "--time", "2025-01-02T03:04:05+01:00", "--label", "series=x")
        self.push(self.job, "../new <b>é")
        self.assertEqual(list(self.jobs()), ["../new <b>é", "old"])
        self.assertEqual(self.jobs()["old"]["Time"], "2025-01-02T02:04:05Z")
        self.assertEqual(list(self.jobs("--label", "series=x")), ["old"])
        self.assertEqual(list(self.jobs("--since", "1d")), ["../new <b>é"])
        self.assertEqual(list(self.jobs("--limit", 1, "--offset", 1)), ["old"])
        hosts = [row["Host"] for row in self.report("jobs", "show", "old").tables["job_ranks"]]
        self.assertEqual(hosts, ["node0", "node0", "node1", "node1"])
        self.purlin("jobs", "remove", "old", "../new <b>é")
        self.assert_refused(["analyze", "job:old"], "no job named 'old'")
        eventually(lambda: not self.stored_files(), "the files to go")

    def test_weights_of_a_bundle_scale_totals_and_not_counts(self):
        self.push(self.job, "a")
        self.push(self.job, "b")
        self.purlin("bundle", "create", "mix", "a=2.5", "b")
        one, mix = (self.report("analyze", source).tables["0.1"][0] for source in ("job:a", "bundle:mix"))
        self.assertEqual((mix["Count"], mix["Sum(ns)"]), (2 * one["Count"], 3.5 * one["Sum(ns)"]))
        self.assert_refused(["bundle", "create", "mix", "a"], "--replace")
        self.assert_refused(["bundle", "add", "mix", "c"], "no job named 'c'")
        self.purlin("bundle", "remove", "mix", "a")
        self.assertEqual([row["Job"] for row in self.report("bundle", "show", "mix").tables["members"]], ["b"])

    def test_weights_are_bounded_and_stay_unless_stated(self):
        def weights():
            return [row["Weight"] for row in self.report("bundle", "show", "mix").tables["members"]]

        for name in "ab":
            write_job(self.folder / f"apps/{name}", ranks=1)
            self.purlin("push", "-D", "apps", "--bundle", "mix", "--add", "--wait")
            self.purlin("bundle", "add", "mix", "mix/a=30" if name == "a" else "mix/a")
        self.purlin("push", "-D", "apps", "--bundle", "mix", "--replace")
        self.assertEqual(weights(), [30, 1])
        for weight in ("1e308", "1e-308", "0"):
            self.assert_refused(["bundle", "add", "mix", f"mix/a={weight}"], "weight of 'mix/a'")
        self.purlin("bundle", "add", "mix", "mix/a=1")
        self.assertEqual(weights(), [1, 1])

    def test_a_folder_of_jobs_becomes_a_bundle(self):
        for seed in (1, 2):
            write_job(self.folder / f"apps/app{seed}", seed=seed)
        self.purlin("push", "-D", "apps", "--bundle", "apps", "--wait")
        self.assertEqual(set(self.jobs()), {"apps/app1", "apps/app2"})
        self.assertEqual(self.purlin("analyze", "bundle:apps").stdout, self.purlin("analyze", "-D", "apps").stdout)

    def test_mistakes_are_named(self):
        (self.folder / "empty").mkdir()
        self.write("notes.csv", "a,b\n1,2\n")
        self.assert_refused(["push", "empty", "--job", "a"], "empty")
        self.assert_refused(["push", "notes.csv", "--job", "a"], "notes.csv")
        self.assert_refused(["push", self.job], "--job")
        self.assert_refused(["push", self.job, "--job", "a", "--time", "noon"], "noon")
        self.assert_refused(["push", self.job, "--job", "a\x1b[2J"], "control character")
        nobody = free_address()
        self.assert_refused(["push", self.job, "--job", "a", "--server", nobody], "cannot reach", nobody)
        self.assert_refused(["serve", "--data-dir", self.server.data, "--grpc", nobody], "in use")
        self.assert_refused(["serve", "--data-dir", "d", "--grpc", self.server.grpc], "cannot listen")
        self.assertEqual(self.jobs(), {})

    def test_routes_refuse_paths_and_unknown_parameters(self):
        self.push(self.job, "a")
        for parameters, status, word in (
            ({"source": str(self.job)}, 400, "reads only"),
            ({"path": str(self.job)}, 400, "reads only"),
            ({"source": "job:a", "output-name": "x"}, 400, "command line"),
            ({"source": "job:a", "colour": "1"}, 400, "colour"),
            ({"source": "job:b"}, 404, "no job named"),
        ):
            answer = self.server.get("/api/v1/analyze", parameters)
            self.assertEqual(answer[0], status, parameters)
            self.assertIn(word, json.loads(answer[1])["error"])
        self.assertEqual(self.server.get("/api/v1/serve")[0], 404)
        self.assertEqual(self.server.get("/api/v1/jobs", {"search": "x" * 70000})[0], 431)
        table = self.server.get("/api/v1/jobs", data=b"output-format=csv&table=jobs")[1]
        self.assertTrue(table.startswith(b"Job,"), table)

    def test_switches_of_routes_can_be_off(self):
        self.push(self.job, "a")
        for form, status, accepted in (("", 200, True), ("&accepted=0", 200, False), ("&accepted=no", 400, False), ("&bogus=1", 400, False)):
            self.assertEqual(self.server.get("/api/v1/accept", data=f"job=a{form}".encode())[0], status, form)
            self.assertEqual(self.jobs()["a"]["Accepted"], accepted, form)
        self.assertEqual([self.server.get("/api/v1/jobs", {"attachment": each})[0] for each in ("false", "1", "no")], [200, 404, 400])

    def test_it_drains_on_sigterm_and_reads_a_config_file(self):
        self.assertEqual(self.server.stop(signal.SIGTERM), 0)
        self.serve("--config", self.write("server.yaml", "path_prefix: /purlin/\r\ninsecure: no\r\n"), name="next")
        self.assertEqual(self.server.get("/purlin/api/v1/jobs")[0], 200)
        self.assert_refused(["serve", "--config", self.write("bad.yaml", "data-dir: d\rprot: 1")], "bad.yaml, line 2", "prot")

    def test_retention_spares_bundles_and_orphans_are_cleaned_up(self):
        self.push(self.job, "loose")
        self.push(self.job, "kept")
        self.purlin("bundle", "create", "b", "kept")
        self.server.stop()
        orphan = self.write(f"data/jobs/ab/{'ab' * 16}/1-{'0' * 32}.shard", "left by a crash")
        self.serve("--retain", "1s", "--clean-up-every", "1s")
        eventually(lambda: list(self.jobs()) == ["kept"] and not orphan.exists(), "the clean-up")
        self.assert_stored_as_local(self.job, "kept")

    def test_a_restored_backup_serves_every_job(self):
        self.push(self.job, "a", "--team", "physics")
        reader = self.new_token("read", "physics")
        self.purlin("backup", "saved")
        self.assert_refused(["backup", "saved"], "not empty")
        self.push(self.job, "later")
        self.server.stop()
        self.assert_refused(["restore", "saved", "--data-dir", "data"], "holds data already")
        self.assertIn("1 job", self.purlin("restore", "saved", "--data-dir", "restored").stderr)
        self.serve(name="restored")
        self.assert_stored_as_local(self.job, "a", env=reader)


if __name__ == "__main__":
    unittest.main()
