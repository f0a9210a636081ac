"""The agent, on generated Slurm, pod and plain folders, against a real server."""

import os
import shutil
import signal
import unittest

from agents import AgentTest
from job_files import SOLVER, write_job, write_rank
from pytorch_files import Trace
from servers import Server, eventually

JOB = "solver-41.0@test"


class SlurmFolders(AgentTest):
    def setUp(self):
        super().setUp()
        self.serve()

    def test_ranks_merge_as_they_do_locally_and_their_files_go(self):
        for rank in range(4):
            self.task(rank)
        self.once()
        job = self.await_job(JOB, ranks=4)
        self.assertEqual(job["Expected_Ranks"], 4)
        self.assert_stored_as_local("local", JOB)
        self.assertEqual(self.captures(), [])
        self.assertEqual(self.entries(), [])
        self.assertEqual(self.status().tables["agent"][0]["Delivered"], 4)

    def test_steps_array_tasks_and_requeues_are_jobs_of_their_own(self):
        self.task(0, size=1)
        self.task(0, size=1, SLURM_STEP_ID=1)
        self.task(0, size=1, SLURM_RESTART_COUNT=2)
        self.task(0, size=1, SLURM_JOB_ID=57, SLURM_ARRAY_JOB_ID=50, SLURM_ARRAY_TASK_ID=7)
        self.once()
        for name in (JOB, "solver-41.1@test", "solver-41.0.r2@test", "solver-50_7.0@test"):
            self.await_job(name, ranks=1)
        self.assertEqual(self.names("series=default/solver.1"), ["solver-41.1@test"])
        self.assertEqual(len(self.names("series=default/solver")), 3)

    def test_labels_and_teams(self):
        own = "case=big, user=somebody-else,no-value"
        self.task(0, size=1, SLURM_JOB_ACCOUNT="cli123", PURLIN_LABELS=own, ROCM_VERSION="7.1.0")
        rules = ["--team-rule", "wrong:account=cli*,group=no-such-group", "--team-rule", "climate:account=cli*"]
        self.once(*rules, "--label", "site=north", env=self.new_token("agent"))
        self.await_job(JOB, ranks=1, team="climate")
        self.assertEqual(self.names(), [])
        labels = ["case=big", f"user={self.user}", "partition=gpu", "gpu=AMD Instinct MI300X", "rocm=7.1.0"]
        for label in [*labels, "site=north", "series=climate/solver"]:
            self.assertEqual(self.names(label, team="climate"), [JOB], label)
        self.assertIn("no-value", str(self.report("analyze", f"job:{JOB}", "--team", "climate").warnings))

    def test_a_task_with_several_processes_gives_several_ranks(self):
        for rank in range(2):
            folder = self.task(rank, size=2, done=False)
            write_rank(folder / f"node1/{900 + rank}", SOLVER, seed=f"second {rank}")
            (folder / ".purlin-done").touch()
        self.once()
        self.assertEqual(self.await_job(JOB, ranks=4)["Expected_Ranks"], 4)

    def test_a_trace_that_grew_after_delivery_is_refused_in_the_agents_terms(self):
        self.task(0, size=1)
        self.once()
        write_rank(self.task(0, size=1, data=False) / "node1/500", SOLVER, rounds=30)
        self.once()
        [row] = [row for row in self.status().tables["captures"] if row["State"] == "dropped"]
        self.assertIn("another trace of that name", row["Reason"])
        self.assertNotIn("--", row["Reason"])

    def test_a_folder_that_only_looks_like_a_rank_gives_none(self):
        for rank in range(2):
            folder = self.task(rank, size=2, done=False, data=False)
            for process in range(2):
                write_rank(folder / f"lora_rank16/node{process}/{900 + process}", SOLVER, seed=f"{rank} {process}")
            (folder / ".purlin-done").touch()
        self.once()
        self.await_job(JOB, ranks=4)

    def test_status_explains_a_job_without_data(self):
        self.task(0, SLURM_JOB_ID=1, data=False, PURLIN_SKIPPED="it is not in the sample")
        self.task(0, SLURM_JOB_ID=2, data=False)
        running = self.task(0, SLURM_JOB_ID=3, done=False, SLURM_TASK_PID=os.getpid())
        self.task(9, SLURM_JOB_ID=4)
        broken = self.task(0, SLURM_JOB_ID=5, data=False)
        (broken / "7_kernel_trace.csv").write_text("nonsense\n")
        next(self.task(0, SLURM_JOB_ID=6).rglob("*_kernel_trace.csv")).unlink()
        self.once("--abandon-after", "0")
        for part, state, words in (
            ("solver-1.", "no data", "not in the sample"),
            ("solver-2.", "no data", "wrote nothing"),
            ("solver-3.", "waiting", "running"),
            ("slurm-4.", "dropped", "no rank 9 among 4"),
            ("solver-5.", "dropped", "7_kernel_trace.csv"),
            ("solver-6.", "no data", "no kernel ran"),
        ):
            [row] = self.status(part).tables["captures"]
            self.assertEqual(row["State"], state)
            self.assertIn(words, row["Reason"])
        self.assertIn("task prolog", self.purlin("agent", "status", "nothing", "--spool", "spool").stdout)
        self.assertTrue(broken.exists())
        self.once("--keep-dropped", "0")
        self.assertEqual(self.captures(), [running])
        self.assertEqual(self.status().tables["dropped"], [{"Cause": "unreadable", "Captures": 2}])

    def test_a_rank_without_its_epilog_is_read_in_the_end(self):
        self.task(0, size=1, done=False)
        self.once()
        self.assertEqual(self.states(), ["waiting"])
        self.once("--abandon-after", "0")
        self.await_job(JOB, ranks=1)

    def test_a_reader_over_its_memory_costs_only_its_capture(self):
        self.task(0, size=1)
        agent = self.start_agent("--memory-mb", "1")
        agent.await_true(lambda: self.states() == ["dropped"], "the third attempt")
        self.assertIn("--memory-mb", self.status().tables["captures"][0]["Reason"])
        self.assertEqual(agent.stop(signal.SIGTERM), 0)

    def test_nothing_outside_the_capture_folder_is_deleted_or_sent(self):
        self.once()
        outside = write_job(self.folder / "outside", ranks=1)
        watched = write_job(self.folder / "watched/mine", ranks=1)
        before = sorted([*outside.rglob("*"), *watched.rglob("*")])
        (self.task(0, size=1) / ".hidden-link").symlink_to(outside)
        (self.task(0, size=1, SLURM_JOB_ID=42) / "link").symlink_to(outside)
        (self.capture / "top-link").symlink_to(outside)
        self.once("--watch", "watched", "--keep-dropped", "0", "--capture-mb", "0", "--expected-ranks", "1")
        self.await_job("mine", ranks=1)
        self.await_job(JOB, ranks=1)
        self.assertEqual(self.names(), ["mine", JOB])
        self.assertEqual(sorted([*outside.rglob("*"), *watched.rglob("*")]), before)
        self.assertEqual([path.name for path in self.captures()], ["top-link"])
        self.assertIn("top-link", str(self.status().warnings))

    @unittest.skipUnless(os.geteuid() == 0, "only root can read as another user")
    def test_a_capture_is_read_with_its_owners_rights(self):
        self.folder.chmod(0o755)
        readable, private = (self.task(0, size=1, SLURM_JOB_ID=number) for number in (41, 42))
        for path in [readable, private, *readable.rglob("*"), *private.rglob("*")]:
            os.chown(path, 54321, 54321)
        trace = next(private.rglob("*_kernel_trace.csv"))
        os.chown(trace, 0, 0)
        trace.chmod(0o600)
        self.once()
        self.await_job(JOB, ranks=1)
        self.assertEqual(self.names("user=54321"), [JOB])
        self.assertIn("Permission denied", self.status("solver-42").tables["captures"][0]["Reason"])


