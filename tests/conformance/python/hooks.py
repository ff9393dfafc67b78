"""The hooks, and the two further controllers."""

from api import CHECK, Check, config_map, job

from pintle import DONE, Admitted, Context, Controller, Decorated, Desired, Done, Invalid, Json, Removal, Retry
from pintle.kinds import CONFIG_MAP, JOB, SERVICE, SERVICE_ACCOUNT


def finalize(check: Check, cx: Context) -> Desired | Done:
    if check.spec.case != "finalize":
        return DONE
    if check.spec.text == "fail":
        raise Retry("NotYet", "try again")
    backup = cx.child(JOB, "backup")
    if backup and backup.ready:
        return Desired([config_map("receipt", "saved", removal=Removal.RETAIN)], done=True)
    return Desired([job("backup")])


def admit(check: Check, old: Check | None, _cx: Context) -> Admitted | None:
    if old and old.spec.case != check.spec.case:
        raise Invalid.field("spec.case", "it cannot change")
    if check.spec.case == "admit" and not check.spec.text:
        check.json["spec"]["text"] = "default"
        return Admitted(check.json, ["spec.text was empty"])
    return None


def convert(object: Json, api_version: str) -> Json:
    spec = object["spec"]
    if api_version != CHECK.api_version:
        return object | {"spec": {"case": spec["case"], "words": spec.get("text", "").split(" ")}}
    if any(" " in word for word in spec["words"]):
        raise Invalid("ConversionFailed", "a word has a space")
    return object | {"spec": {"case": spec["case"], "text": " ".join(spec["words"])}}


def decorate(service: Json, _cx: Context) -> Desired:
    return Desired([config_map(service["metadata"]["name"], "attached")], labels={"decorated": "yes"})


def sign(account: Json, _old: Json | None, cx: Context) -> Admitted:
    user = cx.requester()
    if user is None:
        raise Invalid("NoRequester", "nobody asks")
    account["metadata"].setdefault("annotations", {})["by"] = f"{user.name} {user.uid} {','.join(user.groups)}"
    return Admitted(account)


SERVICES = Controller(
    Decorated(SERVICE, labels="conformance=yes", annotations="!skip"),
    decorate,
    children=[CONFIG_MAP],
    writes_metadata=True,
)
ACCOUNTS = Controller(
    Decorated(SERVICE_ACCOUNT, admit_only=True, namespace_labels="conformance=yes"),
    lambda _account, _cx: Desired(),
    admit=sign,
)
