"""The agent records running jobs, by policy and on request. A stand-in takes the place of PyTorch."""

import os
import re
import signal
import socket
import subprocess
import time
import unittest
from pathlib import Path

from cluster import ClusterTest
from servers import eventually
from stand_in_torch import poll_message
from torch_jobs import STAND_IN, Node, RecordingTest, recordings

needs_root = unittest.skipUnless(os.geteuid() == 0, "only root can be several users")
NOBODY = 65534


class OneServer(RecordingTest):
    def setUp(self):
        super().setUp()
        self.serve()
        self.agent_token = self.new_token("agent")
        self.node = Node(self, "node1")


class Policy(OneServer):
    def test_a_long_job_becomes_a_series_that_shows_a_slowdown(self):
        self.node.start_agent("--record-every", "100ms", "--record-steps", "3")
        self.start_rank(self.node, STEP=0.03, SLURM_GPUS_ON_NODE=8, SLURM_STEP_NUM_NODES=1)
        self.await_captures(8)
        self.write("new step", "0.06").rename(self.folder / "step")
        jobs = self.await_captures(len(self.jobs()) + 5)
        self.assert_ends_normally()
        self.assertTrue(all(re.fullmatch(r"train-41\.0\.\d{8}T\d{6}", name) for name in jobs), jobs)
        (found,) = self.report("regressions").tables["regressions"]
        self.assertEqual(found["Series"], "default/train")
        self.assertAlmostEqual(found["Change(%)"], 100, delta=5)

    def test_a_request_that_comes_too_early_is_made_again(self):
        self.node.start_agent()
        self.start_rank(self.node, EPOCH=time.time() + 3, OPTIMISERS=2)
        (name,) = self.await_captures(1)
        (step,) = self.report("diagnose", f"job:{name}").tables["step"]
        self.assertEqual((step["Steps"], round(step["Step(ms)"])), (5, 50))

    def test_a_program_without_an_optimiser_gets_one_window_on_all_ranks(self):
        self.node.start_agent("--record-patience", "0", "--record-window", "500ms")
        for rank in range(2):
            self.start_rank(self.node, rank, 2, OPTIMISERS=0)
        (job,) = self.await_captures(1).values()
        first, second = recordings(self.log)
        self.assertEqual((job["Ranks"], first["start"]), (2, second["start"]))

    def test_the_budget_ends_the_series_and_outlasts_the_agent(self):
        flags = ["--record-every", "100ms", "--record-budget", "1s"]
        self.node.start_agent(*flags)
        self.start_rank(self.node, PURLIN_DELAY_SECONDS=0)
        spent = self.node.await_state("budget")
        self.node.agent.stop(signal.SIGTERM)
        self.node.start_agent(*flags)
        time.sleep(1)
        self.assertEqual(self.node.await_state("used up")["Captures"], spent["Captures"])
        self.assertIn(spent["Captures"], (1, 2))

    def test_which_jobs_are_left_alone(self):
        self.node.start_agent("--record-percent", "0")
        for job, variables in enumerate(
            ({}, {"PURLIN_RECORD": "request"}, {"PURLIN_PROFILE": "off"}, {"PYTHONPATH": ""})
        ):
            self.start_rank(self.node, job=job + 1, **variables)
        for words in ("--record-percent", "only on request", "PURLIN_PROFILE", "exit guard"):
            self.node.await_state(words)
        self.assertFalse(self.log.exists())

    def test_a_sample_of_ranks_makes_a_complete_job(self):
        self.node.start_agent("--record-ranks", "2")
        for rank in range(4):
            self.start_rank(self.node, rank, 4)
        (job,) = self.await_captures(1).values()
        self.assertEqual((job["Ranks"], job["Expected_Ranks"]), (2, 4))
        self.assertEqual({entry["rank"] for entry in recordings(self.log)}, {0, 2})


