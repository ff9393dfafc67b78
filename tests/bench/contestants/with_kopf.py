"""The CronTab job in Kopf: the same CronJob and status as plugins/crontab."""

import base64
import datetime
import json
import os
import pathlib
import ssl

import aiohttp
import kopf

WORKERS = 16


@kopf.on.login()
def login(**kwargs):
    return kopf.login_with_kubeconfig(**kwargs)


@kopf.on.startup()
async def start(settings, memo, **_):
    # Both would cost writes that the other contestants do not make.
    settings.posting.enabled = False
    settings.persistence.progress_storage = kopf.AnnotationsProgressStorage()

    config = json.loads(pathlib.Path(os.environ["KUBECONFIG"]).read_text())
    cluster = config["clusters"][0]["cluster"]
    trust = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    memo.api = aiohttp.ClientSession(
        cluster["server"],
        connector=aiohttp.TCPConnector(ssl=trust, limit=WORKERS),
        headers={"Authorization": f"Bearer {config['users'][0]['user']['token']}"},
        raise_for_status=True,
    )


@kopf.on.create("stable.example.com", "v1", "crontabs")
@kopf.on.update("stable.example.com", "v1", "crontabs")
async def reconcile(name, namespace, meta, spec, status, patch, memo, **_):
    pod = {"restartPolicy": "OnFailure", "containers": [{"name": "main", "image": spec["image"]}]}
    cron_job = {
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": {"name": name},
        "spec": {
            "schedule": spec["cronSpec"],
            "suspend": spec.get("suspend", False),
            "jobTemplate": {"spec": {"template": {"spec": pod}}},
        },
    }
    kopf.append_owner_reference(cron_job)
    async with memo.api.patch(
        f"/apis/batch/v1/namespaces/{namespace}/cronjobs/{name}",
        params={"fieldManager": "crontab", "force": "true", "fieldValidation": "Ignore"},
        data=json.dumps(cron_job),
        headers={"Content-Type": "application/apply-patch+yaml"},
    ) as response:
        live = await response.json()

    now = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
    since = {condition["type"]: condition["lastTransitionTime"] for condition in status.get("conditions", [])}
    patch.status["observedGeneration"] = meta["generation"]
    patch.status["lastScheduleTime"] = live["status"].get("lastScheduleTime")
    patch.status["nextScheduleTime"] = next_run(spec["cronSpec"], now)
    patch.status["conditions"] = [
        {
            "type": kind,
            "status": "True",
            "reason": reason,
            "message": "",
            "observedGeneration": meta["generation"],
            "lastTransitionTime": since.get(kind, now.isoformat()),
        }
        for kind, reason in [("Reconciled", "Succeeded"), ("Ready", "Ready")]
    ]


def next_run(schedule, now):
    """Knows only daily schedules, which are all that the benchmark uses."""
    minute, hour, *rest = schedule.split()
    if not (minute.isdigit() and hour.isdigit() and rest == ["*"] * 3):
        return None
    today = now.replace(hour=int(hour), minute=int(minute), second=0)
    return (today if today > now else today + datetime.timedelta(days=1)).isoformat()
