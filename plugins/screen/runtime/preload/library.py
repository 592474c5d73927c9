"""Compile the library into the cache on first use, and name it to a game."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from playloop.plugins.cache import cache_folder
from playloop.plugins.errors import UserError

_SOURCES = sorted(Path(__file__).parent.glob("*.[ch]"))
_COMPILERS = ("cc", "gcc", "clang")
_OPTIONS = ["-shared", "-fPIC", "-O2", "-fvisibility=hidden"]
_LIBRARIES = ["-ldl", "-lpthread", "-lrt"]
_COMPILE_SECONDS = 120.0
_INSTALL = "On Debian or Ubuntu: sudo apt install gcc libc6-dev"


def library() -> Path:
    """The compiled library. The `UserError` says why there can be none."""
    if sys.platform != "linux":
        raise UserError("It works on Linux only.")
    # Machines can share a home folder.
    kind = repr((platform.machine(), platform.libc_ver())).encode()
    version = _digest(kind + b"".join(source.read_bytes() for source in _SOURCES))
    folder = cache_folder() / "clock" / version
    # A library is named by its own digest. One that a crash cut short would kill the game that loads it.
    for path in sorted(folder.glob("*.so")):
        with suppress(OSError):
            if path.stem == _digest(path.read_bytes()):
                return path
    return _compile(folder)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _compile(folder: Path) -> Path:
    compiler = next(filter(None, map(shutil.which, _COMPILERS)), None)
    if not compiler:
        raise UserError(f"It needs a C compiler, once. {_INSTALL}")
    sources = [source for source in _SOURCES if source.suffix == ".c"]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:  # Another run may be compiling too.
            partial = Path(scratch, "clock.so")
            command: list[str | Path] = [compiler, *_OPTIONS, *sources, "-o", partial, *_LIBRARIES]
            subprocess.run(
                command, capture_output=True, errors="replace", timeout=_COMPILE_SECONDS, check=True
            )
            return partial.replace(folder / f"{_digest(partial.read_bytes())}.so")
    except subprocess.CalledProcessError as failure:
        lines = failure.stderr.splitlines() or ["no message"]
        first = next((line for line in lines if "error" in line), lines[0])
        raise UserError(f"{compiler} could not compile its library ({first}). {_INSTALL}") from None
    except (OSError, subprocess.TimeoutExpired) as failure:
        raise UserError(
            f"Its library could not be compiled into {folder} ({failure}). "
            "Set PLAYLOOP_CACHE_DIR to a folder that you can write to."
        ) from None


def short_path(path: Path, resources: ExitStack) -> str:
    """Another name for a file or folder, until `resources` closes.

    LD_PRELOAD cannot hold a space or a colon, and a socket's path has room for about 100 characters.
    """
    descriptor = os.open(path, os.O_RDONLY)
    resources.callback(os.close, descriptor)
    return f"/proc/{os.getpid()}/fd/{descriptor}"