class Failures(AgentTest):
    def serve_later(self, *flags):
        self.serve(*flags).stop(signal.SIGTERM)

    def test_the_spool_outlives_the_server_the_agent_and_the_files(self):
        self.serve_later()
        for rank in range(4):
            self.task(rank)
        agent = self.start_agent()
        agent.await_true(lambda: "cannot reach" in str(self.status().warnings), "a failed delivery")
        self.assertEqual(self.states(), ["spooled"] * 4)
        self.assertIn("another agent", self.once(status=2).stderr)
        agent.stop()
        shutil.rmtree(self.capture)
        agent.start()
        self.server.start()
        self.await_job(JOB, ranks=4)
        self.assert_stored_as_local("local", JOB)

    def test_sending_again_counts_nothing_twice(self):
        self.serve_later()
        for rank in range(4):
            self.task(rank)
        self.once(status=2)
        shutil.copytree(self.folder / "spool", self.folder / "earlier")
        self.server.start()
        self.once()
        self.await_job(JOB, ranks=4)
        shutil.copytree(self.folder / "earlier", self.folder / "spool", dirs_exist_ok=True)
        self.once()
        self.assertEqual(self.entries(), [])
        self.assertEqual(self.jobs()[JOB]["State"], "done")
        self.assert_stored_as_local("local", JOB)

    def test_damaged_entries_and_state_are_made_again(self):
        self.serve_later()
        for rank in range(4):
            self.task(rank)
        self.once(status=2)
        first, second, *_ = self.entries()
        first.write_bytes(first.read_bytes()[:-5])
        second.write_bytes(second.read_bytes()[:20] + b"damage" + second.read_bytes()[26:])
        self.write("spool/state", "damage")
        self.server.start()
        self.once()
        self.await_job(JOB, ranks=4)
        self.assert_stored_as_local("local", JOB)
        self.assertEqual(self.status().tables["dropped"], [])

    def test_it_fails_over_to_a_server_that_answers(self):
        gone = self.own(Server(self.folder / "gone"))
        gone.stop()
        self.serve()
        for rank in range(4):
            self.task(rank)
            self.once("--server", f"{gone.grpc},{self.server.grpc}")
        self.await_job(JOB, ranks=4)

    def test_a_wrong_token_loses_nothing_and_can_be_replaced(self):
        self.serve()
        self.write("token", "not-the-token")
        self.task(0, size=1)
        agent = self.start_agent("--token-file", self.folder / "token")
        agent.await_true(lambda: "token is not valid" in str(self.status().warnings), "the refusal")
        self.write("token", self.server.token)
        self.await_job(JOB, ranks=1)

    def test_late_ranks_make_a_new_revision(self):
        self.serve("--quiet-time", "1s")
        self.start_agent()
        for rank in range(3):
            self.task(rank)
        self.assertEqual(self.await_job(JOB, ranks=3)["Expected_Ranks"], 4)
        self.assertIn("3 of 4", str(self.report("analyze", f"job:{JOB}").warnings))
        self.task(3)
        self.await_job(JOB, ranks=4)
        self.assert_stored_as_local("local", JOB)

    def room_for_two(self):
        self.serve_later()
        self.task(0)
        self.once(status=2)
        for rank in range(1, 4):
            self.task(rank)
        return int(2.5 * self.entries()[0].stat().st_size)

    def test_a_full_spool_makes_captures_wait(self):
        limit = self.room_for_two()
        self.once("--spool-mb", limit / 1e6, status=2)
        self.assertEqual(self.states(), ["spooled", "spooled", "waiting", "waiting"])
        self.assertLessEqual(sum(path.stat().st_size for path in self.entries()), limit)
        self.server.start()
        self.once("--spool-mb", limit / 1e6)
        self.await_job(JOB, ranks=4)
        self.assert_stored_as_local("local", JOB)

    def test_what_fits_nowhere_is_dropped_and_counted(self):
        limit = self.room_for_two()
        self.once("--spool-mb", limit / 1e6, "--capture-mb", "0", status=2)
        self.assertEqual(self.captures(), [])
        self.server.start()
        self.once()
        self.task(0, SLURM_JOB_ID=42)
        self.once("--spool-mb", "0.001")
        self.assertEqual(self.states(), ["delivered"] * 2 + ["dropped"] * 3)
        causes = {row["Cause"]: row["Captures"] for row in self.status().tables["dropped"]}
        self.assertEqual(causes, {"no room": 2, "too large": 1})

    def test_wrong_folders_and_flags_are_refused(self):
        self.serve()
        self.write("mine/notes.tmp", "")
        os.utime(self.write("home/thesis/draft.txt", "text"), (0, 0))
        self.write("home/thesis/log.txt", "new")
        os.utime(self.write("code/project/.git/HEAD", "text"), (0, 0))
        self.write("newer/version", "purlin spool 2\n")
        for flags, words in (
            (["--watch", "w", "--spool", "mine"], "folder of its own"),
            (["--watch", "w", "--spool", "newer"], "purlin spool 2"),
            (["--capture-dir", "c", "--watch", "c/w", "--spool", "s"], "overlap"),
            (["--watch", "w", "--spool", "s", "--team-rule", "a:colour=red"], "TEAM:KEY=PATTERN"),
            (["--spool", "s"], "--watch"),
            (["--capture-dir", "mine", "--spool", "s"], "already holds notes.tmp"),
            (["--capture-dir", "home", "--spool", "s"], "already holds thesis"),
            (["--capture-dir", "code", "--spool", "s"], "already holds project"),
        ):
            self.assert_refused(["agent", "--once", *flags], words)
        self.assertTrue((self.folder / "mine/notes.tmp").exists())
        self.assertIn("misspelt: No such file", self.once("--watch", "misspelt").stderr)


