"""Calls a plugin's hooks natively, with no build and no cluster. `pintle render` runs the real component."""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from random import Random
from typing import Any

from ._context import Context, Health, Level, Observed, Response
from ._errors import Error, Retry
from ._operator import Operator
from ._reply import Desired
from ._values import Json
from .kinds import Kind, ObjectId

__all__ = ["FakeContext", "observed", "reconcile"]


def _id(object: Json) -> ObjectId:
    metadata = object["metadata"]
    return ObjectId(object["apiVersion"], object["kind"], metadata["name"], metadata.get("namespace"))


def observed(object: Json, health: Health = "ready", detail: str = "") -> Observed:
    """A child as the host would show it; `child.object` from an earlier reply will do."""
    return Observed(_id(object), json.dumps(object), health, detail)


def _matches(selector: str, value_of: Callable[[str], Any]) -> bool:
    if "(" in selector:
        raise ValueError(f"FakeContext knows only the selectors key, !key, key=value and key!=value, not {selector!r}")
    for term in filter(None, selector.replace(" ", "").replace("==", "=").split(",")):
        key, compares, wanted = term.partition("=")
        value = value_of(key.strip("!"))
        if (value == wanted if compares else value is not None) == ("!" in key):
            return False
    return True


def _at(object: Any, path: str) -> Any:
    for key in path.split("."):
        object = object.get(key) if isinstance(object, dict) else None
    return object


class FakeContext(Context):
    """Answers from its arguments, and keeps what the plugin reports in `logs`, `events` and `gauges`.

    `objects` can be read; one without a namespace is in the parent's. `server` answers HTTP requests, given the
    method, URL, headers and body.
    """

    def __init__(
        self,
        *,
        children: Sequence[Observed] = (),
        objects: Sequence[Json] = (),
        now: datetime = datetime(2030, 1, 1, tzinfo=UTC),
        dry_run: bool = False,
        config: Any = None,
        secrets: Mapping[str, bytes] | None = None,
        write_failures: Sequence[tuple[ObjectId, Error]] = (),
        server: Callable[[str, str, Mapping[str, str], bytes], Response] | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(children, now, dry_run)
        self.logs: list[tuple[Level, str]] = []
        self.events: list[tuple[str, str, str]] = []
        self.gauges: dict[str, float] = {}
        self._objects, self._settings, self._secrets = objects, config, secrets or {}
        self._failures, self._server, self._random = write_failures, server, Random(seed)

    def _config(self) -> Any:
        return self._settings

    def secret(self, key: str) -> bytes | None:
        return self._secrets.get(key)

    def random_bytes(self, count: int) -> bytes:
        return self._random.randbytes(count)

    def write_failures(self) -> Sequence[tuple[ObjectId, Error]]:
        return self._failures

    def get(self, kind: Kind, name: str, namespace: str | None = None) -> Json | None:
        return next((found for found in self.list(kind, namespace=namespace) if _id(found).name == name), None)

    def list(
        self, kind: Kind, *, labels: str = "", fields: str = "", namespace: str | None = None, everywhere: bool = False
    ) -> Sequence[Json]:
        def wanted(object: Json) -> bool:
            return (
                kind.has(_id(object))
                and (everywhere or _id(object).namespace == namespace)
                and _matches(labels, object["metadata"].get("labels", {}).get)
                and _matches(fields, lambda path: _at(object, path))
            )

        return [object for object in self._objects if wanted(object)]

    def http(self, method: str, url: str, *, headers: Mapping[str, str] | None = None, body: bytes = b"") -> Response:
        if self._server is None:
            raise Retry("HostNotAllowed", "this FakeContext has no server")
        return self._server(method, url, headers or {}, body)

    def log(self, message: str, level: Level = "info") -> None:
        self.logs.append((level, message))

    def event(self, reason: str, message: str, *, warning: bool = False) -> None:
        self.events.append(("Warning" if warning else "Normal", reason, message))

    def set_gauge(self, name: str, value: float) -> None:
        self.gauges[name] = value


def reconcile(operator: Operator[Any], parent: Json, context: Context | None = None) -> Desired:
    """One call, on the parent as JSON."""
    return operator.reconcile(operator.parent.parse(parent), context or FakeContext())
