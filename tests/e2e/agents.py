"""What tests of the agent share."""

import os
import pwd
import shutil

from harness import BINARY
from job_files import SOLVER, write_rank
from servers import Process, ServerTest, eventually


class AgentTest(ServerTest):
    user = pwd.getpwuid(os.geteuid()).pw_name

    def setUp(self):
        super().setUp()
        self.capture = self.folder / "capture"
        self.capture.mkdir()
        self.flags = ["agent", "--capture-dir", self.capture, "--spool", self.folder / "spool", "--settle", "0"]

    def once(self, *flags, **options):
        return self.purlin(*self.flags, "--once", *flags, **options)

    def start_agent(self, *flags):
        command = [BINARY, *self.flags, "--every", "50ms", *flags]
        agent = self.own(Process(command, self.folder / "agent.log", self.server.settings))
        agent.await_true(lambda: "watching" in agent.output(), "the agent")
        return agent

    def task(self, rank, size=4, data=True, done=True, **variables):
        """A capture as the Slurm scripts leave it, with a copy of its files in local/."""
        variables = {
            "SLURM_CLUSTER_NAME": "test",
            "SLURM_JOB_ID": 41,
            "SLURM_JOB_NAME": "solver",
            "SLURM_JOB_PARTITION": "gpu",
            "SLURM_RESTART_COUNT": 0,
            "SLURM_STEP_ID": 0,
            "SLURM_PROCID": rank,
            "SLURM_STEP_NUM_TASKS": size,
            "SLURMD_NODENAME": "node1",
        } | variables
        name = "slurm-{SLURM_JOB_ID}.{SLURM_RESTART_COUNT}.{SLURM_STEP_ID}.{SLURM_PROCID}".format(**variables)
        folder = self.write(f"capture/{name}/.purlin-env", "".join(f"{k}={v}\n" for k, v in variables.items())).parent
        if data:
            write_rank(folder / f"node1/{500 + rank}", SOLVER, seed=rank)
            shutil.copytree(folder, self.folder / f"local/rank_{rank}", dirs_exist_ok=True)
        if done:
            (folder / ".purlin-done").touch()
        return folder

    def status(self, *part):
        return self.report("agent", "status", *part, "--spool", "spool")

    def states(self):
        return sorted(row["State"] for row in self.status().tables["captures"])

    def captures(self):
        return [path for path in self.capture.iterdir() if path.name != ".purlin-capture-folder"]

    def entries(self):
        return sorted((self.folder / "spool").glob("*.entry"))

    def jobs(self, *labels, team="default"):
        flags = [word for label in labels for word in ("--label", label)]
        return self.report("jobs", "--team", team, *flags).by("jobs", "Job")

    def names(self, *labels, team="default"):
        return sorted(self.jobs(*labels, team=team))

    def await_job(self, name, ranks, team="default"):
        def merged():
            job = self.jobs(team=team).get(name)
            return job if job and (job["State"], job["Ranks"]) == ("done", ranks) else None

        return eventually(merged, f"{name} with {ranks} ranks")
