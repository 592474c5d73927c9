"""Settle what the user left open: the display, the clock, and how many windows are worth running."""

import logging
import os
import shutil
import sys
from dataclasses import replace

from playloop.plugins.capacity import free_memory
from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.game import ClockChoice, ScreenGame, ScreenSettings
from playloop.plugins.screen.runtime.preload.library import library
from playloop.plugins.screen.runtime.processes import check_headless

MOST_WINDOWS = 64
# A stepped window that waits costs no CPU, and more of them make a batch less alike.
_STEPPED_WINDOWS_PER_CORE = 4
_REAL_WINDOWS_PER_CORE = 2
_WINDOW_BYTES = 400e6  # A small game, its display and their guardians, and as much again for the learner.

_said: set[str] = set()


def say_once(message: str) -> None:
    """A command may build the same games several times."""
    if message not in _said:
        _said.add(message)
        logging.getLogger(__name__).warning(message)


def wanted_clock(game: ScreenGame, settings: ScreenSettings) -> ClockChoice:
    return settings.clock or game.clock


def with_display(game: ScreenGame, settings: ScreenSettings) -> ScreenSettings:
    """The settings, made headless where the game can be played in no other way."""
    if settings.headless or not (game.is_ours and sys.platform == "linux"):
        return settings
    has_desktop = any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY"))
    needs_own = wanted_clock(game, settings) == "stepped" or (not has_desktop and shutil.which("Xvfb"))
    return replace(settings, headless=True) if needs_own else settings


def uses_stepped_clock(game: ScreenGame, settings: ScreenSettings) -> bool:
    """This may launch the game to try it. `settings` have been through `with_display`."""
    wanted = wanted_clock(game, settings)
    if wanted == "real":
        return False
    obstacle = _obstacle(game, settings)
    if obstacle and wanted == "stepped":
        raise UserError(
            f"The stepped clock cannot run this game. {obstacle} To play it anyway, add --clock real."
        )
    if obstacle and game.is_ours:
        say_once(f"Using the real clock, not the much faster stepped one. {obstacle}")
    return not obstacle


def _obstacle(game: ScreenGame, settings: ScreenSettings) -> str | None:
    if not game.is_ours:
        return "Playloop never touches a game that Steam starts, or that is already open."
    if sys.platform != "linux":
        return "It works on Linux only."
    if not settings.headless:
        return "It needs --headless."
    check_headless(game.launch)
    try:
        library()
    except UserError as error:
        return str(error)
    from playloop.plugins.screen.runtime.stepped.probe import probe  # It imports X11's library.

    return probe(game)


def useful_windows(settings: ScreenSettings, stepped: bool) -> int:
    if not settings.headless or sys.platform != "linux":
        return 1
    by_cores = len(os.sched_getaffinity(0)) * (
        _STEPPED_WINDOWS_PER_CORE if stepped else _REAL_WINDOWS_PER_CORE
    )
    return max(min(by_cores, int(free_memory() / _WINDOW_BYTES), MOST_WINDOWS), 1)
