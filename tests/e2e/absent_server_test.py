"""A push that starts while its server is away."""

import signal
import unittest

from harness import BINARY
from job_files import write_job
from servers import Process, ServerTest


class AbsentServer(ServerTest):
    def test_a_push_waits_for_it(self):
        self.serve().stop(signal.SIGTERM)
        job = write_job(self.folder / "applications/solver", ranks=1)
        pushes = []
        for name, words in (("job", [job, "--job", "a"]), ("bundle", ["-D", job.parent, "--bundle", "b"])):
            push = Process([BINARY, "push", *words, "--wait"], self.folder / f"{name}.log", self.server.settings)
            pushes.append(self.own(push))
        for push in pushes:
            push.await_true(lambda push=push: "no server answers yet" in push.output(), "a failed call")
        self.server.start()
        self.assertEqual([push.process.wait() for push in pushes], [0, 0])
        for name in ("a", "b/solver"):
            self.assert_stored_as_local(job, name)


if __name__ == "__main__":
    unittest.main()
