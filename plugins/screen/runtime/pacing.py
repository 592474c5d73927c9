"""What a batch of windows does differently under each clock."""

import logging
import time
from collections.abc import Sequence

from playloop.plugins.screen.description.game import ScreenGame, ScreenSettings
from playloop.plugins.screen.runtime.driver import Driver
from playloop.plugins.screen.runtime.stepper import Stepper
from playloop.plugins.screen.runtime.timing import Clock

_LATE_STEPS_TO_WARN = 20


class RealPace:
    """All windows are looked at on the ticks of one wall clock."""

    def __init__(self, game: ScreenGame, preloads: bool = False) -> None:
        self._game, self._preloads = game, preloads
        period = 1 / game.decisions_per_second
        self._clock = Clock(period, game.picture.ages(period))
        self.tick = 0.0
        self._late_steps = 0

    def driver(self, settings: ScreenSettings, index: int, seed: int) -> Driver:
        return Driver(self._game, settings, index, seed, self._clock, self._preloads)

    @property
    def frame_deadline(self) -> float:
        """A window with no frame by now loses the step, so that the others keep their next tick."""
        return self.tick + 0.75 * self._clock.period

    def most_restarting(self, count: int) -> int:
        """How many of `count` windows may be restarting while the others play on."""
        return count - 1

    def note_decision(self) -> bool:
        """Returns whether it is late."""
        late = time.monotonic() > self.tick + self._clock.period
        self._late_steps += late
        if late and self._late_steps == _LATE_STEPS_TO_WARN:
            logging.getLogger(__name__).warning(
                f"Warning: {self._late_steps} decisions have come too late for "
                f"{self._game.decisions_per_second:g} a second, so the game ran on without them. "
                "Close other programs, or use fewer windows or a smaller network."
            )
        return late

    def run_to_tick(self, playing: Sequence[Stepper]) -> None:
        """Let these windows, which have their actions, play until the next decision."""
        self.idle()

    def idle(self) -> None:
        """Wait a little for windows that are restarting."""
        self.tick = self._clock.next_tick(time.monotonic())
        time.sleep(max(0.0, self.tick - time.monotonic()))

    def start_afresh(self) -> None:
        """After a pause, the next action gets a whole period."""
        self.tick = self._clock.origin = time.monotonic()
