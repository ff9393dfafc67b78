"""A cluster that runs the first release moves to today's host, and then to today's plugins, under writes."""

import json
import secrets
from collections import Counter
from collections.abc import Callable

import pytest
from database import Database
from installation import ROOT, TODAY, Installation, Release
from kube import Namespace, Object, run, wait

pytestmark = pytest.mark.upgrade

RELEASED = ROOT / "target/released"
CHILD_KINDS = "cronjobs,deployments,statefulsets,services,secrets,configmaps,pvc,poddisruptionbudgets,sampledbs"


@pytest.fixture(scope="session")
def release() -> Release:
    existing = run("kubectl", "get", "namespace", "pintle-system", "--ignore-not-found")
    assert not existing, "this test needs a cluster that has never had a Pintle"
    return Release(str(RELEASED / "target/debug/pintle"), RELEASED / "deploy/base", RELEASED / "target/plugins")


def children(namespace: Namespace) -> dict[str, Object]:
    """Each child without its status. `managedFields` has the time of each manager's last change."""
    listed = namespace.kubectl(
        "get", CHILD_KINDS, "--selector=pintle.dev/managed-by", "-ojson", "--show-managed-fields"
    )
    found = {}
    for child in json.loads(listed)["items"]:
        metadata = child["metadata"]
        child.pop("status", None)
        del metadata["resourceVersion"]
        metadata["managedFields"] = [entry for entry in metadata["managedFields"] if "subresource" not in entry]
        found[f"{child['kind']}/{metadata['name']}"] = child
    return found


def pods(namespace: Namespace) -> set[str]:
    return {pod["metadata"]["uid"] for pod in namespace.find("pods")}


def passes(pintle: Installation) -> Counter[str]:
    """How many passes the leader has made for each plugin."""
    path = f"/api/v1/namespaces/{pintle.namespace.name}/pods/{pintle.leader()}:8080/proxy/metrics"
    counts: Counter[str] = Counter()
    for line in run("kubectl", "get", "--raw", path).splitlines():
        if line.startswith('pintle_reconciles_total{plugin="'):
            counts[line.split('"')[1]] += int(float(line.split()[-1]))
    return counts


def test_an_upgrade_of_the_host_rewrites_no_child_and_one_of_the_plugins_loses_no_row(
    pintle: Installation, namespace: Namespace, report: Callable[[str, float], None]
) -> None:
    run("kubectl", "label", "--overwrite", "namespace", namespace.name, "pod-security.kubernetes.io/enforce=baseline")
    namespace.apply("stable.example.com/v1", "CronTab", "tab", spec={"cronSpec": "0 0 1 1 *", "image": "busybox"})
    namespace.apply("app.example.com/v1", "MyApp", "shop", spec={"database": {"name": "stock", "size": 2}})
    parents = [("crontab", "tab"), ("myapp", "shop"), ("sampledb", "stock")]
    namespace.wait_ready("myapp", "shop")
    db = Database(namespace, "stock")
    writer = db.start_writer()
    before = children(namespace), pods(namespace)
    assert {"CronJob/tab", "Deployment/shop", "Secret/stock-credentials", "ConfigMap/stock-record"} <= set(before[0])

    row = writer.wait_progress()
    pintle.apply_host(TODAY)
    assert [pod["spec"]["containers"][0]["image"].rpartition("@")[2] for pod in pintle.pods()] == [
        pintle.image_digest
    ] * 2
    wait("the new leader has been through each parent", lambda: all(passes(pintle)[kind] for kind, _ in parents))
    for kind, name in parents:
        namespace.wait_ready(kind, name)
    assert (children(namespace), pods(namespace)) == before
    report("an upgrade of the host", writer.longest_pause(row))

    row = writer.wait_progress()
    pintle.apply_plugins(TODAY)
    for kind, name in parents:
        # The first pass that is counted may still be the old build's.
        enough = passes(pintle)[kind] + 2

        def has_had_passes(kind: str = kind, name: str = name, enough: int = enough) -> bool:
            namespace.kubectl("annotate", "--overwrite", kind, name, f"touched={secrets.token_hex(4)}")
            return passes(pintle)[kind] >= enough

        wait(f"the new build has been through {name}", has_had_passes)
        namespace.wait_ready(kind, name)
    report("an upgrade of the plugins", writer.longest_pause(row))
    assert children(namespace)["Secret/stock-credentials"]["data"] == before[0]["Secret/stock-credentials"]["data"]
    db.assert_holds(set(writer.acknowledged()))
