"""Stepping a batch of Gymnasium's games."""

import contextlib

import gymnasium
import numpy as np
import pytest
from helpers import TOYS

from playloop.games.gym.game import build
from playloop.games.gym.settings import GymSettings, WorkerSettings
from playloop.plugins import Launch, RunError


class Fragile(gymnasium.Env):
    """Counts its steps in one array that it reuses. Action 1 ends the episode, and action 2 is a bug."""

    observation_space, action_space = gymnasium.spaces.Box(0, 4, (1,)), gymnasium.spaces.Discrete(3)

    def __init__(self):
        self.count = np.zeros(1, np.float32)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.count[:] = 0
        return self.count, {}

    def step(self, action):
        self.count += 1
        return self.count, 1 / (2 - action), action == 1, False, {}


gymnasium.register("tests/Fragile-v0", Fragile, disable_env_checker=True)


def inline(env_id, count):
    launch = Launch("", GymSettings(max_episode_steps=4), WorkerSettings(workers="off"), count)
    return contextlib.closing(build(env_id, launch))


def test_a_failing_game_loses_its_episode_and_a_reused_array_is_copied():
    with inline("tests/Fragile-v0", 3) as games:
        games.start()
        step = games.step({"action": np.array([0, 1, 2])})
        assert step.last_view.observation["observation"][:2, 0].tolist() == [1, 1]
        assert step.view.observation["observation"][:, 0].tolist() == [1, 0, 0]
        assert step.score.tolist() == [0.5, 1, 0]
        assert np.int8([step.terminated, step.truncated, step.valid]).tolist() == [
            [0, 1, 0],
            [0, 0, 1],
            [1, 1, 0],
        ]
        assert games.step({"action": np.array([0, 0, 1])}).valid.all()
        with pytest.raises(RunError, match=r"(?s)Game 2 broke down 3 times.*ZeroDivisionError"):
            for _ in range(3):
                assert games.step({"action": np.array([0, 0, 2])}).valid.tolist() == [True, True, False]


def test_options_are_numbers_however_they_are_written():
    meanings = {".5": 0.5, "+1": 1, "5.": 5.0, "1_000": 1000, "1e-3": 0.001, "False": False, "8x8": "8x8"}
    for text, meaning in meanings.items():
        value = GymSettings({"option": text}).options["option"]
        assert (value, type(value)) == (meaning, type(meaning))


def test_our_games_share_compiled_code_but_no_state():
    first, second = (gymnasium.make("playloop.gym_env:Playloop-v0", game=str(TOYS)) for _ in range(2))
    boards = [env.reset(seed=seed)[0]["board"] for seed, env in enumerate((first, second))]
    assert first.unwrapped._games._step is second.unwrapped._games._step
    assert not np.array_equal(*boards)
    assert [env.step([1, board.argmax()])[1] for env, board in zip((first, second), boards, strict=True)] == [
        1,
        1,
    ]
