"""Games passed from Python, and agents that are saved, loaded and asked for actions."""

import contextlib
import json
import subprocess
import sys

import gymnasium
import keras
import numpy as np
import pytest
from gymnasium import spaces
from helpers import QUICK, ROOT, TOYS, refusal, run
from vector import envs

import playloop
from playloop.games.gym.settings import GymSettings
from playloop.plugins import UserError
from playloop.plugins.conversion.observations import word_counts

SMALL = {"precision": "float32", "xla": "off", "n_steps_per_batch": 16, "ppo_epochs": 1}


class Mixed(envs.Masked):
    """Most kinds of space at once."""

    observation_space = spaces.Dict(
        seen=spaces.Box(0, 100, (2,), np.float64),
        board=spaces.Box(-1, 1, (2, 3, 3), np.int8),
        sizes=spaces.MultiDiscrete([2, 5], start=[1, 1]),
        note=spaces.Text(9),
        action_mask=spaces.Dict(move=spaces.MultiBinary(3)),
    )
    action_space = spaces.Dict(
        move=spaces.Discrete(3),
        rest=spaces.Tuple([spaces.Box(0.1, 0.3, (1, 2), np.float64), spaces.Box(-500, 500, (), np.int32)]),
    )

    def show(self):
        board = np.full((2, 3, 3), self.time % 3 - 1, np.int8)
        shown = {"seen": 50 * super().show(), "board": board, "sizes": [2, 1 + self.time], "note": "go left"}
        return shown | {"action_mask": {"move": self.legal().astype(np.int8)}}

    def step(self, action):
        assert self.action_space.contains(action)
        return super().step(action["move"])

    def info(self):
        return {"is_success": self.time < 3}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The output folder of a run on a vector environment, and its result."""
    folder = tmp_path_factory.mktemp("trained")
    game = gymnasium.vector.SyncVectorEnv([Mixed] * 4, autoreset_mode="SameStep")
    return folder, playloop.train(
        game=game, output_dir=folder, model_name="run", total_steps=128, **QUICK | SMALL
    )


@pytest.fixture(scope="module")
def agent(trained):
    return playloop.load(trained[0] / "models" / "run")


def observations(count):
    env = Mixed(length=9)
    env.reset(seed=0)
    return [env.show() for env.time in np.arange(count) % 3]


def test_a_run_on_an_object_reports_its_metrics_and_is_evaluated_on_another(trained, tmp_path):
    folder, result = trained
    assert (result["steps"], result["map_name"]) == (128, "Mixed")
    assert "passed from Python" in refusal_elsewhere(folder)
    evaluated = playloop.evaluate(game=lambda: Mixed(), model_name="run", output_dir=folder, episodes=20)
    assert list(evaluated["metrics"]) == ["is_success"] and 0 < evaluated["metrics"]["is_success"] < 1
    with pytest.raises(UserError, match="plays 2 at once, not 3"):
        playloop.build_agent(game=gymnasium.vector.SyncVectorEnv([Mixed] * 2), n_envs=3)


def test_a_later_game_of_the_same_name_is_not_taken_for_an_earlier_one(trained, monkeypatch):
    monkeypatch.setattr("playloop.plugins.passed._NAMED_AT", {})
    short, _ = (playloop.default_config(game=Mixed(length), **SMALL) for length in (1, 9))
    with contextlib.closing(playloop.build_game(short)) as games:
        assert envs.play(games, 1)[0].view.observation["seen"][:, 0].max() == 0  # All have started anew.
    with pytest.raises(UserError, match="another of the same name"):
        playloop.evaluate(model_name="run", output_dir=trained[0])


def test_a_games_options_may_be_pythons_own_values():
    options = {"is_slippery": False, "desc": None, "success_rate": np.float32(0.5)}
    config = playloop.default_config(game="FrozenLake-v1", gym_options=options)
    assert GymSettings(config["gym_options"]).options == options


def test_a_settings_file_may_give_a_game_true_or_false(tmp_path):
    (tmp_path / "lake.toml").write_text("[gym_options]\nis_slippery = false\n")
    config = playloop.default_config(game="FrozenLake-v1", config=tmp_path / "lake.toml")
    assert GymSettings(config["gym_options"]).options == {"is_slippery": False}


def refusal_elsewhere(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("playloop.games.gym.passed._LATEST", {})
        return refusal("eval", output_dir=folder)


def test_actions_lie_in_the_games_own_space_and_obey_its_masks(agent):
    for time, observation in enumerate(observations(30)):
        action, state = agent.predict(observation)
        assert Mixed.action_space.contains(action) and action["move"] != time % 3 and state is None
    forced = [
        agent.predict(observation, action_masks=[0, 0, 1])[0]["move"] for observation in observations(3)
    ]
    assert forced == [2, 2, 2]


def test_a_batch_gives_what_its_observations_give_alone(agent):
    each = observations(3)
    space = gymnasium.vector.utils.batch_space(Mixed.action_space, 3)
    empty = gymnasium.vector.utils.create_empty_array(Mixed.observation_space, 3)
    alone = [agent.predict(observation, deterministic=True)[0] for observation in each]
    for batch in (each, gymnasium.vector.utils.concatenate(Mixed.observation_space, each, empty)):
        actions, _ = agent.predict(batch, deterministic=True)
        assert space.contains(actions)
        assert actions["move"].tolist() == [action["move"] for action in alone]
        np.testing.assert_allclose(actions["rest"][0], [action["rest"][0] for action in alone], 1e-5)
    assert agent.predict(each, action_masks=tuple(np.eye(3)))[0]["move"].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"seen": np.zeros(3)}, r"'seen' has the shape \(3,\)"),
        ({"seen": [np.nan, 0]}, "not finite"),
        ({"sizes": [1, 6]}, "outside the space"),
        ({"board": np.full((2, 3, 3), 0.5)}, "holds 0.5"),
    ],
)
def test_a_wrong_observation_is_named(agent, change, words):
    with pytest.raises(UserError, match=words):
        agent.predict(observations(1)[0] | change)


def test_all_that_reset_returns_is_not_taken_for_an_observation(agent):
    with pytest.raises(UserError, match="the observation alone"):
        agent.predict(Mixed().reset())


def test_a_batch_of_tuples_is_never_read_across():
    masks = spaces.Tuple([spaces.MultiBinary(3)] * 2)
    game = envs.variant(
        observation_space=spaces.Tuple([spaces.Discrete(3), spaces.Dict(action_mask=masks)]),
        action_space=spaces.MultiDiscrete([3, 3]),
        show=lambda self: (0, {"action_mask": np.ones((2, 3))}),
        step=lambda self, action: (self.show(), 0, True, False, {}),
    )
    agent = playloop.build_agent(game=game, n_envs=2, **SMALL)
    batch = np.zeros(2), {"action_mask": (np.eye(3)[[0, 1]], np.eye(3)[[2, 2]])}
    assert agent.predict(batch)[0].tolist() == [[0, 2], [1, 2]]
    with pytest.raises(UserError, match="by rows or by columns"):
        agent.predict(np.zeros((3, 2)))


@pytest.mark.slow
def test_a_saved_agent_and_its_model_load_where_the_game_is_absent(agent, tmp_path):
    (observation,) = observations(1)
    path = agent.save(tmp_path / "new" / "agent")
    agent.model.save(tmp_path / "model.keras")
    code = """
