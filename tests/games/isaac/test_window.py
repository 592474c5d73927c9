"""Bogwick's real window under Xvfb, known only by its pixels and keys."""

import contextlib
import json
import time

import numpy as np
import pytest
from screen.helpers import needs_programs

from playloop import cli
from playloop.games.isaac import layout, screen
from playloop.plugins.screen import ScreenSettings
from playloop.plugins.screen.runtime.bridge import ScreenGames

pytestmark = pytest.mark.window


@pytest.fixture(autouse=True)
def xvfb():
    needs_programs("Xvfb")


def step(games, move=(), attack=()):
    return games.step({"move": [layout.MOVES.index(move)], "attack": [layout.ATTACKS.index(attack)]})


def hero_column(games):
    return np.nonzero(games.draw(0).min(-1) > 215)[1].mean()


@pytest.mark.slow
def test_a_fight_is_played_paused_lost_and_restarted():
    with contextlib.closing(
        ScreenGames(screen.bogwick(), 1, ScreenSettings(headless=True, clock="real"))
    ) as games:
        games.start()
        assert games.readings(0) == {"hearts": 6, "bar": 654, "skull": 1, "curse": 0}

        start = hero_column(games)
        steps = []
        while hero_column(games) >= start - 40:
            assert len(steps) < 16
            steps.append(step(games, move=("left",), attack=("up",)))

        assert games.pause()
        time.sleep(0.3)
        games.resume()
        # Choosing nothing must let go of the keys, or the hero would walk on to the wall.
        steps += [step(games) for _ in range(4)]
        stopped = hero_column(games)
        steps += [step(games) for _ in range(2)]
        assert hero_column(games) == pytest.approx(stopped, abs=4) and stopped > 200

        while not steps[-1].terminated[0] and len(steps) < 480:
            steps.append(step(games, attack=("right",)))
        terms = dict(zip(games.spec.terms, sum(each.terms[0] for each in steps), strict=True))
        metrics = dict(zip(games.spec.metrics, steps[-1].metrics[0], strict=True))
        assert (terms["damage"], terms["death"], terms["kill"], metrics["win_rate"]) == (6, 1, 0, 0)
        score = sum(each.score[0] for each in steps)
        assert score > 0 and score == pytest.approx(100 - metrics["boss_health_left"], abs=1e-3)
        assert (games.readings(0)["hearts"], games.readings(0)["bar"]) == (6, 654)
        assert games.timing()["launches"] == 1


@pytest.mark.slow
def test_weights_from_the_simulator_go_on_training_in_the_window(tmp_path, capsys):
    command = (
        "--game isaac --backend window --headless --init_from pretrained --memory_capacity 16 "
        "--total_steps 32 --move_entropy_scale 0.02 --precision float32 --xla off --clip_minutes 0 --json"
    )
    assert cli.main([*command.split(), "--output_dir", str(tmp_path)]) == 0
    result = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert result["backend"] == "window" and 32 <= result["steps"] < 48
