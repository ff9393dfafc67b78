"""Why a call gives no desired state."""

from datetime import timedelta
from typing import Self


class Error(Exception):
    """A failure that the parent shows. It changes no child. `reason` is CamelCase, as in a condition."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(f"{reason}: {message}")
        self.reason = reason
        self.message = message


class Invalid(Error):
    """Waits until the parent, a child, a read, the configuration or the plugin changes."""

    @classmethod
    def field(cls, path: str, message: str) -> Self:
        """Blames one field of the parent, such as `spec.size`."""
        return cls("InvalidSpec", f"{path}: {message}")


class Retry(Error):
    """Tries again, with backoff unless `after` is given."""

    def __init__(self, reason: str, message: str, after: timedelta | None = None) -> None:
        super().__init__(reason, message)
        self.after = after
