"""Playloop's cache: compiled programs, timings, and which code the user has named. It is safe to delete."""

import contextlib
import hashlib
import importlib.metadata
import os
import platform
import shutil
from pathlib import Path

import platformdirs

_MOST_COMPILED_BYTES = 2 * 10**9
_LEAST_FREE_BYTES = 10**9  # TensorFlow fails a program that it cannot store.


def cache_folder() -> Path:
    folder = os.environ.get("PLAYLOOP_CACHE_DIR") or platformdirs.user_cache_dir("playloop")
    return Path(os.path.realpath(os.path.expanduser(folder)))


def processor() -> tuple[str, list[str]]:
    """Its name, and its instruction sets where the system tells them."""
    try:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
    except OSError:
        lines = []
    facts = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    return facts.get("model name") or platform.processor() or platform.machine(), facts.get(
        "flags", ""
    ).split()


def compiled_folder() -> Path | None:
    """Where compiled programs go, or None if there is no room to write. The oldest make room for new ones."""
    # Machines can share a home folder, and a program runs only on the kind it was compiled for.
    kind = [processor(), *map(importlib.metadata.version, ("tensorflow", "jaxlib"))]
    folder = cache_folder() / "compiled" / hashlib.sha256(repr(kind).encode()).hexdigest()[:12]
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        size = 0
        for path in sorted(folder.parent.glob("*/*"), key=lambda path: -path.stat().st_mtime):
            size += path.stat().st_size
            if size > _MOST_COMPILED_BYTES:
                path.unlink()
    is_usable = os.access(folder, os.W_OK) and shutil.disk_usage(folder).free >= _LEAST_FREE_BYTES
    return folder if is_usable else None
