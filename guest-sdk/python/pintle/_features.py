"""The features that a plugin must declare by name."""

from collections.abc import Collection
from enum import Enum

from ._errors import Invalid


class Feature(Enum):
    """A feature that shows nowhere else in a manifest, for `uses`. A host that lacks it then refuses the plugin."""

    DISCOVERY = "discovery"
    """`Context.is_served` and `Context.server_version`."""
    EVICT = "evict"
    """`Desired.evict`. It asks for the right to evict Pods."""
    ORPHAN = "orphan"
    """`Child.orphan_dependents`."""
    READY_WHEN = "ready-when"
    """`Child.ready_when`."""
    TLS = "tls"
    """`Context.set_tls`."""


def require(feature: Feature, declared: Collection[Feature], used: str) -> None:
    """`used` is what the plugin used that needs the feature."""
    if feature not in declared:
        raise Invalid("UndeclaredFeature", f"the plugin uses {used}, so it needs `uses=[Feature.{feature.name}]`")
