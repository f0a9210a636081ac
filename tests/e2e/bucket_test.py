"""A cluster whose shards are in an S3 bucket: real MinIO, and a mock for throttling and faults."""

import math
import random
import shutil
import unittest

from buckets import BUCKET, KEYS, Fault, Minio, MockS3, error, keys_text
from cluster import ClusterTest
from job_files import write_job
from pytorch_files import Trace
from servers import eventually, files_below, program

PROXY_PAGE = b"<html><body>Not here</body></html>"


class BucketTest(ClusterTest):
    def job(self, name, ranks=2):
        return write_job(self.folder / name, ranks=ranks, seed=name)

    def troubles(self):
        return [row["Trouble"] for row in self.server.rows("health", "troubles")]

    def contents(self, folder):
        jobs = self.folder / folder / "jobs"
        return {path.relative_to(jobs): path.read_bytes() for path in files_below(jobs) if path.name != "identity"}

    def backup_with_a_large_file(self):
        """Any bytes will do for the store: a shard that fails its checksums is copied all the same."""
        embedded = self.serve()
        self.push(self.job("a", ranks=1), "a")
        self.purlin("backup", "large")
        embedded.stop()
        self.server = None
        next((self.folder / "large").rglob("*.shard")).write_bytes(random.Random(1).randbytes((16 << 20) + 5))

    def assert_holds_the_large_file(self):
        self.join("worker")
        self.assert_refused(["backup", "again"], "1 job had damaged files")
        self.assertTrue(self.contents("again") == self.contents("large"))

    def assert_no_keys_in(self, text):
        for value in KEYS.values():
            self.assertNotIn(value, text)


class MinioTest(BucketTest):
    def start_minio(self, prefix="site", **options):
        self.minio = self.own(Minio(program(self, "minio"), self.folder / "minio", **options))
        self.start_etcd()
        self.use_bucket(self.minio, prefix)

    def test_a_site_moves_from_a_folder_to_a_bucket_and_back(self):
        self.start_minio("a site+&=%é/x")
        self.serve()
        for name in "ab":
            self.push(self.job(name), name)
        self.purlin("backup", f"s3://{BUCKET}/first", "--s3-endpoint", self.minio.url, env=KEYS)
        self.assert_refused(["backup", f"s3://{BUCKET}/first", *self.s3], "not empty")
        self.assert_refused(["restore", f"s3://{BUCKET}/none", *self.store], "not a finished backup")
        self.purlin("restore", f"s3://{BUCKET}/first", *self.store)

        self.server = self.join("gateway", "--role", "gateway")
        self.await_workers(self.join("worker", "--role", "worker", "--clean-up-every", "1s"))
        self.push(self.job("c"), "c")
        for name in "abc":
            self.assert_stored_as_local(name, name, ("analyze", "ranks"))
        self.purlin("jobs", "remove", "a")
        # MinIO keeps each object as a folder with this file.
        stored = self.minio.objects / "a site+&=%é"
        eventually(
            lambda: (
                sum(path.parent.suffix == ".manifest" for path in files_below(stored) if path.name == "xl.meta") == 2
            ),
            "clean-up",
        )

        self.purlin("backup", "second")
        self.purlin("restore", "second", "--data-dir", "again")
        self.serve(name="again")
        for name in "bc":
            self.assert_stored_as_local(name, name)

    def test_a_large_file_goes_in_parts_by_tls_and_comes_back_in_ranges(self):
        self.backup_with_a_large_file()
        authority, certificate, key = self.certificates()
        self.write("minio/certs/public.crt", certificate.read_bytes())
        self.write("minio/certs/private.key", key.read_bytes())
        self.start_minio(authority=authority)
        self.assert_refused(["restore", "large", *self.store], "--s3-ca")
        self.store += ["--s3-ca", authority]
        self.assert_refused(["restore", "large", *self.store], "1 job had damaged files")
        self.assert_holds_the_large_file()

        wrong = self.write("wrong.keys", keys_text(AWS_SECRET_ACCESS_KEY="another"))
        for flags, words in (
            (["--s3-keys-file", wrong], "403 SignatureDoesNotMatch; check the keys"),
            (["--shared-dir", "s3://absent/site"], "NoSuchBucket"),
            (["--shared-dir", f"s3://{BUCKET}/other"], "are the bucket and the prefix right?"),
            (["--etcd-prefix", "other/"], "another catalogue"),
        ):
            message = self.purlin("restore", "large", *self.store, *flags, status=2).stderr
            self.assertIn(words, message)
            self.assert_no_keys_in(message)


