"""A small client for the cluster under test."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from typing import Any, TypeVar

Object = dict[str, Any]
T = TypeVar("T")

PATIENCE_SECONDS = 240


def run(*command: str, stdin: str | None = None) -> str:
    """Returns the output of a command that must succeed. It sees only the cluster under test."""
    environment = {**os.environ, "KUBECONFIG": os.environ["NODE_KUBECONFIG"]}
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, env=environment, timeout=600, check=False
    )
    if done.returncode != 0:
        raise CommandError(f"{' '.join(command)}: {done.stderr.strip()}")
    return done.stdout


class CommandError(Exception):
    pass


def wait(claim: str, probe: Callable[[], T | None]) -> T:
    """Returns the probe's first true answer. A missing field or a failing command means "not yet"."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            last: object = (answer := probe())
            if answer:
                return answer
        except (LookupError, CommandError) as error:
            last = error
        assert time.monotonic() < deadline, f"gave up waiting until {claim}; last saw {last!r}"
        time.sleep(1)


def condition(thing: Object, kind: str) -> Object:
    """The condition of this type, if it is about the current generation."""
    generation = thing["metadata"].get("generation")
    for found in thing.get("status", {}).get("conditions", []):
        if found["type"] == kind and found.get("observedGeneration", generation) == generation:
            return dict(found)
    return {}


def is_ready(thing: Object) -> bool:
    return condition(thing, "Ready").get("status") == "True"


class Namespace:
    def __init__(self, name: str) -> None:
        self.name = name

    def kubectl(self, *arguments: str, stdin: str | None = None) -> str:
        return run("kubectl", "--namespace", self.name, *arguments, stdin=stdin)

    def get(self, kind: str, name: str) -> Object:
        return dict(json.loads(self.kubectl("get", kind, name, "--output", "json")))

    def find(self, kind: str, selector: str = "") -> list[Object]:
        return list(json.loads(self.kubectl("get", kind, "--selector", selector, "--output", "json"))["items"])

    def names(self, kind: str, selector: str = "") -> list[str]:
        return sorted(thing["metadata"]["name"] for thing in self.find(kind, selector))

    def apply(self, api_version: str, kind: str, name: str, **body: object) -> None:
        thing = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **body}
        self.kubectl("apply", "--filename", "-", stdin=json.dumps(thing))

    def patch(self, kind: str, name: str, **patch: object) -> None:
        self.kubectl("patch", kind, name, "--type", "merge", "--patch", json.dumps(patch))

    def wait_ready(self, kind: str, name: str) -> Object:
        return wait(f"{kind} {name} is ready", lambda: thing if is_ready(thing := self.get(kind, name)) else None)

    def shell(self, pod: str, script: str) -> str:
        return self.kubectl("exec", pod, "--", "sh", "-c", script).strip()

    def start_pod(
        self, name: str, image: str, command: list[str], env: list[Object] | None = None, claim: str | None = None
    ) -> None:
        """Within the restricted Pod Security profile, which every test's namespace enforces."""
        security = {
            "runAsNonRoot": True,
            "runAsUser": 999,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        }
        container = {"name": name, "image": image, "command": command, "env": env, "securityContext": security}
        spec: Object = {"containers": [container], "terminationGracePeriodSeconds": 0}
        if claim:
            spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
            container["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
        self.apply("v1", "Pod", name, spec=spec)
        self.wait_ready("pod", name)