class OtherFolders(AgentTest):
    def test_plain_folders_are_jobs_and_may_grow(self):
        self.serve("--quiet-time", "1s")
        write_job(self.folder / "watched/run 7", ranks=2)
        self.write("agent.yaml", "watch: [watched]\nspool: spool\nsettle: 1h\nonce: true\n")
        self.purlin("agent", "--config", "agent.yaml")
        self.assertEqual(self.states(), ["waiting"])
        self.start_agent("--watch", self.folder / "watched")
        self.await_job("run 7", ranks=2)
        write_job(self.folder / "later", ranks=[2])
        (self.folder / "later/rank_2").rename(self.folder / "watched/run 7/rank_2")
        self.await_job("run 7", ranks=3)
        self.assert_stored_as_local("watched/run 7", "run 7")
        eventually(lambda: self.states() == ["delivered"] * 2, "the agent's state")

    def test_each_run_in_a_folder_is_a_job_on_which_the_nodes_agree(self):
        self.serve("--quiet-time", "1s")
        # The second run has other processes and a further rank; in the third, the same traces have grown.
        for job, process, rounds, ranks in (("output", 500, 3, 2), ("output.r1", 900, 3, 3), ("output.r2", 900, 9, 3)):
            for folder in ("a", "b", "local"):
                shutil.rmtree(self.folder / folder, ignore_errors=True)
            for rank in range(ranks):
                for folder in ("local", "b/output" if rank else "a/output"):
                    write_rank(self.folder / f"{folder}/rank_{rank}/trace/node/{process + rank}", SOLVER, rounds=rounds, seed=f"{job} {rank}")
            for node in "ab":
                done = self.purlin("agent", "--once", "--watch", node, "--spool", f"spool_{node}", "--settle", "0")
                self.assertRegex(done.stderr, rf"delivered .* of job:{job}(:|\n)")
            self.await_job(job, ranks)
            self.assert_stored_as_local("local", job)
        self.once("--watch", "b")
        self.assertEqual(self.names("series=default/output"), ["output", "output.r1", "output.r2"])
        self.assertEqual(self.jobs()["output"]["Ranks"], 2)

    def test_pods(self):
        self.serve()
        for attempt in range(2):
            for rank in range(2):
                trace = Trace(rank, 2)
                trace.gemm(512, 512, 512, 100 + rank)
                folder = f"capture/pod-{attempt}-{rank}"
                self.write(f"{folder}/trace.json", trace.text())
                labels = 'app="llm"\nbatch.kubernetes.io/job-name="train"\ncontroller-uid="0a1b2c3d-4e5f"\n'
                self.write(f"{folder}/.purlin-pod-labels", labels)
                lines = [f"RANK={rank}", "WORLD_SIZE=2", "POD_NAMESPACE=ml", f"POD_NAME=train-{rank}"]
                lines += [f"NODE_NAME=gpu{rank}", f"PURLIN_ATTEMPT={attempt}", "PURLIN_IMAGE=trainer:3"]
                self.write(f"{folder}/.purlin-env", "\r\n".join(lines))
                self.write(f"{folder}/.purlin-done", "")
        self.once("--team-rule", "models:namespace=ml")
        names = ["train-0a1b2c3d.r1@ml", "train-0a1b2c3d@ml"]
        for name in names:
            self.await_job(name, ranks=2, team="models")
        for label in ("app=llm", "image=trainer:3", "series=models/train", "pod=train-0"):
            self.assertEqual(self.names(label, team="models"), names, label)
        ranks = self.report("ranks", f"job:{names[0]}", "--team", "models").tables["ranks"]
        self.assertEqual({row["Rank"]: row["Host"] for row in ranks}, {0: "gpu0", 1: "gpu1"})


if __name__ == "__main__":
    unittest.main()