class MockTest(BucketTest):
    def setUp(self):
        super().setUp()
        self.mock = self.own(MockS3())
        self.start_etcd()
        self.use_bucket(self.mock)

    def inject(self, *faults):
        self.mock.faults = list(faults)

    def assert_all_faults_met(self):
        self.assertEqual([each for each in self.mock.faults if each.times > 0], [])

    def test_throttling_and_lost_replies_change_nothing(self):
        self.inject(
            Fault("PUT .*shard", takes_effect=True),
            Fault("PUT .*shard", error(503, "SlowDown"), times=3),
            Fault("PUT .*shard", error(400, "BadDigest")),
            Fault("PUT .*shard", error(400, "XAmzContentSHA256Mismatch")),
            Fault("PUT .*manifest", error(400, "IncompleteBody")),
            Fault("PUT .*manifest", error(400, "KMS.ThrottlingException")),
            Fault("PUT .*manifest", error(409, "ConditionalRequestConflict")),
            Fault("PUT .*summary", error(500, "InternalError"), takes_effect=True),
            Fault("GET .*shard ", (429, {}, b""), times=2),
            Fault("GET .*shard ", error(400, "RequestTimeout")),
            Fault("GET .*list-type", (200, {}, PROXY_PAGE)),
        )
        self.join("worker")
        self.push(self.job("a"), "a")
        self.assert_stored_as_local("a", "a", ("analyze", "ranks"))
        self.assert_all_faults_met()
        self.assertEqual([status for _, status in self.mock.requests].count(412), 2)
        self.assertNotIn("failed", self.server.output())
        self.purlin("backup", "saved")
        self.assertEqual(
            self.mock.keys(), sorted(["site/jobs/identity", *(f"site/jobs/{each}" for each in self.contents("saved"))])
        )

    def test_an_upload_in_parts_outlasts_faults_or_leaves_nothing(self):
        self.backup_with_a_large_file()
        restore = ["restore", "large", *self.store]
        self.inject(Fault("PUT .*partNumber=2", error(507, "XMinioStorageFull")))
        self.assert_refused(restore, "the bucket is full")
        self.assertEqual(self.mock.uploads, {})
        self.inject(
            Fault("PUT .*partNumber=2"),
            Fault("POST .*uploadId", error(200, "InternalError")),
            Fault("POST .*uploadId", (200, {}, b"  ")),
            Fault("POST .*uploadId", takes_effect=True),
        )
        self.assert_refused(restore, "1 job had damaged files")
        self.assert_all_faults_met()
        self.assert_holds_the_large_file()
        self.inject(Fault("GET .*shard bytes=4194304", error(403, "AccessDenied"), math.inf))
        shutil.rmtree(self.folder / "worker/bucket-cache")
        self.assert_refused(["backup", "cut"], "AccessDenied")
        self.assertFalse((self.folder / "cut/catalogue.copy").exists())

    def test_parts_that_were_joined_count_though_every_repetition_fails(self):
        """As at Ceph, when the first reply is lost."""
        self.backup_with_a_large_file()
        self.inject(
            Fault("POST .*uploadId", takes_effect=True), Fault("POST .*uploadId", error(500, "InternalError"), math.inf)
        )
        self.assert_refused(["restore", "large", *self.store], "1 job had damaged files")
        self.assertEqual([len(self.mock.objects[key]) for key in self.mock.keys(".shard")].count((16 << 20) + 5), 1)

    def test_a_refusal_comes_with_its_remedy(self):
        moved = 301, {"x-amz-bucket-region": "eu-north-1"}, error(301, "PermanentRedirect")[2]
        for reply, words in (
            (moved, "the bucket's region, eu-north-1"),
            (error(404, "NoSuchKey"), "must not have the bucket's name"),
            (error(403, "InvalidObjectState"), "archived"),
            (error(403, "RequestTimeTooSkewed"), "clock"),
            (error(400, "TokenRefreshRequired"), "renew the keys"),
            (error(400, "KMS.DisabledException"), "KMS.DisabledException; check the key that encrypts"),
        ):
            self.inject(Fault("", reply, math.inf))
            self.assert_refused(
                ["serve", "--data-dir", "data", "--admin-token-file", self.token_file, *self.store], words
            )

    def test_an_outage_is_never_taken_for_damage(self):
        self.join("worker", "--clean-up-every", "1s")
        self.push(self.job("a"), "a")
        keys = self.mock.keys()
        outages = error(403, "AccessDenied"), error(404, "NoSuchBucket"), (404, {}, PROXY_PAGE), (200, {}, PROXY_PAGE)
        cases = [(pattern, reply) for pattern in ("shard ", "manifest ") for reply in outages] + [("", None)]
        for number, (pattern, reply) in enumerate(cases):
            with self.subTest(pattern=pattern, reply=reply):
                self.inject(Fault(pattern, reply, math.inf))
                self.assert_refused(["analyze", "job:a", "--rank", "1"], self.mock.url)
                self.assert_refused(["backup", f"saved{number}"], self.mock.url)
                self.assertFalse((self.folder / f"saved{number}/catalogue.copy").exists())
        self.assertEqual(self.troubles(), ["bucket_failing"])
        self.assertIn(b"purlin_bucket_failing 1", self.server.get("/metrics")[1])
        self.inject()
        eventually(lambda: b"purlin_bucket_failing 0" in self.server.get("/metrics")[1], "the bucket")
        self.assertEqual((self.troubles(), self.mock.keys()), ([], keys))
        self.assertEqual(*(self.report("analyze", each, "--rank", "1").tables for each in ("a", "job:a")))
        self.assertNotIn("damaged", self.server.output())
        self.assert_no_keys_in(self.server.output())

    def test_a_merge_waits_for_renewed_keys(self):
        self.join("worker")
        self.inject(Fault("PUT .*manifest", error(400, "ExpiredToken"), math.inf))
        self.purlin("push", self.job("a"), "--job", "a")
        self.server.await_true(lambda: "renew the keys" in self.server.output(), "the refusal")
        self.assertEqual(self.troubles(), ["bucket_failing"])
        self.mock.session_token = "a/session+token=="
        self.inject()
        self.write("s3.keys", keys_text(AWS_SESSION_TOKEN=self.mock.session_token))
        eventually(lambda: self.server.rows("jobs", "jobs")[0]["State"] == "done", "the merge")
        self.assert_stored_as_local("a", "a")

    def test_a_failed_read_at_any_step_of_a_merge_costs_no_diagnosis(self):
        trace = Trace(0, 1)
        trace.gemm(512, 512, 512, 100)
        self.write("trace.json", trace.text())
        self.join("worker")
        # The upload's check, the merge and the reports that follow it each open the shard.
        for spared in range(4):
            self.inject(Fault("GET .*shard ", error(403, "AccessDenied"), spares=spared))
            self.push("trace.json", f"j{spared}")
            self.server.await_true(
                lambda spared=spared: f"'j{spared}' of team default is at" in self.server.output(), "the merge"
            )
            self.assert_all_faults_met()
            # Only the stored diagnosis can answer now.
            self.inject(Fault("GET .*shard ", error(403, "AccessDenied"), math.inf))
            self.assert_stored_as_local("trace.json", f"j{spared}", ("diagnose",))

    def test_the_cache_hides_neither_damage_nor_its_mending(self):
        self.join("worker")
        self.push(self.job("a", ranks=1), "a")
        self.mock.requests.clear()
        expected = self.report("analyze", "job:a", "--rank", "0").tables
        self.assertEqual({status for line, status in self.mock.requests if ".shard" in line}, {304})
        for path in files_below(self.folder / "worker/bucket-cache"):
            path.write_bytes(bytes(path.stat().st_size))
        self.assertEqual(self.report("analyze", "job:a", "--rank", "0", "--time-unit", "ns").tables, expected)
        self.assertEqual(self.troubles(), [])

        key = max(self.mock.keys(".shard"), key=lambda each: len(self.mock.objects[each]))
        whole = self.mock.objects.pop(key)
        self.purlin("analyze", "job:a", "--time-unit", "us", status=None)
        self.assertEqual(self.troubles(), ["damaged_job"])
        self.mock.objects[key] = whole
        eventually(lambda: not self.troubles(), "the mending")

    def test_clean_up_reads_every_page_and_takes_only_orphans(self):
        self.join("worker", "--clean-up-every", "1s", "--s3-cache-gb", "0")
        self.push(self.job("a", ranks=3), "a")
        live = self.mock.keys()
        folder = live[0].rpartition("/")[0]
        foreign = ["site/notes.txt", f"site2/jobs/00/{'0' * 32}/1-a.shard"]
        orphans = [f"{folder}/1-z.shard", *(f"site/jobs/00/{'0' * 32}/1-{each}.shard" for each in "abcde")]
        self.inject(
            Fault(
                r"POST .*\?delete", (200, {}, b"<DeleteResult><Error><Code>InternalError</Code></Error></DeleteResult>")
            )
        )
        with self.mock.lock:
            self.mock.objects |= dict.fromkeys(foreign + orphans, b"x")
        eventually(lambda: self.mock.keys() == sorted(live + foreign), "clean-up")
        self.assert_stored_as_local("a", "a", ("analyze", "ranks"))
        self.assertEqual(files_below(self.folder / "worker/bucket-cache"), [])

    def test_wrong_settings_are_refused_before_any_request(self):
        backup = ["backup", f"s3://{BUCKET}/saved"]
        self.assert_refused(backup, "--s3-endpoint")
        self.assert_refused([*backup, "--s3-endpoint", self.mock.url], "AWS_ACCESS_KEY_ID is not set")
        self.assert_refused(
            [*backup, "--s3-endpoint", self.mock.url.replace("127.0.0.1", "[::ffff:127.0.0.1]")], "without TLS"
        )
        self.assert_refused([*backup, *self.s3, "--s3-region", "a:b"], "--s3-region")
        self.assert_refused(["restore", "saved", "--data-dir", f"s3://{BUCKET}"], "--shared-dir")
        self.write("s3.keys", KEYS["AWS_SECRET_ACCESS_KEY"])
        message = self.purlin(*backup, *self.s3, status=2).stderr
        self.assertIn("s3.keys: line 1", message)
        self.assert_no_keys_in(message)
        self.assertEqual(self.mock.requests, [])


if __name__ == "__main__":
    unittest.main()
