"""The kind `Check`, and the objects that several cases return."""

from dataclasses import dataclass, field
from typing import Any

from pintle import Child, Kind, Object
from pintle.kinds import CONFIG_MAP, DEPLOYMENT, JOB

CHECK = Kind("conformance.pintle.dev/v1", "Check", "checks")
MONITOR = Kind("monitoring.example.com/v1", "Monitor", "monitors")


@dataclass
class Spec:
    case: str
    text: str = ""


@dataclass
class SpecV2:
    case: str
    words: list[str]


@dataclass
class Status:
    seen: dict[str, str] = field(default_factory=dict)


Check = Object[Spec, Status]


def config_map(name: str, value: str, **options: Any) -> Child:
    return Child(CONFIG_MAP, name, {"data": {"value": value}}, **options)


def job(name: str, ttl: int | None = None, **options: Any) -> Child:
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "job"}]}
    return Child(JOB, name, {"spec": {"ttlSecondsAfterFinished": ttl, "template": {"spec": pod}}}, **options)


def deployment(name: str, image: str, **options: Any) -> Child:
    labels = {"app": name}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": image}]}}
    spec = {"replicas": 1, "selector": {"matchLabels": labels}, "template": pod}
    return Child(DEPLOYMENT, name, {"spec": spec}, **options)
