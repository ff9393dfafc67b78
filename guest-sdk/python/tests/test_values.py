import unittest
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone
from enum import Enum
from typing import Annotated, Any, Literal

from pintle import Field, Invalid, decode, encode, kinds, label_value, safe_name


class Tier(Enum):
    GOLD = "gold"


@dataclass
class Port:
    target_port: int | str
    protocol: Literal["TCP", "UDP"] = "TCP"


@dataclass
class Spec:
    size: Annotated[int, Field(minimum=1)]
    from_: datetime | None
    ports: list[Port] = field(default_factory=list)
    weights: dict[str, float] = field(default_factory=dict)
    tier: Tier | None = None
    pod_cidr: str | None = field(default=None, metadata={"key": "podCIDR"})
    extra: Any = None


class ValuesTest(unittest.TestCase):
    def test_json_survives_a_round_trip_exactly(self):
        spec = {
            "size": 2**63 - 1,
            "from": "2030-01-31T12:00:00Z",
            "ports": [{"targetPort": "http", "protocol": "UDP"}, {"targetPort": 80, "protocol": "TCP"}],
            "weights": {"snake_key": 0.5},
            "tier": "gold",
            "podCIDR": "10.0.0.0/8",
            "extra": {"any": [1, None]},
        }
        self.assertEqual(encode(decode(Spec, spec)), spec)

    def test_what_is_absent_takes_its_default_and_what_is_unknown_is_ignored(self):
        self.assertEqual(decode(Spec, {"size": 1, "ports": None, "newer": True}), Spec(1, None))

    def test_what_does_not_fit_is_named_by_its_path(self):
        for change, message in [
            ({"size": None}, "spec.size: it is required"),
            ({"size": "3"}, "spec.size: expected an integer, but it is a string"),
            ({"size": True}, "spec.size: expected an integer, but it is true or false"),
            ({"ports": {}}, "spec.ports: expected a list, but it is a map"),
            ({"ports": [None]}, "spec.ports[0]: expected a map, but it is null"),
            ({"ports": [{"targetPort": 1.5}]}, "spec.ports[0].targetPort: expected a string or an integer, but it"),
            ({"ports": [{"targetPort": 1, "protocol": []}]}, "spec.ports[0].protocol: expected one of 'TCP', 'UDP'"),
            ({"weights": {"a": "x"}}, "spec.weights.a: expected a number"),
            ({"from": "2030-01-31"}, "spec.from: expected a time"),
            ({"from": 5}, "spec.from: expected a time"),
        ]:
            with self.subTest(change), self.assertRaises(Invalid) as raised:
                decode(Spec, {"size": 1} | change, "spec")
            self.assertEqual(raised.exception.message[: len(message)], message)

    def test_times_are_written_in_utc_to_the_second_and_need_a_zone(self):
        oslo = datetime(2030, 1, 1, 1, 0, 0, 999, timezone(timedelta(hours=1)))
        self.assertEqual(encode(oslo), "2030-01-01T00:00:00Z")
        self.assertEqual(decode(datetime, encode(oslo)), datetime(2030, 1, 1, tzinfo=UTC))
        self.assertRaises(ValueError, encode, datetime(2030, 1, 1))

    def test_a_value_with_no_json_form_is_refused(self):
        self.assertRaisesRegex(TypeError, "a set has no JSON form", encode, {"a": {1}})


class NamesTest(unittest.TestCase):
    def test_mended_names_are_those_of_the_rust_sdk(self):
        self.assertEqual(safe_name(kinds.SERVICE, "a.b", "-db"), "a-b-2e7336dc-db")
        self.assertEqual(safe_name(kinds.SERVICE, "1"), "x1-6b86b273")
        self.assertEqual(safe_name(kinds.CRON_JOB, "1.b"), "1.b")
        self.assertEqual(label_value("Shop_1.b"), "Shop_1.b")

    def test_any_text_gives_a_legal_name_of_its_own(self):
        bases = ["", "-", "é", "A", "a\n", "9" * 70, "a" * 63, "a" * 64, "a" * 65]
        for suffix in ["", "-db", "." * 80]:
            names = [safe_name(kinds.SERVICE, base, suffix) for base in bases]
            self.assertEqual(len(set(names)), len(bases))
            for name in names:
                self.assertRegex(name, r"\A[a-z]([a-z0-9-]{0,61}[a-z0-9])?\Z")
        self.assertEqual(len(label_value("x" * 64)), 63)
