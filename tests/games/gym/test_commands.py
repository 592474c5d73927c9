"""Gymnasium's games in Playloop, and Playloop's in Gymnasium."""

import json
import re
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from helpers import TOYS, call, refusal, run, train

from playloop.plugins import UserError

ECHO = "process.games:tests/Echo-v0"
OURS = "playloop.gym_env:Playloop-v0"


@pytest.mark.slow
def test_ppo_learns_a_game_of_nested_spaces_and_its_module_needs_trust(tmp_path, monkeypatch, forget):
    flags = {"total_steps": 8192, "n_steps_per_batch": 4, "num_minibatches": 2, "learning_rate": 0.003}
    flags |= {"n_envs": 64, "ppo_epochs": 4, "activation": "tanh", "entropy_coef": 0.1}
    result = train(tmp_path, game=f"GYM:{ECHO}", gym_options="pay=2", workers="off", **flags)
    assert (result["game"], result["map_name"]) == ("gym", "tests-Echo-v0")
    assert result["mean_score"] > 1.9

    monkeypatch.setenv("PLAYLOOP_CACHE_DIR", str(tmp_path / "another machine"))
    forget("process.games")
    assert "would run code" in refusal("eval", output_dir=tmp_path)
    assert "process.games" not in sys.modules
    assert run("eval", output_dir=tmp_path, game=f"gym:{ECHO}", workers="off")["mean_score"] > 1.9


@pytest.mark.slow
def test_ppo_solves_cartpole(tmp_path):
    train(tmp_path, game="gym:CartPole-v1")
    assert run("eval", output_dir=tmp_path)["mean_score"] >= 475


def test_a_mask_in_the_info_is_obeyed():
    taxi = next(name for name in gymnasium.registry if name.startswith("Taxi"))
    # Each legal step costs 1, and an illegal pick-up or drop-off 10.
    result = run("eval", game=f"gym:{taxi}", policy="random", episodes=8, max_episode_steps=20, workers="off")
    assert result["mean_score"] >= -20


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"game": "gym:CartPol-v1"}, "Did you mean: `CartPole`"),
        ({"game": "gym:"}, "is no Gymnasium id"),
        ({"game": "gym:absent_module:Game-v0"}, "No module named 'absent_module'"),
        ({"game": "gym:CartPole-v1", "gym_options": "gravity=1"}, "Correct --gym_options"),
        ({"game": "gym:CartPole-v1", "gym_options": "env_id=os:x"}, "single words"),
        ({"game": "gym:CartPole-v1", "gym_options": "render_mode=human"}, "sets render_mode itself"),
        ({"game": "gym:CartPole-v1", "workers": "off", "step_timeout": 5}, "--step_timeout would be ignored"),
        ({"game": "boat.py:Boat"}, "write gym:boat.py:Boat"),
        ({"game": "maze:CartPole-v1"}, "maze takes no :CartPole-v1"),
    ],
)
def test_bad_input_is_named(flags, message):
    assert message in refusal("eval", policy="random", **flags)


