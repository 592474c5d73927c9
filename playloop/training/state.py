"""Training in progress, as the loop and its callbacks see it."""

import contextlib
import numbers
from typing import TYPE_CHECKING, Any

import numpy as np

from playloop.agents.contract import Report
from playloop.play.episodes import Episodes
from playloop.plugins.errors import UserError
from playloop.runs.checkpoints import Checkpoint
from playloop.system.environment import say
from playloop.training.tracker import Tracker

if TYPE_CHECKING:
    from playloop.training.build import Parts


class Training:
    """What a callback is given. It reads the counts and scores here, and may call `chart` or `stop`."""

    report: Report  # The agent's account of the latest rollout.
    cleanup: contextlib.ExitStack  # Closes what callbacks open, however training ends.

    def __init__(self, parts: "Parts", saved: Checkpoint | None = None) -> None:
        self.parts, self.config, self.team = parts, parts.config, parts.devices.team
        self.game, self.model = parts.game, parts.policy.model
        self.tracker = Tracker(parts.policy.spec, parts.n_envs, saved)
        self.finished = Episodes.none(parts.policy.spec)  # The episodes that ended in the latest rollout.
        self.charted: dict[str, float] = {}  # What callbacks gave to `chart`, until the charts take it.
        self.stopped: str | None = None  # The reason, once there is one.
        self.time_share = 0.0  # Of the time allowed, where the schedules follow the clock.
        self._saved, self._has_started = saved, False
        self._warnings: set[str] = set()

    @property
    def steps(self) -> int:
        return self.tracker.counters.steps

    @property
    def episodes(self) -> int:
        return self.tracker.counters.episodes

    @property
    def updates(self) -> int:
        return self.tracker.counters.updates

    @property
    def scores(self) -> np.ndarray:
        """The score of each episode that ended in the latest rollout."""
        return self.finished.score

    @property
    def mean_score(self) -> float | None:
        """Over the last 100 episodes, or None until one has ended."""
        return self.tracker.recent.mean_score

    @property
    def metrics(self) -> dict[str, float]:
        """The game's own metrics, over recent episodes."""
        return self.tracker.metrics(self.game)

    @property
    def scalars(self) -> dict[str, float]:
        """The latest rollout's losses and diagnostics, by their tags in the charts."""
        return dict(self.report.scalars) if hasattr(self, "report") else {}

    @property
    def progress(self) -> float:
        """How far along its schedules the run is, from 0 to 1."""
        return max(self.steps / self.parts.schedule_steps, self.time_share)

    def chart(self, tag: str, value: Any) -> None:
        """Put a number on the run's charts, at the current count of steps."""
        number = np.asarray(value)
        if not (
            isinstance(tag, str) and tag and number.size == 1 and isinstance(number.item(), numbers.Real)
        ):
            raise UserError(f"chart takes a name and one number, not {tag!r} and {value!r:.80}.")
        self.charted[tag] = float(number.item())

    def stop(self, reason: str = "callback") -> None:
        """End training after this rollout. The first reason given is the result's `stopped`."""
        self.stopped = self.stopped or str(reason) or "callback"

    def warn(self, warning: str, detail: str = "") -> None:
        """Tell the user. The same warning is given only once, whatever its detail."""
        if self.team.is_chief and warning not in self._warnings:
            self._warnings.add(warning)
            say(f"Warning: {warning}{detail}")

    def start_agent(self) -> None:
        """Start the games and restore the checkpoint, unless an earlier loop already has."""
        if not self._has_started:
            saved, self._saved = self._saved, None  # It can hold a large buffer, so it is not kept.
            exactly = self.parts.agent.start(saved.parts if saved else None)
            self._has_started = True
            if saved:
                say(f"Continuing from {self.steps:,} steps{'' if exactly else ', with new episodes'}.")
        self.tracker.start_clock()

    def count(self, report: Report) -> None:
        """Take in a rollout."""
        self.report, self.finished = report, self.tracker.add(report)
        for warning in report.warnings:
            self.warn(warning)
        if report.stop:
            self.stop(report.stop)

    def agree_to_stop(self) -> bool:
        """Whether any worker has a reason to stop. All take the chief's clock, so that their schedules match."""
        reasons, time_shares = zip(*self.team.gather((self.stopped, self.time_share)), strict=True)
        self.time_share = time_shares[0]
        if reason := next(filter(None, reasons), None):
            self.stopped = reason
        return reason is not None