import json, sys
sys.modules["gymnasium"] = None
import keras, numpy as np
model = keras.saving.load_model(sys.argv[1] + "/model.keras")
value = model({name: np.ones((1, *own.shape[1:]), own.dtype) for name, own in model.input.items()})["values"]
import playloop
agent = playloop.load(sys.argv[1] + "/new/agent")
action, _ = agent.predict(json.loads(sys.argv[2]), deterministic=True)
print(json.dumps([agent.steps, action["rest"][0].tolist(), float(value[0, 0])]))
"""
    command = [
        sys.executable,
        "-c",
        code,
        tmp_path,
        json.dumps(observation, default=lambda own: own.tolist()),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    steps, numbers, value = json.loads(done.stdout)
    ones = {name: np.ones((1, *own.shape[1:]), own.dtype) for name, own in agent.model.input.items()}
    assert (path.name, steps) == ("agent", 128)
    assert value == pytest.approx(float(agent.model(ones)["values"][0, 0]), 1e-4) and value != 0
    np.testing.assert_allclose(numbers, agent.predict(observation, deterministic=True)[0]["rest"][0], 1e-5)


def test_an_export_needs_no_game_and_takes_its_own_arrays(agent, trained, tmp_path, monkeypatch):
    monkeypatch.setattr("playloop.games.gym.passed._LATEST", {})
    result = run("export", output_dir=trained[0], out_path=tmp_path / "export", formats="keras")
    observation = observations(2)[1]
    given = observation | {
        "note": word_counts("go left", 128),
        "action_mask_move": observation["action_mask"]["move"],
    }
    inputs = {f"observation_{name}": value for name, value in given.items() if name != "action_mask"}
    inputs["mask_move"] = given["action_mask_move"]
    inputs = {name: np.array([value], result["inputs"][name]["dtype"]) for name, value in inputs.items()}
    outputs = keras.saving.load_model(result["files"]["keras"])(inputs)
    action, _ = agent.predict(observation, deterministic=True)
    assert outputs["action_move"][0] == action["move"]
    np.testing.assert_allclose(outputs["action_rest_0"], action["rest"][0], 1e-5)
    assert outputs["action_rest_1"][0, 0] == action["rest"][1]
    assert result["action"]["parts"][1]["parts"][0]["shape"] == [1, 2] and result["texts"] == [
        "observation_note"
    ]


def test_a_live_agent_with_memory_carries_its_state_and_keeps_its_settings(tmp_path):
    settings = SMALL | {"memory": "gru", "memory_size": 4, "n_envs": 2, "tower_sizes": [4]}
    with playloop.build_agent(game="Pendulum-v1", **settings) as live:
        batch = np.float32([[1, 0, 0], [0, 1, 3]])
        before, _ = live.predict(batch, deterministic=True)
        live.learn(64)
        first, state = live.predict(batch, deterministic=True)
        second, _ = live.predict(batch, state, True, episode_start=[True, False])
        assert (first != before).all() and (second == first)[:, 0].tolist() == [True, False]
        loaded = playloop.load(live.save(tmp_path).parent)
        np.testing.assert_array_equal(
            loaded.predict(batch, state, True)[0], live.predict(batch, state, True)[0]
        )
        with pytest.raises(UserError, match="same number of games"):
            live.predict(batch[0], state)
        for each in (live, loaded):
            with pytest.raises(AttributeError, match="learning_rate on an agent would be ignored"):
                each.learning_rate = 0.1


def test_an_agent_plays_a_playloop_game_through_gymnasium():
    agent = playloop.build_agent(game=TOYS, map_name="pointing", n_envs=2, **SMALL)
    with gymnasium.make("playloop.gym_env:Playloop-v0", game=str(TOYS), map_name="pointing") as env:
        observation, info = env.reset(seed=0)
        actions = [agent.predict(observation, action_masks=info["action_mask"])[0] for _ in range(30)]
        assert all(map(env.action_space.contains, actions))
        assert {action[0] for action in actions} == {0, 1}


def test_weights_that_do_not_store_their_game_load_by_building_it():
    agent, env = playloop.load(ROOT / "games/gym/pretrained/CartPole-v1.npz"), gymnasium.make("CartPole-v1")
    observation, _ = env.reset(seed=0)
    for _ in range(300):
        observation, _, fell, _, _ = env.step(agent.predict(observation, deterministic=True)[0])
        assert not fell
    assert playloop.load(ROOT / "tests/stored_runs/format_1", checkpoint="best").steps == 30720


@pytest.mark.parametrize(
    ("name", "words"), [("absent", "no run or saved agent"), ("README.md", "no Playloop checkpoint")]
)
def test_what_is_no_agent_is_named(name, words):
    with pytest.raises(UserError, match=words):
        playloop.load(ROOT / name)