GAME_FILE = """
import gymnasium
from gymnasium import spaces
from vector.envs import Counting


class Mixed(Counting):
    action_space = spaces.Tuple([spaces.Discrete(2), spaces.Box(3, 4, (2,))])

    def step(self, action):
        assert self.action_space.contains(action)
        return super().step(1)


def longer(length=5):
    return Mixed(length)


ready = Mixed(2)
gymnasium.register("FromFile-v0", "own_game:Mixed", kwargs={"length": 4})
"""


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
def test_a_file_may_hold_a_class_a_function_an_environment_or_an_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "own_game.py").write_text(GAME_FILE)
    flags = {"policy": "random", "episodes": 2}
    for name, score in {"Mixed": 3, "longer": 5, "ready": 2, "FromFile-v0": 4}.items():
        assert run("eval", game=f"gym:own_game.py:{name}", **flags)["mean_score"] == score
    flags |= {"game": "gym:own_game.py:longer", "gym_options": "length=1"}
    assert run("eval", workers="on", plan="plan.json", n_envs=1, **flags)["mean_score"] == 1
    (step,) = json.loads((tmp_path / "plan.json").read_text())["steps"]
    assert len(step["actions"]["action_1"]) == 2
    assert run("check", game="gym:own_game.py:Mixed", n_steps=10)["problems"] == []
    assert "own_game.py defines Mixed" in refusal("eval", game="gym:own_game.py:Mixd", policy="random")
    assert "gym:FILE.py:NAME" in refusal("eval", game="gym:own_game.py", policy="random")

    with gymnasium.make(OURS, game="gym:own_game.py:Mixed") as env:
        assert env.action_space == spaces.Tuple([spaces.Discrete(2), spaces.Box(3, 4, (2,))])
        env.reset(seed=0)
        assert env.step((1, [3.5, 9]))[1] == 1  # The second number is clipped.
        with pytest.raises(UserError, match="is not in Tuple"):
            env.step((1, [3.5]))


def test_a_game_that_fails_as_it_is_made_is_quoted_without_a_traceback():
    code, _, message = call("eval", game=f"gym:{ECHO}", gym_options="delay=-1", policy="random")
    assert (code, message.count("\n")) == (1, 1)
    assert re.search(r"failed: ValueError: sleep length .*games\.py, line \d+, in step", message)


def test_a_missing_gymnasium_names_its_extra(monkeypatch, forget):
    forget("playloop.games.gym.game")
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    assert "pip install '.[gym]'" in refusal("eval", game="gym:CartPole-v1", policy="random")


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize(
    "settings",
    [
        pytest.param({"map_name": "MoveToBeacon", "resolution": 16}, marks=pytest.mark.slow),
        {"game": "Pendulum-v1"},
        {"game": "gym:FrozenLake-v1", "workers": "off"},
        *(
            pytest.param({"game": name}, marks=pytest.mark.slow)
            for name in ("craftax", "isaac", "maze", "terra")
        ),
    ],
    ids=lambda settings: next(iter(settings.values())),
)
def test_our_games_pass_gymnasiums_checker(settings):
    with gymnasium.make(OURS, render_mode="rgb_array", **settings) as env:
        check_env(env.unwrapped, skip_close_check=True)


def test_our_game_gives_true_endings_masks_and_metrics():
    with gymnasium.make(OURS, game=str(TOYS), map_name="pointing") as env:
        observation, info = env.reset(seed=3)
        assert (env.unwrapped.heads, env.action_space.nvec.tolist()) == (("verb", "cell"), [3, 35])
        assert {env.action_space.sample(info["action_mask"])[0] for _ in range(50)} == {0, 1}
        endings = []
        for _ in range(5):
            observation, reward, terminated, truncated, info = env.step([1, observation["board"].argmax()])
            endings.append((reward, terminated, truncated))
        assert endings == [(1, False, False)] * 4 + [(1, False, True)]
        assert info["metrics"] == {"cheated": 0}
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step([0, 0])
        env.reset()
        with pytest.raises(UserError, match="is not in MultiDiscrete"):
            env.step([0, 35])
    with pytest.raises(UserError, match="Did you mean --resolution"):
        gymnasium.make(OURS, resolutin=16)


def test_our_games_share_compiled_code_but_no_state():
    first, second = (gymnasium.make("playloop.gym_env:Playloop-v0", game=str(TOYS)) for _ in range(2))
    boards = [env.reset(seed=seed)[0]["board"] for seed, env in enumerate((first, second))]
    assert first.unwrapped._games._step is second.unwrapped._games._step
    assert not np.array_equal(*boards)
    assert [env.step([1, board.argmax()])[1] for env, board in zip((first, second), boards, strict=True)] == [
        1,
        1,
    ]
