import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import pytest
from installation import TODAY, Installation, Release
from kube import CommandError, Namespace, run

FIGURES: list[str] = []


@pytest.fixture(scope="session")
def release() -> Release:
    return TODAY


@pytest.fixture(scope="session")
def pintle(release: Release) -> Installation:
    installation = Installation()
    try:
        installation.install(release)
    finally:
        save_state(installation.namespace, "install")
    return installation


@pytest.fixture
def namespace(pintle: Installation, request: pytest.FixtureRequest) -> Iterator[Namespace]:
    space = Namespace(f"pintle-test-{secrets.token_hex(3)}")
    run("kubectl", "create", "namespace", space.name)
    run("kubectl", "label", "namespace", space.name, "pod-security.kubernetes.io/enforce=restricted")
    pintle.wait_rolled_out()
    failed_before = request.session.testsfailed
    yield space
    if request.session.testsfailed > failed_before:
        save_state(space, request.node.name)
        save_state(pintle.namespace, request.node.name)
    run("kubectl", "delete", "namespace", space.name, "--wait=false")


@pytest.fixture
def report() -> Callable[[str, float], None]:
    """Adds a measured time to the summary. No test passes or fails by one."""
    return lambda what, seconds: FIGURES.append(f"{seconds:5.1f} s  {what}")


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    if FIGURES:
        terminalreporter.section("longest pause between acknowledged writes")
        terminalreporter.write_line("\n".join(FIGURES))


def save_state(space: Namespace, label: str) -> None:
    """Keeps the objects, Events and logs of a namespace that is about to go."""
    path = Path(os.environ["NODE_STATE"]) / "logs" / f"{label}.{space.name}.txt"
    path.parent.mkdir(exist_ok=True)
    commands = [("get", "pods,jobs,pvc"), ("events",), ("get", "pluginstatuses,sampledbs", "-oyaml")]
    commands += [("logs", pod, "--timestamps") for pod in space.names("pods")]
    with path.open("w") as file:
        for command in commands:
            with suppress(CommandError):
                file.write(f"$ kubectl {' '.join(command)}\n{space.kubectl(*command)}\n")
