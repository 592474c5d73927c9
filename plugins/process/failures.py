"""A game that fails is started again, until it has failed too often in a row."""

import logging
import time

from playloop.plugins.errors import RunError, own_trail

logger = logging.getLogger(__name__)

_MOST_FAILURES = 3  # In a row, with no finished episode between them.
_FORGIVEN_SECONDS = 600.0  # A game that played this long before it failed starts a new count.


class GameFailed(Exception):
    """A game crashed or stalled. The message completes a sentence that begins with the game's name."""

    @classmethod
    def by_exception(cls, error: Exception) -> "GameFailed":
        return cls(f"failed: {own_trail(error)}")


class GaveUp(RunError):
    """Starting the game again has not helped, so the run ends."""


class FailureRecord:
    """The recent failures of one place in a batch."""

    def __init__(self) -> None:
        self._failures = 0
        self._started: float | None = None

    def note_start(self) -> None:
        self._started = time.monotonic()

    def forgive(self) -> None:
        """Called when an episode has been finished."""
        self._failures = 0

    def note_failure(self, name: str, failure: GameFailed) -> None:
        """Say that the game will be restarted, or give up. `name` is such as "game 3"."""
        played_long = self._started is not None and time.monotonic() - self._started > _FORGIVEN_SECONDS
        self._failures, self._started = 1 if played_long else self._failures + 1, None
        if self._failures >= _MOST_FAILURES:
            raise GaveUp(
                f"{name.capitalize()} broke down {self._failures} times without finishing an episode. "
                f"The last time, it {failure}"
            )
        logger.warning(f"Restarting {name}, which {failure}")
