"""Move and delete files that another program may have open.

Windows refuses to replace, rename or delete a file while a stream or a virus scanner is reading it.
"""

import time
from collections.abc import Callable
from pathlib import Path

_IN_USE = (5, 32, 33)  # Windows' codes for access denied, a sharing violation and a lock violation.
_IN_USE_SECONDS, _POLL_SECONDS = 10.0, 0.05


def move(source: Path, target: Path) -> None:
    """Rename a file or a folder. A file of the new name is replaced."""
    _when_free(lambda: source.replace(target))


def delete(path: Path) -> None:
    """Delete a file, if it exists."""
    _when_free(lambda: path.unlink(missing_ok=True))


def _when_free(change: Callable[[], object]) -> None:
    """Try `change` until it works, for a few seconds at most."""
    deadline = time.monotonic() + _IN_USE_SECONDS
    while True:
        try:
            change()
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _IN_USE or time.monotonic() > deadline:
                raise
        time.sleep(_POLL_SECONDS)
