"""What goes wrong on a desktop that a person is also using."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from screen.toy import PATIENCE, SCRIPT, TITLE, events, launches, play, toy_game, wait_for

from playloop.plugins import UserError
from playloop.plugins.screen import Box, Program, Restart, ScreenSettings, Tap, Until, Wait, Window
from playloop.plugins.screen.desktop.interface import open_desktop
from playloop.plugins.screen.desktop.x11 import X11Desktop
from playloop.plugins.screen.runtime.bridge import ScreenGames
from playloop.plugins.screen.runtime.session import Session

window = pytest.mark.window
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="is about X11")


@pytest.fixture
def person(desktop):
    """Someone else's connection to the display."""
    with closing(X11Desktop(desktop)) as connection:
        yield connection


@pytest.fixture
def open_toy(person, tmp_path):
    """Opens a toy by hand, logging as the given index, and returns its window's handle."""
    processes = []

    def opened(index):
        before = set(person.windows())
        processes.append(subprocess.Popen([sys.executable, SCRIPT, str(tmp_path), str(index), "0"]))
        return wait_for(lambda: set(person.windows()) - before).pop().handle

    yield opened
    for process in processes:
        process.kill()
        process.wait()


@on_linux
@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({}, "no display.*--headless"),
        ({"WAYLAND_DISPLAY": "wayland-0", "DISPLAY": "nonsense"}, "Wayland.*X11.*--headless"),
        ({"XDG_SESSION_TYPE": "wayland"}, "Wayland"),
        ({"DISPLAY": "nonsense"}, "Cannot open the display 'nonsense'"),
    ],
)
def test_an_unusable_display_is_explained(monkeypatch, environment, message):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(UserError, match=message):
        open_desktop()


@on_linux
@pytest.mark.parametrize(
    ("words", "fault"),
    [
        ("train", "There is no display"),
        *((f"{word} --pretrained", "There is no display") for word in ("eval", "record", "stream")),
        ("train --n_envs=2", "one keyboard"),
    ],
)
def test_a_missing_display_is_named_before_tensorflow_loads(tmp_path, words, fault):
    arguments = [*words.split(), "--game=isaac", "--backend=window", f"--output_dir={tmp_path}"]
    code = f"import sys; from playloop.cli import main; print(main({arguments}), 'tensorflow' in sys.modules)"
    without_xvfb = os.environ | {"PATH": str(tmp_path)}  # With it, the game would get a display of its own.
    done = subprocess.run(
        [sys.executable, "-c", code], env=without_xvfb, capture_output=True, text=True, timeout=PATIENCE
    )
    assert done.stdout == "2 False\n" and fault in done.stderr
    assert not (tmp_path / "models").exists()


def test_several_windows_need_displays_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setenv("DISPLAY", "unused")
    with pytest.raises(UserError, match=r"one keyboard.*--headless"):
        ScreenGames(toy_game(tmp_path), 2)
    with pytest.raises(UserError, match=r"only one window\. Use --n_envs 1"):
        ScreenGames(toy_game(tmp_path, launch=Program(steam_id=1)), 2)


def test_headless_needs_a_command_and_xvfb(tmp_path, monkeypatch):
    with pytest.raises(UserError, match=r"needs a launch\.command"):
        ScreenGames(toy_game(tmp_path, launch=Program(steam_id=1)), 1, ScreenSettings(headless=True)).start()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match="apt install xvfb"):
        ScreenGames(toy_game(tmp_path), 1, ScreenSettings(headless=True)).start()


@window
@pytest.mark.parametrize(
    ("command", "message"),
    [
        (("no-such-game",), "Cannot find the program 'no-such-game'"),
        (("{python}", "-c", "exit('no sound card')"), "exited with code 1, after printing: no sound card"),
    ],
)
def test_a_game_that_will_not_start_is_explained(start, tmp_path, command, message):
    with pytest.raises(UserError, match=message):
        start(toy_game(tmp_path, launch=Program(command)))


@window
def test_a_missing_or_ambiguous_title_lists_the_windows(start, open_toy, tmp_path):
    def attach(title):
        start(toy_game(tmp_path, launch=None, window=Window(title, wait_seconds=0.1)), headless=False)

    open_toy(1)
    with pytest.raises(UserError, match=r"Visible windows: 'Toy \(game\)\+' \(160x120\). Did you mean"):
        attach("Toy .game.+")  # As a pattern this would match.
    open_toy(2)
    with pytest.raises(UserError, match="Several windows match"):
        attach(TITLE)


@window
def test_black_frames_and_boxes_outside_the_window_are_explained(start, person, tmp_path):
    with subprocess.Popen([sys.executable, SCRIPT, str(tmp_path), "0", "0", "black"]) as black:
        try:
            wait_for(person.windows)
            game = toy_game(tmp_path, launch=None, window=Window(TITLE, wait_seconds=0.3))
            with pytest.raises(UserError, match=r"is all black.*rather than full screen"):
                start(game, headless=False)
            with pytest.raises(
                UserError, match=r"regions.hud: .* outside the frame, which is 160 wide and 120"
            ):
                start(replace(game, regions={"hud": Box(0, 0, 160, 120)}), headless=False)
            with pytest.raises(UserError, match="larger than the 640x400 screen"):
                start(replace(game, window=Window(TITLE, 800, 600)), headless=False)
        finally:
            black.kill()


@window
def test_a_window_that_turns_black_is_explained(start, open_toy, tmp_path):
    open_toy(0)
    restart = Restart((Tap("b"), Until(("points unreadable",), PATIENCE)), wait_seconds=0.1, attempts=1)
    with pytest.raises(UserError, match=r"turned all black.*screen unlocked"):
        start(toy_game(tmp_path, launch=None, restart=restart), headless=False)


