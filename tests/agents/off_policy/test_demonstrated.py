"""dqn with demonstrations."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import q_toys
from helpers import QUICK, refusal, run, saved
from numpy.testing import assert_allclose, assert_array_equal

import playloop
from playloop.agents.off_policy.dqn import DQNSettings
from playloop.agents.off_policy.transitions import demonstrated
from playloop.demonstrating.recorder import Recorder
from playloop.plugins.jax.batch import JaxGames

LOCK = {"game": Path(q_toys.__file__), "map_name": "lock", "agent_mode": "dqn", **QUICK}


def record(path, episodes, player="scripted", seconds_per_step=0.0, unreadable=None):
    games, origin = JaxGames(q_toys.Lock(1.0), 1, 0), {"game": "toys", "map_name": "lock", "backend": "sim"}
    with Recorder(path, games, origin, player, seconds_per_step) as recorder:
        view = games.start()
        for time in range(6 * episodes):
            actions = games.scripted()
            step = games.step(actions)
            recorder.add(0, view, actions, step._replace(valid=step.valid & (time != unreadable)))
            view = step.view
    return path


def test_values_follow_the_action_taken_and_imitation_the_one_that_a_view_prompted(tmp_path, monkeypatch):
    monkeypatch.setattr(demonstrated, "_PIECE", 4)
    game = q_toys.Lock(1.0)
    policy = SimpleNamespace(spec=game.spec, first_memory=lambda count: np.zeros((count, 0), np.float32))
    settings = DQNSettings(demonstrations=str(record(tmp_path, 1)), batch_size=200, n_step=3, discount=0.5)
    steps = demonstrated.Demonstrated(SimpleNamespace(game=game, policy=policy), settings)
    steps.read(None)
    for delays in ({0}, {0, 2}):
        batch = steps.mixed_with(None, 0.5, np.random.default_rng(0))
        turns = batch.timestep.view.observation["turns"].argmax(-1)
        assert_array_equal(batch.actions["dial"], turns % 3 + 1)
        assert_array_equal(batch.timestep.episode_start, turns == 0)
        assert_array_equal(batch.timestep.previous_actions["dial"][turns > 0], (turns[turns > 0] - 1) % 3 + 1)
        assert_allclose(batch.returns[:, 0], np.array([0, 0, 0, 0.25, 0.5, 1])[turns])
        assert_array_equal(batch.shown_weights, 0.5)
        shown = set(zip(turns, batch.shown_actions["dial"], strict=True))
        assert shown == {(turn, min(turn + delay, 5) % 3 + 1) for turn in range(6) for delay in delays}
        # A person takes over, and is two steps behind.
        record(tmp_path, 1, "human", seconds_per_step=0.1 / 3)
        steps.read(None)


def test_an_invalid_steps_action_is_not_imitated(tmp_path):
    game, path = q_toys.Lock(1.0), record(tmp_path, 1, "human", seconds_per_step=0.05, unreadable=2)
    policy = SimpleNamespace(spec=game.spec, first_memory=lambda count: np.zeros((count, 0), np.float32))
    settings = DQNSettings(demonstrations=str(path), batch_size=200)
    steps = demonstrated.Demonstrated(SimpleNamespace(game=game, policy=policy), settings)
    steps.read(None)
    batch = steps.mixed_with(None, 1.0, np.random.default_rng(0))
    turns = batch.timestep.view.observation["turns"].argmax(-1)
    assert dict(zip(turns, batch.shown_actions["dial"], strict=True)) == {0: 2, 1: 2, 3: 2, 4: 3, 5: 3}


@pytest.mark.parametrize("is_shown", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_one_demonstration_opens_a_lock_that_chance_opens_once_in_4096_tries(tmp_path, is_shown):
    flags = {"demonstrations": record(tmp_path, 1)} if is_shown else {}
    with playloop.build_agent(LOCK | flags, tower_sizes=32, lr=0.01, total_steps=768, update_wait=8) as live:
        score = live.learn(768)["score"][-30:].mean()
    assert score > 0.7 if is_shown else score == 0


def test_demonstrations_that_come_later_give_rewards_their_scale(tmp_path):
    where = {"output_dir": tmp_path, "model_name": "run"}

    def rewards_measured():
        return saved(tmp_path, "run").parts["weights"]["return_scale.0/0"].tolist()

    run(**LOCK | where, tower_sizes=8, total_steps=32, n_steps_per_batch=4)
    assert rewards_measured() == [0]
    shown = tmp_path / "shown"
    run("demonstrate", game=LOCK["game"], map_name="lock", policy="scripted", episodes=2, out_path=shown)
    run(**where, total_steps=64, if_output_exists="continue", demonstrations=shown)
    assert rewards_measured() == [2]


def test_a_recording_of_another_game_is_refused(tmp_path):
    flags = LOCK | {"map_name": "sign", "demonstrations": record(tmp_path / "lock", 1)}
    assert "does not fit this game" in refusal(**flags, output_dir=tmp_path)
