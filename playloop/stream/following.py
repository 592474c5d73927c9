"""Keep up with a run that is still training."""

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from playloop.config.resolution import Config
from playloop.config.settings import PlayerSettings
from playloop.plugins.errors import UserError
from playloop.plugins.specs import GameSpec
from playloop.runs.checkpoints import Checkpoint
from playloop.runs.run_folder import RunFolder
from playloop.system.deadline import Deadline
from playloop.system.environment import say

if TYPE_CHECKING:
    from playloop.models.policy import Policy

_POLL_SECONDS = 1.0


class Follower:
    """Reads each new latest or best checkpoint on a thread, since a game may not wait for the disk.

    Make it before the first weights are read, so that none saved meanwhile is missed.
    """

    def __init__(self, config: Config, spec: GameSpec) -> None:
        settings, self._spec = config.section(PlayerSettings), spec
        self._which = settings.checkpoint.lower()
        can_change = self._which in ("latest", "best") and settings.checkpoint_to_eval in (None, -1)
        self._run = _run(config) if can_change else None
        self._read_save_time = self._save_time()
        self._arrived: list[Checkpoint] = []

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        done = threading.Event()

        def follow() -> None:
            while self._run and not done.wait(_POLL_SECONDS):
                self.look()

        threading.Thread(target=follow, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def look(self) -> None:
        if not self._run or (save_time := self._save_time()) in (None, self._read_save_time):
            return
        self._read_save_time = save_time
        with _warning_if_unusable():
            checkpoint = self._run.load(self._which, ("weights",))
            checkpoint.require_specs(self._spec)
            self._arrived[:] = [checkpoint]

    def update(self, policy: "Policy") -> int | None:
        """Give `policy` any weights that have arrived, and return their steps of training."""
        if not self._arrived:
            return None
        checkpoint = self._arrived.pop()
        with _warning_if_unusable():
            policy.set_weights(checkpoint.parts.get("weights", {}))
            return checkpoint.header["steps"]
        return None

    def _save_time(self) -> float | None:
        if self._run is None:
            return None
        with contextlib.suppress(OSError, IndexError):  # The run may be deleted, or overwritten, at any time.
            best = self._run.path / "best.npz"
            return best.stat().st_mtime if self._which == "best" else self._run.modified()
        return None


def wait_for_first_checkpoint(config: Config, deadline: Deadline) -> None:
    """Wait while the run is being trained and has no checkpoint of the kind asked for."""
    run, has_said = _run(config), False
    wanted = "best.npz" if config.section(PlayerSettings).checkpoint.lower() == "best" else None
    while run and run.is_training and not deadline.has_passed:
        if run.saved_steps() and (wanted is None or (run.path / wanted).exists()):
            return
        if not has_said:
            say(f"Waiting for {run.name} to save its first checkpoint.")
        has_said = True
        time.sleep(_POLL_SECONDS)


def _run(config: Config) -> RunFolder | None:
    return RunFolder(config.source.path) if config.source and config.source.path.is_dir() else None


@contextlib.contextmanager
def _warning_if_unusable() -> Iterator[None]:
    try:
        yield
    except (UserError, OSError) as error:
        say(f"Warning: the stream keeps its weights, since the run's new ones cannot be used. {error}")
