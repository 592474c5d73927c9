"""With no reward at all, the first focus comes to follow the thing that the actions move."""

import runpy
from pathlib import Path

import jax
import numpy as np
import pytest
import tensorflow as tf
from helpers import saved, train

from playloop.agents import aiming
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


def test_control_is_the_share_of_movement_that_actions_explain():
    """Channel 0 shows a paddle that a pointer sets, channel 1 a thing that jumps about, and channel 2 a still one."""
    random = np.random.default_rng(0)
    pointer, maps = random.integers(4, size=400), np.zeros((400, 1, 2, 4, 3), np.float32)
    maps[np.arange(1, 400), 0, 0, pointer[:-1], 0] = maps[:, 0, 1, 1, 2] = 1
    maps[np.arange(400), 0, 1, random.integers(4, size=400), 1] = 1
    causes = np.float32([pointer[1:-1], pointer[:-2]]).T
    play = aiming.Play(maps, causes, np.ones((398, 1), bool))
    assert aiming.control(play, np.eye(3)) == pytest.approx([1, 0, 0], abs=0.03)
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
