"""Names and label values that Kubernetes accepts. They match the Rust SDK's, so a port keeps its children."""

import re
from hashlib import sha256
from typing import NamedTuple

from .kinds import Kind

_LABEL = re.compile("[a-z0-9]([a-z0-9-]*[a-z0-9])?")
_LABEL_VALUE = re.compile("([A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?)?")
_NOT_ALPHANUMERIC = re.compile("[^A-Za-z0-9]")


class _Rules(NamedTuple):
    length: int = 253
    dots: bool = True
    digit_first: bool = True

    def allow(self, name: str) -> bool:
        parts = name.split(".") if self.dots else [name]
        legal = len(name) <= self.length and all(_LABEL.fullmatch(part) for part in parts)
        return legal and (self.digit_first or not name[0].isdigit())

    def mend(self, base: str, suffix: str) -> str:
        tail = f"-{sha256(base.encode()).hexdigest()[:8]}{suffix}"
        if suffix and not self.allow(f"x{tail}"):
            # The suffix is itself too long or illegal, so it cannot be kept whole.
            return self.mend(base + suffix, "")
        head = _NOT_ALPHANUMERIC.sub("-", base).lower().lstrip("-")
        if not head or (not self.digit_first and head[0].isdigit()):
            head = f"x{head}"
        return head[: self.length - len(tail)].rstrip("-") + tail


_STRICTER = {
    # Their controllers add 11 characters, and put the result in a label.
    ("batch", "CronJob"): _Rules(52),
    ("apps", "StatefulSet"): _Rules(52, dots=False),
    ("batch", "Job"): _Rules(63),
    ("", "Namespace"): _Rules(63, dots=False),
    ("", "Service"): _Rules(63, dots=False, digit_first=False),
}


def safe_name(kind: Kind, base: str, suffix: str = "") -> str:
    """`base + suffix` if that is a legal name for the kind; if not, `base` is cut, cleaned and given a hash."""
    rules = _STRICTER.get((kind.group, kind.kind), _Rules())
    return base + suffix if rules.allow(base + suffix) else rules.mend(base, suffix)


def label_value(text: str) -> str:
    """`text` if it is a legal label value, or else a cut and cleaned form with a hash."""
    return text if _LABEL_VALUE.fullmatch(text) else _Rules(63, dots=False).mend(text, "")