@window
def test_listing_waits_for_a_new_window_however_the_others_change(person, open_toy, tmp_path):
    other = open_toy(1)
    game = toy_game(tmp_path, launch=Program(("sleep", "60")), window=Window("Not known yet"))
    with closing(Session(game, ScreenSettings())) as session, ThreadPoolExecutor() as pool:
        listed = pool.submit(session.launch_and_list)
        wait_for(lambda: session.process)
        for row in (50, 100):
            time.sleep(0.3)
            person.place(other, Box(row, 0, row + 120, 160))
        open_toy(2)
        assert len(listed.result()) == 2


@window
def test_without_the_focus_no_key_is_sent_until_a_person_gives_it_back(
    start, person, open_toy, tmp_path, caplog
):
    other = open_toy(1)  # It has the game's title too, but was there before the launch.
    person.place(other, Box(200, 300, 320, 460))
    games = start(toy_game(tmp_path), headless=False)
    (game,) = (each.handle for each in person.windows() if each.handle != other)
    play(games, "left", until=lambda _: "down Left" in events(tmp_path))

    person.focus(other)
    assert person.has_focus(other)
    cut = play(games, "a", until=lambda step: step.truncated[0])[-1]

    assert not cut.valid[0] and "lost the focus, so play is paused" in caplog.text
    assert not play(games, "a", until=lambda _: True)[-1].valid[0]
    wait_for(lambda: "up Left" in events(tmp_path, 1))
    assert not [line for line in events(tmp_path, 1) if line.startswith("down")]
    person.focus(game)
    play(games, "a", until=lambda step: step.score[0] == 1)


@window
def test_the_wait_for_the_focus_has_a_deadline(start, person, open_toy, tmp_path):
    other = open_toy(1)
    games = start(toy_game(tmp_path), headless=False, focus_seconds=1.0)
    person.focus(other)
    with pytest.raises(UserError, match=r"lost the focus for \d+ seconds.*--focus_seconds"):
        play(games, "none", until=lambda _: False)


@window
def test_a_moved_window_is_followed_and_a_resized_one_put_right(start, person, tmp_path, caplog):
    games = start(toy_game(tmp_path), headless=False)
    ((handle, _, _),) = person.windows()

    person.place(handle, Box(150, 250, 270, 410))
    assert person.locate(handle) == Box(150, 250, 270, 410)
    steps = play(games, "a", until=lambda step: step.score[0] == 1)
    assert not any(step.truncated[0] or step.terminated[0] for step in steps)

    person.place(handle, Box(150, 250, 250, 450))
    play(games, "none", until=lambda step: step.truncated[0])
    assert "is 200x100 instead of 160x120" in caplog.text
    assert person.locate(handle) == Box(150, 250, 270, 410)

    person.place(handle, Box(350, 550, 470, 710))
    play(games, "none", until=lambda step: step.truncated[0])
    assert person.locate(handle) == Box(280, 480, 400, 640)
    assert len(launches(tmp_path)) == 1


@window
def test_steam_is_asked_for_the_game_which_is_left_running_and_unpaused(start, person, tmp_path, monkeypatch):
    steam = tmp_path / "steam"
    steam.write_text(
        f'#!/bin/sh\necho "$1" > "{tmp_path}/asked"\nexec "{sys.executable}" "{SCRIPT}" "{tmp_path}" 0 0\n'
    )
    steam.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    games = start(toy_game(tmp_path, launch=Program(steam_id=250900)), headless=False)
    games.pause()
    games.close()  # The toy ends with its display.
    assert (tmp_path / "asked").read_text() == "steam://rungameid/250900\n"
    wait_for(lambda: events(tmp_path).count("down p") == 2)
    assert person.windows()


@window
@pytest.mark.parametrize("presses", [1, 2], ids=["pausing", "resuming"])
def test_a_game_is_left_unpaused_though_the_run_ends_within_a_macro(start, open_toy, tmp_path, presses):
    open_toy(0)
    games = start(toy_game(tmp_path, launch=None, pause=(Tap("p"), Wait(0.3))), headless=False)
    if presses == 2:
        games.pause()
    games._steppers[0].driver.want_paused(presses == 1)  # As when Ctrl-C breaks into `pause` or `resume`.
    wait_for(lambda: events(tmp_path).count("down p") == presses)
    games.close()
    time.sleep(0.1)
    wait_for(lambda: events(tmp_path).count("down p") >= 2)
    assert events(tmp_path).count("down p") == 2


@window
def test_a_game_that_must_be_left_paused_is_named(start, person, open_toy, tmp_path, caplog):
    open_toy(0)
    games = start(toy_game(tmp_path, launch=None), headless=False)
    games.pause()
    other = open_toy(1)
    person.focus(other)
    assert person.has_focus(other)
    games.close()
    assert "lost the focus, so it is left paused" in caplog.text
    assert "down p" not in events(tmp_path, 1)


@window
def test_a_late_window_is_waited_for_and_an_error_releases_its_keys(start, person, open_toy, tmp_path):
    with ThreadPoolExecutor() as pool:
        pool.submit(lambda: time.sleep(0.3) or open_toy(0))
        games = start(toy_game(tmp_path, launch=None), headless=False)
    play(games, "left", until=lambda _: "down Left" in events(tmp_path))
    assert any(person._display.query_keymap())
    with pytest.raises(IndexError):
        games.step({"key": [99]})
    assert not any(person._display.query_keymap())
