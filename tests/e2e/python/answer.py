"""Runs the Python CronTab natively: a list of cases on standard input, its manifest and answers on standard output."""

import json
import sys
from datetime import UTC, datetime

from pintle import Invalid, encode
from pintle.testing import FakeContext, reconcile
from plugin import operator


def answer(case):
    try:
        desired = reconcile(operator, case["parent"], FakeContext(now=datetime.fromtimestamp(case["now"], UTC)))
    except Invalid as error:
        return {"reason": error.reason, "message": error.message}
    return {"child": desired.children[0].object, "status": encode(desired.status)}


json.dump({"manifest": operator.manifest(), "answers": [answer(case) for case in json.load(sys.stdin)]}, sys.stdout)
