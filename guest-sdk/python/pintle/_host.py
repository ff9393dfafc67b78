"""The `Context` of a running component. It can be imported only under componentize-py."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

from componentize_py_types import Err
from wit_world.imports import attachments, cluster, context, credentials, discovery, review
from wit_world.imports import pintle_operator_types as types

from . import _http
from ._context import Context, Health, Level, Observed, Response, ServerVersion, User
from ._errors import Error, Retry
from ._features import Feature
from ._values import Json
from .kinds import Kind, ObjectId

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_HEALTH: dict[type, Health] = {
    types.Health_Ready: "ready",
    types.Health_Progressing: "progressing",
    types.Health_Failed: "failed",
    types.Health_Terminating: "terminating",
}


def lower_id(id: ObjectId) -> types.ObjectId:
    return types.ObjectId(id.api_version, id.kind, id.namespace, id.name)


def _lift_id(id: types.ObjectId) -> ObjectId:
    return ObjectId(id.api_version, id.kind, id.name, id.namespace)


def _lift_child(child: types.Observed) -> Observed:
    return Observed(_lift_id(child.id), child.object, _HEALTH[type(child.health)], getattr(child.health, "value", ""))


@contextmanager
def _reading() -> Iterator[None]:
    """A right that is granted later changes nothing that the host watches, so a refusal is retried."""
    try:
        yield
    except Err as refusal:
        raise Retry(refusal.value.reason, refusal.value.message) from None


class Host(Context):
    def __init__(self, features: Collection[Feature], children: Sequence[types.Observed] = ()) -> None:
        now = _EPOCH + timedelta(milliseconds=context.now_ms())
        super().__init__([_lift_child(child) for child in children], now, context.dry_run())
        self._features = features

    def _config(self) -> Any:
        return json.loads(context.config() or "null")

    def _is_served(self, api_version: str, kind: str) -> bool:
        with _reading():
            return bool(discovery.is_served(api_version, kind))

    def _server_version(self) -> ServerVersion:
        version = discovery.version()
        return ServerVersion(version.major, version.minor, version.git_version)

    def _set_tls(self, authority: str | None, identity: tuple[str, str] | None) -> None:
        with _reading():
            credentials.set_tls(authority, None if identity is None else credentials.ClientIdentity(*identity))

    def token(self, service_account: str, audiences: Sequence[str], *, namespace: str | None = None) -> str:
        with _reading():
            return str(credentials.token(namespace, service_account, list(audiences)))

    def requester(self) -> User | None:
        user = review.requester()
        return None if user is None else User(user.name, groups=tuple(user.groups), uid=user.uid)

    def secret(self, key: str) -> bytes | None:
        value: bytes | None = context.secret(key)
        return value

    def attachment(self, name: str) -> bytes | None:
        data: bytes | None = attachments.read(name)
        return data

    def random_bytes(self, count: int) -> bytes:
        return bytes(context.random_bytes(count))

    def write_failures(self) -> Sequence[tuple[ObjectId, Error]]:
        return [(_lift_id(id), Retry(problem.reason, problem.message)) for id, problem in context.write_failures()]

    def get(self, kind: Kind, name: str, namespace: str | None = None) -> Json | None:
        with _reading():
            found: Json | None = json.loads(cluster.get(lower_id(kind.id(name, namespace))) or "null")
        return found

    def list(
        self, kind: Kind, *, labels: str = "", fields: str = "", namespace: str | None = None, everywhere: bool = False
    ) -> Sequence[Json]:
        if everywhere:
            scope = cluster.Scope_All()
        else:
            scope = cluster.Scope_ParentNamespace() if namespace is None else cluster.Scope_InNamespace(namespace)
        with _reading():
            found = cluster.list(cluster.Query(kind.api_version, kind.kind, scope, labels, fields))
        return [json.loads(text) for text in found]

    def http(self, method: str, url: str, *, headers: Mapping[str, str] | None = None, body: bytes = b"") -> Response:
        return _http.send(method, url, headers or {}, body)

    def log(self, message: str, level: Level = "info") -> None:
        context.log(context.Level[level.upper()], message)

    def event(self, reason: str, message: str, *, warning: bool = False) -> None:
        context.emit_event(context.EventType.WARNING if warning else context.EventType.NORMAL, reason, message)

    def set_gauge(self, name: str, value: float) -> None:
        context.set_gauge(name, float(value))
