"""Refuse work that cannot fit in memory, before the system kills the process for it."""

import contextlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from playloop.plugins.errors import UserError

logger = logging.getLogger(__name__)

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# The smallest training run uses about 1.1 GB, and reserves about 3.8 GB of addresses.
_LEAST_BYTES, _LEAST_ADDRESS_BYTES = 0.9e9, 3.3e9
_COMFORTABLE = 3  # A limit under this many times the least is worth a warning.
_OWN_MAPPINGS, _MOST_MAPPINGS = Path("/proc/self/maps"), Path("/proc/sys/vm/max_map_count")
_MAPPINGS_PER_RUN = 5000  # A small game's run takes about 400, which leaves room for far larger ones.


class Limit(NamedTuple):
    """A cap that the user or an administrator has put on this process's memory. Sizes are in bytes."""

    name: str
    size: int
    used: int
    least: float  # TensorFlow cannot train under a smaller cap of this kind.

    @property
    def free(self) -> int:
        return max(self.size - self.used, 0)

    def __str__(self) -> str:
        return f"{self.name} limits this process to {self.size / 1e9:,.1f} GB"


def limits() -> list[Limit]:
    """The caps in force, from the one that leaves the least room."""
    return sorted([*_cgroup_limits(), *_ulimits()], key=lambda limit: limit.free)


def free_memory() -> int:
    """Bytes that this process could still use, within every limit."""
    return min([psutil.virtual_memory().available, *(limit.free for limit in limits())])


def usable_cores() -> int:
    """The cores that this process may run on, within its container's share of time if it has one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min([cores, *map(round, _cpu_quotas())]))


def require_memory(size: float, what: str, fix: str) -> None:
    free = free_memory()
    if size > free:
        cause = next((f", since {limit}" for limit in limits() if limit.free < size), "")
        raise UserError(
            f"{what} needs about {size / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free{cause}. {fix}"
        )


def require_room_for_tensorflow() -> None:
    """Name a tight limit in advance: a process that hits one often dies in compiled code, with no message."""
    for limit in limits():
        if limit.size < limit.least:
            raise UserError(
                f"TensorFlow needs over {limit.least / 1e9:g} GB, and {limit}. Raise that limit, or lift it."
            )
        if limit.size < _COMFORTABLE * limit.least:
            logger.warning(f"Warning: {limit}. If the run ends abruptly, raise that limit.")


def require_room_for_programs() -> None:
    """TensorFlow never unloads a compiled program, and a process that runs out of memory mappings crashes."""
    try:
        used, most = _OWN_MAPPINGS.read_bytes().count(b"\n"), int(_MOST_MAPPINGS.read_text())
    except OSError:  # Only Linux has this limit.
        return
    if used + _MAPPINGS_PER_RUN > most:
        raise UserError(
            f"Earlier runs in this process have left it with {used:,} memory mappings, and Linux allows {most:,}. "
            "Train the next run in a new process, or raise vm.max_map_count."
        )


def _group_files(controller: str, name: str, name_in_version_1: str) -> Iterator[Path]:
    """Containers and schedulers set limits on the process's own group, or on any group above it."""
    try:
        lines = _OWN_GROUPS.read_text().splitlines()
    except OSError:
        return
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if not controllers:  # Version 2 has one tree for every controller.
            root, file = _GROUPS, name
        elif controller in controllers.split(","):
            root, file = _GROUPS / controller, name_in_version_1
        else:
            continue
        own = Path(group.lstrip("/"))
        yield from (root / folder / file for folder in (own, *own.parents))


def _cgroup_limits() -> Iterator[Limit]:
    for file in _group_files("memory", "memory.max", "memory.limit_in_bytes"):
        # A group without a limit holds "max", or a huge number.
        with contextlib.suppress(OSError, ValueError):
            if (size := int(file.read_text())) < psutil.virtual_memory().total:
                used = psutil.Process().memory_info().rss
                yield Limit(f"the cgroup setting {file}", size, used, _LEAST_BYTES)


def _cpu_quotas() -> Iterator[float]:
    """Each group's share of CPU time, as a number of cores."""
    for file in _group_files("cpu", "cpu.max", "cpu.cfs_quota_us"):
        with contextlib.suppress(OSError, ValueError):  # A group without a quota holds "max", or -1.
            quota, _, period = file.read_text().partition(" ")
            if int(quota) > 0:
                yield int(quota) / int(period or file.with_name("cpu.cfs_period_us").read_text())


def _ulimits() -> Iterator[Limit]:
    if not psutil.LINUX:  # Other systems have no such limits, or do not enforce them.
        return
    process = psutil.Process()
    memory = process.memory_info()
    for name, resource, used, least in (
        ("`ulimit -v`", psutil.RLIMIT_AS, memory.vms, _LEAST_ADDRESS_BYTES),
        ("`ulimit -d`", psutil.RLIMIT_DATA, memory.data, _LEAST_BYTES),
    ):
        if (size := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
            yield Limit(name, size, used, least)
