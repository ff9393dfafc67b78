"""A rolling update of several children."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from .._context import Context
from .._reply import Child, Update
from ._checksum import checksum

# The annotation that says which body a member was last given.
_REVISION = "sdk.pintle.dev/revision"


@dataclass
class Rollout:
    """What `roll` decided. `children` has all the members, and `done` says that each is up to date and ready."""

    children: Sequence[Child]
    done: bool


@dataclass
class _Member:
    child: Child
    outdated: bool
    ready: bool


def roll(cx: Context, children: Iterable[Child]) -> Rollout:
    """Updates members one at a time, in the order given, each once those before it are ready again.

    A member that is missing is created at once, from its new body, however the others fare. A bad change stops at the
    first member. Members that are out of date and not ready go first, so reverting the change recovers.
    """
    members = [_member(cx, child) for child in children]
    settling = any(not member.outdated and not member.ready for member in members)
    outdated = sorted((member for member in members if member.outdated), key=lambda member: member.ready)
    for waiting in outdated if settling else outdated[1:]:
        waiting.child.update = Update.CREATE_ONLY
    return Rollout([member.child for member in members], done=not settling and not outdated)


def _member(cx: Context, child: Child) -> _Member:
    body = child.object
    revision = checksum(body)
    body["metadata"].setdefault("annotations", {})[_REVISION] = revision
    marked = replace(child, body=body)
    live = cx.child(child.kind, child.name, body["metadata"].get("namespace"))
    if live is None:
        return _Member(marked, outdated=False, ready=False)
    return _Member(marked, outdated=live.field(str, "metadata", "annotations", _REVISION) != revision, ready=live.ready)
