"""Which clock and display a game gets, and what the user is told."""

import sys
import threading
from dataclasses import replace

import pytest
from screen.helpers import needs_programs
from screen.paced import paced_game
from screen.toy import toy_game

from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import resolve
from playloop.play.screen_check import require_screen
from playloop.plugins import UserError
from playloop.plugins.screen import Program, ScreenGames, ScreenSettings, load_game
from playloop.plugins.screen.runtime import choices
from playloop.plugins.screen.runtime.preload.library import library
from playloop.system import signals

pytestmark = pytest.mark.window


@pytest.fixture(autouse=True)
def nothing_said(monkeypatch):
    needs_programs("Xvfb", "cc")
    monkeypatch.setattr(choices, "_said", set())


def test_with_no_display_a_game_is_probed_once_and_stepped_on_one_of_its_own(tmp_path, caplog):
    game = paced_game(tmp_path)
    games = ScreenGames(game)
    assert not list(tmp_path.iterdir())
    assert not games.real_time and games.facts() == {"clock": "stepped"} and games.most_useful > 1
    (tmp_path / "0.opened").unlink()
    assert not ScreenGames(game, 4).real_time
    assert not (tmp_path / "0.opened").exists()
    assert caplog.messages == ["Playing on an invisible display, as with --headless."]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"way": "system_call"}, "goes on while its clock is held|did not change"),
        ({"launcher": ("env", "-u", "LD_PRELOAD")}, "does not load the clock's library"),
    ],
)
def test_a_game_that_does_not_obey_gets_the_real_clock_and_the_reason(tmp_path, caplog, changes, reason):
    game = paced_game(tmp_path, **changes)
    with pytest.raises(
        UserError, match=rf"stepped clock cannot run this game.*({reason}).*--clock real"
    ) as refusal:
        ScreenGames(game, 1, ScreenSettings(clock="stepped")).start()
    assert ScreenGames(game, 1, ScreenSettings(headless=True)).real_time
    assert caplog.messages[-1].startswith("Using the real clock")
    assert caplog.messages[-1].partition(". ")[2] in str(refusal.value)


def test_without_a_compiler_the_real_clock_is_used_and_the_fix_named(tmp_path, caplog, monkeypatch):
    monkeypatch.setenv("PLAYLOOP_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("playloop.plugins.screen.runtime.preload.library._COMPILERS", ())
    games = ScreenGames(toy_game(tmp_path, pause=()), 1, ScreenSettings(headless=True))
    assert games.real_time and "needs a C compiler" in caplog.text and "apt install gcc" in caplog.text
    try:
        games.start()
        assert games.pause() and "may leap ahead" in caplog.text
    finally:
        games.close()


def test_a_cache_folder_may_have_any_name(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYLOOP_CACHE_DIR", str(tmp_path / "my cache: new"))
    assert not ScreenGames(paced_game(tmp_path), 1, ScreenSettings(clock="stepped")).real_time


@pytest.mark.parametrize(
    "launch",
    [
        None,
        Program(steam_id=1),
        Program(("/usr/games/steam", "-applaunch", "1")),
        Program(("sh", "-c", "cd ~ && steam -applaunch 1")),
        Program(("flatpak", "run", "com.valvesoftware.Steam", "-applaunch", "1")),
        Program(("xdg-open", "steam://rungameid/1")),
    ],
)
def test_a_game_that_playloop_does_not_run_is_never_stepped(tmp_path, launch):
    game = toy_game(tmp_path, launch=launch)
    assert ScreenGames(game).real_time and ScreenGames(game).most_useful == 1
    with pytest.raises(UserError, match="never touches a game that Steam starts"):
        ScreenGames(game, 1, ScreenSettings(clock="stepped")).start()


def test_a_program_in_steams_folder_or_with_a_like_name_is_ours(tmp_path):
    assert toy_game(tmp_path, launch=Program(("/opt/Steam/steamapps/steampunk", "--no-steam"))).is_ours


def test_on_a_desktop_one_window_runs_in_real_time(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("DISPLAY", "unused")
    games = ScreenGames(toy_game(tmp_path))
    assert games.real_time and games.most_useful == 1 and "It needs --headless" in caplog.text


def test_other_systems_are_told_that_it_needs_linux(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(UserError, match="Linux only"):
        ScreenGames(toy_game(tmp_path), 1, ScreenSettings(clock="stepped")).start()


def test_the_flag_overrides_the_game_file(tmp_path):
    (tmp_path / "game.toml").write_text('window.title = "Game"\ntiming.clock = "real"')
    game = replace(paced_game(tmp_path), clock=load_game(tmp_path / "game.toml").clock)
    assert ScreenGames(game).real_time
    assert not ScreenGames(game, 1, ScreenSettings(clock="auto")).real_time


def test_a_library_that_was_cut_short_is_compiled_again(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYLOOP_CACHE_DIR", str(tmp_path))
    whole = library().read_bytes()
    library().write_bytes(whole[: len(whole) // 2])
    assert library().read_bytes() == whole


@pytest.mark.parametrize("display", [None, ":77"])
def test_only_a_game_on_the_desktop_makes_ctrl_c_wait_to_release_keys(monkeypatch, display):
    monkeypatch.setattr(signals, "must_clean_up", threading.Event())
    monkeypatch.setattr(ScreenGames, "check_display", lambda _: None)
    if display:
        monkeypatch.setenv("DISPLAY", display)
    given = flags.from_values({"game": "isaac", "backend": "window", "clock": "real"}, "--")
    require_screen(resolve(COMMANDS["train"], given))
    assert signals.must_clean_up.is_set() == bool(display)
