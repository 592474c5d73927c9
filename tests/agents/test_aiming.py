"""With no reward at all, the first focus comes to follow the thing that the actions move."""

import runpy
from pathlib import Path

import jax
import numpy as np
import pytest
import tensorflow as tf
from helpers import saved, train

from playloop.agents import aiming
from playloop.models.networks.foci import _with_coordinates
from playloop.models.policy import Policy
from playloop.models.settings import NetworkSettings
from playloop.models.timestep import blank_timestep
from playloop.plugins import Categorical, Continuous, GameSpec, Image

CROWD = Path(__file__).with_name("crowd.py")


def share_on_the_player(folder):
    game = runpy.run_path(CROWD)["Crowd"]()
    settings = NetworkSettings("vision", foci=3, normalize_observations=True)
    policy, weights = Policy(game.spec, settings), saved(folder, "run").parts["weights"]
    for name, variable in policy.variables.items():
        if name.startswith(("standardize", "conv2d.0", "focus_scorer")):
            variable.assign(weights[name])
    states = jax.vmap(game.reset)(jax.random.split(jax.random.PRNGKey(0), 100))
    blank = blank_timestep(game.spec, 100)
    view = blank.view._replace(observation=jax.device_get(jax.vmap(game.observe)(states)))
    scores = policy.focus_maps(blank._replace(view=view))[0] @ weights["focus_scorer.0/0"][:, 0]
    places = np.stack(np.divmod(scores.reshape(100, -1).argmax(1), scores.shape[2]), -1)
    return (abs(places - states[:, -1]) <= 1).all(1).mean()


@pytest.mark.parametrize(
    "flags",
    [
        {"agent_mode": "ppo", "n_steps_per_batch": 32},
        pytest.param(
            {"agent_mode": "ppo", "n_steps_per_batch": 32, "num_devices": 2}, marks=pytest.mark.slow
        ),
        pytest.param({"agent_mode": "dqn"}, marks=pytest.mark.slow),
    ],
)
def test_the_defaults_find_the_player(tmp_path, flags):
    train(tmp_path, game=CROWD, model_name="run", num_updates=2, seed=0, **flags)
    assert share_on_the_player(tmp_path) > 0.8


def play_of(maps, actions):
    always = np.ones((len(maps), 1), bool)
    return aiming.Play.of(maps, np.float32(actions).reshape(-1, 1, 1), ~always, always)


def test_the_player_is_told_from_its_double_by_where_it_is():
    """Two paddles look alike. The keys move the right one, and the left one moves by itself."""
    random = np.random.default_rng(0)
    keys, maps = random.integers(-1, 2, size=(2, 300)), np.zeros((300, 1, 60, 9, 1), np.float32)
    rows = np.clip(30 + np.cumsum(keys, 1) - keys, 0, 59)
    maps[np.arange(300), 0, rows[0], 1], maps[np.arange(300), 0, rows[1], 7] = random.uniform(
        4, 5, (2, 300, 1)
    )
    maps = np.pad(maps[:, 0], ((0, 0), (0, 0), (0, 0), (0, 3)))
    play = play_of(np.asarray(_with_coordinates(maps))[:, None], keys[1])
    assert aiming.control(play, np.eye(1, 8)) < 0.3
    assert aiming.control(play, aiming.search(play, random)[None]) > 0.95


def test_control_is_the_share_of_movement_that_actions_explain():
    """Channel 0 shows a paddle that a pointer sets, channel 1 a thing that jumps about, and channel 2 a still one."""
    random = np.random.default_rng(0)
    pointer, maps = random.integers(4, size=400), np.zeros((400, 1, 2, 4, 7), np.float32)
    maps[np.arange(1, 400), 0, 0, pointer[:-1], 0] = maps[:, 0, 1, 1, 2] = 1
    maps[np.arange(400), 0, 1, random.integers(4, size=400), 1] = 1
    play = play_of(maps, pointer)
    assert aiming.control(play, np.eye(3, 7)) == pytest.approx([1, 0, 0], abs=0.03)
    assert aiming.control(play, aiming.search(play, random)[None]) == pytest.approx([1])


@pytest.mark.parametrize("head", [Categorical(3), Categorical(6, cells=(2, 3)), Continuous((0,), (2,))])
def test_a_picture_in_which_nothing_moves_changes_no_focus(head):
    spec = GameSpec({"picture": Image((8, 8, 1))}, {"head": head})
    policy = Policy(spec, NetworkSettings("vision", foci=2))
    timestep = jax.tree.map(lambda array: np.array([array] * 150), blank_timestep(spec, 2))
    timestep.episode_start[:] = False
    random, before = np.random.default_rng(0), policy.focus_scorers[0].kernel.numpy()
    actions = {"head": random.integers(3, size=timestep.previous_actions["head"].shape)}
    steps = timestep, actions, np.ones((150, 2), bool)
    aiming.aim_foci(policy, tf.distribute.OneDeviceStrategy("/CPU:0"), steps, random)
    np.testing.assert_array_equal(policy.focus_scorers[0].kernel.numpy(), before)


def test_aiming_grows_rarer_and_then_ends_for_good():
    spec = GameSpec({"picture": Image((8, 8, 1))}, {"move": Categorical(3)})
    policy, clone, heir = (Policy(spec, NetworkSettings("vision", foci=1)) for _ in range(3))
    assert [count for count in range(1, 200) if aiming.count_rollout(policy, 0.1)] == [1, 2, 4, 8, 16, 32, 64]
    aiming.stop_aiming(clone)
    heir.set_weights(policy.get_weights())
    assert not aiming.count_rollout(clone, 0) and not aiming.count_rollout(heir, 0)
    assert not aiming.count_rollout(Policy(spec, NetworkSettings("vision", foci=1)), progress=0.9)
