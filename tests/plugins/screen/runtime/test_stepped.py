"""Real windows under the stepped clock."""

import os
import re
import shutil
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image
from screen.helpers import needs_programs
from screen.paced import opening, paced_game, step
from screen.toy import PATIENCE, events, is_running, launches, play, toy_game

from playloop.plugins import RunError
from playloop.plugins.screen import Action, Box, Buttons, Hold, Picture, Pointer, Restart, Tap, Wait, When
from playloop.plugins.screen.runtime import choices
from playloop.plugins.screen.runtime.macros import NotRestarted, restart, run_macro

pytestmark = pytest.mark.window
WAYS = "sleep usleep select poll epoll semaphore condition alarm timer_thread timer_file spin"


@pytest.fixture
def start(start, monkeypatch):
    """The probe has tests of its own, and would double the launches here."""
    needs_programs("cc")
    monkeypatch.setattr(choices, "_obstacle", lambda game, settings: None)
    return lambda game, count=1: start(game, count, clock="stepped")


def frames(games):
    return games.readings(0)["frames"]


@pytest.mark.parametrize("way", WAYS.split())
def test_a_step_is_one_decision_of_game_time_however_the_game_waits(start, tmp_path, way):
    games = start(paced_game(tmp_path, way))
    before = frames(games)
    held = [step(games, hold=number % 2).score[0] for number in range(20)]
    # Each frame overruns a little, as it would in real time, and a spinning game's by more.
    assert 100 - (8 if way == "spin" else 1) <= frames(games) - before <= 100
    # A key counts for the whole step that presses it, and for none of the next.
    assert np.median(held[::2]) == 0 and np.median(held[1::2]) == 5
    if way != "spin":  # There a step can end in the middle of a frame.
        assert set(held[::2]) == {0} and set(held[1::2]) <= {4, 5}


def test_a_game_stands_still_between_steps_and_while_the_agent_learns(start, tmp_path):
    games = start(paced_game(tmp_path, "timer_thread", unreadable_seconds=30))
    step(games)
    game, before, picture = opening(tmp_path)[0], frames(games), games.draw(0)
    assert games.pause()
    work = game.cpu_times()
    time.sleep(0.5)
    assert np.array_equal(games.draw(0), picture) and game.cpu_times() == work
    assert games.resume() is None
    assert step(games).valid[0] and frames(games) - before in (4, 5)
    facts = games.facts()
    assert facts["clock"] == "stepped" and facts["learning_seconds"] >= 0.5 and facts["late_decisions"] == 0


def test_macros_and_frame_spacing_count_game_time(start, tmp_path):
    plan = Restart((Tap("r"), Hold(("a",), 1), Wait(3)))
    games = start(paced_game(tmp_path, "alarm", restart=plan, picture=Picture(8, 8, 3, spacing=0.04)))
    assert games.readings(0)["held"] == 50 and 203 <= frames(games) <= 204
    shades = step(games).view.observation["screen"][0, -1, 0]
    assert shades.tolist() == [frames(games) - 4, frames(games) - 2, frames(games)]


def test_windows_differ_in_date_and_age_and_step_side_by_side(start, tmp_path):
    games = start(paced_game(tmp_path, "alarm"), count=2)
    (_, first_date, first_age), (_, second_date, second_age) = opening(tmp_path, 0), opening(tmp_path, 1)
    assert abs(first_date - second_date) > 3600 and abs(first_age - second_age) > 0.5
    assert games.step({"key": np.array([0, 1])}).score.tolist() == [0, 5]


def test_a_set_group_id_game_behind_a_launcher_script_is_stepped(start, tmp_path):
    other_groups = [1] if os.geteuid() == 0 else sorted(set(os.getgroups()) - {os.getegid()})
    if not other_groups:
        pytest.skip("needs a second group to give the program")
    program = Path(shutil.copy(shutil.which("nice"), tmp_path))
    os.chown(program, -1, other_groups[0])
    program.chmod(0o2755)
    for launcher in ([str(program)], ["sh", "-c", f'sleep 0.1; {program} "$@"', "sh"]):
        games = start(paced_game(tmp_path, "alarm", launcher))
        assert step(games, hold=True).score[0] == 5


