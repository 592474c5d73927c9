"""Games with no pause key under the real clock, and what is left of any game when Playloop is stopped."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from screen.helpers import needs_programs
from screen.paced import opening, paced_game, step
from screen.toy import is_running, wait_for

from playloop.plugins.screen.runtime import choices

pytestmark = pytest.mark.window
# It exits at once, and leaves the game without a parent.
LAUNCHER = ("sh", "-c", '"$@" &', "sh")


def test_a_frozen_game_stands_still_and_does_not_see_the_time_pass(start, tmp_path):
    needs_programs("cc")
    games = start(paced_game(tmp_path, launcher=LAUNCHER))
    game, longest = opening(tmp_path)[0], tmp_path / "0.longest"
    assert games.pause()
    wait_for(lambda: game.status() == psutil.STATUS_STOPPED)
    seconds = 1.5 + 2 * float(
        longest.read_text() or 0
    )  # Longer than any frame that a busy machine has slowed.
    time.sleep(seconds)
    assert games.resume() is None
    before = games.readings(0)["frames"]
    steps = [step(games)]
    wait_for(lambda: steps.append(step(games)) or games.readings(0)["frames"] > before + 5)
    assert float(longest.read_text()) < seconds and not any(each.truncated[0] for each in steps)


def test_windows_that_open_together_see_different_dates(start, tmp_path):
    needs_programs("cc")
    start(paced_game(tmp_path), count=2)
    assert abs(opening(tmp_path, 0)[1] - opening(tmp_path, 1)[1]) > 3600


def test_a_game_that_cannot_be_frozen_is_announced_at_the_start(start, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(choices, "_said", set())
    monkeypatch.setattr("playloop.plugins.screen.runtime.bridge.can_freeze", lambda game: False)
    start(paced_game(tmp_path))
    assert "neither paused nor frozen" in caplog.text


TRAINER = """
import signal, sys, time
from screen.paced import paced_game
from playloop.plugins.screen import ScreenGames, ScreenSettings
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it as ignored.
games = ScreenGames(paced_game(sys.argv[1]), 1, ScreenSettings(headless=True, clock=sys.argv[2]))
games.start()
games.pause()
print("learning", flush=True)
time.sleep(60)
"""


@pytest.mark.parametrize("clock", ["stepped", "real"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_game_is_left_running_or_frozen_after_ctrl_c_or_a_kill(tmp_path, clock, number):
    needs_programs("Xvfb", "cc")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", TRAINER, str(tmp_path), clock]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as trainer:
        assert trainer.stdout.readline() == "learning\n"
        family, game = psutil.Process(trainer.pid).children(recursive=True), opening(tmp_path)[0]
        assert game in family and "Xvfb" in {process.name() for process in family}
        wait_for(
            lambda: game.status() == (psutil.STATUS_STOPPED if clock == "real" else psutil.STATUS_SLEEPING)
        )
        trainer.send_signal(number)
    wait_for(lambda: not any(map(is_running, family)))
    assert not list(tmp_path.glob("playloop-*"))
