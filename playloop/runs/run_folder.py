"""A run on disk: its settings, its checkpoints, and the lock that keeps a second trainer out."""

import contextlib
import importlib.metadata
import json
import os
import platform
import re
import shlex
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from playloop import __version__
from playloop.plugins.errors import UserError
from playloop.plugins.moving import delete, move
from playloop.plugins.settings import read_text
from playloop.runs import checkpoints
from playloop.runs.checkpoints import Checkpoint, DamagedError, NewerFormatError
from playloop.system.environment import say
from playloop.system.files import PARTIAL, make_folder, replacing

# The games in progress and the buffers can dwarf the weights, so only the newest two
# checkpoints have them, in a file alongside.
_BULKY_PARTS = ("games", "levels", "replay")
_KEEP_BULKY = 2
_STEPS = "([0-9]{12,})"
# Exact, so that a user's copy such as checkpoint-good.npz is never taken for one.
_WHOLE = rf"(run\.json|best\.npz|(checkpoint|state)-{_STEPS}\.npz)"
_UNFINISHED = rf"({_WHOLE}|curve\.csv)\.[0-9]+{re.escape(PARTIAL)}"
_OWN = rf"{_WHOLE}(\.damaged)?|{_UNFINISHED}"
_LIBRARIES = ("tensorflow", "keras", "jax", "numpy")


def check_name(name: str) -> str:
    if (
        not name.strip(". ")
        or len(name.encode(errors="replace")) > 150
        or re.search(r'[/\\:*?"<>|\x00-\x1f]', name)
    ):
        raise UserError(
            f"{name!r} cannot name a run. Use up to 150 characters that suit one folder's name, "
            "and --output_dir to say where it goes."
        )
    return name


def fresh_name(models: Path, *labels: str | None) -> str:
    # Of a label such as file.py:factory, only the last part is kept.
    words = [re.sub(r"[^\w.-]+", "_", label.rpartition(".py:")[2])[:40] for label in labels if label]
    stem = "-".join([*words, time.strftime("%Y%m%d-%H%M%S")])
    names = (stem if attempt == 1 else f"{stem}-{attempt}" for attempt in range(1, 10_000))
    return next(name for name in names if not (models / name).exists())


def chart_files(summaries: Path) -> list[Path]:
    return list(summaries.glob("events.out.tfevents.*"))


