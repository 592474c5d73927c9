"""Take a macro's steps in a game's window."""

import time
from collections.abc import Callable

from playloop.plugins.screen.description.actions import (
    Action,
    Click,
    Hold,
    Macro,
    Tap,
    Type,
    Until,
    Wait,
    When,
)
from playloop.plugins.screen.runtime.session import POLL_SECONDS, Session

_GAP_SECONDS = 0.01  # Between strokes: an instant release and press of one key passes for auto-repeat.


def run_macro(session: Session, macro: Macro) -> None:
    """Let go of every key, then take these steps."""
    session.controls.release()
    tap = session.game.tap_seconds
    for step in macro:
        match step:
            case Tap(key):
                _stroke(session, session.controls.apply, Action((key,)), tap)
            case Hold(keys, seconds):
                _stroke(session, session.controls.apply, Action(keys), seconds)
            case Click(point, button):
                _stroke(session, session.controls.apply, Action((button,), point), tap)
            case Type(text):
                for character in text:
                    _stroke(session, session.controls.press_character, character, tap)
            case Wait(seconds):
                session.rest(seconds)
            case Until(when, seconds):
                any(holds for _, holds in session.watch(when, seconds))
            case When(conditions, inner):
                if session.game.rules.shows(conditions, session.game.read(session.frame().pixels)):
                    run_macro(session, (inner,))


def _stroke(session: Session, press: Callable, what: Action | str, seconds: float) -> None:
    try:
        press(what)
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > POLL_SECONDS:
            session.rest(POLL_SECONDS)
            session.controls.check_focus()  # A held key repeats into whichever window has the focus.
        session.rest(left)
    finally:
        session.controls.release()
    session.rest(_GAP_SECONDS)
