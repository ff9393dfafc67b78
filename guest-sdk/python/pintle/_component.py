"""The module that componentize-py wraps: the contract's exports, over the `operator` in `plugin.py`.

It runs while the component is built, and every call starts from a snapshot of the result.
"""

import gc
import json
import os
import sys
from collections.abc import Callable, Sequence
from datetime import timedelta
from importlib import import_module
from traceback import walk_tb
from typing import Any, TypeVar

from componentize_py_types import Err
from wit_world.exports import admission, finalizer
from wit_world.imports import context
from wit_world.imports import pintle_operator_types as types

from ._errors import Error, Retry
from ._host import Host, lower_id
from ._operator import Controller, Operator, controller_of
from ._reply import (
    DONE,
    Admitted,
    Child,
    Desired,
    check_features,
    child_extensions_of,
    extensions_of,
    metadata_of,
    requeue_of,
    status_of,
)
from ._values import encode

T = TypeVar("T")

_dump = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=encode).encode
# The standard library imports these on first use, when there is no file left to import them from.
for _name in ("_strptime", "encodings.ascii", "encodings.idna", "encodings.latin_1"):
    import_module(_name)

_found = getattr(import_module("plugin"), "operator", None)
if not isinstance(_found, Operator):
    raise TypeError("plugin.py must define `operator = pintle.Operator(...)`")
_operator: Operator[Any] = _found
_manifest = _dump(_operator.manifest())


def _run(hook: Callable[[], T], refusal: Callable[[Error], object]) -> T:
    try:
        return hook()
    except Error as error:
        raise Err(refusal(error)) from None
    except BaseException as error:
        # The host shows a call's last error line with its trap.
        context.log(context.Level.ERROR, _describe(error))
        os.abort()
    finally:
        sys.stdout.flush()


def _describe(error: BaseException) -> str:
    """The exception and its places, innermost first. Source folders are mounted as /0, /1 and so on."""
    places = [
        f"{frame.f_code.co_filename.lstrip('/0123456789')}:{line} in {frame.f_code.co_name}"
        for frame, line in walk_tb(error.__traceback__)
        if frame.f_globals is not globals()
    ]
    text = f"{type(error).__name__}: {error}" + "".join(f", at {place}" for place in places[:-6:-1])
    return text.encode(errors="replace").decode()


def _problem(error: Error) -> types.Problem:
    return types.Problem(error.reason, error.message)


def _failure(error: Error) -> types.Failure:
    if isinstance(error, Retry):
        return types.Failure_Retry(types.Retry(_problem(error), _millis(error.after)))
    return types.Failure_Invalid(_problem(error))


def _millis(delay: timedelta | None) -> int | None:
    return None if delay is None else max(0, delay // timedelta(milliseconds=1))


def _optional(value: object) -> str | None:
    return None if value is None else _dump(value)


def _lower_child(child: Child) -> types.Child:
    update, removal = types.UpdatePolicy[child.update.name], types.RemovalPolicy[child.removal.name]
    after = [lower_id(id) for id in child.after]
    extensions = _optional(child_extensions_of(child))
    return types.Child(_dump(child.object), update, removal, after, list(child.yielded_fields), extensions)


def _lower(desired: Desired, host: Host, holds_metadata: bool) -> types.Desired:
    if not isinstance(desired, Desired):
        raise TypeError(f"the hook must return a pintle.Desired, not {type(desired).__name__}")
    check_features(desired, host._features)
    return types.Desired(
        children=[_lower_child(child) for child in desired.children],
        keep=[lower_id(id) for id in desired.keep],
        remove=[lower_id(id) for id in desired.remove],
        status=_optional(status_of(desired)),
        metadata=_optional(metadata_of(desired, holds_metadata)),
        requeue_after_ms=_millis(requeue_of(desired, host.now)),
        extensions=_optional(extensions_of(desired)),
    )


def _parse(text: str) -> tuple[Controller[Any], Any]:
    """The controller of an object, and the object as its hooks take it."""
    object = json.loads(text)
    controller = controller_of(_operator, object)
    return controller, controller.parent.parse(object)


class Reconciler:
    def describe(self) -> str:
        return _manifest

    def reconcile(self, parent: str, children: Sequence[types.Observed]) -> types.Desired:
        def hook() -> types.Desired:
            controller, parsed = _parse(parent)
            host = Host(controller.uses, children)
            return _lower(controller.reconcile(parsed, host), host, controller.writes_metadata)

        return _run(hook, _failure)


class Finalizer:
    def finalize(self, parent: str, children: Sequence[types.Observed]) -> finalizer.Progress:
        def hook() -> finalizer.Progress:
            controller, parsed = _parse(parent)
            host = Host(controller.uses, children)
            pending = controller.finalize(parsed, host) if controller.finalize else DONE
            if pending is DONE:
                return finalizer.Progress_Done()
            if not isinstance(pending, Desired):
                raise TypeError(f"finalize must return pintle.DONE or a pintle.Desired, not {type(pending).__name__}")
            return finalizer.Progress_Pending(_lower(pending, host, holds_metadata=False))

        return _run(hook, _failure)


class Admission:
    def admit(self, object: str, old: str | None) -> admission.Admitted:
        def hook() -> admission.Admitted:
            try:
                before = None if old is None else _parse(old)[1]
            except Error:
                # An object that no longer fits the types must stay open to repair.
                before = None
            controller, parsed = _parse(object)
            admitted = controller.admit(parsed, before, Host(controller.uses)) if controller.admit else None
            admitted = admitted or Admitted()
            return admission.Admitted(_optional(admitted.object), list(admitted.warnings))

        return _run(hook, _problem)


class Conversion:
    def convert(self, object: str, api_version: str) -> str:
        def hook() -> str:
            converted = json.loads(object)
            convert = controller_of(_operator, converted).convert
            if convert and converted.get("apiVersion") != api_version:
                converted = convert(converted, api_version)
            return _dump(converted | {"apiVersion": api_version})

        return _run(hook, _problem)


# A collection would write to every object in the snapshot, and each page written is a page copied.
gc.freeze()
