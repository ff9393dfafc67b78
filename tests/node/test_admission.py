"""The API server reaches the plugins' admission hooks through the host's Service."""

import pytest
from database import Database
from installation import Installation
from kube import CommandError, Namespace, run, wait


def test_bad_specs_are_refused_and_a_host_that_is_down_blocks_no_deletion(
    pintle: Installation, namespace: Namespace
) -> None:
    for plugin in ("crontab", "sampledb"):
        wait(
            "the webhook exists",
            lambda name=plugin: run("kubectl", "get", "mutatingwebhookconfiguration", f"{name}.pintle.dev"),
        )

    def crontab(schedule: str) -> bool:
        namespace.apply("stable.example.com/v1", "CronTab", "job", spec={"cronSpec": schedule, "image": "busybox"})
        return True

    wait("a good schedule is admitted", lambda: crontab("0 0 1 1 *"))
    with pytest.raises(CommandError, match=r"denied the request.*spec\.cronSpec"):
        crontab("61 * * * *")

    db = Database(namespace, "db").create(storage="2Gi")
    with pytest.raises(CommandError, match=r"spec\.storage: volumes cannot shrink from 2Gi to 1Gi"):
        db.change(storage="1Gi")
    with pytest.raises(CommandError, match=r"spec\.image: PostgreSQL 16 cannot read"):
        db.change(image="postgres:16")

    with pintle.stopped():
        namespace.kubectl("delete", "crontab", "job")
        namespace.kubectl("create", "configmap", "unrelated")
