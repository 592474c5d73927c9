"""Agents on toy games whose answers are known."""

import numpy as np
import pytest
import tensorflow as tf
import toys
from helpers import TOYS, charts, run, saved, train
from numpy.testing import assert_allclose

from playloop.agents import replicas
from playloop.agents.contract import Setup
from playloop.agents.on_policy.ppo import PPOSettings, ppo
from playloop.compute.devices import find_devices
from playloop.models.policy import Policy
from playloop.models.settings import NetworkSettings
from playloop.models.timestep import blank_timestep
from playloop.plugins.jax.batch import JaxGames


def make_agent(game, settings, devices=1, precision="float32", xla=False, **network):
    strategy = find_devices(devices).strategy
    with strategy.scope():
        policy = Policy(game.spec, NetworkSettings(**network), precision)
    agent = ppo(Setup(game, policy, strategy, n_envs=8, seed=0, xla=xla), settings)
    return agent, policy, strategy


@pytest.mark.parametrize(
    "backend", ["sim", *(pytest.param(one, marks=pytest.mark.slow) for one in ("host", "restless"))]
)
def test_the_critic_reaches_the_closed_form_under_a_time_limit(tmp_path, backend):
    """With discount 0.8 that is 5. Treating the limit as an ending would give under 2."""
    flags = {"agent_mode": "a2c", "discount": 0.8, "num_steps": 6, "num_updates": 250, "lr": 0.05}
    train(
        tmp_path,
        game=TOYS,
        map_name="endless",
        backend=backend,
        model_name="run",
        learning_rate_schedule="linear",
        **flags,
    )
    policy = Policy(toys.Endless.spec, NetworkSettings(shared_sizes=(16,)))
    policy.set_weights(saved(tmp_path, "run").parts["weights"])
    timestep = blank_timestep(policy.spec, 2)
    timestep.view.observation["first"][1] = 1
    assert_allclose(policy.predict(timestep, policy.first_memory(2)).values[:, 0], [5, 0.8 * 5], atol=0.05)


@pytest.mark.parametrize("on_host", [False, True])
def test_a_cut_episode_is_valued_with_its_own_memory_and_keeps_its_rewards(on_host):
    game = JaxGames(toys.Endless(), 8, 0) if on_host else toys.Endless()
    agent, policy, _ = make_agent(game, PPOSettings(n_steps_per_batch=8), memory="rnn", memory_size=4)
    agent.start(None)
    steps = agent.collector.collect(np.random.default_rng(0)).steps
    assert np.flatnonzero(steps.outcomes.truncated[:, 0]).tolist() == [3, 7]
    assert_allclose(steps.outcomes.terms[:, 0, 0], [0, 1, 1, 1] * 2)

    # One game's four steps, and the fifth that it never took.
    unbroken = blank_timestep(policy.spec, 5)
    unbroken.view.observation["first"][0] = 1
    unbroken.episode_start[:] = np.arange(5) == 0
    values = policy.predict(unbroken, policy.first_memory(1)).values[:, 0].numpy()
    assert abs(values[4]) > 1e-4  # Without memory of the first view, it would be 0.
    assert_allclose(steps.values[:, 0, 0], np.tile(values[:4], 2), atol=1e-6)
    assert_allclose(steps.cut_values[3::4, 0, 0], [values[4]] * 2, atol=1e-6)


@pytest.mark.parametrize("agent_mode", ["a2c", "ppo"])
def test_two_heads_learn_opposite_rewards(tmp_path, agent_mode):
    result = train(
        tmp_path, game=TOYS, map_name="opposites", agent_mode=agent_mode, num_updates=40, model_name="run"
    )
    assert result["metrics"]["left"] > 0.95
    assert result["metrics"]["right"] < 0.05
    tags = set(charts(tmp_path, "run").Tags()["scalars"])
    assert {"loss/policy/up", "loss/value/down", "entropy/left", "reward/minus_ones"} <= tags


def test_reward_weights_and_entropy_weights_reach_their_own_head(tmp_path):
    flags = {"reward_weights": "ones=-1", "head_entropy_coef": "right=50", "num_updates": 40}
    metrics = train(tmp_path, game=TOYS, map_name="opposites", **flags)["metrics"]
    assert metrics["left"] < 0.05
    assert 0.3 < metrics["right"] < 0.7


