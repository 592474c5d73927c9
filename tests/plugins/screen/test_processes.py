"""Launching a game's command."""

import site
import sys
from contextlib import closing

import pytest
from screen.toy import wait_for

from playloop.plugins import UserError
from playloop.plugins.screen import Box, Program, Window
from playloop.plugins.screen.desktop.finding import missing_window
from playloop.plugins.screen.desktop.interface import WindowInfo
from playloop.plugins.screen.runtime.processes import GameProcess

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="runs shell scripts")


def printed(script, display=None, **environment):
    with closing(GameProcess()) as process:
        process.open(Program(("sh", "-c", script), environment=environment), display, 0, 0)
        return wait_for(process.last_lines)


def test_the_games_variables_cannot_break_its_guardian(tmp_path):
    assert printed("echo $PYTHONHOME", PYTHONHOME=str(tmp_path)) == str(tmp_path)


def test_a_leading_tilde_is_the_home_folder(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    assert printed("echo $SAVES", SAVES="~/saves/{index}") == "/home/me/saves/0"


@pytest.mark.skipif(sys.platform != "linux", reason="concerns X11")
def test_a_game_with_a_home_of_its_own_can_still_open_the_desktop(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    monkeypatch.delenv("XAUTHORITY", raising=False)
    assert printed("echo at $XAUTHORITY", HOME="{scratch}") == "at /home/me/.Xauthority"


def test_a_game_with_a_home_of_its_own_has_your_python_packages_but_not_your_settings(monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", "/home/me/.config")
    monkeypatch.delenv("PYTHONUSERBASE", raising=False)
    assert printed("echo $XDG_CONFIG_HOME $PYTHONUSERBASE.", HOME="{scratch}") == f"{site.getuserbase()}."


def test_a_headless_game_is_kept_off_a_wayland_desktop(monkeypatch):
    for name in ("WAYLAND_DISPLAY", "GDK_BACKEND", "QT_QPA_PLATFORM"):
        monkeypatch.setenv(name, "wayland")
    assert printed("echo $WAYLAND_DISPLAY $GDK_BACKEND $QT_QPA_PLATFORM", display="unused") == "x11 xcb"


def test_a_headless_game_cannot_find_its_other_copies_over_the_desktops_bus(monkeypatch):
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", "desktop")
    script = "echo $DBUS_SESSION_BUS_ADDRESS"
    assert (printed(script), printed(script, display="unused")) == ("desktop", "disabled:")
    assert printed(script, display="unused", DBUS_SESSION_BUS_ADDRESS="mine") == "mine"


def test_a_game_that_opens_no_window_is_quoted():
    error = missing_window(Window("Game"), [], printed("echo usage: game LEVEL"))
    assert str(error).endswith("The game printed: usage: game LEVEL")


@pytest.mark.parametrize(
    ("name", "mode", "message"), [("./my-game", 0o644, "chmod"), ("my-game", 0o755, r"as '\./my-game'")]
)
def test_a_file_that_is_there_but_cannot_run_is_explained(tmp_path, name, mode, message):
    (tmp_path / name).touch(mode)
    with closing(GameProcess()) as process, pytest.raises(UserError, match=message):
        process.open(Program((name,), folder=tmp_path), None, 0, 0)


def test_a_launcher_finds_programs_in_the_games_folder():
    assert "/usr/games" in printed("echo $PATH", PATH="/usr/bin:/bin").split(":")


def test_a_title_that_has_grown_gets_advice_on_match():
    window = WindowInfo(1, "Game - level 2", Box(0, 0, 10, 10))
    assert 'match = "start"' in str(missing_window(Window("Game"), [window], ""))