class Requests(OneServer):
    def test_only_the_jobs_team_can_ask(self):
        self.node.start_agent("--team-rule", "climate:account=cli*")
        self.start_rank(self.node, PURLIN_RECORD="request", SLURM_JOB_ACCOUNT="cli7")
        self.node.await_state("only on request")
        own = self.new_token("write", "climate")
        refused = self.purlin("capture", 41, env=self.new_token("read", "climate"), status=2)
        self.assertIn("role write", refused.stderr)
        self.assertIn(
            "no agent knows", self.purlin("capture", 41, env=self.new_token("write", "physics"), status=2).stderr
        )
        self.assertFalse(self.log.exists())

        report = self.report("capture", 41, "--steps", 8, "--wait", env=own)
        self.assertEqual((report.tables["step"][0]["Steps"], report.tables["findings"][0]["Cause"]), (8, "input"))
        self.assertIn("is being recorded", self.purlin("capture", "41.0", env=own).stderr)
        self.await_captures(2, team="climate")

    def test_it_says_why_a_job_is_not_recorded(self):
        self.node.start_agent("--record-free-mb", "1e12")
        self.start_rank(self.node)
        self.node.await_state("--record-free-mb")
        self.assert_refused(["capture", 41, "--wait"], "train-41.0 was not recorded", "--record-free-mb")
        self.assert_refused(["capture", 41, "--steps", 0], "--steps")
        self.assert_refused(["capture"], "one job")

    def test_a_job_that_does_nothing_is_not_waited_for(self):
        self.node.start_agent("--record-patience", "0")
        self.start_rank(self.node, PURLIN_RECORD="request", EPOCH=time.time() + 3600)
        self.node.await_state("only on request")
        self.assert_refused(["capture", 41, "--wait"], "ran no operator")


class SeveralNodes(RecordingTest, ClusterTest):
    def test_ranks_that_poll_apart_record_the_same_steps_through_any_server(self):
        self.start_etcd()
        servers = [self.join(name) for name in "ab"]
        self.await_workers(*servers)
        for number, server in enumerate(reversed(servers)):
            node = Node(self, f"node{number}").start_agent(server=server)
            for rank in (2 * number, 2 * number + 1):
                self.start_rank(node, rank, 4, PURLIN_RECORD="request", STAGGER=rank / 4, POLL=1, OPTIMISERS=2)
            eventually(
                lambda node=node: [row["Processes"] for row in node.status().tables["running"]] == [2], "the ranks"
            )
        self.assertEqual(self.report("capture", 41, "--steps", 3, "--wait").tables["step"][0]["Steps"], 3)
        self.assert_ends_normally()
        recorded = recordings(self.log)
        self.assertEqual(sorted(entry["rank"] for entry in recorded), [0, 1, 2, 3])
        self.assertEqual(len({tuple(entry["steps"]) for entry in recorded}), 1, recorded)
        self.assertEqual([job["Ranks"] for job in self.jobs().values()], [4])


class NoHarm(OneServer):
    def test_a_job_that_ends_in_mid_capture(self):
        self.node.start_agent("--record-steps", "100")
        self.start_rank(self.node, STEP=0.3)
        self.await_recording(self.node)
        self.assert_ends_normally()
        self.node.await_state("ended")

    def test_a_job_that_has_begun_to_exit_is_asked_nothing_even_if_no_guard_is_required(self):
        self.node.start_agent("--record-unguarded", "--record-after", "1h")
        self.start_rank(self.node)
        self.node.await_state("next capture")
        mark = eventually(lambda: list(self.node.sockets().glob("guard_*")), "the guard")[0]
        time.sleep(2)
        mark.unlink()
        self.assertIn("--timeout", self.purlin("capture", 41, "--wait", "--timeout", "3s", status=2).stderr)
        self.assertFalse(self.log.exists())

    def test_the_stand_in_does_crash_without_the_guard(self):
        self.node.start_agent("--record-unguarded")
        rank = self.start_rank(self.node, STEP=1, PYTHONPATH="")
        self.await_recording(self.node)
        (self.folder / "stop").touch()
        self.assertEqual(rank.process.wait(90), -signal.SIGABRT)

    def test_a_job_that_knows_the_folder_by_another_name_gets_no_reply(self):
        self.node.start_agent()
        link = self.node.capture.parent / "link"
        link.symlink_to(self.node.sockets())
        self.start_rank(self.node, sockets=link)
        eventually(lambda: any("a reply would crash it" in each for each in self.node.status().warnings), "a warning")
        self.assert_ends_normally()

    def test_a_pod_knows_its_folder_by_the_capture_folders_name(self):
        if subprocess.run(["unshare", "-m", "true"], capture_output=True, check=False).returncode:
            self.skipTest("a pod's view needs a mount namespace")
        self.node.start_agent()
        pod = self.node.capture / ".torch-5c1d0a7e-0000-4000-8000-000000000001"
        pod.mkdir()
        eventually((pod / "dynolog").exists, "the agent's socket")
        command = ["unshare", "-m", "sh", "-c", f'mount --bind {pod} {self.node.capture} && exec "$@"', "sh", *STAND_IN]
        variables = {"SLURM_JOB_ID": "", "PURLIN_JOB": "llm", "POD_NAMESPACE": "ml", "PURLIN_RUN": pod.name[7:]}
        self.start_rank(self.node, command=command, sockets=self.node.capture, **variables)
        (name,) = self.await_captures(1)
        self.assertRegex(name, r"^llm-5c1d0a7e\.\d{8}T\d{6}@ml$")


