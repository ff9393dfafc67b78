"""What reaches beyond one kind and its children: further controllers, patches, eviction, discovery and credentials."""

import unittest
from typing import Any

from pintle import (
    Admitted,
    Child,
    Context,
    Controller,
    Decorated,
    Desired,
    Existing,
    Feature,
    Invalid,
    Json,
    Kind,
    OnRelease,
    Operator,
    Patch,
    Retry,
    User,
)
from pintle._reply import child_extensions_of, extensions_of
from pintle.kinds import DEPLOYMENT, NAMESPACE, POD, SECRET
from pintle.testing import FakeContext, admit, reconcile

SHOP = Kind("example.com/v1", "Shop", "shops")
MONITOR = Kind("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors")
A_POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "a", "name": "b", "uid": "1", "labels": {}}}


def nothing(_parent: Json, _cx: Context) -> Desired:
    return Desired()


def shops(hook: Any = nothing, **options: Any) -> Operator[Json]:
    return Operator("shops", "1", Existing(SHOP), hook, **options)


class ManifestTest(unittest.TestCase):
    def test_a_plugin_that_uses_nothing_new_requires_nothing(self) -> None:
        self.assertEqual(shops().manifest().keys() & {"requires", "controllers", "patches", "tokens"}, set())

    def test_each_declaration_is_described_and_required(self) -> None:
        manifest = shops(
            children=[MONITOR],
            children_elsewhere=[NAMESPACE],
            optional=[MONITOR],
            patches=[DEPLOYMENT],
            patches_everywhere=[SECRET],
            subresources={DEPLOYMENT: ["scale"]},
            tokens={"login": ["vault"]},
            uses=[Feature.EVICT],
        ).manifest()
        children = [(it["kind"], it.get("scope"), it.get("optional")) for it in manifest["children"]]
        self.assertEqual(children, [("ServiceMonitor", None, True), ("Namespace", "cluster", None)])
        patches = [(it["kind"], it.get("scope"), it.get("subresources")) for it in manifest["patches"]]
        self.assertEqual(patches, [("Deployment", None, ["scale"]), ("Secret", "cluster", None)])
        self.assertEqual(manifest["tokens"], [{"serviceAccount": "login", "audiences": ["vault"]}])
        self.assertEqual([rule["resources"] for rule in manifest["rules"]], [["pods/eviction"]])
        self.assertEqual(manifest["requires"], ["patches", "optional-kinds", "tokens", "outside-children", "evict"])

    def test_a_subresource_of_a_kind_that_is_not_patched_is_refused(self) -> None:
        with self.assertRaisesRegex(ValueError, "names Deployment, so add that to `patches`"):
            shops(subresources={DEPLOYMENT: ["scale"]}).manifest()

    def test_what_is_the_plugins_is_gathered_from_all_controllers(self) -> None:
        pods = Decorated(POD, labels="app", namespace_labels="tenant", admit_only=True)
        further = Controller(pods, nothing, admit=lambda *_: None, hosts=["a", "b"], gauges={"size": "help"})
        manifest = shops(hosts=["a"], controllers=[further]).manifest()
        self.assertEqual((manifest["hosts"], manifest["hooks"]), (["a", "b"], []))
        self.assertEqual(manifest["gauges"], [{"name": "size", "help": "help"}])
        self.assertEqual(manifest["requires"], ["admit-others", "controllers"])
        (described,) = manifest["controllers"]
        self.assertEqual((described["hooks"], described["admitOnly"]), (["admit"], True))
        self.assertEqual(described["selection"]["namespaceLabels"], "tenant")


class ReplyTest(unittest.TestCase):
    def test_patches_and_evictions_name_their_targets(self) -> None:
        label = {"metadata": {"labels": {"x": "y", "gone": None}}}
        patches = [Patch.on(POD, A_POD, label, force=True, on_release=OnRelease.LEAVE), Patch(POD, "c", {})]
        target = {"namespace": "a", "name": "b", "uid": "1"}
        head = {"apiVersion": "v1", "kind": "Pod"}
        first = {"object": head | {"metadata": target | {"labels": {"x": "y"}}}, "force": True, "onRelease": "leave"}
        expected = {"patches": [first, {"object": head | {"metadata": {"name": "c"}}}], "evict": [target]}
        self.assertEqual(extensions_of(Desired(patches=patches, evict=[A_POD])), expected)

    def test_a_child_has_only_the_extensions_that_it_uses(self) -> None:
        self.assertIsNone(child_extensions_of(Child(POD, "a")))
        child = Child(POD, "a", orphan_dependents=True, ready_when="true")
        self.assertEqual(child_extensions_of(child), {"propagation": "orphan", "readyWhen": "true"})


