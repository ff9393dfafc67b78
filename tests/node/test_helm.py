"""A chart with hooks is installed, upgraded and deleted, and its Pods run."""

import os
from pathlib import Path

from installation import ROOT, Installation
from kube import Namespace, Object, is_ready, run, wait


def install_plugin(pintle: Installation, folder: Path) -> None:
    os.environ["PINTLE_HELM_ENGINE"] = str(ROOT / "target/helm/helm-engine.wasm")
    run(pintle.binary, "new", str(folder), "--helm", str(ROOT / "tests/e2e/helm/shop"))
    reference = pintle.push("shop", Path(run(pintle.binary, "build", str(folder), "--out-dir", str(folder)).strip()))
    run("kubectl", "apply", "--filename", "-", stdin=run(pintle.binary, "manifest", reference, *pintle.plain_http))
    pintle.wait_running("shop", reference)


def test_a_chart_with_hooks_is_installed_upgraded_and_deleted(
    pintle: Installation, namespace: Namespace, tmp_path: Path
) -> None:
    install_plugin(pintle, tmp_path / "shop")

    def deployed(revision: int) -> Object | None:
        shop = namespace.get("shop", "corner")
        return shop if is_ready(shop) and shop["status"]["revision"] == revision else None

    def page() -> str:
        return namespace.shell("deployment/corner", "wget -qO- http://corner:8080")

    def completed_jobs() -> list[str]:
        """The Job controller's Events, since the Jobs themselves are deleted."""
        events = [event for event in namespace.find("events") if event["reason"] == "Completed"]
        return sorted(event["involvedObject"]["name"].removeprefix("corner-") for event in events)

    # The hook after the install ends only once the server answers.
    namespace.apply("example.com/v1", "Shop", "corner", spec={"hooks": True})
    wait("the release is installed", lambda: deployed(1))
    wait("the server answers", lambda: page() == "Hello")
    assert namespace.kubectl("logs", "job/corner-migrate").strip() == "migrated"
    password = namespace.get("secret", "corner")["data"]["password"]

    namespace.patch("shop", "corner", spec={"message": "Bye"})
    wait("the release is upgraded", lambda: deployed(2))
    wait("the new server answers", lambda: page() == "Bye")
    assert namespace.get("secret", "corner")["data"]["password"] == password

    namespace.kubectl("delete", "shop", "corner", "--timeout", "4m")
    wait("the Pods are gone", lambda: not namespace.names("pods"))
    hooks = ["announce", "announce", "drain", "migrate", "migrate", "sweep"]
    wait("each hook has run once for each change", lambda: completed_jobs() == hooks)
    assert "corner-ledger" in namespace.names("configmaps")
