"""The cases that call the host, and those that fail."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any, get_args

from api import MONITOR, Check, Status

from pintle import Child, Context, Desired, Invalid, Json, Level, Retry, encode
from pintle.kinds import CONFIG_MAP, SECRET


@dataclass
class Config:
    limit: int = 0


def text(data: bytes | None) -> str:
    return "none" if data is None else data.decode()


def context(check: Check, cx: Context) -> Desired:
    user = cx.requester()
    seen = {
        "text": check.spec.text,
        "now": encode(cx.now),
        "dryRun": str(cx.dry_run).lower(),
        "limit": str(cx.config(Config).limit),
        "secret": text(cx.secret("password")),
        "random": cx.random_bytes(8).hex(),
        "requester": user.name if user else "none",
        "attachment": text(cx.attachment("greeting")),
        "noAttachment": text(cx.attachment("absent")),
    }
    return Desired(status=Status(seen))


def report(check: Check, cx: Context) -> Desired:
    for level in get_args(Level):
        cx.log(check.spec.text, level)
    cx.event("Noted", check.spec.text)
    cx.event("Worried", check.spec.text, warning=True)
    cx.set_gauge("level", 2.5)
    return Desired()


def read(check: Check, cx: Context) -> Desired:
    def value(found: Json | None) -> str:
        return found["data"]["value"] if found else "none"

    def names(**query: Any) -> str:
        return " ".join(sorted(found["metadata"]["name"] for found in cx.list(CONFIG_MAP, **query)))

    if check.spec.text == "undeclared":
        cx.get(SECRET, "any")
    seen = {
        "here": value(cx.get(CONFIG_MAP, "a")),
        "there": value(cx.get(CONFIG_MAP, "c", "other")),
        "absent": value(cx.get(CONFIG_MAP, "c")),
        "byLabel": names(labels="tier=gold"),
        "byField": names(fields="metadata.name=b"),
        "inOther": names(namespace="other", labels="tier"),
        "everywhere": names(everywhere=True, labels="tier=gold"),
    }
    return Desired(status=Status(seen))


def discover(_check: Check, cx: Context) -> Desired:
    is_served, version = cx.is_served(MONITOR), cx.server_version()
    seen = {
        "kind": str(is_served).lower(),
        "apiVersion": str(cx.is_version_served(MONITOR.api_version)).lower(),
        "version": f"{version.major} {version.minor} {version.git_version}",
    }
    return Desired([Child(MONITOR, "monitor")] if is_served else [], status=Status(seen))


def request(check: Check, cx: Context) -> Desired:
    if authority := cx.secret("authority"):
        cx.set_tls(authority=text(authority), identity=(text(cx.secret("certificate")), text(cx.secret("key"))))
    token = cx.token("login", [check.spec.text])
    headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
    response = cx.http("PUT", "https://api.example.com/things?page=2", headers=headers, body=b'{"size":3}')
    seen = {"status": str(response.status), "etag": response.headers.get("etag", ""), "id": response.json()["id"]}
    return Desired(status=Status(seen))


def fail(check: Check, _cx: Context) -> Desired:
    match check.spec.text:
        case "invalid":
            raise Invalid.field("spec.text", "it is wrong")
        case "retry":
            raise Retry("NotYet", "try again")
        case "later":
            raise Retry("NotYet", "try later", timedelta(seconds=90))
    raise RuntimeError(check.spec.text)