class CallTest(unittest.TestCase):
    def test_a_feature_works_only_if_it_is_declared(self) -> None:
        hooks = {
            Feature.EVICT: lambda *_: Desired(evict=[A_POD]),
            Feature.ORPHAN: lambda *_: Desired([Child(POD, "a", orphan_dependents=True)]),
            Feature.READY_WHEN: lambda *_: Desired([Child(POD, "a", ready_when="true")]),
            Feature.DISCOVERY: lambda _, cx: Desired(status=cx.is_served(MONITOR)),
            Feature.TLS: lambda _, cx: Desired(status=cx.set_tls(authority="PEM")),
        }
        self.assertEqual(set(hooks), set(Feature))
        for feature, hook in hooks.items():
            reconcile(shops(hook, uses=[feature]), {})
            with self.assertRaisesRegex(Invalid, rf"^UndeclaredFeature: .* `uses=\[Feature.{feature.name}\]`"):
                reconcile(shops(hook, uses=[other for other in Feature if other is not feature]), {})

    def test_an_object_goes_to_the_controller_of_its_kind(self) -> None:
        def sign(_pod: Json, _old: Json | None, cx: Context) -> Admitted:
            user = cx.requester()
            return Admitted(warnings=[user.name] if user else [])

        pods = Controller(Decorated(POD, labels="app"), lambda *_: Desired(labels={"seen": "yes"}), admit=sign)
        operator = shops(controllers=[pods])
        self.assertEqual(reconcile(operator, A_POD).labels, {"seen": "yes"})
        self.assertEqual(reconcile(operator, {"apiVersion": "example.com/v2", "kind": "Shop"}).labels, {})
        self.assertEqual(admit(operator, A_POD, context=FakeContext(requester=User("ada"))).warnings, ["ada"])
        with self.assertRaisesRegex(Invalid, "^UnknownKind"):
            reconcile(operator, {"apiVersion": "other.example/v1", "kind": "Shop"})

    def test_a_token_needs_its_account_and_audiences_declared(self) -> None:
        def log_in(parent: Json, cx: Context) -> Desired:
            return Desired(status=cx.token(parent["account"], parent["audiences"]))

        operator = shops(log_in, tokens={"login": ["vault"]})
        self.assertEqual(reconcile(operator, {"account": "login", "audiences": ["vault"]}).status, "token:login:vault")
        for account, audiences in [("other", ["vault"]), ("login", ["api"]), ("login", [])]:
            with self.assertRaisesRegex(Retry, "^TokenDenied"):
                reconcile(operator, {"account": account, "audiences": audiences})

    def test_a_kind_can_be_read_for_its_metadata_only(self) -> None:
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "resourceVersion": "7"}, "spec": {}}
        operator = shops(lambda _, cx: Desired(status=cx.get(POD, "a")), reads=[SECRET, POD], metadata_only=[POD])
        self.assertEqual([read.get("metadataOnly") for read in operator.manifest()["reads"]], [None, True])
        shown = reconcile(operator, {}, FakeContext(objects=[pod])).status
        self.assertEqual(shown, {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}})

    def test_a_kind_that_is_not_served_has_no_objects(self) -> None:
        cx = FakeContext(objects=[Child(MONITOR, "a").object], not_served=[MONITOR], server_version=(1, 30))
        self.assertEqual((cx.is_served(MONITOR), cx.is_served(POD), cx.list(MONITOR)), (False, True, []))
        self.assertFalse(cx.is_version_served(MONITOR.api_version))
        self.assertEqual([cx.server_version().at_least(1, minor) for minor in (30, 31)], [True, False])