def test_an_episode_ends_on_its_own_frame_and_the_next_starts_in_the_same_step(start, tmp_path):
    games = start(toy_game(tmp_path), count=2)
    assert play(games, "a", "none", until=lambda _: True)[0].score.tolist() == [1, 0]
    (last,) = play(games, "x", "a", until=lambda _: True)
    assert last.terminated.tolist() == [True, False] and last.valid.all() and last.score.tolist() == [0, 1]
    assert games.draw_last(0)[22, 12].tolist() == [64, 64, 64] and games.draw(0)[22, 12].tolist() == [
        0,
        255,
        0,
    ]
    fresh = last.view.observation["screen"][0]
    assert (fresh == fresh[..., :1]).all() and games.readings(0) == {"points": 0, "alive": 1}
    assert "down p" not in events(tmp_path)


def test_a_few_windows_may_restart_while_the_others_play(start, tmp_path, monkeypatch):
    monkeypatch.setattr("playloop.plugins.screen.runtime.stepped.pacing._WINDOWS_PER_RESTART", 2)
    may_restart = threading.Event()
    may_restart.set()

    def restart_when_allowed(*arguments):
        assert may_restart.wait(PATIENCE)
        restart(*arguments)

    monkeypatch.setattr("playloop.plugins.screen.runtime.driver.restart", restart_when_allowed)
    games = start(toy_game(tmp_path), count=2)
    may_restart.clear()
    assert play(games, "none", "x", until=lambda _: True)[0].terminated[1]
    (meanwhile,) = play(games, "a", "a", until=lambda _: True)
    assert meanwhile.valid.tolist() == [True, False] and meanwhile.score.tolist() == [1, 0]
    may_restart.set()
    play(games, "none", "none", until=lambda step: step.truncated[1])
    assert play(games, "none", "a", until=lambda _: True)[0].score.tolist() == [0, 1]


def test_a_clicked_key_is_not_taken_for_auto_repeat(start, tmp_path):
    games = start(toy_game(tmp_path, heads={"key": Buttons({"none": Action(), "a": Action(click=("a",))})}))
    assert [games.step({"key": np.array([1])}).score[0] for _ in range(5)] == [1] * 5
    run_macro(games.session(0), (Tap("a"),))
    assert games.session(0).read()["points"] == 6


def test_the_mouse_reaches_the_game(start, tmp_path):
    games = start(
        toy_game(tmp_path, heads={"aim": Pointer(Box(0, 0, 120, 160), 3, 4, click=("mouse_left",))})
    )
    for cell in (6, 6, 0):
        games.step({"aim": np.array([cell])})
    presses = [line.removeprefix("down button1 ") for line in events(tmp_path) if "down button" in line]
    assert presses == ["row=60 column=100", "row=60 column=100", "row=20 column=20"]


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [("crash", "the toy crashed"), ("still picture", "has hung"), ("game", "has hung"), ("Xvfb", "has hung")],
)
def test_a_crashed_or_hung_game_is_launched_again(start, tmp_path, caplog, trouble, cause):
    games = start(toy_game(tmp_path, frozen_seconds=2, unreadable_seconds=2))
    first = psutil.Process(launches(tmp_path)[0][0])
    if trouble in ("game", "Xvfb"):
        servers = [child for child in psutil.Process().children(recursive=True) if child.name() == "Xvfb"]
        (first if trouble == "game" else servers[0]).suspend()
    key = {"crash": "c", "still picture": "f"}.get(trouble, "none")
    cut = play(games, key, until=lambda step: step.truncated[0])[-1]
    assert not cut.valid[0] and cause in caplog.text
    assert len(launches(tmp_path)) == 2 and not is_running(first)
    assert play(games, "a", until=lambda _: True)[0].score[0] == 1


