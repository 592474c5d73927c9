"""Train an agent for a few seconds, in memory, to see that it runs on this machine's devices and how fast."""

import math
import time
from typing import Any

from playloop.config.resolution import Config
from playloop.plugins.errors import RunError
from playloop.system.environment import load_tensorflow
from playloop.training.callbacks import Callback
from playloop.training.loop import run_loop
from playloop.training.state import Training

_TIMED_SECONDS = 3.0
_LONGEST_WARM_UP = 120.0  # Seconds from the first rollout.


class _Stopwatch(Callback):
    """Times the rollouts after the first gradient step, which leaves out compiling and filling a replay."""

    def __init__(self) -> None:
        self._deadline = math.inf
        self._start: tuple[float, int] | None = None  # The time, and the count of steps.
        self.steps_per_second = 0.0

    def on_rollout(self, training: Training) -> None:
        now = time.perf_counter()
        self._deadline = min(self._deadline, now + _LONGEST_WARM_UP)
        if self._start:
            seconds, steps = now - self._start[0], training.steps - self._start[1]
            if seconds >= _TIMED_SECONDS:
                self.steps_per_second = steps / seconds
                training.stop()
        elif any(tag.startswith("loss/") for tag in training.scalars):
            self._start = now, training.steps
        elif now > self._deadline:
            raise RunError(f"It reported no loss within {_LONGEST_WARM_UP:.0f} seconds.")


def speed_trial(config: Config) -> dict[str, Any]:
    """The steps a second, learning included, and what they were measured on. It writes no run."""
    load_tensorflow()
    from playloop.training.build import assemble

    parts, stopwatch = assemble(config), _Stopwatch()
    run_loop(Training(parts), [stopwatch])
    detail = (
        f"{stopwatch.steps_per_second:,.0f} steps a second with --n_envs {parts.n_envs}, "
        f"in {parts.compute} on {parts.devices.description}: {config.title}"
    )
    return {"detail": detail, "steps_per_second": stopwatch.steps_per_second, "replicas": parts.devices.count}
