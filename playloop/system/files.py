"""Write files whole or not at all."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from playloop.plugins.errors import RunError, UserError
from playloop.plugins.moving import move

PARTIAL = ".partial"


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
