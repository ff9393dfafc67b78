"""The cases whose results must be the same in every SDK, so that a plugin can change its language."""

import json

from api import Check, Status, deployment, job

from pintle import Context, Desired, label_value, safe_name
from pintle.kinds import CRON_JOB, SERVICE
from pintle.patterns import GeneratedSecret, checksum, roll, run_once


def secret(check: Check, cx: Context) -> Desired:
    login = GeneratedSecret(cx, "login")
    login.password("password")
    first = login.generate("first", check.spec.text.encode)
    login.set("latest", check.spec.text)
    return Desired([login.child()], status=Status({"first": first.decode()}))


def one_off(check: Check, cx: Context) -> Desired:
    run = run_once(cx, job(check.spec.text, ttl=600))
    return Desired(status=Status({"state": run.state, "message": run.message})).merge(run.desired)


def rollout(check: Check, cx: Context) -> Desired:
    rolled = roll(cx, [deployment(name, check.spec.text) for name in "abc"])
    return Desired(rolled.children, status=Status({"done": str(rolled.done).lower()}))


def names(check: Check, _cx: Context) -> Desired:
    text = check.spec.text
    seen = {
        "checksum": checksum(json.loads(text)),
        "service": safe_name(SERVICE, text, "-web"),
        "cronJob": safe_name(CRON_JOB, text),
        "label": label_value(text),
    }
    return Desired(status=Status(seen))
