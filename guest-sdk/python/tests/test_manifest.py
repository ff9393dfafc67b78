import unittest
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pintle import (
    Column,
    Crd,
    Decorated,
    Desired,
    Existing,
    Field,
    Invalid,
    Kind,
    Operator,
    Rule,
    Scale,
    Version,
    kinds,
)

WIDGET = Kind("example.com/v2", "Widget", "widgets")


@dataclass
class Node:
    children: "list[Node] | None" = None


@dataclass
class Spec:
    """A widget,
    wrapped."""

    size: Annotated[int, Field("How many.", minimum=0, rules=[("self >= oldSelf", "it cannot shrink")])] = 1
    mode: Literal["fast", "slow"] | None = None
    port: str | int | None = None
    tags: dict[str, str] = field(default_factory=dict)
    anything: dict[str, Any] | None = None
    tree: Node | None = None


@dataclass
class Status:
    phase: str
    count: int = 0


def manifest(parent, **options):
    return Operator("widget", "1", parent, lambda *_: Desired(), **options).manifest()


def versions(crd):
    return manifest(crd)["crd"]["spec"]["versions"]


class SchemaTest(unittest.TestCase):
    def test_the_schema_follows_the_dataclasses(self):
        opaque = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        spec = {
            "size": {
                "type": "integer",
                "format": "int64",
                "description": "How many.",
                "minimum": 0,
                "default": 1,
                "x-kubernetes-validations": [{"rule": "self >= oldSelf", "message": "it cannot shrink"}],
            },
            "mode": {"type": "string", "enum": ["fast", "slow"]},
            "port": {"x-kubernetes-int-or-string": True},
            "tags": {"type": "object", "additionalProperties": {"type": "string"}, "default": {}},
            "anything": opaque,
            "tree": {"type": "object", "properties": {"children": {"type": "array", "items": opaque}}},
        }
        status = {"phase": {"type": "string"}, "count": {"type": "integer", "format": "int64"}}
        self.assertEqual(
            versions(Crd(WIDGET, Spec, Status))[0]["schema"]["openAPIV3Schema"]["properties"],
            {
                "spec": {"type": "object", "description": "A widget, wrapped.", "default": {}, "properties": spec},
                "status": {"type": "object", "required": ["phase"], "properties": status},
            },
        )

    def test_a_type_that_no_crd_can_hold_is_named_by_its_path(self):
        @dataclass
        class Odd:
            some_bytes: list[bytes]

        self.assertRaisesRegex(
            TypeError, r"^spec\.someBytes\[\]: a CRD cannot hold", versions, Crd(WIDGET, Odd, Status)
        )

    def test_exactly_one_version_is_stored(self):
        for stored in (True, False):
            crd = Crd(WIDGET, Spec, Status, also_serves=[Version("v1", Spec, Status, stored=stored)])
            self.assertEqual(
                [(it["name"], it["storage"]) for it in versions(crd)], [("v2", not stored), ("v1", stored)]
            )

    def test_own_columns_come_first_and_replace_standard_ones(self):
        crd = Crd(
            WIDGET, Spec, Status, columns=[Column("AGE", ".spec.size")], scale=Scale(".spec.size", ".status.count")
        )
        [version] = versions(crd)
        self.assertEqual([column["name"] for column in version["additionalPrinterColumns"]], ["AGE", "Ready"])
        scale = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.count"}
        self.assertEqual(version["subresources"], {"status": {}, "scale": scale})

    def test_a_status_that_is_only_the_hosts_reads_as_none_and_one_that_does_not_fit_is_refused(self):
        parse = Crd(WIDGET, Spec, Status).parse
        self.assertEqual(parse({"status": {"phase": "Up"}}).status, Status("Up"))
        for status in (None, {"observedGeneration": -1, "conditions": []}):
            self.assertIsNone(parse({"status": status}).status)
        self.assertRaisesRegex(Invalid, r"status\.phase", parse, {"status": {"phase": 5}})


class ManifestTest(unittest.TestCase):
    def test_it_declares_what_the_operator_was_given(self):
        found = manifest(
            Decorated(kinds.STATEFUL_SET, labels="a=b"),
            reads_everywhere=[kinds.NAMESPACE],
            finalize=lambda *_: None,
            gauges={"size": "How many."},
            rules=[Rule([""], ["pods"], ["get"])],
            writes_metadata=True,
        )
        namespaces = {"apiVersion": "v1", "kind": "Namespace", "plural": "namespaces", "namespaced": False}
        expected = {
            "role": "decorator",
            "selection": {"labels": "a=b", "annotations": ""},
            "reads": [namespaces | {"scope": "cluster"}],
            "hooks": ["finalize"],
            "gauges": [{"name": "size", "help": "How many."}],
            "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"], "resourceNames": []}],
            "writesMetadata": True,
        }
        self.assertEqual({key: found[key] for key in expected}, expected)

    def test_an_existing_crd_is_passed_on_untouched(self):
        self.assertEqual(manifest(Existing(WIDGET, crd={"default": None}))["crd"], {"default": None})
        self.assertNotIn("crd", manifest(Existing(WIDGET)))
