"""Step a batch of windows side by side."""

import time
from collections.abc import Sequence

import cv2

from playloop.plugins.screen.description.game import ScreenGame, ScreenSettings
from playloop.plugins.screen.runtime.driver import Driver
from playloop.plugins.screen.runtime.pacing import RealPace
from playloop.plugins.screen.runtime.stepped.driver import SteppedDriver
from playloop.plugins.screen.runtime.stepper import Stepper

_IDLE_SECONDS = 0.002
_WINDOWS_PER_RESTART = 8


class SteppedPace(RealPace):
    """Every game runs from the moment that it has its action, and is waited for when it is looked at."""

    def __init__(self, game: ScreenGame) -> None:
        super().__init__(game)
        cv2.setNumThreads(1)  # On pictures this small, OpenCV's threads only take CPU time from the games.

    def driver(self, settings: ScreenSettings, index: int, seed: int) -> Driver:
        return SteppedDriver(self._game, settings, index, seed, self._clock)

    def most_restarting(self, count: int) -> int:
        """Waiting leaves cores idle, while playing on gives the learner empty steps. This keeps both small."""
        return count // _WINDOWS_PER_RESTART

    def note_decision(self) -> bool:
        return False

    def run_to_tick(self, playing: Sequence[Stepper]) -> None:
        for seconds in self._clock.gaps[1:]:
            for stepper in playing:
                assert isinstance(stepper.driver, SteppedDriver)
                stepper.driver.go_on(seconds)

    def idle(self) -> None:
        time.sleep(_IDLE_SECONDS)
