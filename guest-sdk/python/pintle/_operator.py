"""A plugin: its hooks, and the manifest that follows from them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Generic, TypeVar

from ._context import Context
from ._parents import Parent
from ._reply import Admitted, Desired, Done
from ._values import Json, encode
from .kinds import Kind

P = TypeVar("P")


@dataclass
class Rule:
    """A right beyond those that follow from the kinds, such as one that a child Role grants."""

    api_groups: Sequence[str]
    resources: Sequence[str]
    verbs: Sequence[str]
    resource_names: Sequence[str] = ()


@dataclass
class Operator(Generic[P]):
    """What `plugin.py` defines as `operator`. Any hook may raise `Invalid` or `Retry`.

    `finalize` runs in place of `reconcile` while a parent is deleted, and returns `DONE` to let it go. `admit` gets
    the new and the old parent before one is stored. `convert` gets an object and the `apiVersion` to turn it into.
    `reads` may be read in the parent's namespace, and `reads_everywhere` in any. `gauges` maps names to help texts.
    """

    name: str
    version: str
    parent: Parent[P]
    reconcile: Callable[[P, Context], Desired]
    _: KW_ONLY
    description: str = ""
    children: Sequence[Kind] = ()
    reads: Sequence[Kind] = ()
    reads_everywhere: Sequence[Kind] = ()
    finalize: Callable[[P, Context], Desired | Done] | None = None
    admit: Callable[[P, P | None, Context], Admitted | None] | None = None
    convert: Callable[[Json, str], Json] | None = None
    hosts: Sequence[str] = ()
    gauges: Mapping[str, str] = field(default_factory=dict)
    rules: Sequence[Rule] = ()
    writes_metadata: bool = False

    def manifest(self) -> Json:
        """What `describe` returns."""
        hooks = {"finalize": self.finalize, "admit": self.admit, "convert": self.convert}
        scopes = {"parent-namespace": self.reads, "cluster": self.reads_everywhere}
        manifest: Json = encode(
            {
                "name": self.name,
                "version": self.version,
                "description": self.description,
                "parent": self.parent.kind,
                "children": list(self.children),
                "reads": [encode(kind) | {"scope": scope} for scope, kinds in scopes.items() for kind in kinds],
                "hooks": [name for name, hook in hooks.items() if hook],
                "hosts": list(self.hosts),
                "gauges": [{"name": name, "help": help} for name, help in self.gauges.items()],
                "rules": list(self.rules),
                "writesMetadata": self.writes_metadata,
            }
        )
        return manifest | self.parent.manifest()
