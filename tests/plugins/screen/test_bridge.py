"""Real windows under Xvfb, known only by their pixels and keys."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import QUICK, run, train
from PIL import Image
from screen.helpers import needs_programs
from screen.toy import PATIENCE, SCRIPT, TITLE, events, is_running, launches, play, toy_game, wait_for

from playloop.plugins import RunError, UserError
from playloop.plugins.screen import (
    Action,
    Box,
    Buttons,
    Click,
    Ending,
    Hold,
    Pointer,
    Reward,
    ScreenSettings,
    Tap,
    Type,
    Until,
)
from playloop.plugins.screen.description.game_file import load_game
from playloop.plugins.screen.desktop.x11 import X11Desktop
from playloop.plugins.screen.runtime.macros import run_macro
from playloop.plugins.screen.runtime.session import Session

pytestmark = pytest.mark.window
XGALAGA = Path(__file__).parents[3] / "examples/xgalaga/xgalaga.toml"


def score_a_point(games):
    steps = play(games, "a", until=lambda step: step.score[0] > 0)
    return steps + play(games, "none", until=lambda step: step.valid[0])


def test_an_episode_is_scored_ended_and_restarted(start, tmp_path):
    games = start(toy_game(tmp_path))
    first = games.first_view.observation["screen"]
    assert first.shape == (1, 12, 16, 3)
    assert (first == first[..., :1]).all()

    steps = (
        score_a_point(games) + score_a_point(games) + play(games, "x", until=lambda step: step.terminated[0])
    )

    last = steps[-1]
    assert sum(step.score[0] for step in steps) == 2
    assert sum(step.terms[0] for step in steps).tolist() == [2, 1]
    assert last.valid[0] and not last.truncated[0]
    assert dict(zip(games.spec.metrics, last.metrics[0], strict=True)) == {
        "death_rate": 1,
        "final_points": 2,
        "final_alive": 0,
    }
    assert games.readings(0) == {"points": 0, "alive": 1}
    ended, fresh = last.last_view.observation["screen"][0], last.view.observation["screen"][0]
    assert 0 < (int(ended[-1, 0, -1]) - int(ended[-1, 0, 0])) % 256 < 128  # The toy's clock: oldest first.
    assert (fresh == fresh[..., :1]).all()
    timing = games.timing()
    assert timing["decisions"] == len(steps)
    assert 0 < timing["latency_median_ms"] <= timing["latency_p95_ms"]


def test_keys_stay_down_until_dropped_and_go_up_on_pause_and_close(start, desktop, tmp_path):
    games = start(toy_game(tmp_path, resume=(Tap("p"), Until(("alive == 1",)))), headless=False)
    seen = len(events(tmp_path))
    for _ in range(3):
        play(games, "left", until=lambda _: "down Left" in events(tmp_path))
    play(games, "none", until=lambda _: "up Left" in events(tmp_path))
    play(games, "a", until=lambda _: "down a" in events(tmp_path))

    assert games.pause()
    wait_for(lambda: "up p" in events(tmp_path))
    frames = games.timing()["frames"]
    time.sleep(0.4)
    assert games.timing()["frames"] <= frames + 1  # One may have been under way.
    assert games.resume() is None
    steps = play(games, "left", until=lambda _: events(tmp_path)[-1] == "down Left")

    assert not any(step.truncated[0] for step in steps)
    expected = "down Left, up Left, down a, up a, down p, up p, down p, up p, down Left"
    assert events(tmp_path)[seen:] == expected.split(", ")
    games.close()
    with closing(X11Desktop(desktop)) as server:
        assert not any(server._display.query_keymap())


def test_a_game_that_can_neither_pause_nor_freeze_goes_on_from_a_fresh_view(start, tmp_path, monkeypatch):
    monkeypatch.setattr("playloop.plugins.screen.runtime.bridge.can_freeze", lambda game: False)
    games = start(toy_game(tmp_path, pause=()))
    play(games, "a", until=lambda step: step.score[0] > 0)
    assert not games.pause()
    wait_for(lambda: "up a" in events(tmp_path))
    view = games.resume().observation["screen"]
    assert (view == view[..., :1]).all()
    assert games.readings(0)["points"] == 1
    assert play(games, "none", until=lambda step: step.valid[0])[-1].score[0] == 0


def test_a_late_decision_is_counted_and_a_time_limit_truncates(start, tmp_path):
    game = toy_game(tmp_path)
    games = start(replace(game, rules=replace(game.rules, max_steps=3)))
    time.sleep(0.25)
    steps = play(games, "none", until=lambda step: step.truncated[0])
    assert games.timing()["late_decisions"] >= 1
    assert len(steps) >= 3 and sum(step.valid[0] for step in steps[:-1]) <= 2
    assert steps[-1].valid[0] and not steps[-1].terminated[0]


def test_a_restarting_game_holds_up_no_other(start, tmp_path):
    games = start(toy_game(tmp_path), count=2)
    assert games.display(0) != games.display(1)
    assert launches(tmp_path, 0)[0][1] != launches(tmp_path, 1)[0][1]
    (tmp_path / "1.stuck").touch()
    play(games, "none", "x", until=lambda step: step.terminated[1])

    steps = play(games, "a", "a", until=lambda step: step.score[0] > 0)
    assert not any(step.valid[1] or step.truncated[1] for step in steps)
    assert "down a" not in events(tmp_path, 1)

    # It becomes ready during learning, so it must pause by itself.
    assert games.pause()
    (tmp_path / "1.stuck").unlink()
    wait_for(lambda: "up p" in events(tmp_path, 1))
    games.resume()
    joined = play(games, "none", "none", until=lambda step: step.truncated[1])[-1]
    assert not joined.valid[1]
    play(games, "none", "a", until=lambda step: step.valid[1] and step.score[1] == 1)
    assert events(tmp_path, 1).count("down p") == 2


def test_unreadable_frames_are_invalid_and_finally_cut_the_episode(start, tmp_path, caplog):
    games = start(toy_game(tmp_path, unreadable_seconds=1.5))
    play(games, "u", until=lambda _: games.readings(0)["points"] is None)
    steps = play(games, "none", until=lambda step: step.truncated[0])
    assert not any(step.valid[0] or step.terminated[0] or step.terms.any() for step in steps)
    assert "points unreadable" in caplog.text
    assert games.readings(0)["points"] == 0


@pytest.mark.parametrize(("key", "cause"), [("c", "was closed"), ("f", "has hung")])
def test_a_crashed_or_hung_game_is_relaunched_and_its_episode_cut(start, tmp_path, caplog, key, cause):
    games = start(toy_game(tmp_path, frozen_seconds=1.5))
    cut = play(games, key, until=lambda step: step.truncated[0])[-1]
    assert not cut.valid[0] and not cut.terminated[0]
    (first, first_seed), (_, second_seed) = launches(tmp_path)
    assert not psutil.pid_exists(first) and first_seed != second_seed
    assert cause in caplog.text
    score_a_point(games)


def test_a_game_that_exits_without_an_error_has_ended_its_episode(start, tmp_path):
    games = start(toy_game(tmp_path))
    score_a_point(games)
    last = play(games, "q", until=lambda step: step.terminated[0] or step.truncated[0])[-1]
    assert last.valid[0] and last.terminated[0] and len(launches(tmp_path)) == 2
    assert last.metrics[0].tolist() == [0, 1, 1]  # No death, one point, and still alive.


def test_a_hung_display_is_replaced(start, tmp_path):
    games = start(toy_game(tmp_path, unreadable_seconds=1.5))
    (server,) = (child for child in psutil.Process().children(recursive=True) if child.name() == "Xvfb")
    server.suspend()
    play(games, "a", until=lambda step: step.truncated[0])
    assert len(launches(tmp_path)) == 2 and not is_running(server)


def test_a_display_that_hangs_during_a_restart_is_replaced(start, tmp_path, monkeypatch):
    games, stuck = start(toy_game(tmp_path)), tmp_path / "0.stuck"
    (server,) = (child for child in psutil.Process().children(recursive=True) if child.name() == "Xvfb")
    restarts = events(tmp_path).count("down r")
    stuck.touch()

    def hang():
        wait_for(lambda: events(tmp_path).count("down r") > restarts)
        server.suspend()
        try:
            with monkeypatch.context() as patch:
                patch.setattr("playloop.plugins.screen.runtime.driver._STUCK_SECONDS", 0.5)
                patch.setattr("playloop.plugins.screen.runtime.session._FRAME_SECONDS", 0.5)
                wait_for(lambda: not is_running(first))
        finally:
            stuck.unlink()
            with suppress(psutil.NoSuchProcess):
                server.resume()

    first = psutil.Process(launches(tmp_path)[0][0])
    with ThreadPoolExecutor() as pool:
        hung = pool.submit(hang)
        play(games, "x", until=lambda step: step.terminated[0])
        hung.result()
    assert len(launches(tmp_path)) == 2 and not is_running(server)


def test_a_game_that_keeps_crashing_stops_the_run(start, tmp_path):
    games = start(toy_game(tmp_path))
    with pytest.raises(RunError, match="3 failures in a row"):
        play(games, "c", until=lambda _: False)
    assert not any(psutil.pid_exists(pid) for pid, _ in launches(tmp_path))


def test_every_episode_can_have_a_new_process(start, tmp_path):
    game = toy_game(tmp_path)
    games = start(replace(game, restart=replace(game.restart, relaunch=True)))
    assert play(games, "x", until=lambda step: step.terminated[0])[-1].valid[0]
    assert len(launches(tmp_path)) == 2


def test_a_start_that_must_be_discarded_uses_up_no_attempt(start, tmp_path):
    game, stuck = toy_game(tmp_path), tmp_path / "0.stuck"
    stuck.touch()
    rules = replace(
        game.rules, rewards={"any": Reward()}, endings={"cursed": Ending(("alive == 0",), "discard")}
    )
    with ThreadPoolExecutor() as pool:
        pool.submit(lambda: wait_for(lambda: events(tmp_path).count("down r") > 2) and stuck.unlink())
        games = start(replace(game, rules=rules, restart=replace(game.restart, attempts=1, wait_seconds=10)))
    cut = play(games, "x", until=lambda step: step.truncated[0])[-1]
    assert not cut.valid[0] and len(launches(tmp_path)) == 1


def test_keys_are_released_when_the_agent_stalls(start, tmp_path):
    play(start(toy_game(tmp_path)), "left", until=lambda _: "down Left" in events(tmp_path))
    wait_for(lambda: "up Left" in events(tmp_path))


def test_a_slow_agent_is_warned_once(start, tmp_path, capsys):
    games = start(toy_game(tmp_path, decisions_per_second=50))
    for _ in range(30):
        time.sleep(0.05)
        play(games, "left", until=lambda _: True)
    assert capsys.readouterr().err.count("too late for 50 a second") == 1


def test_a_restart_that_is_never_confirmed_shows_the_readings(start, tmp_path):
    game = toy_game(tmp_path)
    with pytest.raises(UserError, match=r"after 2 restarts. It reads: points = 0, alive = 0"):
        start(replace(game, restart=replace(game.restart, steps=(), attempts=2, wait_seconds=0.1)))


def test_a_game_that_undoes_every_restart_stops_the_run(start, tmp_path):
    game = toy_game(tmp_path, decisions_per_second=50)
    restart = replace(game.restart, steps=(Tap("z"),), wait_seconds=PATIENCE)
    with pytest.raises(UserError, match="is 320x120 instead of 160x120 before play could begin, after 10"):
        start(replace(game, restart=restart))


def test_keypad_keys_arrive_as_digits(tmp_path):
    needs_programs("Xvfb")
    with Session(toy_game(tmp_path), ScreenSettings(headless=True)) as session:
        session.regain()
        run_macro(session, (Tap("keypad_4"), Tap("keypad_8"), Tap("a")))
        wait_for(lambda: "up a" in events(tmp_path))
    assert [line for line in events(tmp_path) if line.startswith("down KP")] == ["down KP_4", "down KP_8"]


def test_macros_type_hold_and_click_even_with_caps_lock_on(tmp_path):
    needs_programs("Xvfb")
    with Session(toy_game(tmp_path), ScreenSettings(headless=True)) as session:
        for down in (True, False):
            session.desktop.key("caps_lock", down)
        session.regain()
        run_macro(
            session,
            (Tap("backtick"), Type("gO 1.!"), Hold(("W", "up"), 0.05), Click((30, 70), "mouse_right")),
        )
        wait_for(lambda: "up button3 row=30 column=70" in events(tmp_path))
    pressed = [line.split()[1] for line in events(tmp_path) if line.startswith("down")]
    keys = [name for name in pressed if name not in ("Caps_Lock", "Shift_L")]
    assert keys == ["quoteleft", "g", "O", "space", "1", "period", "exclam", "w", "Up", "button3"]


def test_the_mouse_points_moves_clicks_and_scrolls_inside_the_window(start, tmp_path):
    heads = {
        "aim": Pointer(Box(0, 0, 120, 160), rows=3, columns=4, click=("mouse_left",)),
        "nudge": Buttons({"no": Action(), "far": Action(move=(-5, 500)), "wheel": Action(scroll=-1)}),
    }
    games = start(toy_game(tmp_path, heads=heads))

    def press(aim, nudge, expected, times=1):
        actions = {"aim": np.array([aim]), "nudge": np.array([nudge])}
        wait_for(lambda: games.step(actions) and events(tmp_path).count(expected) >= times)

    press(6, 0, "down button1 row=60 column=100", times=2)  # Row 1, column 2: clicked afresh each step.
    press(8, 1, "down button1 row=95 column=159")
    press(1, 2, "down button5 row=20 column=60")


@pytest.fixture
def game_file(tmp_path):
    needs_programs("Xvfb")
    (tmp_path / "toy.toml").write_text(f"""
        launch.command = {json.dumps(["{python}", SCRIPT, str(tmp_path), "0", "0"])}
        window.title = "{TITLE}"
        readers.alive = {{ kind = "bar", box = [20, 10, 24, 14], colors = [0, 255, 0] }}
        heads.key = {{ die = "x", die_too = "x" }}
        endings.death.when = "alive == 0"
        rewards.time.pay = 1
        restart.steps = {{ tap = "r" }}
    """)
    return tmp_path / "toy.toml"


@pytest.mark.slow
def test_a_game_files_run_continues_without_naming_the_file_again(game_file, tmp_path):
    place = {"output_dir": tmp_path, "model_name": "run", "n_envs": 1, **QUICK}
    assert run("--headless", game=game_file, n_steps_per_batch=8, total_steps=8, **place)["steps"] == 8
    assert run("--headless", if_output_exists="continue", total_steps=16, **place)["steps"] == 16
    for clock in ("stepped", "real"):
        assert run("eval", output_dir=tmp_path, model_name="run", episodes=1, clock=clock)["clock"] == clock


def test_a_game_file_keeps_the_contract(game_file):
    assert run("check", "--headless", game=game_file, n_steps=3)["problems"] == []


def test_a_recording_ends_with_the_frame_that_ended_the_episode(game_file, tmp_path):
    result = run("record", "--headless", game=game_file, policy="random", output_dir=tmp_path)
    with Image.open(result["path"]) as gif:
        assert gif.n_frames == result["frames"]
        first = gif.convert("RGB").getpixel((12, 22))
        gif.seek(gif.n_frames - 1)
        assert (first, gif.convert("RGB").getpixel((12, 22))) == ((0, 255, 0), (64, 64, 64))


TRAINER = """
import sys, time
from screen.toy import toy_game
from playloop.plugins.screen import ScreenSettings
from playloop.plugins.screen.runtime.bridge import ScreenGames
ScreenGames(toy_game(sys.argv[1]), 1, ScreenSettings(headless=True, clock="real")).start()
print("playing", flush=True)
time.sleep(60)
"""


def test_nothing_outlives_a_killed_trainer(tmp_path):
    needs_programs("Xvfb")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", TRAINER, str(tmp_path)]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as trainer:
        assert trainer.stdout.readline() == "playing\n"
        family = psutil.Process(trainer.pid).children(recursive=True)
        assert {launches(tmp_path)[0][0]} < {process.pid for process in family}
        assert "Xvfb" in {process.name() for process in family}
        trainer.send_signal(signal.SIGKILL)
    wait_for(lambda: not any(map(is_running, family)))
    assert not list(tmp_path.glob("playloop-*"))


def test_xgalaga_is_scored_from_its_pixels(start):
    needs_programs("xgalaga")
    games = start(load_game(XGALAGA))
    assert games.readings(0) == {"score": 0, "spare_ships": 2, "menu": 0}
    fire, scores = {"move": np.array([0]), "gun": np.array([1])}, []
    wait_for(lambda: scores.append(games.step(fire).score[0]) or sum(scores) >= 100)
    assert sum(scores) == games.readings(0)["score"] and sum(scores) % 50 == 0


def test_a_game_file_trains_from_the_command_line(tmp_path):
    needs_programs("Xvfb", "xgalaga")
    result = train(tmp_path, game=XGALAGA, headless=True, n_envs=2, n_steps_per_batch=4, total_steps=16)
    assert result["backend"] == "window" and result["steps"] >= 16
    assert result["clock"] == "stepped" and result["facts"]["learning_seconds"] > 0
    assert not [
        child for child in psutil.Process().children(recursive=True) if child.name() in ("Xvfb", "xgalaga")
    ]