@needs_root
class Users(OneServer):
    def as_nobody(self):
        self.folder.chmod(0o777)
        script = self.write("stand_in_torch.py", Path(STAND_IN[-1]).read_text())
        return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "/usr/bin/python3", "-B", script]

    def test_another_user_cannot_join_or_steer_a_job_by_claiming_its_id(self):
        self.node.start_agent()
        self.start_rank(self.node, 1, 2, PURLIN_RECORD="request")
        theirs = self.node.sockets(NOBODY)
        self.start_rank(self.node, 0, 2, command=self.as_nobody(), sockets=theirs, LOG="", SLURM_JOB_NUM_NODES=1)
        self.node.await_state("next capture")
        self.assertEqual(sorted(row["Captures"] for row in self.node.status().tables["running"]), [0, 1])
        self.assertFalse(self.log.exists())
        self.assertEqual({path.lstat().st_uid for path in theirs.iterdir()}, {NOBODY})

    def test_a_folder_that_root_makes_for_a_user_is_served_once_it_is_theirs(self):
        theirs = self.node.capture / f".torch-{NOBODY}"
        theirs.mkdir(0o700)
        self.node.start_agent()
        self.node.sockets()
        self.assertEqual(list(theirs.iterdir()), [])
        self.node.sockets(NOBODY)
        self.assertEqual({path.lstat().st_uid for path in theirs.iterdir()}, {NOBODY})

    def test_a_request_that_two_users_answer_diagnoses_neither(self):
        self.node.start_agent()
        self.start_rank(self.node, PURLIN_RECORD="request")
        theirs = {"command": self.as_nobody(), "sockets": self.node.sockets(NOBODY), "LOG": ""}
        self.start_rank(self.node, PURLIN_RECORD="request", SLURM_JOB_NAME="other", **theirs)
        eventually(lambda: len(self.node.status().tables["running"]) == 2, "both jobs")
        self.assert_refused(["capture", 41, "--wait"], "jobs of 2 users", f"is of user {NOBODY}")

    def test_folders_that_are_not_private_are_not_served(self):
        target = self.folder / "elsewhere"
        target.mkdir()
        (self.node.capture / ".torch-1").symlink_to(target)
        for name, mode in ((f".torch-{NOBODY}", 0o755), (".torch-2", 0o700)):
            (self.node.capture / name).mkdir(mode)
            os.chown(self.node.capture / name, NOBODY, NOBODY)
        self.node.start_agent()
        eventually(lambda: any("other users can enter" in each for each in self.node.status().warnings), "a warning")
        self.assertEqual(list(self.node.capture.glob(".torch-*/*")), [])

    def test_a_reply_follows_no_link(self):
        self.node.start_agent()
        folder = self.node.sockets()
        with (
            socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender,
            socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other,
        ):
            other.bind(str(self.node.capture.parent / "other"))
            sender.bind(str(folder / "client"))
            (folder / "client").unlink()
            (folder / "client").symlink_to(other.getsockname())
            for message in (b"", b"x" * 2000, poll_message()[:-1], *[poll_message()] * 5):
                sender.sendto(message, str(folder / "dynolog"))
                time.sleep(0.1)
            self.node.await_state("PURLIN_RECORD")
            self.assertRaises(BlockingIOError, other.recv, 100, socket.MSG_DONTWAIT)


if __name__ == "__main__":
    unittest.main()
