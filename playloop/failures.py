"""Put into words the exceptions that are no fault of Playloop's: the user's own code, the disk and memory."""

import os
import sys
import traceback
from pathlib import Path

from playloop.plugins import registry
from playloop.plugins.errors import RunError, UserError

_LONGEST_REASON = 600


def explained(error: Exception) -> UserError | RunError | None:
    """None leaves the traceback to be shown: for a bug in Playloop, or when PLAYLOOP_TRACEBACK asks for it."""
    if os.environ.get("PLAYLOOP_TRACEBACK"):
        return None
    if place := _in_users_code(error):
        reason = str(error).strip().split("\n\n")[0][:_LONGEST_REASON].rstrip(".")
        return UserError(
            f"{place}: {type(error).__name__}: {reason}. Mend it there. PLAYLOOP_TRACEBACK=1 shows the whole traceback."
        )
    tensorflow = sys.modules.get("tensorflow")
    if isinstance(
        error, (MemoryError, tensorflow.errors.ResourceExhaustedError) if tensorflow else MemoryError
    ):
        return RunError("Out of memory. Lower --n_envs, or choose a smaller network or observation.")
    if isinstance(error, OSError) and error.strerror:
        return RunError(f"{error.strerror}{f': {error.filename}' if error.filename else ''}.")
    return None


def _in_users_code(error: Exception) -> str | None:
    """The innermost line of a game or network of the user's that the exception passed through."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if registry.is_users(frame.f_globals.get("__name__", "")):
            return f"{Path(frame.f_code.co_filename)}, line {line}, in {frame.f_code.co_name}"
    return None
