"""Find out, by playing it, whether a game obeys the stepped clock."""

import time
from contextlib import closing

import numpy as np

from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.actions import together
from playloop.plugins.screen.description.game import ScreenGame, ScreenSettings
from playloop.plugins.screen.desktop.interface import Disturbed, Interruption
from playloop.plugins.screen.runtime.macros import NotRestarted, restart, run_macro
from playloop.plugins.screen.runtime.stepped.session import SteppedSession

_PLAY_SECONDS = 10.0  # Of game time, in which the picture must change.
_HOLDS = 2
_HOLD_SECONDS = 0.25
_MOST_DISTURBANCES = 5

_verdicts: dict[str, str | None] = {}


def probe(game: ScreenGame) -> str | None:
    """Why the game cannot be stepped, or None if it can. Each game is launched for this only once."""
    key = repr((game.launch, game.window, game.start, game.restart))
    if key not in _verdicts:
        _verdicts[key] = _try(game)
    return _verdicts[key]


def _try(game: ScreenGame) -> str | None:
    with closing(SteppedSession(game, ScreenSettings(headless=True))) as session:
        others = session.launch()  # A program that is missing is so under any clock.
        try:
            session.attach(others)
            _reach_play(session)
            return _watch_play(session)
        except UserError as error:
            return str(error)
        except (Interruption, NotRestarted) as trouble:
            return f"When that was tried, the window {trouble}."


def _reach_play(session: SteppedSession) -> None:
    """A game may move or resize its window on the way from its menu."""
    started = False
    for tries_left in reversed(range(_MOST_DISTURBANCES)):
        try:
            session.regain()
            run_macro(session, () if started else session.game.start)
            started = True
            return restart(session)
        except Disturbed:
            if not tries_left:
                raise


def _watch_play(session: SteppedSession) -> str | None:
    """Play at random. Each time that the picture has changed, see that it stays as it is with no time granted."""
    game, random, holds = session.game, np.random.default_rng(0), 0
    until = session.now() + _PLAY_SECONDS
    while holds < _HOLDS and session.now() < until:
        before = session.pixels().copy()
        session.controls.apply(
            together(head.action(head.random_choice(random)) for head in game.heads.values())
        )
        session.wait_for_tick()
        if np.array_equal(before, session.pixels()):
            continue
        before, holds = session.pixels().copy(), holds + 1
        time.sleep(_HOLD_SECONDS)
        session.wait(0)  # It wakes any thread that a real timer has made ready meanwhile.
        if not np.array_equal(before, session.pixels()):
            return "The game goes on while its clock is held, so it keeps time in some other way."
    return None if holds else f"The game's picture did not change in {_PLAY_SECONDS:g} seconds of its time."
