"""Each shortcut taken for speed gives what the plain way gives."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import toys
from numpy.testing import assert_allclose

from playloop.agents.agent import Setup
from playloop.agents.ppo import ppo
from playloop.agents.rollouts import JaxCollector
from playloop.agents.settings import PPOSettings
from playloop.devices import find_devices
from playloop.export.plain import foreign_layers, plain
from playloop.models import sparse
from playloop.models.percept import Percept, blank_percept
from playloop.models.policy import Decision, Policy
from playloop.models.settings import NetworkSettings
from playloop.plugins import Categorical, GameSpec, Layer, UserError, Vector, jax_bridge
from playloop.plugins.contract import Step

TILES = GameSpec({"tiles": Layer((8, 8), 12), "stock": Vector((5,))}, {"act": Categorical(4)})


def random_percept(spec, games):
    percept, random = blank_percept(spec, games), np.random.default_rng(0)
    for array in percept.view.observation.values():
        array[:] = random.uniform(0, 12, array.shape)
    return percept


@pytest.mark.skipif(bool(tf.config.list_physical_devices("GPU")), reason="Zeros are skipped only on CPUs.")
@pytest.mark.parametrize(("shared_sizes", "skipping"), [((), 2), ((16,), 1)])
def test_skipping_zeros_changes_no_weight_output_or_gradient(monkeypatch, shared_sizes, skipping):
    settings = NetworkSettings(network="mlp", shared_sizes=shared_sizes, tower_sizes=(8, 8))
    fast = Policy(TILES, settings)
    monkeypatch.setattr(sparse, "pays", lambda *_: False)
    dense = Policy(TILES, settings)
    dense.set_weights(fast.get_weights())
    assert sum(isinstance(layer, sparse.Dense) for layer in fast.model.layers) == skipping
    percept = random_percept(TILES, 6)

    def results(policy):
        with tf.GradientTape() as tape:
            logits, values, _ = policy.outputs(percept, policy.first_memory(6))
            total = tf.reduce_sum(tf.sin(logits["act"])) + tf.reduce_sum(values)
        return [logits["act"], values, *tape.gradient(total, list(policy.variables.values()))]

    for ours, theirs in zip(results(fast), results(dense), strict=True):
        assert_allclose(ours, theirs, atol=1e-4)
    exported = plain(fast.model)
    inputs = {f"observation_{index}": array for index, array in enumerate(percept.view.observation.values())}
    assert not foreign_layers(exported)
    assert_allclose(exported(inputs)["values"], results(fast)[1], atol=1e-4)


def test_zeros_are_not_skipped_where_they_may_be_few():
    assert not sparse.pays(GameSpec({"tiles": Layer((32, 32), 2)}, TILES.heads), 2048)
    assert not sparse.pays(GameSpec({"tiles": Layer((8, 8), 12, embedding=12)}, TILES.heads), 768)
    assert not sparse.pays(GameSpec({"readings": Vector((2048,))}, TILES.heads), 2048)


@pytest.mark.parametrize("cut", [0, 3, 70])
def test_every_truncated_game_is_valued_however_many_chunks_they_fill(cut):
    games, policy = 100, Policy(TILES, NetworkSettings(memory="rnn", memory_size=4))
    collector = JaxCollector(Setup(toys.Endless(), policy, find_devices(1).strategy, games, 0), 1)
    random, percept = np.random.default_rng(0), random_percept(TILES, games)
    truncated, memory = random.permutation(games) < cut, random.random((games, 4), np.float32)
    step = Step(**dict.fromkeys(Step._fields))._replace(last_view=percept.view, truncated=truncated)
    decision = Decision(percept.previous_actions, None, tf.fill((games, 1), 99.0), memory)
    found = collector._cut_values(decision, step).numpy()
    wanted = policy.predict(Percept(percept.view, decision.actions, np.zeros(games, bool)), memory).values
    assert_allclose(found[truncated], wanted.numpy()[truncated], atol=1e-5)
    assert (found == 99).all() == (cut == 0)


def test_the_fused_loss_and_optimiser_match_the_plain_graph():
    def after_one_round(fuses):
        keras.utils.set_random_seed(0)
        game, strategy = toys.Pointing(), find_devices(1).strategy
        with strategy.scope():
            policy = Policy(game.spec, NetworkSettings(network="mlp"))
        before = policy.get_weights()
        setup = Setup(game, policy, strategy, n_envs=8, seed=0, fuses=fuses)
        agent = ppo(setup, PPOSettings(n_steps_per_batch=8, optimizer="Momentum", learning_rate=0.1))
        agent.start(None)
        rollout = shared.setdefault("rollout", agent.collector.collect(np.random.default_rng(0)))
        scalars = agent.learner.update(
            rollout, agent.learner.advantages(rollout), 0, np.random.default_rng(0)
        )
        return scalars, {name: array - before[name] for name, array in policy.get_weights().items()}

    shared = {}
    (fused_scalars, fused), (plain_scalars, changes) = after_one_round(True), after_one_round(False)
    assert fused_scalars == pytest.approx(plain_scalars, abs=1e-4)
    assert max(np.abs(change).max() for change in changes.values()) > 1e-2
    for name, change in changes.items():
        assert_allclose(fused[name], change, atol=1e-5)


@pytest.mark.parametrize("convert", [lambda *_, **__: 1 / 0, lambda *_, **__: lambda x: x + 1])
def test_a_jax_that_tensorflow_cannot_run_is_refused_before_any_game(monkeypatch, convert):
    monkeypatch.setattr(jax_bridge.jax2tf, "convert", convert)
    jax_bridge.probe.cache_clear()
    with pytest.raises(UserError, match=r"JAX [\d.]+ do not run in TensorFlow [\d.]+.*pip install"):
        jax_bridge.JaxBridge(toys.Endless())
