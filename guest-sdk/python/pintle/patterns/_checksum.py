"""A hash of a value that is the same in every SDK."""

import json
import struct
from hashlib import sha256
from typing import Any

from .._values import encode


def checksum(value: Any) -> str:
    """A short hash of a value's JSON, whatever the order of its keys. None in a dict counts, as null.

    In an annotation of a Pod template, it rolls the Pods when the value changes. It never changes between releases.
    """
    tree = json.loads(json.dumps(value, allow_nan=False, default=encode), parse_float=_spell_out)
    text = json.dumps(tree, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return sha256(text.encode()).hexdigest()[:32]


def _spell_out(number: str) -> dict[str, int]:
    """JSON libraries, and their versions, print floats differently."""
    return {"f64": int.from_bytes(struct.pack(">d", float(number)))}
