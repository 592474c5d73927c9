"""Keep one stepped game going. Its own thread launches and restarts it, and the agent's thread plays it."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from playloop.plugins.screen.description.actions import Action
from playloop.plugins.screen.description.game import ScreenGame, ScreenSettings
from playloop.plugins.screen.desktop.camera import Frame, RecentFrames
from playloop.plugins.screen.desktop.interface import Hung, Interruption
from playloop.plugins.screen.runtime.driver import Driver, Episode, Sight
from playloop.plugins.screen.runtime.session import Session
from playloop.plugins.screen.runtime.stepped.session import SteppedSession
from playloop.plugins.screen.runtime.timing import Clock

# Few games were tested for thousands of episodes in one process, and a fault in one can spoil all the later ones.
_LAUNCH_GAME_SECONDS = 600.0


class SteppedDriver(Driver):
    """A step is `send`, then `go_on` for each capture that falls between two ticks, then `look`."""

    session_kind = SteppedSession
    _playing: SteppedSession

    def __init__(
        self, game: ScreenGame, settings: ScreenSettings, index: int, seed: int, clock: Clock
    ) -> None:
        super().__init__(game, settings, index, seed, clock)
        self.ran_on = False
        self._first_gap = clock.gaps[0]
        self._recent = RecentFrames(game.picture, clock.period)
        self._interruption: Interruption | None = None

    def send(self, action: Action, frame_time: float | None) -> None:
        with self._handing_back_trouble():
            self._playing.controls.apply(action)
            self._playing.begin(self._first_gap)

    def go_on(self, seconds: float) -> None:
        if self.episode and not self.episode.over:
            with self._handing_back_trouble():
                self._capture()
                self._playing.begin(seconds)

    def look(self, episode: Episode, tick: float, deadline: float, first: bool) -> Sight | None:
        with self._handing_back_trouble():
            if first:
                self._recent = RecentFrames(self._game.picture, self._clock.period)
            pixels, now = self._capture(), self._playing.now()
            self._playing.controls.check_focus()
            frame = Frame(now, pixels[..., 2::-1], focused=True)
            return Sight(frame, self._recent.stack(now, first), self._playing.read())
        return None

    def want_paused(self, paused: bool) -> None:
        """The game stands still anyway."""

    def free_if_stuck(self) -> None:
        """A game in play may stand still for as long as the agent likes."""
        if not self.episode or self.episode.over:
            super().free_if_stuck()

    def _wants_new_launch(self, session: Session) -> bool:
        relaunch = self._game.restart.relaunch
        return session.now() > _LAUNCH_GAME_SECONDS if relaunch is None else relaunch

    def _capture(self) -> np.ndarray:
        pixels = self._playing.pixels()
        self._recent.add(Frame(self._playing.now(), self._game.picture.shrink(pixels), focused=True))
        self.timing.frames += 1
        return pixels

    @contextmanager
    def _handing_back_trouble(self) -> Iterator[None]:
        """End the episode, and have the game's own thread deal with the cause."""
        try:
            yield
        except Interruption as interruption:
            assert self.episode
            self.episode.exited = self._playing.has_quit(interruption)
            self._interruption = None if self.episode.exited else interruption
            self.finish(self.episode, hung=isinstance(interruption, Hung))

    def _play(self, episode: Episode) -> None:
        session = episode.session
        assert isinstance(session, SteppedSession)
        with self._changed:
            self._playing, self._interruption, self.episode = session, None, episode
            self._changed.wait_for(lambda: episode.over or self._stop.is_set())
        session.rest(0)
        session.controls.release()
        if self._interruption or episode.hung:
            raise self._interruption or Hung("has hung")
