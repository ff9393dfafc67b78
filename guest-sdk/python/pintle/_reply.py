"""What a plugin returns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Any, Final, Self, TypeVar

from ._features import Feature, require
from ._patch import OnRelease, Patch
from ._values import Json, encode
from .kinds import Kind, ObjectId

When = TypeVar("When", datetime, timedelta)


class Done(Enum):
    """The type of `DONE`."""

    DONE = auto()


DONE: Final = Done.DONE
"""What `finalize` returns to let the parent go."""


class Update(Enum):
    """What the host does when a child exists and differs."""

    APPLY = auto()
    """Keep the object as returned, and undo drift."""
    CREATE_ONLY = auto()
    """Create it when absent and never change it."""
    REPLACE = auto()
    """Like APPLY, but delete and recreate it when an immutable field must change."""


class Removal(Enum):
    """When the host deletes a child."""

    STANDARD = auto()
    """WITH_PARENT for a PersistentVolumeClaim, Namespace or CRD, else PRUNE."""
    PRUNE = auto()
    """When it is no longer returned, or with its parent."""
    WITH_PARENT = auto()
    """Only with its parent."""
    AFTER_FINALIZE = auto()
    """With its parent, but only once `finalize` is done."""
    RETAIN = auto()
    """Never."""


@dataclass
class Child:
    """An object that the parent should have. `body` is all of it but its kind and name; None values are left out.

    It is written only once those in `after` are as desired and ready. The JSON pointers in `yielded_fields` are left
    alone while another manager owns them. With `orphan_dependents`, its dependents stay when it is deleted or replaced.
    `ready_when` is a CEL expression over `self` that says when it is ready.
    """

    kind: Kind
    name: str
    body: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    namespace: str | None = None
    update: Update = Update.APPLY
    removal: Removal = Removal.STANDARD
    after: Sequence[ObjectId] = ()
    yielded_fields: Sequence[str] = ()
    orphan_dependents: bool = False
    ready_when: str | None = None

    @property
    def id(self) -> ObjectId:
        return self.kind.id(self.name, self.namespace)

    @property
    def object(self) -> Json:
        """The whole object, as the host receives it."""
        body: Json = encode(self.body)
        metadata = body.get("metadata", {}) | encode({"name": self.name, "namespace": self.namespace})
        return body | {"apiVersion": self.kind.api_version, "kind": self.kind.kind, "metadata": metadata}


@dataclass
class Condition:
    """Without a `Ready` from the plugin, the host derives one from the children."""

    type: str
    holds: bool
    reason: str
    message: str = ""

    @classmethod
    def ready(cls) -> Self:
        return cls("Ready", True, "Ready")

    @classmethod
    def not_ready(cls, reason: str, message: str) -> Self:
        return cls("Ready", False, reason, message)


@dataclass
class Desired:
    """All that a parent should have. A child that is left out is deleted, as far as its `Removal` allows.

    `keep` leaves existing children as they are, and `remove` deletes them now. With no `status` (a dataclass or a
    dict) and no `conditions`, the previous status stands. `labels` and `annotations` are held on the parent, and need
    `writes_metadata`. Of the two requeues, the earlier wins.

    `patches` hold fields on objects that are not children, and one that is left out is released. `evict` takes Pods as
    they were read, and evicts each as soon as its disruption budget allows.

    A change of the status brings no call, unless `requeue_on_status_change` asks for one. With `done`, a reply from
    `finalize` is its last: the parent may go once the reply is carried out and its status is stored.
    """

    children: Sequence[Child] = ()
    _: KW_ONLY
    status: Any = None
    conditions: Sequence[Condition] = ()
    keep: Sequence[ObjectId] = ()
    remove: Sequence[ObjectId] = ()
    patches: Sequence[Patch] = ()
    evict: Sequence[Json] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    requeue_after: timedelta | None = None
    requeue_at: datetime | None = None
    requeue_on_status_change: bool = False
    done: bool = False

    def merge(self, other: "Desired") -> "Desired":
        """A reply with all of both. The other's status, if it has one, replaces this one's."""
        return Desired(
            [*self.children, *other.children],
            status=self.status if other.status is None else other.status,
            conditions=[*self.conditions, *other.conditions],
            keep=[*self.keep, *other.keep],
            remove=[*self.remove, *other.remove],
            patches=[*self.patches, *other.patches],
            evict=[*self.evict, *other.evict],
            labels={**self.labels, **other.labels},
            annotations={**self.annotations, **other.annotations},
            requeue_after=_earliest(self.requeue_after, other.requeue_after),
            requeue_at=_earliest(self.requeue_at, other.requeue_at),
            requeue_on_status_change=self.requeue_on_status_change or other.requeue_on_status_change,
            done=self.done or other.done,
        )


@dataclass
class Admitted:
    """Accepts an object: as `object` if that is given, which is how to set defaults, or else unchanged."""

    object: Json | None = None
    warnings: Sequence[str] = ()


def status_of(desired: Desired) -> Json | None:
    status: Json | None = encode(desired.status)
    if not desired.conditions:
        return status
    status = status or {}
    by_type = {own["type"]: own for own in status.get("conditions", [])}
    for it in desired.conditions:
        by_type[it.type] = {"type": it.type, "status": str(bool(it.holds)), "reason": it.reason, "message": it.message}
    return status | {"conditions": list(by_type.values())}


def metadata_of(desired: Desired, declared: bool) -> Json | None:
    """An empty map is not the same as none: it lets go of what earlier replies held."""
    maps = {"labels": desired.labels, "annotations": desired.annotations}
    metadata = {name: dict(entries) for name, entries in maps.items() if entries}
    return metadata if metadata or declared else None


def extensions_of(desired: Desired) -> Json | None:
    """Only the keys that are set, since a host that does not know a key refuses the reply."""
    flags = {"requeueOnStatusChange": desired.requeue_on_status_change, "done": desired.done}
    lists = {"patches": [_patch(it) for it in desired.patches], "evict": [_eviction(pod) for pod in desired.evict]}
    return {key: value for key, value in {**flags, **lists}.items() if value} or None


def _patch(patch: Patch) -> Json:
    on_release = None if patch.on_release is OnRelease.REMOVE else patch.on_release
    options: Json = encode({"subresource": patch.subresource, "force": patch.force or None, "onRelease": on_release})
    return {"object": patch.object} | options


def _eviction(pod: Json) -> Json:
    return {key: pod["metadata"][key] for key in ("namespace", "name", "uid") if key in pod["metadata"]}


def child_extensions_of(child: Child) -> Json | None:
    propagation = "orphan" if child.orphan_dependents else None
    return encode({"propagation": propagation, "readyWhen": child.ready_when}) or None


def check_features(desired: Desired, declared: Collection[Feature]) -> None:
    if desired.evict:
        require(Feature.EVICT, declared, "Desired.evict")
    if any(child.orphan_dependents for child in desired.children):
        require(Feature.ORPHAN, declared, "Child.orphan_dependents")
    if any(child.ready_when is not None for child in desired.children):
        require(Feature.READY_WHEN, declared, "Child.ready_when")


def requeue_of(desired: Desired, now: datetime) -> timedelta | None:
    until = None if desired.requeue_at is None else desired.requeue_at - now
    return _earliest(desired.requeue_after, until)


def _earliest(a: When | None, b: When | None) -> When | None:
    return min((it for it in (a, b) if it is not None), default=None)
