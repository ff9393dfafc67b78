"""Things that many operators need, and that are easy to get subtly wrong.

They store what the other SDKs' patterns store, so a plugin can change its language.
"""

from ._checksum import checksum
from ._rollout import Rollout, roll
from ._run_once import Run, RunState, run_once
from ._secret import GeneratedSecret

__all__ = ["GeneratedSecret", "Rollout", "Run", "RunState", "checksum", "roll", "run_once"]
