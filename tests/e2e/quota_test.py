"""A team's stored bytes can be capped, and nothing is lost on a node when they are."""

import unittest

from agents import AgentTest
from job_files import write_job


class QuotaTest(AgentTest):
    def setUp(self):
        super().setUp()
        self.serve()

    def usage(self, **options):
        return self.report("quota", **options).by("quotas", "Team")

    def test_a_push_that_would_pass_it_is_refused_whole(self):
        job = write_job(self.folder / "job", ranks=2, rounds=2)
        writer = self.new_token("write", "climate")
        self.push(job, "a", env=writer)
        size = self.usage()["climate"]["Stored_Bytes"]
        self.assertEqual(size, sum(path.stat().st_size for path in self.server.data.rglob("*.shard")))
        self.assertIn("admin", self.purlin("quota", "set", "1TB", env=writer, status=2).stderr)
        self.purlin("quota", "set", f"{2 * size - 1}B", "--team", "climate")

        refusal = self.push(job, "b", env=writer, status=2).stderr
        self.assertRegex(refusal, "team climate has used .* of its quota of .* no room for")
        self.assertEqual(self.names(team="climate"), ["a"])
        self.push(job, "a", env=writer)
        self.push(job, "b")
        self.assertEqual(list(self.usage(env=writer)), ["climate"])
        self.assertEqual([row["Quota_Bytes"] for row in self.usage().values()], [2 * size - 1, None])
        for name, value in (("purlin_quota_bytes", 2 * size - 1), ("purlin_quota_used_bytes", size)):
            self.assertEqual(self.server.metric(name + '{team="climate"}'), value)
        other = self.new_token("read", "other")["PURLIN_TOKEN"]
        self.assertNotIn(b"climate", self.server.get("/metrics", token=other)[1])

        self.purlin("jobs", "remove", "a", env=writer)
        self.push(job, "b", env=writer)
        self.purlin("quota", "set", f"{2 * size} B", "--team", "climate")
        self.push(job, "c", env=writer)
        self.assertEqual(self.usage()["climate"]["Used(%)"], 100)

        self.purlin("backup", "copy")
        self.purlin("restore", "copy", "--data-dir", "restored")
        self.serve(name="restored")
        self.assertIn("quota", self.push(job, "d", env=writer, status=2).stderr)
        self.purlin("quota", "remove", "--team", "climate")
        self.push(job, "d", env=writer)

    def test_an_agent_keeps_the_capture_and_serves_other_teams(self):
        self.purlin("quota", "set", 0, "--team", "climate")
        rule = ["--team-rule", "climate:account=cli*"]
        self.task(0, size=1, SLURM_JOB_ACCOUNT="climate")
        self.once(*rule, status=None)
        self.task(0, size=1, SLURM_JOB_ID=42)
        self.once(*rule, status=None)
        self.assertEqual(self.states(), ["delivered", "spooled"])
        self.assertIn("its quota", str(self.status().tables["captures"]))
        self.assertEqual((len(self.names()), self.names(team="climate")), (1, []))

        self.purlin("quota", "set", "1.5 GiB", "--team", "climate")
        self.assertEqual(self.usage()["climate"]["Quota_Bytes"], 3 << 29)
        self.once(*rule)
        self.assertEqual(self.states(), ["delivered", "delivered"])
        self.assertEqual(len(self.names(team="climate")), 1)

    def test_sizes_need_a_unit(self):
        for size in ("500", "GB", "5 apples", "9999PB"):
            self.assert_refused(["quota", "set", size], "500GB")
        self.assert_refused(["quota", "remove"], "has no quota")


if __name__ == "__main__":
    unittest.main()
