"""The Python plugin of the conformance suite, which tests/conformance/README.md describes."""

import calls
import hooks
import portable
import replies
from api import CHECK, MONITOR, Check, Spec, SpecV2, Status
from probe import PROBES
from probe_reach import SECRETS

from pintle import Context, Crd, Desired, Feature, Operator, Version
from pintle.kinds import CONFIG_MAP, DEPLOYMENT, JOB, POD, SECRET, SERVICE_ACCOUNT

CASES = {
    "context": calls.context,
    "report": calls.report,
    "read": calls.read,
    "discover": calls.discover,
    "request": calls.request,
    "fail": calls.fail,
    "update": replies.update,
    "removal": replies.removal,
    "order": replies.order,
    "elsewhere": replies.elsewhere,
    "parent": replies.parent,
    "requeue": replies.requeue,
    "patch": replies.patch,
    "evict": replies.evict,
    "secret": portable.secret,
    "run-once": portable.one_off,
    "roll": portable.rollout,
    "names": portable.names,
}


def reconcile(check: Check, cx: Context) -> Desired:
    case = CASES.get(check.spec.case)
    return case(check, cx) if case else Desired()


operator = Operator(
    "conformance",
    "0.1.0",
    Crd(CHECK, Spec, Status, also_serves=[Version("v2", SpecV2, Status)]),
    reconcile,
    children=[CONFIG_MAP, SECRET, JOB, DEPLOYMENT, MONITOR],
    children_elsewhere=[SERVICE_ACCOUNT],
    optional=[MONITOR],
    reads=[POD],
    reads_everywhere=[CONFIG_MAP],
    patches=[CONFIG_MAP, DEPLOYMENT, POD, CHECK],
    subresources={DEPLOYMENT: ["scale"], POD: ["status"]},
    tokens={"login": ["vault"]},
    uses=list(Feature),
    hosts=["api.example.com"],
    gauges={"level": "A number that never changes."},
    writes_metadata=True,
    finalize=hooks.finalize,
    admit=hooks.admit,
    convert=hooks.convert,
    # The last two are no part of the suite. They share its component, since each in Python is slow to build.
    controllers=[hooks.SERVICES, hooks.ACCOUNTS, PROBES, SECRETS],
)
