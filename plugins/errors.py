"""The failures that reach a user as one message, without a traceback."""

import os
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from types import FrameType

ASK_FOR_TRACEBACK = "PLAYLOOP_TRACEBACK=1 shows the whole traceback."
_LONGEST_REASON = 600
_LONGEST_TRAIL = 4


class UserError(Exception):
    """The input or set-up is wrong. The message names the cause and the fix. Exit code 2."""


class RunError(Exception):
    """Something failed while running, for a reason the message explains. Exit code 1."""


def wants_traceback() -> bool:
    return os.environ.get("PLAYLOOP_TRACEBACK", "0") not in ("", "0")


def reason(error: Exception) -> str:
    text = str(error).strip().split("\n\n")[0][:_LONGEST_REASON].rstrip(".")
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def place_of(frame: FrameType, line: int) -> str:
    return f"{frame.f_code.co_filename}, line {line}, in {frame.f_code.co_name}"


def own_trail(error: Exception) -> str:
    """A game's exception in one line: its reason, and the game's first calls on the way to it."""
    if wants_traceback():
        return "".join(traceback.format_exception(error)).rstrip()
    places = [
        place_of(frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not getattr(frame.f_globals.get("__spec__"), "name", "").startswith("playloop.plugins.")
    ]
    if len(places) > _LONGEST_TRAIL:
        places[_LONGEST_TRAIL - 1 : -1] = ["..."]
    return f"{reason(error)}{' at ' * bool(places)}{', then '.join(places)}. {ASK_FOR_TRACEBACK}"


def how_to_install(extra: str) -> str:
    if (Path(__file__).parents[1] / "pyproject.toml").exists():
        return f"In Playloop's folder, run: pip install '.[{extra}]'"
    return f"Run: pip install 'playloop[{extra}]'"  # Pip keeps the Playloop that is installed.


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` is most likely a slip for, whatever the letter case."""
    by_lower_case = {option.lower(): option for option in known}
    close = get_close_matches(name.lower(), by_lower_case, n=1)
    return by_lower_case[close[0]] if close else None


def unknown(kind: str, name: str, known: Iterable[str], own: str = "") -> UserError:
    """An error for a name that does not exist, suggesting the nearest or listing the choices."""
    options = list(known)
    suggestion = nearest(name, options)
    advice = f"Did you mean {suggestion!r}?" if suggestion else f"Choose from: {', '.join(options)}."
    return UserError(f"Unknown {kind} {name!r}. {advice}{own and f' For your own, give {own}.'}")


def match(kind: str, name: str, known: Iterable[str]) -> str:
    """The known name that `name` spells, in any letter case."""
    options = list(known)
    for option in options:
        if option.lower() == name.lower():
            return option
    raise unknown(kind, name, options)
