"""The host and the small plugins, installed as in production."""

from pathlib import Path

import pytest
from database import IMAGE, Database
from installation import PLUGINS, Installation
from kube import CommandError, Namespace, is_ready, run, wait


def crontab(namespace: Namespace, name: str, **spec: object) -> None:
    namespace.apply(
        "stable.example.com/v1", "CronTab", name, spec={"cronSpec": "0 0 1 1 *", "image": "busybox", **spec}
    )


def allow_root(namespace: Namespace) -> None:
    run("kubectl", "label", "--overwrite", "namespace", namespace.name, "pod-security.kubernetes.io/enforce=baseline")


def test_the_replicas_run_the_image_that_make_image_pushes(pintle: Installation) -> None:
    running = [pod["status"]["containerStatuses"][0]["imageID"] for pod in pintle.pods()]
    assert running == [f"{pintle.registry}/pintle@{pintle.image_digest}"] * 2


def test_a_crontabs_job_runs_and_only_the_plugin_may_write_it(namespace: Namespace) -> None:
    allow_root(namespace)
    crontab(namespace, "hello", cronSpec="* * * * *", command=["echo", "it ran"])
    [pod] = wait(
        "a Pod has succeeded", lambda: [p for p in namespace.find("pods") if p["status"]["phase"] == "Succeeded"]
    )
    assert namespace.kubectl("logs", pod["metadata"]["name"]) == "it ran\n"

    may_create = ["auth", "can-i", "create", "cronjobs", "--as"]
    assert namespace.kubectl(*may_create, "system:serviceaccount:pintle-system:plugin-crontab") == "yes\n"
    with pytest.raises(CommandError):
        namespace.kubectl(*may_create, "system:serviceaccount:pintle-system:pintle")


def test_a_myapp_answers_through_its_service_and_reaches_its_database(namespace: Namespace) -> None:
    allow_root(namespace)
    namespace.apply("app.example.com/v1", "MyApp", "shop", spec={"replicas": 2, "database": {"name": "stock"}})
    status = namespace.wait_ready("myapp", "shop")["status"]
    assert status["replicas"] == len(status["nodes"]) == 2

    namespace.start_pod("visitor", "busybox", ["sleep", "3600"])
    port = namespace.get("service", "shop")["spec"]["ports"][0]["port"]
    assert "Welcome to nginx" in wait(
        "it answers", lambda: namespace.shell("visitor", f"wget -qO- http://shop:{port}/")
    )

    namespace.patch("myapp", "shop", spec={"replicas": 1, "image": IMAGE, "command": ["sleep", "3600"]})
    Database(namespace, "stock").wait_ready()

    def client() -> str:
        pods = [
            pod for pod in namespace.find("pods") if pod["spec"]["containers"][0].get("command") == ["sleep", "3600"]
        ]
        return str(next((p["metadata"]["name"] for p in pods if p["metadata"]["name"].startswith("shop-")), ""))

    pod = wait("the application has psql", client)
    for connection in ('"$DATABASE_URL"', ""):
        script = f"psql {connection} -Atc 'SELECT current_user, pg_is_in_recovery()'"
        assert wait("it connects", lambda script=script: namespace.shell(pod, script)) == "app|f"


def test_the_other_replica_takes_over_from_a_killed_leader(pintle: Installation, namespace: Namespace) -> None:
    leader = pintle.leader()
    pintle.kill(leader)
    # For a moment the API server may still send its admission call to the dead Pod.
    wait("the CronTab is admitted", lambda: crontab(namespace, "afterwards") or True)
    namespace.wait_ready("crontab", "afterwards")
    assert pintle.leader() != leader
    assert namespace.names("cronjobs") == ["afterwards"]


def test_a_plugin_is_swapped_with_no_pod_restart(pintle: Installation, namespace: Namespace, tmp_path: Path) -> None:
    def containers() -> set[str]:
        return {pod["status"]["containerStatuses"][0]["containerID"] for pod in pintle.pods()}

    crontab(namespace, "steady")
    namespace.wait_ready("crontab", "steady")
    before = containers(), namespace.get("cronjob", "steady")["metadata"]["uid"]
    old_digest = pintle.namespace.get("pluginstatus", "crontab")["status"]["digest"]

    # A custom section makes it another build.
    section = namespace.name.encode()
    rebuilt = tmp_path / "crontab.wasm"
    rebuilt.write_bytes((PLUGINS / "crontab.wasm").read_bytes() + bytes([0, len(section) + 1, len(section)]) + section)
    reference = pintle.push("crontab", rebuilt)
    pintle.namespace.patch("configmap", "crontab", data={"image": reference})
    assert pintle.wait_running("crontab", reference)["status"]["digest"] != old_digest

    namespace.patch("crontab", "steady", spec={"cronSpec": "5 4 1 1 *"})
    wait("the new build reconciles", lambda: namespace.get("cronjob", "steady")["spec"]["schedule"] == "5 4 1 1 *")
    assert (containers(), namespace.get("cronjob", "steady")["metadata"]["uid"]) == before


def test_a_rolling_update_waits_while_the_new_pod_cannot_load_what_the_old_ones_run(
    pintle: Installation, namespace: Namespace
) -> None:
    host = pintle.namespace
    host.kubectl("create", "secret", "generic", "settings")
    host.patch("configmap", "crontab", data={"configSecret": "settings"})
    wait(
        "the plugin runs with the Secret",
        lambda: "configSecret" in host.get("pluginstatus", "crontab")["status"]["running"]["registration"],
    )
    old = {pod["metadata"]["name"] for pod in pintle.pods()}

    # The leader keeps the values that it has, and a new Pod cannot get them.
    host.kubectl("delete", "secret", "settings")
    host.kubectl("rollout", "restart", "deployment/pintle")
    [new] = wait("there is a new Pod", lambda: {pod["metadata"]["name"] for pod in pintle.pods()} - old)
    wait("it says what it lacks", lambda: "has not loaded crontab@" in host.kubectl("logs", new))
    crontab(namespace, "meanwhile")
    namespace.wait_ready("crontab", "meanwhile")
    assert pintle.leader() in old
    assert not is_ready(host.get("pod", new))

    host.kubectl("create", "secret", "generic", "settings")
    pintle.wait_rolled_out()
    assert not old & {pod["metadata"]["name"] for pod in pintle.pods()}
    host.patch("configmap", "crontab", data={"configSecret": None})
    host.kubectl("delete", "secret", "settings")
