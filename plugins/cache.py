"""Playloop's cache: compiled programs, timings, and which code the user has named. It is safe to delete."""

import contextlib
import functools
import hashlib
import importlib.metadata
import os
import platform
import re
import shutil
import subprocess
import tempfile
import time
import zlib
from pathlib import Path

import platformdirs

_MOST_COMPILED_BYTES = 2 * 10**9
_LEAST_FREE_BYTES = 10**9  # TensorFlow fails a program that it cannot store.
_NVIDIA_GPUS = Path("/proc/driver/nvidia/gpus")
_CHECKED = "checked"  # The date of this file says when the programs beside it were last checked.
_DATE_SLACK_SECONDS = 2  # Some file systems keep only coarse dates.
_EXECUTABLE_FIELD = 3  # The last field of the protocol buffer in which TensorFlow stores a program.


def cache_folder() -> Path:
    try:
        folder = os.environ.get("PLAYLOOP_CACHE_DIR") or platformdirs.user_cache_dir("playloop")
    except RuntimeError:  # This user has no home folder, as in many containers.
        folder = _folder_until_exit().name
    return Path(os.path.realpath(os.path.expanduser(folder)))


@functools.cache
def _folder_until_exit() -> tempfile.TemporaryDirectory:
    """The cache holds code, so it cannot have a fixed name in a folder where other users write."""
    return tempfile.TemporaryDirectory(prefix="playloop-cache-", ignore_cleanup_errors=True)


def processor() -> tuple[str, list[str]]:
    """Its name, and its instruction sets where the system tells them."""
    try:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
    except OSError:
        lines = []
    facts = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    name = facts.get("model name") or platform.processor() or platform.machine()
    return name, facts.get("flags", "").split()


def gpu_models() -> list[str]:
    """The names of this machine's NVIDIA GPUs. TensorFlow cannot be asked: it reads the cache's place as it loads."""
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        if files := sorted(_NVIDIA_GPUS.glob("*/information")):
            return re.findall(r"^Model:\s*(.+)", "".join(file.read_text() for file in files), re.MULTILINE)
        if program := shutil.which("nvidia-smi"):  # WSL and some sandboxes lack the driver's files.
            command = [program, "--query-gpu=name", "--format=csv,noheader"]
            return subprocess.check_output(
                command, stderr=subprocess.DEVNULL, text=True, timeout=20
            ).splitlines()
    return []


def compiled_folder() -> Path | None:
    """Where compiled programs go, or None if there is no room to write. The oldest make room for new ones."""
    folder = cache_folder() / "compiled" / _machine_kind()
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        _delete_damaged(folder)
        size = 0
        for path in sorted(folder.parent.glob("*/*"), key=lambda path: -path.stat().st_mtime):
            size += path.stat().st_size
            if size > _MOST_COMPILED_BYTES:
                path.unlink()
    is_usable = os.access(folder, os.W_OK) and shutil.disk_usage(folder).free >= _LEAST_FREE_BYTES
    return folder if is_usable else None


def _machine_kind() -> str:
    """Machines can share a home folder, and a program runs only on the hardware it was compiled for."""
    gpus = gpu_models()
    if len(set(gpus)) > 1:  # Then the models that a run gets depend on which GPUs it may use.
        gpus.append(os.environ.get("CUDA_VISIBLE_DEVICES", ""))
    kind = [processor(), *map(importlib.metadata.version, ("tensorflow", "jaxlib")), *gpus]
    return hashlib.sha256(repr(kind).encode()).hexdigest()[:12]


def _delete_damaged(folder: Path) -> None:
    """A crash or a full disk can cut a program short, and neither library replaces one that it cannot read."""
    stamp, now = folder / _CHECKED, time.time()
    checked = stamp.stat().st_mtime - _DATE_SLACK_SECONDS if stamp.exists() else 0
    for path in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):  # Another run has just deleted it.
            dates = path.stat()
            if max(dates.st_mtime, dates.st_ctime) >= checked and not _is_whole(path):
                path.unlink()
    stamp.touch()
    os.utime(stamp, (now, now))


def _is_whole(path: Path) -> bool:
    if path.suffix == ".pb":  # TensorFlow's.
        from google.protobuf import empty_pb2, message, unknown_fields

        try:
            fields = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(path.read_bytes()))
        except message.DecodeError:
            return False
        return any(field.field_number == _EXECUTABLE_FIELD for field in fields)
    if path.name.endswith("-cache"):  # JAX's.
        data = path.read_bytes()
        try:
            # Where Zstandard is installed JAX uses that instead. It compiles anew what it cannot read.
            return data.startswith(b"\x28\xb5\x2f\xfd") or bool(zlib.decompress(data))
        except zlib.error:
            return False
    return True
