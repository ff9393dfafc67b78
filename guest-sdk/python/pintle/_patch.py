"""Fields that a plugin holds on an object that is not its child."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from typing import Any, Literal, Self

from ._values import Json, encode
from .kinds import Kind

Subresource = Literal["status", "scale"]


class OnRelease(Enum):
    """What becomes of a patch's fields when replies leave the patch out, or the parent goes."""

    REMOVE = "remove"
    """They are removed, unless another manager holds them too."""
    LEAVE = "leave"
    """They stay as they are."""


@dataclass
class Patch:
    """Fields to hold on somebody else's object, or on the parent. It never creates or deletes its target.

    None values in `body` are left out. With a `uid`, it never reaches a later object of the name. A field that another
    manager holds is a conflict, unless `force` takes it.
    """

    kind: Kind
    name: str
    body: Mapping[str, Any]
    _: KW_ONLY
    namespace: str | None = None
    uid: str | None = None
    subresource: Subresource | None = None
    force: bool = False
    on_release: OnRelease = OnRelease.REMOVE

    @classmethod
    def on(
        cls,
        kind: Kind,
        target: Json,
        body: Mapping[str, Any],
        *,
        subresource: Subresource | None = None,
        force: bool = False,
        on_release: OnRelease = OnRelease.REMOVE,
    ) -> Self:
        """A patch of an object that the plugin has read, or of the parent, with its namespace, name and UID."""
        metadata = target["metadata"]
        return cls(
            kind,
            metadata["name"],
            body,
            namespace=metadata.get("namespace"),
            uid=metadata.get("uid"),
            subresource=subresource,
            force=force,
            on_release=on_release,
        )

    @property
    def object(self) -> Json:
        """The target's identity and the fields, as the host receives them."""
        body: Json = encode(self.body)
        metadata = body.get("metadata", {}) | encode({"name": self.name, "namespace": self.namespace, "uid": self.uid})
        return body | {"apiVersion": self.kind.api_version, "kind": self.kind.kind, "metadata": metadata}
