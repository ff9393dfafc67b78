"""Write Kubernetes operators as Pintle plugins.

A plugin is a module `plugin` that defines `operator`, an `Operator`. `pintle build` makes a component of it.
"""

from . import kinds
from ._context import Context, Health, Level, Observed, Response, ServerVersion, User
from ._errors import Error, Invalid, Retry
from ._features import Feature
from ._names import label_value, safe_name
from ._operator import Controller, Operator, Rule
from ._parents import Column, Crd, Decorated, Existing, Object, Scale, Version
from ._patch import OnRelease, Patch, Subresource
from ._reply import DONE, Admitted, Child, Condition, Desired, Done, Removal, Update
from ._schema import Field
from ._values import Json, decode, encode
from .kinds import Kind, ObjectId

__all__ = [
    "DONE",
    "Admitted",
    "Child",
    "Column",
    "Condition",
    "Context",
    "Controller",
    "Crd",
    "Decorated",
    "Desired",
    "Done",
    "Error",
    "Existing",
    "Feature",
    "Field",
    "Health",
    "Invalid",
    "Json",
    "Kind",
    "Level",
    "Object",
    "ObjectId",
    "Observed",
    "OnRelease",
    "Operator",
    "Patch",
    "Removal",
    "Response",
    "Retry",
    "Rule",
    "Scale",
    "ServerVersion",
    "Subresource",
    "Update",
    "User",
    "Version",
    "decode",
    "encode",
    "kinds",
    "label_value",
    "safe_name",
]
