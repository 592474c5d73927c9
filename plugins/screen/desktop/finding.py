"""Tell which window is the game's, or why none is."""

from collections.abc import Sequence

from playloop.plugins.errors import UserError, nearest
from playloop.plugins.screen.description.game import Window
from playloop.plugins.screen.desktop.interface import WindowInfo


def choose_window(wanted: Window, titled: Sequence[WindowInfo]) -> WindowInfo:
    """The game's window, among one or more that have its title."""
    found = [each for each in titled if (each.box.height, each.box.width) == wanted.shape] or titled
    if len(found) > 1:
        raise UserError(
            f"Several windows match the title {wanted.title!r}: {_listing(found)}. "
            "Close the others, or give the whole title and the window's width and height."
        )
    return found[0]


def missing_window(wanted: Window, visible: Sequence[WindowInfo], printed: str) -> UserError:
    titles = [window.title for window in visible]
    close = next((title for title in titles if wanted.title in title), None) or nearest(wanted.title, titles)
    if close and wanted.is_titled(close):
        advice = "The one with that title was open before the launch: close it, or remove [launch]."
    elif close:
        advice = (
            f"Did you mean {close!r}? If the title changes while the game is played, give only the part "
            'that stays, with match = "start" or "anywhere" under [window].'
        )
    else:
        advice = "Start the game, correct window.title, or raise window.wait_seconds."
    return UserError(
        f"No window titled {wanted.title!r} appeared within {wanted.wait_seconds:g} seconds. "
        f"Visible windows: {_listing(visible)}. {advice}"
        + (f" The game printed: {printed}" if printed else "")
    )


def _listing(windows: Sequence[WindowInfo]) -> str:
    return ", ".join(f"{each.title!r} ({each.box.width}x{each.box.height})" for each in windows) or "none"
