"""What an operator's parents are: a CRD of its own, a kind that exists, or objects that it decorates."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Generic, Literal, TypeVar

from ._names import safe_name
from ._schema import schema, validations
from ._values import Json, decode, encode
from .kinds import Kind

P = TypeVar("P")
Spec = TypeVar("Spec")
Status = TypeVar("Status")

_HOST_FIELDS = {"conditions", "observedGeneration"}


class Parent(ABC, Generic[P]):
    kind: Kind

    @abstractmethod
    def parse(self, object: Json) -> P:
        """The value that hooks are called with."""

    @abstractmethod
    def manifest(self) -> Json:
        """What it adds to the plugin's manifest."""


@dataclass
class Existing(Parent[Json]):
    """Controls a kind whose CRD is written already: given whole as `crd`, or else installed by something else.

    Hooks get plain JSON, which `decode` reads as a dataclass.
    """

    kind: Kind
    _: KW_ONLY
    crd: Json | None = None

    def parse(self, object: Json) -> Json:
        return object

    def manifest(self) -> Json:
        return {} if self.crd is None else {"crd": self.crd}


@dataclass
class Decorated(Parent[Json]):
    """Attaches children and metadata to the objects that match both selectors, without owning them.

    With `admit_only` it does nothing but admit: the kind is not watched, and `reconcile` is never called. Then
    `namespace_labels` can select by the labels of an object's namespace.
    """

    kind: Kind
    _: KW_ONLY
    labels: str = ""
    annotations: str = ""
    namespace_labels: str = ""
    admit_only: bool = False

    def parse(self, object: Json) -> Json:
        return object

    def manifest(self) -> Json:
        namespaces = self.namespace_labels or None
        selection = {"labels": self.labels, "annotations": self.annotations, "namespaceLabels": namespaces}
        manifest: Json = encode({"role": "decorator", "selection": selection, "admitOnly": self.admit_only or None})
        return manifest


@dataclass
class Object(Generic[Spec, Status]):
    """A parent of a `Crd`. `status` is None until the plugin has written one that fits; `json` is all of it."""

    spec: Spec
    status: Status | None
    json: Json

    @property
    def metadata(self) -> Json:
        metadata: Json = self.json.get("metadata", {})
        return metadata

    @property
    def name(self) -> str:
        return str(self.metadata.get("name", ""))

    @property
    def namespace(self) -> str | None:
        return self.metadata.get("namespace")

    def child_name(self, kind: Kind, suffix: str = "") -> str:
        """The parent's name and `suffix`, made legal for the kind."""
        return safe_name(kind, self.name, suffix)


@dataclass
class Column:
    """A column of `kubectl get`; a wide one shows only with `-o wide`."""

    name: str
    path: str
    type: Literal["string", "integer", "number", "boolean", "date"] = "string"
    _: KW_ONLY
    wide: bool = False


@dataclass
class Scale:
    """The paths behind `kubectl scale` and autoscalers."""

    spec_replicas_path: str
    status_replicas_path: str
    label_selector_path: str | None = None


_STANDARD_COLUMNS = (
    Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
    Column("Age", ".metadata.creationTimestamp", "date"),
)


@dataclass
class Version:
    """A further version that a `Crd` serves, through the operator's `convert`. `deprecated` is a warning."""

    name: str
    spec: type
    status: type
    _: KW_ONLY
    stored: bool = False
    deprecated: str | None = None
    columns: Sequence[Column] = ()
    scale: Scale | None = None
    rules: Sequence[tuple[str, str]] = ()


class Crd(Parent[Object[Spec, Status]]):
    """A kind that the plugin brings, with its schema made from two dataclasses. `rules` see the whole object."""

    def __init__(
        self,
        kind: Kind,
        spec: type[Spec],
        status: type[Status],
        *,
        short_names: Sequence[str] = (),
        categories: Sequence[str] = (),
        columns: Sequence[Column] = (),
        scale: Scale | None = None,
        rules: Sequence[tuple[str, str]] = (),
        also_serves: Sequence[Version] = (),
    ) -> None:
        self.kind = kind
        self._spec, self._status = spec, status
        self._names = {"shortNames": short_names or None, "categories": categories or None}
        self._versions = [Version(kind.version, spec, status, columns=columns, scale=scale, rules=rules), *also_serves]

    def parse(self, object: Json) -> Object[Spec, Status]:
        spec, stored = decode(self._spec, object.get("spec") or {}, "spec"), object.get("status") or {}
        # An unfit status is refused, since it may hold what cannot be learnt again, such as an outside ID.
        status = decode(self._status, stored, "status") if stored.keys() - _HOST_FIELDS else None
        return Object(spec, status, object)

    def manifest(self) -> Json:
        kind = self.kind
        stored = next((version for version in self._versions if version.stored), self._versions[0])
        spec = {
            "group": kind.group,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "names": {"kind": kind.kind, "plural": kind.plural, "singular": kind.kind.lower(), **self._names},
            "versions": [_render(version, version is stored) for version in self._versions],
        }
        head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        return {"crd": encode({**head, "metadata": {"name": f"{kind.plural}.{kind.group}"}, "spec": spec})}


def _render(version: Version, stored: bool) -> Json:
    # A default in a status would be taken for something that the plugin had observed.
    spec, status = schema(version.spec, "spec", defaults=True), schema(version.status, "status", defaults=False)
    root = {"type": "object", "description": spec.get("description"), "properties": {"spec": spec, "status": status}}
    if "required" in spec:
        root["required"] = ["spec"]
    else:
        # Defaults apply only inside an object that is there.
        spec["default"] = {}
    own = {column.name.lower() for column in version.columns}
    columns = [*version.columns, *(column for column in _STANDARD_COLUMNS if column.name.lower() not in own)]
    return {
        "name": version.name,
        "served": True,
        "storage": stored,
        "deprecated": True if version.deprecated else None,
        "deprecationWarning": version.deprecated,
        "subresources": {"status": {}, "scale": version.scale},
        "additionalPrinterColumns": [
            {"name": it.name, "jsonPath": it.path, "type": it.type, "priority": 1 if it.wide else None}
            for it in columns
        ],
        "schema": {"openAPIV3Schema": root | validations(version.rules)},
    }
