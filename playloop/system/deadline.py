"""The clock of a command that --max_minutes may end."""

import math
import time


class Deadline:
    """Counts from when it is made. Without `minutes` it never passes."""

    def __init__(self, minutes: float | None) -> None:
        self._allowed, self._started = 60 * minutes if minutes else math.inf, time.monotonic()

    @property
    def seconds(self) -> float:
        """The time used so far."""
        return time.monotonic() - self._started

    @property
    def seconds_left(self) -> float:
        return self._allowed - self.seconds

    @property
    def has_passed(self) -> bool:
        return self.seconds_left <= 0

    @property
    def share(self) -> float | None:
        """The share of the time that has been used, if there is a limit."""
        return self.seconds / self._allowed if math.isfinite(self._allowed) else None
