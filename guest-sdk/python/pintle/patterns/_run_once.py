"""A Job that runs once, and the record of its outcome."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from .._context import Context, Observed
from .._names import safe_name
from .._reply import Child, Desired, Update
from ..kinds import CONFIG_MAP

RunState = Literal["Pending", "Running", "Succeeded", "Failed"]


@dataclass
class Run:
    """What `run_once` decided. `desired` has the Job and its record, to merge into the reply.

    The state is `Pending` until the Job exists. `message` says why it is `Failed`.
    """

    state: RunState
    desired: Desired
    message: str = ""


@dataclass
class _Record:
    state: RunState
    since: datetime
    message: str | None = None


def run_once(cx: Context, job: Child) -> Run:
    """Runs a Job once for each name, and remembers the outcome after the Job is gone. To run it again, change its name.

    The record is a ConfigMap named `<job>-run`, so the controller must list ConfigMaps as children too. It lasts for as
    long as replies have it. The Job's `ttlSecondsAfterFinished` is honoured, but counted from when the outcome was
    recorded: Kubernetes could otherwise delete the Job while the host is down, and the outcome with it.
    """
    body = job.object
    ttl = body.get("spec", {}).pop("ttlSecondsAfterFinished", None)
    namespace = body["metadata"].get("namespace")
    id = job.kind.id(job.name, namespace)
    record_name = safe_name(CONFIG_MAP, job.name, "-run")
    live, stored = cx.child(job.kind, job.name, namespace), cx.child(CONFIG_MAP, record_name, namespace)
    record = stored.field(_Record, "data") if stored else None

    desired = Desired()
    if record and record.state in ("Succeeded", "Failed"):
        expiry = None if ttl is None else record.since + timedelta(seconds=ttl)
        if live and expiry and expiry <= cx.now:
            desired = Desired(remove=[id])
        elif live:
            desired = Desired(keep=[id], requeue_at=expiry)
    elif live:
        current = _record_of(live, cx.now)
        if record is None or record.state != current.state:
            record = current
        # It is kept and not returned, so that the host cannot create it again if it has just been deleted.
        desired = Desired(keep=[id])
    elif record:
        name = f"{namespace}/{job.name}" if namespace else job.name
        record = _Record("Failed", cx.now, f"{id.kind} {name} was deleted before it was seen to finish")
    else:
        return Run("Pending", Desired([replace(job, body=body, update=Update.CREATE_ONLY)]))

    desired.children = [Child(CONFIG_MAP, record_name, {"data": record}, namespace=namespace)]
    return Run(record.state, desired, record.message or "")


def _record_of(job: Observed, now: datetime) -> _Record:
    if job.health == "failed":
        return _Record("Failed", now, job.detail)
    return _Record("Succeeded" if job.ready else "Running", now)