class RunFolder:
    """The folder of one run, which need not exist yet."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, Path(os.path.abspath(path)).name
        self.curve_file = path / "curve.csv"

    @property
    def flags_to_continue(self) -> str:
        return f"--model_name {shlex.quote(self.name)} --if_output_exists continue"

    @property
    def exists(self) -> bool:
        return bool(self._matching(_OWN))

    @property
    def is_training(self) -> bool:
        lock = self.path / ".lock"
        try:
            if lock.exists():
                with filelock.FileLock(lock, timeout=0):
                    pass
        except OSError as error:
            return isinstance(error, filelock.Timeout)
        return False

    def saved_steps(self) -> list[int]:
        """The step count of each checkpoint, oldest first."""
        paths = self._matching(rf"checkpoint-{_STEPS}\.npz")
        return sorted(int(path.stem.removeprefix("checkpoint-")) for path in paths)

    def modified(self) -> float:
        """When its latest checkpoint was saved."""
        return self._file("checkpoint", self.saved_steps()[-1]).lstat().st_mtime

    def settings(self) -> dict[str, Any]:
        """The settings of the run's latest start."""
        path = self.path / "run.json"
        try:
            description = json.loads(read_text(path))
            checkpoints.require_known_format(description, path)
            return dict(description["settings"], game=description["settings"]["game"])
        except NewerFormatError:
            raise
        except (UserError, ValueError, KeyError, TypeError, RecursionError):
            if not self.saved_steps():
                raise UserError(
                    f"{path} is missing or damaged, and the run has no checkpoint. "
                    "Train it anew, with --if_output_exists overwrite."
                ) from None
        say(f"{path} is missing or damaged. Taking the settings from the latest checkpoint.")
        return self.load(parts=()).header["settings"]

    def title(self) -> str | None:
        """What was played, in words. Older runs do not store it."""
        with contextlib.suppress(UserError, ValueError, KeyError, TypeError, RecursionError):
            title = json.loads(read_text(self.path / "run.json"))["title"]
            return title if isinstance(title, str) else None
        return None

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        make_folder(self.path)
        lock = filelock.FileLock(self.path / ".lock")
        try:
            lock.acquire(timeout=1)  # `is_training` in another process may hold it for a moment.
        except filelock.Timeout:
            raise UserError(
                f"Another process is training {self.name}. Stop it, or choose another --model_name."
            ) from None
        try:
            yield
        finally:
            lock.release()
            if not self.exists:
                with contextlib.suppress(OSError):
                    (self.path / ".lock").unlink(missing_ok=True)
                    self.path.rmdir()

    def clear(self) -> None:
        """Delete the run's settings and checkpoints, and none of the user's own files."""
        for path in self._matching(_OWN):
            delete(path)

    def begin(self, settings: dict[str, Any], steps: int, title: str | None = None) -> None:
        """Record the settings and what is played, and set aside what a killed or damaged run left beyond `steps`."""
        for partial in self._matching(_UNFINISHED):
            delete(partial)
        for later in (saved for saved in self.saved_steps() if saved > steps):
            path = self._file("checkpoint", later)
            move(path, path.with_name(f"{path.name}.damaged"))
        versions = {"playloop": __version__, "python": platform.python_version()}
        versions |= {library: importlib.metadata.version(library) for library in _LIBRARIES}
        description = {
            "format": checkpoints.FORMAT,
            "versions": versions,
            "title": title,
            "settings": settings,
        }
        with replacing(self.path / "run.json") as partial:
            partial.write_text(json.dumps(description, indent=2) + "\n")

    def save_best(self, checkpoint: Checkpoint) -> None:
        checkpoints.write(self.path / "best.npz", checkpoint)

    def save(self, checkpoint: Checkpoint, keep: int) -> None:
        """Write a checkpoint, and delete all but the latest `keep`."""
        header, parts, steps = checkpoint.header, checkpoint.parts, checkpoint.header["steps"]
        # The checkpoint goes last: once it exists, so does everything that belongs with it.
        bulky = {part: arrays for part, arrays in parts.items() if part in _BULKY_PARTS}
        checkpoints.write(self._file("state", steps), Checkpoint(header, bulky))
        rest = {part: arrays for part, arrays in parts.items() if part not in bulky}
        checkpoints.write(self._file("checkpoint", steps), Checkpoint(header, rest))

        saved = self.saved_steps()
        unwanted = [self._file("checkpoint", old) for old in saved[:-keep]]
        wanted = {self._file("state", steps) for steps in saved[-min(keep, _KEEP_BULKY) :]}
        for path in (*unwanted, *set(self._matching(rf"state-{_STEPS}\.npz")) - wanted):
            # Windows cannot delete a file that another program has open. The next save tries again.
            with contextlib.suppress(PermissionError):
                path.unlink()

    def load(self, which: str = "latest", parts: tuple[str, ...] | None = None) -> Checkpoint:
        """`which` is latest, best or a step count. A damaged latest gives way to the one before."""
        saved = self.saved_steps()
        if not saved:
            raise UserError(f"The run in {self.path} has no checkpoint yet. Train it for longer.")
        if which.lower() == "best":
            if not (self.path / "best.npz").exists():
                raise UserError(
                    f"{self.name} finished no episode, so none of its checkpoints is best. Use latest."
                )
            return checkpoints.read(self.path / "best.npz", parts)
        if which.lower() != "latest":
            if which not in map(str, saved):
                choices = ", ".join(map(str, saved))
                raise UserError(
                    f"{self.name} has no checkpoint {which!r}. Choose from: latest, best, {choices}."
                )
            return self._read(int(which), parts)
        for steps in reversed(saved):
            try:
                return self._read(steps, parts)
            except DamagedError as error:
                say(f"{error} Trying the checkpoint before it.")
        raise UserError(f"No checkpoint in {self.path} can be read. Restore one, or start a new run.")

    def saved_at_evaluation(self, index: int) -> str:
        """The step count of the checkpoint that was saved at a periodic evaluation."""
        found = {}
        for steps in self.saved_steps():
            try:
                found[self._read(steps, ()).header.get("evaluation_index")] = steps
            except DamagedError as error:
                say(f"{error} Passing over it.")
        if index not in found:
            choices = ", ".join(str(known) for known in (-1, *found) if known is not None)
            raise UserError(f"{self.name} has no checkpoint of evaluation {index}. Choose from: {choices}.")
        return str(found[index])

    def _read(self, steps: int, parts: tuple[str, ...] | None) -> Checkpoint:
        checkpoint = checkpoints.read(self._file("checkpoint", steps), parts, of_run=True)
        if parts is None and self._file("state", steps).exists():
            checkpoint.parts.update(checkpoints.read(self._file("state", steps)).parts)
        return checkpoint

    def _file(self, kind: str, steps: int) -> Path:
        return self.path / f"{kind}-{steps:012d}.npz"

    def _matching(self, pattern: str) -> list[Path]:
        return [path for path in self.path.glob("*") if re.fullmatch(pattern, path.name)]
