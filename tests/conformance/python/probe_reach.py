"""The probe's uses of all that reaches beyond one kind and its children."""

from pintle import Admitted, Child, Context, Controller, Decorated, Desired, Json, Kind, OnRelease, Patch
from pintle.kinds import CONFIG_MAP, POD, SECRET

ABSENT = Kind("absent.example.com/v1", "Absent", "absents")


def reach(parent: Json, cx: Context) -> Desired:
    status = {
        "served": [cx.is_served(POD), cx.is_served(ABSENT), cx.is_version_served("apps/v1")],
        "version": cx.server_version().git_version,
        "tokenParts": len(cx.token("login", ["vault"]).split(".")),
    }
    far = Child(CONFIG_MAP, "far", namespace=parent["far"], ready_when="has(self.data)", orphan_dependents=True)
    patch = Patch(CONFIG_MAP, "theirs", {"data": {"a": "ours"}}, force=True, on_release=OnRelease.LEAVE)
    return Desired([far], status=status, patches=[patch], evict=cx.list(POD))


def send_privately(parent: Json, cx: Context) -> Desired:
    certificate, key = parent["pem"]
    cx.set_tls(authority=certificate, identity=(certificate, key))
    return Desired(status={"sent": cx.http("GET", "https://api.test/").json()})


def name_the_requester(_secret: Json, _old: Json | None, cx: Context) -> Admitted:
    user = cx.requester()
    return Admitted(warnings=[user.name, user.uid, *user.groups] if user else [])


SECRETS = Controller(
    Decorated(SECRET, labels="probe"),
    lambda _secret, _cx: Desired(labels={"seen": "yes"}),
    admit=name_the_requester,
    writes_metadata=True,
)
