"""From type hints to the structural OpenAPI schema of a CRD."""

import dataclasses
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from inspect import cleandoc
from typing import Any, get_args, get_origin

from ._values import Json, Member, choices, encode, members, shape

_ANY = "x-kubernetes-preserve-unknown-fields"
_SCALARS: dict[Any, Json] = {
    str: {"type": "string"},
    int: {"type": "integer", "format": "int64"},
    float: {"type": "number"},
    bool: {"type": "boolean"},
    datetime: {"type": "string", "format": "date-time"},
    int | str: {"x-kubernetes-int-or-string": True},
    Any: {_ANY: True},
}


@dataclass(frozen=True, eq=False)
class Field:
    """What the CRD says of a field, which the API server enforces: `Annotated[int, Field("How many.", minimum=1)]`.

    Each of `rules` is a CEL expression and the message for when it is false.
    """

    description: str | None = None
    _: KW_ONLY
    minimum: float | None = None
    maximum: float | None = None
    min_length: int | None = None
    max_length: int | None = None
    min_items: int | None = None
    max_items: int | None = None
    pattern: str | None = None
    format: str | None = None
    rules: Sequence[tuple[str, str]] = ()


def validations(rules: Sequence[tuple[str, str]]) -> Json:
    listed = [{"rule": rule, "message": message} for rule, message in rules]
    return {"x-kubernetes-validations": listed} if listed else {}


def schema(hint: Any, path: str, *, defaults: bool, within: tuple[Any, ...] = ()) -> Json:
    """`within` holds the enclosing dataclasses."""
    hint, _, notes = shape(hint)
    origin, arguments = get_origin(hint) or hint, get_args(hint) or (Any,)
    node: Json
    if hint in _SCALARS:
        node = dict(_SCALARS[hint])
    elif allowed := choices(hint):
        node = {**_SCALARS[type(next(iter(allowed)))], "enum": list(allowed)}
    elif hint in within or (origin is dict and arguments[-1] is Any):
        node = {"type": "object", _ANY: True}
    elif origin in (list, dict):
        item = schema(arguments[-1], f"{path}[]", defaults=defaults, within=within)
        node = {"type": "array", "items": item} if origin is list else {"type": "object", "additionalProperties": item}
    elif dataclasses.is_dataclass(hint):
        node = _record(hint, path, defaults, (*within, hint))
    else:
        raise TypeError(f"{path}: a CRD cannot hold {hint}; use a dataclass, list, dict, Literal, Enum or scalar")
    for note in notes:
        if isinstance(note, Field):
            keywords = encode(note)
            node |= validations(keywords.pop("rules")) | keywords
    return node


def _record(cls: Any, path: str, defaults: bool, within: tuple[Any, ...]) -> Json:
    properties, required = {}, []
    for member in members(cls):
        properties[member.key] = schema(member.hint, f"{path}.{member.key}", defaults=defaults, within=within)
        if not member.has_default and not shape(member.hint).optional:
            required.append(member.key)
        elif defaults and (default := _default(member)) is not None:
            properties[member.key]["default"] = default
    node: Json = {"type": "object", "properties": properties}
    if required:
        node["required"] = required
    # A dataclass without a docstring is given its signature as one.
    if cls.__doc__ and not cls.__doc__.startswith(f"{cls.__name__}("):
        node["description"] = "\n\n".join(part.replace("\n", " ") for part in cleandoc(cls.__doc__).split("\n\n"))
    return node


def _default(member: Member) -> Any:
    if member.field.default_factory is not dataclasses.MISSING:
        return encode(member.field.default_factory())
    return encode(member.field.default) if member.has_default else None
