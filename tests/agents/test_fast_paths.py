"""Each shortcut taken for speed gives what the plain way gives."""

from unittest.mock import Mock

import numpy as np
import pytest
import tensorflow as tf
import toys
from numpy.testing import assert_allclose

from playloop.agents.contract import Setup
from playloop.agents.graphs import compiled
from playloop.agents.on_policy.rollouts import JaxCollector
from playloop.compute.devices import find_devices
from playloop.export.plain import foreign_layers, plain
from playloop.models.distributions import Heads
from playloop.models.kernels import sparse
from playloop.models.policy import Decision, Policy
from playloop.models.settings import NetworkSettings
from playloop.models.timestep import Timestep, blank_timestep
from playloop.plugins import Categorical, GameSpec, Layer, UserError, Vector
from playloop.plugins.contract import Step
from playloop.plugins.jax import bridge as jax_bridge

TILES = GameSpec({"tiles": Layer((8, 8), 12), "stock": Vector((5,))}, {"act": Categorical(4)})


def random_timestep(spec, games):
    timestep, random = blank_timestep(spec, games), np.random.default_rng(0)
    for array in timestep.view.observation.values():
        array[:] = random.uniform(0, 12, array.shape)
    return timestep


@pytest.mark.skipif(bool(tf.config.list_physical_devices("GPU")), reason="Zeros are skipped only on CPUs.")
@pytest.mark.parametrize(("shared_sizes", "skipping", "xla"), [((), 2, False), ((16,), 1, True)])
def test_skipping_zeros_changes_no_weight_output_or_gradient(monkeypatch, shared_sizes, skipping, xla):
    settings = NetworkSettings(network="mlp", shared_sizes=shared_sizes, tower_sizes=(8, 8))
    fast = Policy(TILES, settings)
    monkeypatch.setattr(sparse, "pays", lambda *_: False)
    dense = Policy(TILES, settings)
    dense.set_weights(fast.get_weights())
    assert sum(isinstance(layer, sparse.Dense) for layer in fast.model.layers) == skipping
    timestep = random_timestep(TILES, 6)

    def results(policy):
        with tf.GradientTape() as tape:
            logits, values, *_ = policy.outputs(timestep, policy.first_memory(6))
            total = tf.reduce_sum(tf.sin(logits["act"])) + tf.reduce_sum(values)
        return [logits["act"], values, *tape.gradient(total, list(policy.variables.values()))]

    for ours, theirs in zip(compiled(lambda: results(fast), xla)(), results(dense), strict=True):
        assert_allclose(ours, theirs, atol=1e-4)
    exported = plain(fast.model)
    inputs = {f"observation_{index}": array for index, array in enumerate(timestep.view.observation.values())}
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
    random, timestep = np.random.default_rng(0), random_timestep(TILES, games)
    truncated, memory = random.permutation(games) < cut, random.random((games, 4), np.float32)
    step = Step(**dict.fromkeys(Step._fields))._replace(last_view=timestep.view, truncated=truncated)
    decision = Decision(timestep.previous_actions, None, tf.fill((games, 1), 99.0), memory)
    found = compiled(collector._cut_values)(decision, step).numpy()
    wanted = policy.predict(Timestep(timestep.view, decision.actions, np.zeros(games, bool)), memory).values
    assert_allclose(found[truncated], wanted.numpy()[truncated], atol=1e-5)
    assert (found == 99).all() == (cut == 0)


@pytest.mark.parametrize("xla", [False, True])
@pytest.mark.parametrize("options", [5, 1024])
def test_the_chosen_action_has_the_value_and_gradient_of_a_log_softmax(options, xla):
    spec, random = GameSpec(TILES.observations, {"act": Categorical(options)}), np.random.default_rng(0)
    logits, upstream = (
        random.normal(size=(2, 3, options)).astype(np.float32),
        random.random((2, 3, 1), np.float32),
    )
    actions = random.integers(options, size=(2, 3), dtype=np.int32)

    def results(logits, actions):
        with tf.GradientTape() as tape:
            tape.watch(logits)
            chosen = Heads(spec, {"act": logits}, {}).log_prob({"act": actions})
        return chosen, tape.gradient(chosen, logits, tf.constant(upstream))

    chosen, gradient = compiled(results, xla)(logits, actions)
    probabilities = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
    assert_allclose(chosen, np.log(np.take_along_axis(probabilities, actions[..., None], -1)), rtol=1e-5)
    assert_allclose(gradient, upstream * (np.eye(options)[actions] - probabilities), atol=1e-6)


@pytest.mark.parametrize("convert", [lambda *_, **__: 1 / 0, lambda *_, **__: lambda x: x + 1])
def test_a_jax_that_tensorflow_cannot_run_is_refused_before_any_game(monkeypatch, convert):
    monkeypatch.setattr(jax_bridge.jax2tf, "convert", convert)
    jax_bridge.probe.cache_clear()
    with pytest.raises(UserError, match=r"JAX [\d.]+ do not run in TensorFlow [\d.]+.*pip install"):
        jax_bridge.JaxBridge(toys.Endless())


def test_a_lack_of_memory_is_not_blamed_on_the_versions(monkeypatch):
    monkeypatch.setattr(jax_bridge.jax2tf, "convert", Mock(side_effect=MemoryError))
    jax_bridge.probe.cache_clear()
    with pytest.raises(MemoryError):
        jax_bridge.probe()
