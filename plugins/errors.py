"""The failures that reach a user as one message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """The input or set-up is wrong. The message names the cause and the fix. Exit code 2."""


class RunError(Exception):
    """Something failed while running, for a reason the message explains. Exit code 1."""


def how_to_install(extra: str) -> str:
    return f"In Playloop's folder, run: pip install '.[{extra}]'"


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` is most likely a slip for, whatever the letter case."""
    by_lower_case = {option.lower(): option for option in known}
    close = get_close_matches(name.lower(), by_lower_case, n=1)
    return by_lower_case[close[0]] if close else None


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """An error for a name that does not exist, suggesting the nearest or listing the choices."""
    options = list(known)
    suggestion = nearest(name, options)
    advice = f"Did you mean {suggestion!r}?" if suggestion else f"Choose from: {', '.join(options)}."
    return UserError(f"Unknown {kind} {name!r}. {advice}")


def match(kind: str, name: str, known: Iterable[str]) -> str:
    """The known name that `name` spells, in any letter case."""
    options = list(known)
    for option in options:
        if option.lower() == name.lower():
            return option
    raise unknown(kind, name, options)
