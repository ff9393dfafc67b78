"""Between dataclasses and JSON.

A field `cron_spec` is `cronSpec` there and `from_` is `from`; `field(metadata={"key": "podCIDR"})` gives any other key.
"""

import dataclasses
from collections.abc import Mapping
from datetime import UTC, datetime
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

from ._errors import Invalid

Json = dict[str, Any]
T = TypeVar("T")

_NOUNS = {str: "a string", int: "an integer", float: "a number", bool: "true or false", list: "a list", dict: "a map"}


class Member(NamedTuple):
    field: dataclasses.Field[Any]
    key: str
    hint: Any

    @property
    def has_default(self) -> bool:
        return self.field.default is not dataclasses.MISSING or self.field.default_factory is not dataclasses.MISSING


class Shape(NamedTuple):
    """A type hint without its `Annotated` and its `| None`."""

    hint: Any
    optional: bool = False
    notes: tuple[Any, ...] = ()


@cache
def members(cls: Any) -> tuple[Member, ...]:
    hints = get_type_hints(cls, include_extras=True)
    return tuple(Member(field, _key(field), hints[field.name]) for field in dataclasses.fields(cls))


def _key(field: dataclasses.Field[Any]) -> str:
    first, *rest = field.name.split("_")
    return str(field.metadata.get("key", first + "".join(word[:1].upper() + word[1:] for word in rest)))


@cache
def shape(hint: Any) -> Shape:
    arguments = get_args(hint)
    if get_origin(hint) is Annotated:
        inner = shape(arguments[0])
        return inner._replace(notes=inner.notes + arguments[1:])
    if get_origin(hint) in (Union, UnionType) and NoneType in arguments:
        rest = tuple(argument for argument in arguments if argument is not NoneType)
        return shape(Union[rest])._replace(optional=True)  # noqa: UP007
    return Shape(hint)


def choices(hint: Any) -> dict[Any, Any] | None:
    """The members of a `Literal` or an `Enum`, by their JSON values."""
    if get_origin(hint) is Literal:
        return {value: value for value in get_args(hint)}
    if isinstance(hint, type) and issubclass(hint, Enum):
        return {member.value: member for member in hint}
    return None


def encode(value: Any) -> Any:
    """The JSON form of a value. Fields and keys that hold None are left out, so None can stand for "not set"."""
    if isinstance(value, Enum):
        return encode(value.value)
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items() if item is not None}
    if isinstance(value, (list, tuple)):
        return [encode(item) for item in value]
    if isinstance(value, datetime):
        if value.tzinfo is None:
            raise ValueError(f"the time {value} has no time zone")
        return value.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="seconds") + "Z"
    if dataclasses.is_dataclass(value):
        cls: Any = type(value)
        return encode({member.key: getattr(value, member.field.name) for member in members(cls)})
    raise TypeError(f"a {type(value).__name__} has no JSON form")


def decode(cls: type[T], value: Any, path: str = "") -> T:
    """Reads JSON as a type, ignoring unknown keys. What does not fit raises `Invalid` with the field's path."""
    decoded: T = _decode(cls, value, path)
    return decoded


def _decode(hint: Any, value: Any, path: str) -> Any:
    hint, optional, _ = shape(hint)
    if hint is Any or (optional and value is None) or type(value) is hint:
        return value
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin is list and isinstance(value, list):
        return [_decode(arguments[0], item, f"{path}[{index}]") for index, item in enumerate(value)]
    if origin is dict and isinstance(value, dict):
        return {key: _decode(arguments[1], item, f"{path}.{key}") for key, item in value.items()}
    if dataclasses.is_dataclass(hint) and isinstance(value, dict):
        return _decode_fields(hint, value, path)
    if hint is float and type(value) is int:
        return float(value)
    if origin in (Union, UnionType) and type(value) in arguments:
        return value
    if hint is datetime:
        return _decode_time(value, path)
    if (allowed := choices(hint)) is not None:
        if isinstance(value, (str, int)) and value in allowed:
            return allowed[value]
        raise Invalid.field(path, f"expected one of {', '.join(map(repr, allowed))}")
    options = arguments if origin in (Union, UnionType) else [origin]
    expected = " or ".join(sorted(_NOUNS.get(option, "a map") for option in options))
    # The value itself stays out of the message, since it may be a secret.
    raise Invalid.field(path, f"expected {expected}, but it is {_NOUNS.get(type(value), 'null')}")


def _decode_fields(cls: Any, value: Json, path: str) -> Any:
    found = {}
    for member in members(cls):
        place = f"{path}.{member.key}".lstrip(".")
        if value.get(member.key) is not None:
            found[member.field.name] = _decode(member.hint, value[member.key], place)
        elif not member.has_default:
            if not shape(member.hint).optional:
                raise Invalid.field(place, "it is required")
            found[member.field.name] = None
    return cls(**found)


def _decode_time(value: Any, path: str) -> datetime:
    try:
        time = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        time = None
    if time is None or time.tzinfo is None:
        raise Invalid.field(path, "expected a time such as 2030-01-31T12:00:00Z")
    return time
