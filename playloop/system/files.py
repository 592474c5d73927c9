"""Write files whole or not at all."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from playloop.plugins.errors import RunError, UserError

PARTIAL = ".partial"
_IN_USE = (5, 32, 33)  # Windows' codes for access denied, a sharing violation and a lock violation.
_IN_USE_SECONDS, _POLL_SECONDS = 10.0, 0.05


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a name to write to. Only a write that finishes takes the place of `path`."""
    partial = path.with_name(f"{path.name}.{os.getpid()}{PARTIAL}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        move(partial, path)
    except OSError as error:
        raise RunError(
            f"Could not write {path}: {error.strerror or error}. What was there before is intact."
        ) from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def move(source: Path, target: Path) -> None:
    """Rename a file or a folder. A file of the new name is replaced."""
    _when_free(lambda: source.replace(target))


def delete(path: Path) -> None:
    """Delete a file, if it exists."""
    _when_free(lambda: path.unlink(missing_ok=True))


def _when_free(change: Callable[[], object]) -> None:
    """Try `change` until it works, for a few seconds at most.

    Windows refuses to replace, rename or delete a file while a stream or a virus scanner has it open.
    """
    deadline = time.monotonic() + _IN_USE_SECONDS
    while True:
        try:
            change()
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _IN_USE or time.monotonic() > deadline:
                raise
        time.sleep(_POLL_SECONDS)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        reason = "A file has that name" if isinstance(error, FileExistsError) else error.strerror
        raise UserError(f"Cannot make the folder {folder}: {reason}. Choose another place.") from None
    if not os.access(folder, os.W_OK):
        raise UserError(f"Cannot write in {folder}. Choose another place, or change its permissions.")


def prepare_output(path: Path) -> None:
    """Find out now, rather than after the work, whether a result can be written."""
    make_folder(path.parent)
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the name of a file.")
