"""What a screen game gives the stream."""

import contextlib

import pytest
from screen.helpers import needs_programs
from screen.toy import play, toy_game

from playloop.plugins.screen import Box, ScreenSettings
from playloop.plugins.screen.description.actions import Pointer
from playloop.plugins.screen.runtime.bridge import ScreenGames


@pytest.mark.window
def test_the_keys_that_are_down_are_reported(tmp_path):
    needs_programs("Xvfb")
    with contextlib.closing(ScreenGames(toy_game(tmp_path), 1, ScreenSettings(headless=True))) as games:
        nothing = dict.fromkeys(("a", "x", "u", "f", "c", "left", "q"), False)
        assert games.keys(0) == nothing
        games.start()
        play(games, "left", until=lambda _: games.keys(0) == nothing | {"left": True})
        play(games, "none", until=lambda _: games.keys(0) == nothing)


def test_a_pointer_is_a_heat_map():
    pointer = Pointer(Box(0, 0, 30, 50), 3, 5, click=("mouse_left",))
    assert (pointer.head("reward").cells, pointer.keys) == ((3, 5), ("mouse_left",))