@pytest.mark.slow
def test_masked_spatial_and_dependent_heads_learn_on_two_replicas(tmp_path):
    result = train(tmp_path, game=TOYS, num_updates=80, num_devices=2, discount=0.5)
    assert result["replicas"] == 2
    played = run("eval", output_dir=tmp_path, deterministic=True)
    assert played["mean_score"] > 4.8
    assert result["metrics"] == played["metrics"] == {"cheated": 0}


@pytest.mark.parametrize(
    ("flags", "low", "high"),
    [
        ({"memory": "gru", "memory_size": 16}, 0.95, 1),
        pytest.param(
            {"memory": "lstm", "memory_size": 16, "agent_mode": "a2c", "num_updates": 150},
            0.95,
            1,
            marks=pytest.mark.slow,
        ),
        ({}, 0.3, 0.7),
    ],
)
def test_only_memory_recalls_the_cue(tmp_path, flags, low, high):
    """Rollouts of 6 steps cut across episodes of 4."""
    result = train(tmp_path, game=TOYS, map_name="recall", num_steps=6, **{"num_updates": 60} | flags)
    assert low <= result["mean_score"] <= high


@pytest.mark.slow
@pytest.mark.parametrize("xla", [False, True])
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_ratio_is_one_before_the_first_step(precision, xla):
    """On two replicas, in shuffled minibatches of whole games. At the schedule's end the rate is 0."""
    settings = PPOSettings(
        n_steps_per_batch=7,
        ppo_epochs=1,
        num_minibatches=2,
        learning_rate=0.03,
        learning_rate_schedule="linear",
    )
    agent, _, _ = make_agent(
        toys.Pointing(), settings, 2, precision, xla, memory="lstm", memory_size=8, previous_action=True
    )
    agent.start(None)
    limit = 1e-9 if precision == "float32" else 1e-5
    for _ in range(3):
        assert agent.iterate(0.0).scalars["policy/approximate_kl"] > limit
        scalars = agent.iterate(1.0).scalars
        assert scalars["policy/approximate_kl"] < limit
        assert scalars["policy/clipped_share"] == 0


@pytest.mark.parametrize("normalize", ["minibatch", pytest.param("rollout", marks=pytest.mark.slow)])
def test_one_replica_and_two_make_the_same_update_with_clipping_active(normalize):
    # A large epsilon makes Adam's step grow with the gradient, so that any wrong scale shows.
    settings = PPOSettings(
        n_steps_per_batch=8,
        ppo_epochs=3,
        num_minibatches=1,
        normalize_advantages=normalize,
        max_gradient_norm=0.05,
        adam_epsilon=1.0,
        learning_rate=1.0,
    )
    one, two = (make_agent(toys.Pointing(), settings, devices) for devices in (1, 2))
    before = one[1].get_weights()
    two[1].set_weights(before)
    one[0].start(None)
    rollout = replicas.join(one[2], one[0].collector.collect(np.random.default_rng(0)), axis=1)
    # The replicas get unequal numbers of valid steps, and rewards of unequal size.
    rollout.steps.outcomes.valid[2:, :3] = False
    rollout.steps.outcomes.terms[:, 4:] += 3

    results = []
    for agent, policy, strategy in (one, two):
        shared = replicas.split(strategy, rollout, axis=1)
        scalars = agent.learner.update(
            shared, agent.learner.advantages(shared), 0.0, np.random.default_rng(0)
        )
        results.append(
            (scalars, {name: array - before[name] for name, array in policy.get_weights().items()})
        )
    assert results[0][0]["optimizer/gradient_norm"] > 10 * 0.05
    assert max(np.abs(change).max() for change in results[0][1].values()) > 1e-3
    tf.nest.map_structure(
        lambda first, second: assert_allclose(first, second, rtol=1e-3, atol=1e-6), *results
    )


def test_replicas_play_their_own_games_with_their_own_randomness():
    agent, _, strategy = make_agent(toys.Pointing(), PPOSettings(n_steps_per_batch=8), devices=2)
    agent.start(None)
    first, second = strategy.experimental_local_results(agent.collector.collect(np.random.default_rng(0)))
    assert np.mean(first.steps.actions["cell"] == second.steps.actions["cell"]) < 0.3
    assert not np.array_equal(
        first.steps.timestep.view.observation["board"], second.steps.timestep.view.observation["board"]
    )


@pytest.mark.slow
def test_games_on_the_host_share_their_update_among_replicas(tmp_path):
    result = train(
        tmp_path, game=TOYS, map_name="opposites", backend="restless", num_devices=2, total_steps=30 * 15 * 8
    )
    assert result["updates"] == 30  # The unreadable game's steps are not counted.
    assert result["metrics"]["left"] > 0.95
