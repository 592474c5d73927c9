"""Refuse work that cannot fit in memory, before the system kills the process for it."""

from pathlib import Path

import psutil

from playloop.plugins.errors import UserError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def free_memory() -> int:
    """Bytes that this process could still use, within its container's limit if there is one."""
    free = psutil.virtual_memory().available
    try:
        return min(free, int(_CONTAINER_LIMIT.read_text()) - psutil.Process().memory_info().rss)
    except (OSError, ValueError):
        return free


def require_memory(size: float, what: str, fix: str) -> None:
    free = free_memory()
    if size > free:
        raise UserError(f"{what} needs about {size / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free. {fix}")
