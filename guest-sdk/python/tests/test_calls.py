import unittest
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from pintle import Child, Condition, Desired, Invalid, Kind, kinds
from pintle._reply import extensions_of, metadata_of, requeue_of, status_of
from pintle.testing import FakeContext, observed

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def pod(name, namespace=None, **labels):
    return Child(kinds.POD, name, {"metadata": {"labels": labels}}, namespace=namespace).object


class ReplyTest(unittest.TestCase):
    def test_a_child_is_completed_and_loses_its_nones(self):
        child = Child(kinds.CONFIG_MAP, "a", {"metadata": {"labels": {"x": "y"}}, "data": {"gone": None, "kept": ""}})
        metadata = {"name": "a", "labels": {"x": "y"}}
        expected = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"kept": ""}}
        self.assertEqual(child.object, expected)

    def test_conditions_join_the_status_and_replace_those_of_their_type(self):
        status = {"size": 1, "conditions": [{"type": "Ready", "status": "True"}, {"type": "Other"}]}
        ready = {"type": "Ready", "status": "False", "reason": "Starting", "message": "1 of 3"}
        merged = status_of(Desired(status=status, conditions=[Condition.not_ready("Starting", "1 of 3")]))
        self.assertEqual(merged, {"size": 1, "conditions": [ready, {"type": "Other"}]})
        self.assertIsNone(status_of(Desired()))

    def test_a_plugin_that_writes_metadata_lets_go_of_it_by_returning_none(self):
        self.assertEqual(metadata_of(Desired(labels={"a": "b"}), True), {"labels": {"a": "b"}})
        self.assertEqual(metadata_of(Desired(), True), {})
        self.assertIsNone(metadata_of(Desired(), False))

    def test_a_reply_has_only_the_extensions_that_it_uses(self):
        self.assertIsNone(extensions_of(Desired()))
        self.assertEqual(extensions_of(Desired(requeue_on_status_change=True)), {"requeueOnStatusChange": True})
        self.assertEqual(extensions_of(Desired(done=True)), {"done": True})

    def test_the_earlier_requeue_wins(self):
        hour = timedelta(hours=1)
        self.assertEqual(requeue_of(Desired(requeue_after=2 * hour, requeue_at=NOW + hour), NOW), hour)
        self.assertEqual(requeue_of(Desired(requeue_after=timedelta(), requeue_at=NOW + hour), NOW), timedelta())
        self.assertIsNone(requeue_of(Desired(), NOW))


class ContextTest(unittest.TestCase):
    def test_a_child_is_found_by_group_and_kind_at_any_version(self):
        cx = FakeContext(children=[observed(Child(kinds.JOB, "a", {"status": {"succeeded": 2}}).object, "failed")])
        job = cx.child(Kind("batch/v2", "Job", "jobs"), "a")
        self.assertEqual((job.ready, job.field(int, "status", "succeeded"), job.field(int, "x", "y")), (False, 2, None))
        self.assertIsNone(cx.child(Kind("other.example/v1", "Job", "jobs"), "a"))
        self.assertIsNone(cx.child(kinds.JOB, "a", "elsewhere"))

    def test_config_takes_defaults_and_names_what_does_not_fit(self):
        @dataclass
        class Config:
            page_size: int = 10

        self.assertEqual(FakeContext().config(Config), Config(10))
        with self.assertRaisesRegex(Invalid, "^InvalidConfig: config.pageSize: expected an integer"):
            FakeContext(config={"pageSize": "x"}).config(Config)

    def test_fake_reads_honour_namespaces_and_selectors(self):
        cx = FakeContext(objects=[pod("a", app="x"), pod("b", app="y"), pod("c"), pod("d", "far", app="x")])
        for options, names in [
            ({"labels": "app=x"}, "a"),
            ({"labels": "app == x", "everywhere": True}, "ad"),
            ({"labels": "app!=x"}, "bc"),
            ({"labels": "app,app!=x"}, "b"),
            ({"labels": "!app"}, "c"),
            ({"fields": "metadata.name=b"}, "b"),
            ({"namespace": "far"}, "d"),
        ]:
            self.assertEqual("".join(it["metadata"]["name"] for it in cx.list(kinds.POD, **options)), names, options)
        self.assertIsNone(cx.get(kinds.POD, "d"))
        self.assertRaises(ValueError, cx.list, kinds.POD, labels="app in (x)")
