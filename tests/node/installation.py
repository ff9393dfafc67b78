"""Pintle, installed from deploy/ as docs/install.md describes."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from kube import Namespace, Object, is_ready, run, wait

ROOT = Path(__file__).resolve().parents[2]
PLUGINS = ROOT / "target" / "plugins"
HOST_PODS = "app.kubernetes.io/name=pintle"
OURS = "pintle-node-tests"


def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12]


@dataclass(frozen=True)
class Release:
    """A host with the manifests and the plugins that came with it."""

    binary: str
    manifests: Path
    plugins: Path


TODAY = Release(os.environ["PINTLE_BIN"], ROOT / "deploy/base", PLUGINS)


class Installation:
    def __init__(self) -> None:
        self.namespace = Namespace("pintle-system")
        self.binary = TODAY.binary
        self.registry = os.environ["NODE_REGISTRY"]
        self.plain_http = ["--plain-http"] if "NODE_PRIVATE" in os.environ else []
        self.image_digest = ""

    def install(self, release: Release) -> None:
        existing = run("kubectl", "get", "namespace", "pintle-system", "--ignore-not-found", "--show-labels")
        assert not existing or OURS in existing, "this cluster has a Pintle of its own, which the tests would disturb"
        self.apply_host(release)
        self.apply_plugins(release)

    def apply_host(self, release: Release) -> None:
        # This is all that `make image` does after the build. The Pods get the digest that it prints.
        self.binary = release.binary
        repository = f"{self.registry}/pintle"
        pushed = run(str(ROOT / "deploy/push-image"), self.binary, f"{repository}:{digest_of(Path(self.binary))}")
        self.image_digest = pushed.strip().rpartition("@")[2]
        image = {"name": "pintle", "newName": repository, "digest": self.image_digest}
        overlay = Path(os.environ["NODE_STATE"]) / "overlay"
        overlay.mkdir(exist_ok=True)
        kustomization = {
            "resources": [os.path.relpath(release.manifests, overlay)],
            "images": [image],
            "labels": [{"pairs": {OURS: "true"}}],
        }
        (overlay / "kustomization.yaml").write_text(json.dumps(kustomization))
        run("kubectl", "apply", "--kustomize", str(overlay))
        self.wait_rolled_out()

    def apply_plugins(self, release: Release) -> None:
        images = {name: self.push(name, release.plugins / f"{name}.wasm") for name in ("crontab", "sampledb", "myapp")}
        for reference in images.values():
            run("kubectl", "apply", "--filename", "-", stdin=run(self.binary, "manifest", reference, *self.plain_http))
        for name, reference in images.items():
            self.wait_running(name, reference)

    def push(self, name: str, component: Path) -> str:
        reference = f"{self.registry}/plugins/{name}:{digest_of(component)}"
        run(self.binary, "push", str(component), reference, *self.plain_http)
        return reference

    def wait_running(self, name: str, reference: str) -> Object:
        def running() -> Object | None:
            plugin = self.namespace.get("pluginstatus", name)
            return plugin if is_ready(plugin) and reference in plugin["status"]["image"] else None

        return wait(f"the plugin {name} runs {reference}", running)

    def wait_rolled_out(self) -> None:
        self.namespace.kubectl("rollout", "status", "deployment/pintle", "--timeout", "4m")
        wait("both replicas are ready", lambda: [is_ready(pod) for pod in self.pods()] == [True, True])

    def pods(self) -> list[Object]:
        return [pod for pod in self.namespace.find("pods", HOST_PODS) if "deletionTimestamp" not in pod["metadata"]]

    def leader(self) -> str:
        """The name of the Pod that holds the Lease."""

        def holder() -> str | None:
            identity = self.namespace.get("lease", "pintle")["spec"]["holderIdentity"]
            return next((name for pod in self.pods() if (name := pod["metadata"]["name"]) in identity), None)

        return wait("a Pod holds the Lease", holder)

    def kill(self, *pods: str) -> None:
        """Deletes Pods with no grace period."""
        self.namespace.kubectl("delete", "pod", *pods, "--force", "--grace-period", "0")

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self.namespace.kubectl("scale", "deployment/pintle", "--replicas", "0")
        try:
            wait("the host is gone", lambda: not self.namespace.find("pods", HOST_PODS))
            yield
        finally:
            self.namespace.kubectl("scale", "deployment/pintle", "--replicas", "2")
        self.wait_rolled_out()
