from contextlib import ExitStack, closing

import pytest
from screen.helpers import needs_programs

from playloop.plugins.screen import ScreenSettings
from playloop.plugins.screen.runtime.bridge import ScreenGames
from playloop.plugins.screen.runtime.processes import VirtualDisplay


@pytest.fixture(autouse=True)
def no_desktop(monkeypatch):
    """No test may reach the desktop of whoever runs it."""
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "XDG_SESSION_TYPE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def desktop(no_desktop, monkeypatch):
    """The name of a display that stands in for the user's own."""
    needs_programs("Xvfb")
    with closing(VirtualDisplay()) as display:
        display.open((336, 576))
        monkeypatch.setenv("DISPLAY", display.name)
        yield display.name


@pytest.fixture
def start():
    """Starts a game's windows, and closes them after the test."""
    needs_programs("Xvfb")
    with ExitStack() as stack:

        def started(game, count=1, headless=True, clock="real", **settings):
            games = stack.enter_context(
                closing(ScreenGames(game, count, ScreenSettings(headless, clock=clock, **settings)))
            )
            games.first_view = games.start()
            return games

        yield started
