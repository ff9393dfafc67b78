"""What a call can see and do besides returning."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, TypeVar

from ._errors import Error, Invalid
from ._features import Feature, require
from ._values import Json, decode
from .kinds import Kind, ObjectId

T = TypeVar("T")
Health = Literal["ready", "progressing", "failed", "terminating"]
Level = Literal["trace", "debug", "info", "warn", "error"]


class Observed:
    """A child as it now stands. `detail` says why it is progressing or has failed.

    Only the SDK makes one; a test uses `testing.observed`.
    """

    def __init__(self, id: ObjectId, text: str, health: Health, detail: str = "") -> None:
        self.id = id
        self.health = health
        self.detail = detail
        self._text = text

    @cached_property
    def object(self) -> Json:
        parsed: Json = json.loads(self._text)
        return parsed

    @property
    def ready(self) -> bool:
        return self.health == "ready"

    def field(self, cls: type[T], *path: str) -> T | None:
        """The value under these keys, or None: `job.field(int, "status", "succeeded")`."""
        value: Any = self.object
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return None if value is None else decode(cls, value, ".".join(path))


@dataclass
class Response:
    """An HTTP response of any status. Header names are in lower case."""

    status: int
    headers: Mapping[str, str]
    body: bytes = b""

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(frozen=True)
class ServerVersion:
    """The version of the cluster's API server. `git_version` is such as `v1.34.1-eks-4f2d`."""

    major: int
    minor: int
    git_version: str = ""

    def at_least(self, major: int, minor: int) -> bool:
        return (self.major, self.minor) >= (major, minor)


@dataclass(frozen=True)
class User:
    """Somebody who makes a request of the API server."""

    name: str
    _: KW_ONLY
    groups: Sequence[str] = ()
    uid: str = ""


class Context(ABC):
    """The circumstances of one call. `now` is in UTC, and fixed for the whole call.

    It may gain methods, so do not subclass it; a test uses `testing.FakeContext`.
    """

    def __init__(self, observed: Sequence[Observed], now: datetime, dry_run: bool) -> None:
        self.now = now
        self.dry_run = dry_run
        self._observed = observed
        # Whoever calls a hook narrows these to what its controller declares.
        self._features: Collection[Feature] = tuple(Feature)

    def children(self, kind: Kind) -> Sequence[Observed]:
        return [child for child in self._observed if kind.has(child.id)]

    def child(self, kind: Kind, name: str, namespace: str | None = None) -> Observed | None:
        found = (it for it in self.children(kind) if it.id.name == name and namespace in (None, it.id.namespace))
        return next(found, None)

    def config(self, cls: type[T]) -> T:
        """The registration's `config`, read as an empty map if there is none."""
        value = self._config()
        try:
            return decode(cls, {} if value is None else value, "config")
        except Invalid as error:
            raise Invalid("InvalidConfig", error.message) from None

    def is_served(self, kind: Kind) -> bool:
        """Whether the cluster serves a kind, at its version. A change to the answer reconciles again."""
        require(Feature.DISCOVERY, self._features, "Context.is_served")
        return self._is_served(kind.api_version, kind.kind)

    def is_version_served(self, api_version: str) -> bool:
        """Like `is_served`, for any kind of an API version such as `monitoring.coreos.com/v1`."""
        require(Feature.DISCOVERY, self._features, "Context.is_version_served")
        return self._is_served(api_version, "")

    def server_version(self) -> ServerVersion:
        require(Feature.DISCOVERY, self._features, "Context.server_version")
        return self._server_version()

    def set_tls(self, *, authority: str | None = None, identity: tuple[str, str] | None = None) -> None:
        """Sets, in PEM, whom this call's later requests trust, and their client certificate chain and its key.

        An authority takes the place of the system's and of the registration's `caBundle`.
        """
        require(Feature.TLS, self._features, "Context.set_tls")
        self._set_tls(authority, identity)

    @abstractmethod
    def _config(self) -> Any: ...

    @abstractmethod
    def _is_served(self, api_version: str, kind: str) -> bool: ...

    @abstractmethod
    def _server_version(self) -> ServerVersion: ...

    @abstractmethod
    def _set_tls(self, authority: str | None, identity: tuple[str, str] | None) -> None: ...

    @abstractmethod
    def token(self, service_account: str, audiences: Sequence[str], *, namespace: str | None = None) -> str:
        """A token of an account in `tokens`, valid for five to ten minutes.

        Only a cluster-scoped parent names a namespace.
        """

    @abstractmethod
    def requester(self) -> User | None:
        """Who makes the request that `admit` is answering. There is nobody in any other call."""

    @abstractmethod
    def secret(self, key: str) -> bytes | None:
        """A value from the registration's `configSecret`."""

    @abstractmethod
    def attachment(self, name: str) -> bytes | None:
        """The data that is attached to the plugin's component under this name."""

    @abstractmethod
    def random_bytes(self, count: int) -> bytes:
        """Up to 64 KiB, fit for passwords."""

    @abstractmethod
    def write_failures(self) -> Sequence[tuple[ObjectId, Error]]:
        """The children that the last pass could not write, and why. Empty after a restart."""

    @abstractmethod
    def get(self, kind: Kind, name: str, namespace: str | None = None) -> Json | None:
        """Reads an object of a kind in `reads`; a change to it reconciles again. A denial raises `Retry`."""

    @abstractmethod
    def list(
        self, kind: Kind, *, labels: str = "", fields: str = "", namespace: str | None = None, everywhere: bool = False
    ) -> Sequence[Json]:
        """Like `get`, for all that match the selectors: in the parent's namespace unless it says otherwise."""

    @abstractmethod
    def http(self, method: str, url: str, *, headers: Mapping[str, str] | None = None, body: bytes = b"") -> Response:
        """Calls one of the registration's `allowedHosts`, and follows no redirect. No response raises `Retry`."""

    @abstractmethod
    def log(self, message: str, level: Level = "info") -> None: ...

    @abstractmethod
    def event(self, reason: str, message: str, *, warning: bool = False) -> None:
        """Records an Event on the parent."""

    @abstractmethod
    def set_gauge(self, name: str, value: float) -> None:
        """Sets, for this parent, one of the operator's `gauges`."""
