"""Play one window of a game whose file may be unfinished, and start it again whenever it ends."""

import logging
from collections.abc import Generator, Iterator

import numpy as np

from playloop.plugins import UserError
from playloop.plugins.screen import ScreenGame, ScreenSettings
from playloop.plugins.screen.description.actions import Macro, together
from playloop.plugins.screen.description.conditions import Readings, Watch, describe
from playloop.plugins.screen.desktop.interface import Interruption
from playloop.plugins.screen.runtime.choices import uses_stepped_clock, with_display
from playloop.plugins.screen.runtime.macros import run_macro
from playloop.plugins.screen.runtime.session import Session

logger = logging.getLogger(__name__)


class RandomPlayer:
    """Unlike training, it needs no rewards, and goes on when a reader is unreadable."""

    session: Session

    def __init__(self, game: ScreenGame, settings: ScreenSettings, first_steps: Macro = ()) -> None:
        if not game.heads:
            raise UserError(
                "Random play chooses among the game's actions, and it has none. Add a [heads.NAME] table."
            )
        self._game, self._settings, self._first_steps = game, with_display(game, settings), first_steps
        self._random = np.random.default_rng()
        self.is_stepped = uses_stepped_clock(game, self._settings)
        self.episodes = 0  # Begun so far.
        self.ending: str | None = None  # The one that the latest frame completed.
        self._is_stuck = False

    def give_up(self) -> None:
        """Leave this episode, though no ending has shown."""
        self._is_stuck = True

    def frames(self) -> Generator[np.ndarray, None, None]:
        """A frame for each decision, for as long as they are asked for."""
        kind = Session
        if self.is_stepped:
            # Imported here, since it needs X11's library.
            from playloop.plugins.screen.runtime.stepped.session import SteppedSession

            kind = SteppedSession
        while True:
            has_played = False
            with kind(self._game, self._settings, seed=int(self._random.integers(2**31))) as self.session:
                try:
                    for frame in self._play_launch():
                        has_played = True
                        yield frame
                except Interruption as interruption:
                    # On a desktop, it may be the user who closed the window.
                    if not (has_played and self._settings.headless):
                        raise
                    if not self.session.has_quit(interruption):
                        logger.warning("The window %s during random play. Launching it again.", interruption)

    def _play_launch(self) -> Iterator[np.ndarray]:
        game = self._game
        self.session.regain()
        run_macro(self.session, game.start)
        self._restart(self._first_steps)
        while True:
            yield from self._play_episode()
            if game.is_ours and (game.restart.relaunch or self._is_stuck):
                return
            if not self._restart() and game.is_ours:
                return

    def _restart(self, extra_steps: Macro = ()) -> bool:
        """Take the restart steps, and say whether a new game began."""
        plan = self._game.restart
        run_macro(self.session, (*plan.steps, *extra_steps))
        for readings, ready in self.session.watch(plan.ready, plan.wait_seconds):
            if ready and not any(ending.shows(readings) for ending in self._game.rules.endings.values()):
                return True
        logger.warning("The restart steps did not start a game. The window reads: %s.", describe(readings))
        return False

    def _play_episode(self) -> Iterator[np.ndarray]:
        game, session = self._game, self.session
        watches = {name: Watch(ending.when) for name, ending in game.rules.endings.items()}
        self.episodes, self.ending, self._is_stuck = self.episodes + 1, None, False
        before: Readings = {}
        while not (self.ending or self._is_stuck):
            choices = [head.action(head.random_choice(self._random)) for head in game.heads.values()]
            session.controls.apply(together(choices))
            session.wait_for_tick()
            frame = session.frame().pixels
            readings = game.read(frame)
            endings = [name for name, watch in watches.items() if watch.holds(before, readings)]
            self.ending = endings[0] if endings else None
            before = {**before, **{name: value for name, value in readings.items() if value is not None}}
            yield frame
