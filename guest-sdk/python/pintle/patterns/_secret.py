"""A Secret with generated values."""

from base64 import b64decode, b64encode
from collections.abc import Callable

from .._context import Context
from .._reply import Child, Removal
from ..kinds import SECRET

_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
# 190 bits.
_PASSWORD_LENGTH = 32


class GeneratedSecret:
    """A Secret whose random values are made once and then kept, while its other keys follow the spec.

    It starts from the child Secret of this name, if that exists.
    """

    def __init__(self, cx: Context, name: str) -> None:
        live = cx.child(SECRET, name)
        stored = live.field(dict[str, str], "data") if live else None
        self._cx = cx
        self._name = name
        self._resource_version = live.field(str, "metadata", "resourceVersion") if live else None
        self._stored = {key: b64decode(value) for key, value in (stored or {}).items()}
        self._data: dict[str, str] = {}

    def password(self, key: str) -> str:
        """The stored value of a key, even if somebody has changed it, or else 32 new random letters and digits."""
        return self.generate(key, self._new_password).decode(errors="replace")

    def generate(self, key: str, make: Callable[[], bytes]) -> bytes:
        """The stored value of a key, or else a new one from `make`."""
        if key not in self._stored:
            self._stored[key] = make()
        self.set(key, self._stored[key])
        return self._stored[key]

    def set(self, key: str, value: str | bytes) -> None:
        """Sets a key that is not generated."""
        self._data[key] = b64encode(value.encode() if isinstance(value, str) else value).decode()

    def child(self) -> Child:
        """The Secret, with the keys named in this call. It is never pruned, and never written on a stale view."""
        body = {"metadata": {"resourceVersion": self._resource_version}, "data": dict(self._data)}
        return Child(SECRET, self._name, body, removal=Removal.WITH_PARENT)

    def _new_password(self) -> bytes:
        password = b""
        while len(password) < _PASSWORD_LENGTH:
            # Bytes that fall outside the alphabet are skipped, since wrapping them round would favour some letters.
            indices = (byte % 64 for byte in self._cx.random_bytes(64))
            password += bytes(_ALPHABET[index] for index in indices if index < len(_ALPHABET))
        return password[:_PASSWORD_LENGTH]
