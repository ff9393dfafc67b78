"""What the conformance suite, which runs the patterns on a host, does not reach."""

import unittest
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from pintle import Child, Desired, Update, kinds
from pintle.patterns import checksum, roll, run_once
from pintle.testing import FakeContext, observed


class PatternsTest(unittest.TestCase):
    def test_a_checksum_is_that_of_the_rust_sdk(self):
        self.assertEqual(checksum({}), "44136fa355b3678a1146ad16f7e8649e")
        self.assertEqual(checksum({"a": [1e16]}), "ca390342dd5d658949da04fd2844f7da")

    def test_the_checksum_of_a_dataclass_is_that_of_its_json(self):
        @dataclass
        class Settings:
            max_size: float
            note: str | None = None

        self.assertEqual(checksum(Settings(1.5)), checksum({"maxSize": 1.5}))

    def test_patterns_leave_their_arguments_as_they_were(self):
        body = {"metadata": {"annotations": {}}, "spec": {"ttlSecondsAfterFinished": 5}}
        jobs = [Child(kinds.JOB, name, body) for name in "ab"]
        rollout = roll(FakeContext(children=[observed(job.object) for job in jobs]), jobs)
        self.assertEqual([child.update for child in rollout.children], [Update.APPLY, Update.CREATE_ONLY])
        run_once(FakeContext(), jobs[0])
        self.assertEqual(body, {"metadata": {"annotations": {}}, "spec": {"ttlSecondsAfterFinished": 5}})
        self.assertEqual([job.update for job in jobs], [Update.APPLY, Update.APPLY])

    def test_the_record_of_a_job_elsewhere_is_beside_it(self):
        job = Child(kinds.JOB, "a", namespace="far")
        [record] = run_once(FakeContext(children=[observed(job.object, "progressing")]), job).desired.children
        self.assertEqual(record.id, kinds.CONFIG_MAP.id("a-run", "far"))
        run = run_once(FakeContext(children=[observed(record.object)]), job)
        self.assertEqual((run.state, run.message), ("Failed", "Job far/a was deleted before it was seen to finish"))

    def test_a_merge_has_all_of_both_and_the_earliest_requeue(self):
        a, b = kinds.POD.id("a"), kinds.POD.id("b")
        at, soon = datetime(2030, 1, 1, tzinfo=UTC), timedelta(seconds=1)
        first = Desired(status={"a": 1}, keep=[a], labels={"a": "1"}, requeue_after=soon)
        second = Desired(keep=[b], labels={"b": "2"}, requeue_after=2 * soon, requeue_at=at, done=True)
        both = first.merge(second)
        self.assertEqual((both.status, both.keep, both.labels), ({"a": 1}, [a, b], {"a": "1", "b": "2"}))
        self.assertEqual((both.requeue_after, both.requeue_at, both.done), (soon, at, True))
        self.assertEqual(first.merge(Desired(status={})).status, {})
