"""When training stops: at its budget, at its deadline, or on a signal."""

import contextlib
import signal
import time
from dataclasses import dataclass, field
from types import FrameType

from playloop.config.settings import TrainSettings
from playloop.system.signals import handling_signals


def step_budget(settings: TrainSettings, steps_per_update: int) -> int | None:
    if settings.num_updates:
        return settings.num_updates * steps_per_update
    if settings.K_batches is not None:
        return 1000 * settings.K_batches * steps_per_update if settings.K_batches > 0 else None
    return settings.total_steps


@dataclass
class Stopper:
    total_steps: int | None
    max_seconds: float | None
    started: float = field(default_factory=time.monotonic)
    interrupted: bool = False

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def reason(self, steps: int) -> str | None:
        """Why training should stop now, if it should."""
        if self.total_steps is not None and steps >= self.total_steps:
            return "budget"
        if self.interrupted:
            return "signal"
        return "max_minutes" if self.max_seconds is not None and self.seconds >= self.max_seconds else None

    def seconds_left(self, steps: int, speed: float) -> float | None:
        by_steps = [(self.total_steps - steps) / speed] if self.total_steps and speed else []
        by_clock = [self.max_seconds - self.seconds] if self.max_seconds else []
        return min(by_steps + by_clock, default=None)

    def share_done(self, steps: int) -> float | None:
        by_steps = [steps / self.total_steps] if self.total_steps else []
        by_clock = [self.seconds / self.max_seconds] if self.max_seconds else []
        return max(by_steps + by_clock, default=None)

    def catching_signals(self) -> contextlib.AbstractContextManager[None]:
        """Turn Ctrl-C and SIGTERM into a request to stop. A later Ctrl-C gives up at once."""
        first = 0.0

        def request_stop(number: int, frame: FrameType | None) -> None:
            nonlocal first
            # A wrapper such as `timeout` can deliver one signal twice.
            if self.interrupted and number == signal.SIGINT and time.monotonic() - first > 1:
                raise KeyboardInterrupt
            self.interrupted, first = True, first or time.monotonic()

        return handling_signals(request_stop)
