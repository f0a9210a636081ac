"""`purlin profile` with a stand-in rocprofv3, under real Slurm and with a real server."""

import shlex
import unittest

from profiling import ProfileTest
from servers import ServerTest
from slurm import enter_own_network, start_slurm


class ProfileOnACluster(ProfileTest, ServerTest):
    def test_srun_job_is_recorded_and_pushed(self):
        slurm = start_slurm(self)
        self.serve()
        srun = ["srun", "-p", "gpu", "--cpus-per-task", "1", "-n4", "./app", "a b"]
        self.profile("--job", "nightly", "--label", "series=solver", "--wait", "--", *srun, **slurm.settings)
        self.assertEqual(self.runs(), [f"{self.folder}|a b"] * 20)
        self.assert_whole_job("output", 4)
        job = self.report("jobs").by("jobs", "Job")["nightly"]
        self.assertEqual((job["State"], job["Ranks"], job["Expected_Ranks"]), ("done", 4, 4))
        self.assert_stored_as_local("output", "nightly", ("analyze", "roofline"))

        self.profile("--single-run", "--job", "once", "--wait", "--", *srun, STAND_IN_ROCM="6.4", **slurm.settings)
        self.assertEqual(len(self.runs()), 24)
        self.assert_stored_as_local("output_2", "once", ("roofline",))
        self.assertIn("timed under counters", self.purlin("compare", "job:nightly", "job:once", status=2).stderr)

    def test_a_job_without_a_name_gets_the_programs(self):
        self.serve()
        self.profile("--trace-only", "--wait", "--", "./app")
        self.assertRegex(self.report("jobs").tables["jobs"][0]["Job"], r"^app-\d{4}-")

    def test_a_refused_push_loses_nothing(self):
        self.serve()
        flags = ["--job", "kept", "--wait", "--replace", "--arch", "MI300X", "--label", "a=b c", "--label", "d=e"]
        flags += ["--gpu-hours", "8", "--server", self.server.grpc, "--team", "climate"]
        done = self.profile(*flags, "--", "./app", status=2, PURLIN_TOKEN="wrong")
        self.assertIn("flux", done.stdout)
        again = shlex.split(done.stderr.split("to try again: purlin ")[1].splitlines()[0])
        self.assertEqual(again, ["push", "output", *flags])
        self.purlin(*again)


if __name__ == "__main__":
    enter_own_network()
    unittest.main()