@pytest.mark.parametrize("relaunch", [False, True])
def test_a_window_that_changes_size_is_put_right(start, tmp_path, caplog, relaunch):
    game = toy_game(tmp_path)
    games = start(replace(game, restart=replace(game.restart, relaunch=relaunch)))
    session = games._steppers[0].driver.episode.session
    with session.desktop._talking(session._handle) as window:
        window.configure(width=100)
    assert not play(games, "none", until=lambda step: step.truncated[0])[-1].valid[0]
    assert "is 100x120 instead of 160x120" in caplog.text and len(launches(tmp_path)) == 1 + relaunch
    assert play(games, "a", until=lambda _: True)[0].score[0] == 1


def test_a_game_may_end_every_episode_by_exiting(start, tmp_path, caplog):
    games = start(toy_game(tmp_path))
    for _ in range(3):  # As many crashes would stop the run.
        (last,) = play(games, "q", until=lambda _: True)
        assert last.valid[0] and last.terminated[0] and not last.truncated[0]
    assert len(launches(tmp_path)) == 4 and not caplog.text


def test_a_game_that_exits_with_its_display_has_not_ended_its_episode(start, tmp_path):
    games = start(toy_game(tmp_path))
    (server,) = (child for child in psutil.Process().children(recursive=True) if child.name() == "Xvfb")
    server.kill()
    last = play(games, "none", until=lambda step: step.truncated[0] or step.terminated[0])[-1]
    assert not last.valid[0] and not last.terminated[0]


def test_restarts_that_keep_failing_stop_the_run_however_slowly_they_fail(start, tmp_path, monkeypatch):
    games = start(toy_game(tmp_path))

    def never_ready(*_):
        assert len(launches(tmp_path)) < 6, "It would launch the game for ever."
        raise NotRestarted("did not start an episode")

    monkeypatch.setattr("playloop.plugins.screen.runtime.driver._HEALTHY_SECONDS", 0)
    monkeypatch.setattr("playloop.plugins.screen.runtime.driver.restart", never_ready)
    with pytest.raises(RunError, match="3 failures in a row"):
        play(games, "x", until=lambda _: False)


@pytest.mark.parametrize(("relaunch", "count"), [(None, 2), (False, 1)])
def test_a_launch_that_has_played_long_is_renewed_between_episodes(
    start, tmp_path, monkeypatch, relaunch, count
):
    monkeypatch.setattr("playloop.plugins.screen.runtime.stepped.driver._LAUNCH_GAME_SECONDS", 20)
    game = toy_game(tmp_path)
    games = start(replace(game, restart=replace(game.restart, relaunch=relaunch)))
    play(games, "x", until=lambda step: step.terminated[0])
    play(games, "none", until=lambda _: games.session(0).now() > 20)
    assert len(launches(tmp_path)) == 1
    assert play(games, "x", until=lambda step: step.terminated[0])[-1].valid[0]
    play(games, "none", until=lambda step: step.valid[0])
    assert len(launches(tmp_path)) == count


def test_a_failed_restart_is_reported_and_counted(start, tmp_path, caplog):
    game = toy_game(tmp_path)
    # The first attempt revives the toy, and only the second scores the point that is asked for.
    steps = (When(("alive == 1",), Tap("a")), When(("alive == 0",), Tap("r")))
    games = start(replace(game, restart=replace(game.restart, steps=steps, ready=("points == 1",))))
    assert (
        "was not ready 0.5 seconds after its restart steps (failure 1). It reads: points = 0" in caplog.text
    )
    assert games.facts()["failed_restarts"] == 1
    with Image.open(re.search(r"It looks like this: (.*)", caplog.text)[1]) as picture:
        assert game.read(np.asarray(picture))["alive"] == 1
