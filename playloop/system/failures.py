"""Put exceptions into words: those of the user's own code, of paths, the disk and memory, and the unforeseen."""

import errno
import sys
import traceback
from collections.abc import Callable, Iterable

from playloop.plugins import registry
from playloop.plugins.cache import cache_folder
from playloop.plugins.capacity import limits
from playloop.plugins.errors import ASK_FOR_TRACEBACK, RunError, UserError, place_of, reason, wants_traceback

_WRONG_PATHS = {
    *(errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EEXIST),
    *(errno.EACCES, errno.EROFS, errno.ENAMETOOLONG, errno.ELOOP),
}
# How the names begin of the environment variables that change the libraries' behaviour.
_LIBRARY_PREFIXES = ("JAX_", "TF_", "XLA_", "KERAS_")


def explained(error: Exception) -> UserError | RunError | None:
    """The error as a message, or None if its cause is unknown or PLAYLOOP_TRACEBACK asks for the traceback."""
    if isinstance(error, UserError | RunError):
        return error
    if wants_traceback():
        return None
    if place := _innermost(error, registry.is_users):
        return UserError(f"{place}: {reason(error)}. Mend it there. {ASK_FOR_TRACEBACK}")
    tensorflow = sys.modules.get("tensorflow")
    # TensorFlow gives the path of a file that it could not use only in its message.
    if tensorflow and isinstance(error, tensorflow.errors.OpError) and str(cache_folder()) in str(error):
        return RunError(
            f"Could not keep or read a compiled program in {cache_folder()}. "
            "Make room there, delete that folder, or name another in PLAYLOOP_CACHE_DIR."
        )
    if isinstance(error, MemoryError) or (
        tensorflow and isinstance(error, tensorflow.errors.ResourceExhaustedError)
    ):
        return RunError(
            f"Out of memory. {_limits()}Lower --n_envs, or choose a smaller network or observation."
        )
    if isinstance(error, OSError) and error.strerror:
        if error.filename and error.errno in _WRONG_PATHS:
            return UserError(f"Cannot use {error.filename}: {error.strerror}. Check the path.")
        return RunError(f"{error.strerror}{f': {error.filename}' if error.filename else ''}.")
    return None


def unforeseen(error: Exception, variables: Iterable[str]) -> RunError | None:
    """For what `explained` does not know. None when PLAYLOOP_TRACEBACK asks for the traceback."""
    if wants_traceback():
        return None
    place = _innermost(error, lambda module: module.startswith("playloop."))
    suspects = " and ".join(name for name in variables if name.startswith(_LIBRARY_PREFIXES))
    return RunError(
        f"Unforeseen failure at {place}: {reason(error)}. {_limits()}{suspects and f'Try without {suspects}. '}"
        f"`playloop check` tries a game of your own, and `playloop doctor` the installation. {ASK_FOR_TRACEBACK}"
    )


def _limits() -> str:
    """A library that meets a memory limit fails in many ways, and none of them names it."""
    return "".join(f"Note that {limit}. " for limit in limits()[:1])


def _innermost(error: Exception, is_wanted: Callable[[str], bool]) -> str | None:
    """The last line that the exception passed through, in a module whose name `is_wanted`."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if is_wanted(frame.f_globals.get("__name__", "")):
            return place_of(frame, line)
    return None
