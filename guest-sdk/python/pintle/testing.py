"""Calls a plugin's hooks natively, with no build and no cluster. `pintle render` runs the real component."""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from random import Random
from typing import Any

from ._context import Context, Health, Level, Observed, Response, ServerVersion, User
from ._errors import Error, Retry
from ._operator import Controller, Operator, controller_of
from ._reply import Admitted, Desired, check_features
from ._values import Json
from .kinds import Kind, ObjectId

__all__ = ["FakeContext", "admit", "observed", "reconcile"]

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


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


def _metadata_of(object: Json) -> Json:
    metadata = {key: value for key, value in object["metadata"].items() if key != "resourceVersion"}
    if "annotations" in metadata:
        metadata["annotations"] = {key: value for key, value in metadata["annotations"].items() if key != _LAST_APPLIED}
    return {"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata}


class FakeContext(Context):
    """Answers from its arguments, and keeps what the plugin reports in `logs`, `events` and `gauges`.

    `objects` can be read; one without a namespace is in the parent's. `server` answers HTTP requests, given the
    method, URL, headers and body. What `set_tls` was given is in `authority` and `identity`. Every kind is served but
    those in `not_served`, and an API version is served unless one of those has it. A token is
    `token:<account>:<audiences>`.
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
        not_served: Sequence[Kind] = (),
        server_version: tuple[int, int] = (1, 34),
        requester: User | None = None,
        attachments: Mapping[str, bytes] | None = None,
    ) -> None:
        super().__init__(children, now, dry_run)
        self.logs: list[tuple[Level, str]] = []
        self.events: list[tuple[str, str, str]] = []
        self.gauges: dict[str, float] = {}
        self._objects, self._settings, self._secrets = objects, config, secrets or {}
        self._failures, self._server, self._random = write_failures, server, Random(seed)
        self.authority: str | None = None
        self.identity: tuple[str, str] | None = None
        self._not_served = not_served
        self._version = server_version
        self._requester = requester
        self._attachments = attachments or {}
        # `reconcile` and `admit` set these to the controller's.
        self._tokens: Mapping[str, Sequence[str]] | None = None
        self._metadata_only: Sequence[Kind] = ()

    def _config(self) -> Any:
        return self._settings

    def _is_served(self, api_version: str, kind: str) -> bool:
        return not any(it.api_version == api_version and kind in ("", it.kind) for it in self._not_served)

    def _server_version(self) -> ServerVersion:
        major, minor = self._version
        return ServerVersion(major, minor, f"v{major}.{minor}.0")

    def _set_tls(self, authority: str | None, identity: tuple[str, str] | None) -> None:
        self.authority = authority
        self.identity = identity

    def token(self, service_account: str, audiences: Sequence[str], *, namespace: str | None = None) -> str:
        allowed = audiences if self._tokens is None else self._tokens.get(service_account, ())
        if not audiences or not set(audiences) <= set(allowed):
            raise Retry("TokenDenied", f"`tokens` does not declare {service_account} with the audiences {audiences}")
        return f"token:{service_account}:{','.join(audiences)}"

    def requester(self) -> User | None:
        return self._requester

    def secret(self, key: str) -> bytes | None:
        return self._secrets.get(key)

    def attachment(self, name: str) -> bytes | None:
        return self._attachments.get(name)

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
                and kind not in self._not_served
                and (everywhere or _id(object).namespace == namespace)
                and _matches(labels, object["metadata"].get("labels", {}).get)
                and _matches(fields, lambda path: _at(object, path))
            )

        found = [object for object in self._objects if wanted(object)]
        return [_metadata_of(object) for object in found] if kind in self._metadata_only else found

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


def _confined(context: Context | None, controller: Controller[Any]) -> Context:
    """The context, allowing only what the controller declares."""
    context = context or FakeContext()
    context._features = controller.uses
    if isinstance(context, FakeContext):
        context._tokens = controller.tokens
        context._metadata_only = controller.metadata_only
    return context


def reconcile(operator: Operator[Any], parent: Json, context: Context | None = None) -> Desired:
    """One call, on the parent as JSON. If there are several controllers, its `apiVersion` and `kind` choose one."""
    controller = controller_of(operator, parent)
    desired = controller.reconcile(controller.parent.parse(parent), _confined(context, controller))
    check_features(desired, controller.uses)
    return desired


def admit(operator: Operator[Any], object: Json, old: Json | None = None, context: Context | None = None) -> Admitted:
    """Like `reconcile`, for the admission hook. `old` is the stored object on an update."""
    controller = controller_of(operator, object)
    if controller.admit is None:
        raise ValueError(f"the controller of {controller.parent.kind.kind} has no admit hook")
    before = None if old is None else controller.parent.parse(old)
    return controller.admit(controller.parent.parse(object), before, _confined(context, controller)) or Admitted()
