"""Take a macro's steps, or a whole restart, in a game's window."""

from collections.abc import Callable, Iterable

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
from playloop.plugins.screen.description.conditions import Readings, describe
from playloop.plugins.screen.runtime.session import POLL_SECONDS, Session

_GAP_SECONDS = 0.01  # Between strokes: an instant release and press of one key passes for auto-repeat.
_MOST_DISCARDS = 50


class NotRestarted(Exception):
    """The restart steps led to no episode. The message completes "The window ..."."""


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
                session.wait(seconds)
            case Until(when, seconds):
                any(holds for _, holds in session.watch(when, seconds))
            case When(conditions, inner):
                if session.game.rules.shows(conditions, session.read()):
                    run_macro(session, (inner,))


def restart(session: Session, on_failed_attempt: Callable[[str], None] = lambda shown: None) -> None:
    """Take the restart steps until an episode is ready. Each failure is told what the window shows."""
    plan, endings = session.game.restart, session.game.rules.endings.items()
    attempts = discards = 0
    while attempts < plan.attempts and discards < _MOST_DISCARDS:
        run_macro(session, plan.steps)
        for readings, ready in session.watch(plan.ready, plan.wait_seconds):
            showing = {name: ending.kind for name, ending in endings if ending.shows(readings)}
            if "discard" in showing.values():
                discards += 1
                break
            if ready and not showing and None not in readings.values():
                return
        else:
            attempts += 1
            on_failed_attempt(_shown(readings, showing))
    raise NotRestarted(
        f"did not start an episode after {attempts + discards} restarts. It reads: {_shown(readings, showing)}"
    )


def _shown(readings: Readings, endings: Iterable[str]) -> str:
    return describe(readings) + "".join(f", which shows endings.{name}" for name in list(endings)[:1])


def _stroke(session: Session, press: Callable, what: Action | str, seconds: float) -> None:
    session.desktop.separate_strokes()  # The agent, or the last step, may just have let go of this key.
    try:
        press(what)
        until = session.now() + seconds
        while (left := until - session.now()) > POLL_SECONDS:
            session.wait(POLL_SECONDS)
            session.controls.check_focus()  # A held key repeats into whichever window has the focus.
        session.wait(max(left, 0))
    finally:
        session.controls.release()
    session.wait(_GAP_SECONDS)
