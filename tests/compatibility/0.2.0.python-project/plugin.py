"""Keeps a ConfigMap for each KeptPython."""

from dataclasses import dataclass
from typing import Annotated

from pintle import Child, Column, Context, Crd, Desired, Field, Kind, Object, Operator
from pintle.kinds import CONFIG_MAP


@dataclass
class Spec:
    """What the user asks for."""

    message: Annotated[str, Field("The text to publish.", min_length=1)] = "Hello"


@dataclass
class Status:
    """What has come of it."""

    message: Annotated[str | None, Field("The text that the ConfigMap now holds.")] = None


def reconcile(parent: Object[Spec, Status], cx: Context) -> Desired:
    name = parent.child_name(CONFIG_MAP)
    live = cx.child(CONFIG_MAP, name)
    return Desired(
        [Child(CONFIG_MAP, name, {"data": {"message": parent.spec.message}})],
        status=Status(message=live.field(str, "data", "message") if live else None),
    )


kind = Kind("example.com/v1", "KeptPython", "keptpythons")
crd = Crd(kind, Spec, Status, columns=[Column("Message", ".status.message")])
operator = Operator("kept-python", "0.1.0", crd, reconcile, children=[CONFIG_MAP])
