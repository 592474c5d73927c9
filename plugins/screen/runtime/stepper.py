"""The agent's side of one window: at each tick, what it sees and what its last action earned."""

import logging

import numpy as np

from playloop.plugins.errors import RunError
from playloop.plugins.screen.description.actions import Action
from playloop.plugins.screen.description.conditions import Readings, describe
from playloop.plugins.screen.description.game import ScreenGame
from playloop.plugins.screen.desktop.camera import Frame
from playloop.plugins.screen.reading.referee import Referee, Verdict
from playloop.plugins.screen.runtime.driver import Driver, Episode

logger = logging.getLogger(__name__)

_NOTHING = Verdict({}, valid=False)
_CUT = Verdict({}, truncated=True, valid=False)
_MOST_FRUITLESS_EPISODES = 5


class Stepper:
    """Turns one window's frames into views and verdicts."""

    def __init__(self, game: ScreenGame, driver: Driver) -> None:
        self._game, self.driver = game, driver
        self.view = np.zeros(game.picture.image.shape, np.uint8)
        self.frame: Frame | None = None
        self.readings: Readings = {}
        self._episode: Episode | None = None
        self._referee: Referee | None = None
        self._view_time: float | None = None
        self._steps = self._unreadable_steps = self._still_steps = self._fruitless_episodes = 0

    @property
    def playing(self) -> bool:
        return self._referee is not None

    def act(self, action: Action, late: bool) -> None:
        if self.playing:
            self.driver.send(action, self._view_time)
            self.driver.timing.decisions += 1
            self.driver.timing.late_decisions += late

    def mark_pause(self, ran_on: bool) -> None:
        """The view is now too old to time a decision by. A game that ran on must be joined afresh."""
        self._view_time = None
        if ran_on:
            self._referee = None

    def judge(self, tick: float, deadline: float) -> Verdict:
        """What the last action earned. An episode that this ends is being restarted on return."""
        episode, referee = self._episode, self._referee
        if episode is None or referee is None:
            return _NOTHING
        seen = not episode.over and self._look(episode, tick, deadline, first=False)
        if episode.over:
            self._referee = None
            if episode.exited:  # There is no last frame, so the last readings stand for it.
                return referee.judge(referee.last)._replace(terminated=True, truncated=False)
            return _CUT
        verdict = referee.judge(self.readings) if seen else _NOTHING
        self._steps += 1
        if verdict.valid:
            self._unreadable_steps = self._fruitless_episodes = 0
            # The limit waits for a readable step, since an episode that ends on another is dropped.
            if not verdict.terminated and self._steps >= (self._game.rules.max_steps or np.inf):
                verdict = verdict._replace(truncated=True)
        if verdict.terminated or verdict.truncated:
            self._finish(episode)
        elif self._is_frozen(episode) or (not verdict.valid and self._is_lost(episode, seen)):
            return _CUT
        return verdict

    def join(self, tick: float, deadline: float) -> bool:
        """Take up an episode, if one is ready."""
        episode = self.driver.episode
        if self.playing or episode is None or episode.over or self.driver.paused:
            return False
        if episode is not self._episode:
            self._episode = episode
            self._steps = self._unreadable_steps = self._still_steps = 0
        seen = self._look(episode, tick, deadline, first=True)
        if seen and any(ending.shows(self.readings) for ending in self._game.rules.endings.values()):
            self._finish(episode)  # It ended while nobody was playing.
        elif seen and None not in self.readings.values():
            self._referee = self._game.referee(self._game.rules, self.readings)
        else:
            self._is_lost(episode, seen)
        return self.playing

    def _look(self, episode: Episode, tick: float, deadline: float, first: bool) -> bool:
        sight = self.driver.look(episode, tick, deadline, first)
        self._view_time = sight.frame.time if sight else None
        if sight is None:
            return False
        self._still_steps = self._still_steps + 1 if np.array_equal(sight.view, self.view) else 0
        self.frame, self.view, self.readings = sight
        return True

    def _is_frozen(self, episode: Episode) -> bool:
        seconds = self._game.frozen_seconds
        if seconds is None or self._still_steps < seconds * self._game.decisions_per_second:
            return False
        logger.warning("The window %s has not changed for frozen_seconds (%g).", self.driver.name, seconds)
        self._finish(episode, hung=True)
        return True

    def _is_lost(self, episode: Episode, seen: bool) -> bool:
        """Count one more step that could not be read, and give the episode up after too many."""
        self._unreadable_steps += 1
        seconds = self._game.unreadable_seconds
        if self._unreadable_steps < seconds * self._game.decisions_per_second:
            return False
        shown = describe(self.readings) if seen else "no frames"
        trouble = f"The window {self.driver.name} could not be read for {seconds:g} seconds ({shown})."
        self._fruitless_episodes += 1
        if self._fruitless_episodes >= _MOST_FRUITLESS_EPISODES:
            raise RunError(f"{trouble} It keeps happening: check the readers with `playloop capture`.")
        logger.warning("%s Its episode is cut.", trouble)
        self._finish(episode, hung=not seen)
        return True

    def _finish(self, episode: Episode, hung: bool = False) -> None:
        self._referee = None
        if self.frame:  # A stepped game's frame is its live screen, which the restart will draw over.
            self.frame = self.frame._replace(pixels=np.ascontiguousarray(self.frame.pixels))
        self.driver.finish(episode, hung)
