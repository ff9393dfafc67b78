"""The cases that use each part of a reply."""

from datetime import timedelta

from api import CHECK, Check, Status, config_map, deployment, job

from pintle import Child, Condition, Context, Desired, OnRelease, Patch, Removal, Update
from pintle.kinds import CONFIG_MAP, DEPLOYMENT, JOB, POD, SERVICE_ACCOUNT


def update(check: Check, _cx: Context) -> Desired:
    text = check.spec.text
    return Desired(
        [
            config_map("apply", text),
            config_map("create-only", text, update=Update.CREATE_ONLY),
            Child(CONFIG_MAP, "replace", {"immutable": True, "data": {"value": text}}, update=Update.REPLACE),
            deployment("yield", text, yielded_fields=["/spec/replicas"], orphan_dependents=True),
        ]
    )


def removal(check: Check, _cx: Context) -> Desired:
    match check.spec.text:
        case "all":
            return Desired([config_map(it.name.lower().replace("_", "-"), "any", removal=it) for it in Removal])
        case "keep":
            return Desired(keep=[CONFIG_MAP.id("standard")])
        case "remove":
            return Desired(remove=[CONFIG_MAP.id("retain")])
    return Desired()


def order(_check: Check, cx: Context) -> Desired:
    gate = config_map("gate", "any", ready_when="'open' in self.data")
    live_gate, live_job = cx.child(CONFIG_MAP, "gate"), cx.child(JOB, "job")
    seen = {
        "job": f"{live_job.health}: {live_job.detail}".removesuffix(": ") if live_job else "none",
        "open": (live_gate and live_gate.field(str, "data", "open")) or "none",
        "failures": ", ".join(f"{id.name} {error.reason}" for id, error in cx.write_failures()),
    }
    return Desired([gate, job("job", after=[gate.id])], status=Status(seen))


def elsewhere(check: Check, _cx: Context) -> Desired:
    return Desired([Child(SERVICE_ACCOUNT, "far", namespace=check.spec.text)])


def parent(check: Check, _cx: Context) -> Desired:
    text = check.spec.text
    if not text:
        return Desired(conditions=[Condition.ready()])
    return Desired(
        status=Status({"text": text}),
        conditions=[Condition.not_ready("Waiting", text), Condition("Noted", True, "HasText", text)],
        labels={"text": text},
        annotations={"note": text},
    )


def requeue(check: Check, cx: Context) -> Desired:
    match check.spec.text:
        case "after":
            return Desired(requeue_after=timedelta(minutes=5))
        case "at":
            return Desired(requeue_after=timedelta(minutes=5), requeue_at=cx.now + timedelta(minutes=1))
    marks = check.status.seen.get("marks", "") if check.status else ""
    return Desired(status=Status({"marks": f"{marks}x"[:3]}), requeue_on_status_change=True)


def patch(check: Check, _cx: Context) -> Desired:
    patches = {
        "add": Patch(CONFIG_MAP, "theirs", {"data": {"added": "ours"}}),
        "take": Patch(CONFIG_MAP, "theirs", {"data": {"value": "ours"}}, force=True, on_release=OnRelease.LEAVE),
        "scale": Patch(DEPLOYMENT, "theirs", {"spec": {"replicas": 0}}, subresource="scale", force=True),
        "status": Patch(POD, "theirs", {"status": {"message": "ours"}}, subresource="status"),
        "parent": Patch.on(CHECK, check.json, {"metadata": {"labels": {"patched": "yes"}}}),
    }
    return Desired(patches=[patches[check.spec.text]] if check.spec.text in patches else [])


def evict(check: Check, cx: Context) -> Desired:
    return Desired(evict=cx.list(POD, labels=check.spec.text))
