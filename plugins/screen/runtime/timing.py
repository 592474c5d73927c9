"""The wall clock that all windows share, and the record of how well it was kept."""

import math
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

# Captures due within this many seconds of each other are taken as one.
_MERGE_SECONDS = 0.004
_LATENCIES_KEPT = 100_000


class Clock:
    """Ticks once a decision. Captures are due at each tick, and at each of `ages` before one.

    A free-running capture would hand the agent a frame up to a whole frame old, and take frames that
    no stack uses.
    """

    def __init__(self, period: float, ages: Iterable[float] = ()) -> None:
        self.period, self.origin = period, time.monotonic()
        self._phases = [0.0]
        for phase in sorted(-age % period for age in ages):
            if min(phase - self._phases[-1], period - phase) > _MERGE_SECONDS:
                self._phases.append(phase)

    @property
    def gaps(self) -> list[float]:
        """The seconds from a tick to each capture after the one before, up to the next tick."""
        return [later - earlier for earlier, later in pairwise([*self._phases, self.period])]

    def next_tick(self, after: float) -> float:
        return self._next(after, 0.0)

    def next_capture(self, after: float) -> float:
        return min(self._next(after, phase) for phase in self._phases)

    def _next(self, after: float, phase: float) -> float:
        start = self.origin + phase
        # The microsecond keeps rounding from giving `after` itself.
        return start + (math.floor((after + 1e-6 - start) / self.period) + 1) * self.period


@dataclass
class Timing:
    """Counts for one window. Each field is written by one thread."""

    # Seconds from the start of a frame's capture until the keys chosen from it had been sent.
    latencies: deque[float] = field(default_factory=lambda: deque(maxlen=_LATENCIES_KEPT))
    decisions: int = 0
    late_decisions: int = 0  # Those that came after the next tick.
    frames: int = 0
    dropped_frames: int = 0  # Captures passed over because a later one was due, or spoilt by a moving window.
    launches: int = 0
    failed_restarts: int = 0


class Stopwatch:
    """Shares out the run's wall time among playing, restarting and learning."""

    def __init__(self) -> None:
        self.seconds = dict.fromkeys(("playing", "restarting", "learning"), 0.0)
        self._last = time.monotonic()

    def lap(self, **shares: float) -> None:
        """Give each activity its share of the time since the last lap."""
        before, self._last = self._last, time.monotonic()
        for activity, share in shares.items():
            self.seconds[activity] += share * (self._last - before)


def summarise(timings: list[Timing]) -> dict[str, float]:
    """Totals over the windows, and latencies in milliseconds once there are any."""
    counts = ("decisions", "late_decisions", "frames", "dropped_frames", "launches", "failed_restarts")
    summary = {name: sum(getattr(timing, name) for timing in timings) for name in counts}
    latencies = [seconds for timing in timings for seconds in timing.latencies.copy()]
    for name, percentile in {"median": 50, "p95": 95, "max": 100}.items() if latencies else ():
        summary[f"latency_{name}_ms"] = 1000 * float(np.percentile(latencies, percentile))
    return summary
