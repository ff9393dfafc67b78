"""A plugin: its controllers, their hooks, and the manifest that follows from them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Generic, TypeVar

from ._context import Context
from ._errors import Invalid
from ._features import Feature
from ._parents import Decorated, Parent
from ._patch import Subresource
from ._reply import Admitted, Desired, Done
from ._values import Json, encode
from .kinds import Kind, ObjectId

P = TypeVar("P")
T = TypeVar("T")


@dataclass
class Rule:
    """A right beyond those that follow from the kinds, such as one that a child Role grants."""

    api_groups: Sequence[str]
    resources: Sequence[str]
    verbs: Sequence[str]
    resource_names: Sequence[str] = ()


_EVICTION = Rule([""], ["pods/eviction"], ["create"])


@dataclass
class Controller(Generic[P]):
    """The controller of one kind: its hooks, and all that it may touch. Any hook may raise `Invalid` or `Retry`.

    `finalize` runs in place of `reconcile` while a parent is deleted, and returns `DONE` to let it go. `admit` gets
    the new and the old parent before one is stored. `convert` gets an object and the `apiVersion` to turn it into.

    `reads` may be read in the parent's namespace, and `reads_everywhere` in any; `patches` and `patches_everywhere`
    are alike. `subresources` names those of the patched kinds that may be patched too. `children_elsewhere` may be
    outside a namespaced parent's namespace, if the registration has `outsideChildren`. The plugin runs where the
    cluster does not serve the kinds in `optional`. Reads of the kinds in `metadata_only` give only the metadata,
    without the resource version, and a change to anything else brings no pass.

    `tokens` maps ServiceAccounts to audiences, and `gauges` names to help texts. A call that uses a `Feature` that is
    not in `uses` fails.
    """

    parent: Parent[P]
    reconcile: Callable[[P, Context], Desired]
    _: KW_ONLY
    children: Sequence[Kind] = ()
    children_elsewhere: Sequence[Kind] = ()
    reads: Sequence[Kind] = ()
    reads_everywhere: Sequence[Kind] = ()
    metadata_only: Sequence[Kind] = ()
    patches: Sequence[Kind] = ()
    patches_everywhere: Sequence[Kind] = ()
    subresources: Mapping[Kind, Sequence[Subresource]] = field(default_factory=dict)
    optional: Sequence[Kind] = ()
    tokens: Mapping[str, Sequence[str]] = field(default_factory=dict)
    uses: Sequence[Feature] = ()
    finalize: Callable[[P, Context], Desired | Done] | None = None
    admit: Callable[[P, P | None, Context], Admitted | None] | None = None
    convert: Callable[[Json, str], Json] | None = None
    hosts: Sequence[str] = ()
    gauges: Mapping[str, str] = field(default_factory=dict)
    rules: Sequence[Rule] = ()
    writes_metadata: bool = False


@dataclass
class _Identity:
    """A base class, so that these come first among an operator's arguments."""

    name: str
    version: str


@dataclass
class Operator(Controller[P], _Identity):
    """What `plugin.py` defines as `operator`: the first `Controller`, and in `controllers` any further ones."""

    _: KW_ONLY
    description: str = ""
    controllers: Sequence[Controller[Any]] = ()

    def manifest(self) -> Json:
        """What `describe` returns."""
        everyone = [self, *self.controllers]
        requires = [feature for controller in everyone for feature in _requirements(controller)]
        if self.controllers:
            requires.append("controllers")
        rules = [rule for controller in everyone for rule in controller.rules]
        if Feature.EVICT.value in requires:
            rules.append(_EVICTION)
        gauges = {name: help for controller in everyone for name, help in controller.gauges.items()}
        plugin: Json = encode(
            {
                "name": self.name,
                "version": self.version,
                "description": self.description,
                "hosts": _distinct(host for controller in everyone for host in controller.hosts),
                "gauges": [{"name": name, "help": help} for name, help in gauges.items()],
                "rules": _distinct(rules),
                "requires": _distinct(requires) or None,
            }
        )
        if self.controllers:
            plugin["controllers"] = [_describe(controller) for controller in self.controllers]
        return plugin | _describe(self)


def controller_of(operator: Operator[Any], object: Json) -> Controller[Any]:
    """The controller of an object's kind."""
    if not operator.controllers:
        return operator
    id = ObjectId(object.get("apiVersion", ""), object.get("kind", ""), "")
    for controller in [operator, *operator.controllers]:
        if controller.parent.kind.has(id):
            return controller
    raise Invalid("UnknownKind", f"the plugin has no controller of the kind {id.kind!r} ({id.api_version})")


def _distinct(items: Iterable[T]) -> list[T]:
    found: list[T] = []
    for item in items:
        if item not in found:
            found.append(item)
    return found


def _describe(controller: Controller[Any]) -> Json:
    def declare(kind: Kind, scope: str | None = None) -> Json:
        declared: Json = encode(kind) | {"scope": scope, "optional": kind in controller.optional or None}
        return declared

    def scoped(here: Sequence[Kind], everywhere: Sequence[Kind], default: str | None = None) -> list[Json]:
        return [declare(kind, default) for kind in here] + [declare(kind, "cluster") for kind in everywhere]

    reads = scoped(controller.reads, controller.reads_everywhere, "parent-namespace")
    for kind, read in zip([*controller.reads, *controller.reads_everywhere], reads, strict=True):
        read["metadataOnly"] = kind in controller.metadata_only or None

    patched = [*controller.patches, *controller.patches_everywhere]
    for kind in controller.subresources:
        if kind not in patched:
            raise ValueError(f"`subresources` names {kind.kind}, so add that to `patches` or `patches_everywhere`")
    patches = scoped(controller.patches, controller.patches_everywhere)
    for kind, patch in zip(patched, patches, strict=True):
        patch["subresources"] = controller.subresources.get(kind)

    hooks = {"finalize": controller.finalize, "admit": controller.admit, "convert": controller.convert}
    tokens = [{"serviceAccount": name, "audiences": audiences} for name, audiences in controller.tokens.items()]
    described: Json = encode(
        {
            "parent": declare(controller.parent.kind),
            "children": scoped(controller.children, controller.children_elsewhere),
            "reads": reads,
            "patches": patches or None,
            "tokens": tokens or None,
            "hooks": [name for name, hook in hooks.items() if hook],
            "writesMetadata": controller.writes_metadata,
        }
    )
    return described | controller.parent.manifest()


def _requirements(controller: Controller[Any]) -> list[str]:
    """The features that a host must have, since it would otherwise ignore part of the manifest or refuse a reply."""
    implied = {
        "patches": controller.patches or controller.patches_everywhere,
        "optional-kinds": controller.optional,
        "tokens": controller.tokens,
        "outside-children": controller.parent.kind.namespaced and controller.children_elsewhere,
        "admit-others": isinstance(controller.parent, Decorated) and controller.admit,
    }
    return [name for name, is_used in implied.items() if is_used] + [feature.value for feature in controller.uses]
