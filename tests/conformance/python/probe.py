"""A controller for the tests in tests/e2e/python, which see what no scenario can. It acts on its parent's `mode`."""

import os
import random
import time
from datetime import datetime, timedelta

from probe_reach import ABSENT, reach, send_privately

from pintle import (
    DONE,
    Admitted,
    Child,
    Condition,
    Controller,
    Desired,
    Existing,
    Feature,
    Invalid,
    Kind,
    Removal,
    Retry,
    Update,
)
from pintle.kinds import CONFIG_MAP, POD

PROBE = Kind("test.pintle.dev/v1", "Probe", "probes")
VERSION = {
    "name": "v1",
    "served": True,
    "storage": True,
    "subresources": {"status": {}},
    "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
}
CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": f"{PROBE.plural}.{PROBE.group}"},
    "spec": {
        "group": PROBE.group,
        "scope": "Namespaced",
        "names": {"kind": PROBE.kind, "plural": PROBE.plural},
        "versions": [VERSION],
    },
}


def look(cx):
    print("printed", end="")
    cx.log("logged", "debug")
    cx.event("Seen", "all", warning=True)
    cx.set_gauge("size", 3)
    response = cx.http("put", "https://api.test/path?query", headers={"x-token": "sesame"}, body=b"x" * 10_000)
    return {
        "now": [cx.now, time.time(), datetime.strptime("2030", "%Y").year],
        "context": [cx.dry_run, cx.config(dict), list(cx.secret("token")), cx.random_bytes(4).hex()],
        "failures": [[id.name, error.reason] for id, error in cx.write_failures()],
        "children": [[it.id.name, it.health, it.detail, it.object] for it in cx.children(POD)],
        "reads": [cx.get(POD, "there"), cx.get(POD, "absent"), cx.list(POD, labels="a=b", everywhere=True)],
        "http": [response.status, response.headers, response.json()],
        "environment": list(os.environ),
    }


def reconcile(parent, cx):
    match parent["mode"]:
        case "look":
            return Desired(status=look(cx))
        case "reach":
            return reach(parent, cx)
        case "tls":
            return send_privately(parent, cx)
        case "random":
            return Desired(status={"number": random.random()})
        case "retry":
            raise Retry("NotYet", "soon", timedelta(seconds=2))
        case "forbidden":
            cx.get(POD, "forbidden")
        case "denied":
            cx.http("GET", "http://denied.test/secret")
        case "malformed":
            cx.http("GET", "ftp://api.test/")
        case "options":
            options = {"update": Update.REPLACE, "removal": Removal.RETAIN, "yielded_fields": ["/spec"]}
            return Desired(
                [Child(POD, "a", after=[POD.id("b")], **options)],
                conditions=[Condition.ready()],
                keep=[POD.id("c")],
                remove=[POD.id("d", "far")],
                labels={"x": "y"},
                requeue_after=timedelta(minutes=1),
            )
    return parent["missing"]


def admit(parent, old, _cx):
    if old is None:
        raise Invalid.field("spec.size", "too small")
    return Admitted(parent | {"defaulted": True}, ["careful"])


PROBES = Controller(
    Existing(PROBE, crd=CRD),
    reconcile,
    finalize=lambda _parent, cx: Desired() if cx.children(POD) else DONE,
    admit=admit,
    convert=lambda object, api_version: object | {"to": api_version},
    gauges={"size": ""},
    writes_metadata=True,
    children=[ABSENT],
    children_elsewhere=[CONFIG_MAP],
    optional=[ABSENT],
    reads=[POD],
    patches=[CONFIG_MAP],
    tokens={"login": ["vault"]},
    uses=list(Feature),
)
