"""Running statistics make a game's units irrelevant, and Keras's layers do what they do in Keras."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import keras
import numpy as np
import pytest
import toys
from numpy.testing import assert_allclose

from playloop.agents import Loss, OnPolicyAgent, PPOSettings, Setup, statistics
from playloop.agents.on_policy.advantages import explained_variance
from playloop.agents.on_policy.ppo import ppo
from playloop.compute.devices import find_devices
from playloop.compute.precision import choose_compute
from playloop.models import Features
from playloop.models.normalizers import Moments, PopArt, Standardize
from playloop.models.policy import Policy
from playloop.models.settings import NetworkSettings
from playloop.models.timestep import blank_timestep
from playloop.plugins import Continuous, GameSpec, Image, JaxGame, Outcome, UserError, Vector, registry

NORMALISED = {"normalize_observations": True, "normalize_returns": True}
SETTINGS = PPOSettings(n_steps_per_batch=16, learning_rate=0.01, entropy_coef=0, discount=0.5)


class Aiming(JaxGame):
    """Name the number shown. Observations, actions and rewards are all in units of `scale`."""

    def __init__(self, scale):
        self.scale = scale
        self.spec = GameSpec({"target": Vector((2,))}, {"aim": Continuous((2 * scale,), (4 * scale,))})

    def reset(self, key):
        return jax.random.uniform(key, minval=2.2, maxval=3.8)

    def step(self, key, target, actions):
        return target, Outcome(-abs(actions["aim"][0] - self.scale * target), True)

    def observe(self, target):
        return {"target": self.scale * jnp.array([100 + target, 0.1])}


def started(game, settings=SETTINGS, devices=1, factory=ppo, **network):
    keras.utils.set_random_seed(0)
    strategy = find_devices(devices).strategy
    with strategy.scope():
        policy = Policy(game.spec, NetworkSettings(**network))
    agent = factory(Setup(game, policy, strategy, n_envs=16, seed=0), settings)
    agent.start(None)
    return agent, policy


@pytest.mark.slow
def test_a_continuous_head_learns_alike_in_any_units_and_on_any_replicas():
    curves = {}
    for scale, devices in ((2.0**-20, 1), (2.0**20, 1), (1.0, 2)):
        agent, policy = started(Aiming(scale), devices=devices, **NORMALISED)
        curves[scale] = [agent.iterate(0).outcomes.score.mean() / scale for _ in range(25)]
        assert curves[scale][0] < -0.4 < -0.15 < curves[scale][-1]
        moments = policy.standardizers["target"].moments
        assert moments.count == 25 * 16 * 16
        assert_allclose(moments.mean / scale, [103, 0.1], atol=0.03)
        assert_allclose(moments.variance / scale**2, [1.6**2 / 12, 0], atol=0.01)
    assert_allclose(curves[2.0**-20][:5], curves[2.0**20][:5], rtol=1e-2)


def test_the_noise_of_continuous_actions_keeps_above_a_floor_that_falls():
    agent, policy = started(Aiming(1.0), replace(SETTINGS, least_deviation=0.9), **NORMALISED)
    (log_deviation,) = policy.log_deviations
    for progress, wanted in ((0.5, 0.1), (0.25, 0.45), (0.0, 0.9)):
        log_deviation.assign(np.full(log_deviation.shape, np.log(0.1)))
        agent.iterate(progress)
        assert_allclose(np.exp(log_deviation.numpy()), wanted, rtol=0.2)


class Unreadable(Aiming):
    """Half of its steps are invalid, and their rewards are NaN."""

    def step(self, key, target, actions):
        return target, Outcome(jnp.where(target > 3, 1.0, jnp.nan), True, valid=target > 3)


def test_a_loss_that_reads_rewards_is_spared_those_of_invalid_steps():
    def predicting(setup, settings):
        return OnPolicyAgent(
            setup,
            settings,
            lambda batch, found: Loss({"reward": batch.mean((found.values - batch.rewards) ** 2)}),
        )

    agent, _ = started(Unreadable(1.0), factory=predicting)
    assert np.isfinite(agent.iterate(0).scalars["loss/reward"])


def test_no_valid_step_leaves_a_normaliser_without_statistics():
    policy = Policy(Aiming(1.0).spec, NetworkSettings(**NORMALISED))
    statistics.observe(policy, {"target": Moments(np.array(0), np.zeros(2), np.zeros(2))})
    assert not policy.standardizers["target"](np.ones((1, 2), np.float32)).numpy().any()


def test_previous_action_is_refused_where_all_actions_are_continuous():
    with pytest.raises(UserError, match="--previous_action would be ignored"):
        Policy(Aiming(1.0).spec, NetworkSettings(previous_action=True))


def test_moments_merge_to_those_of_all_samples():
    samples = np.random.default_rng(0).normal(5, 3, (50, 2)) * np.arange(50)[:, None]
    for found, wanted in zip(
        Moments.of(samples[:7]).merged(Moments.of(samples[7:])), Moments.of(samples), strict=True
    ):
        assert_allclose(found, wanted)


def test_new_statistics_of_returns_change_no_value():
    random, head = np.random.default_rng(0), PopArt(3, 2)
    features = random.normal(size=(5, 3)).astype(np.float32)
    head.observe(Moments.of(random.normal(10, 2, (100, 2))))
    head.kernel.assign(random.normal(size=(3, 2)))
    before = head(features).numpy()
    head.observe(Moments.of(random.normal(-300, 50, (100, 2))))
    assert (head.scale.numpy() > 100).all()
    assert_allclose(head(features), before, atol=1e-3)


def test_a_picture_loses_its_still_background_whatever_its_colours():
    sprites = np.eye(16, dtype=np.uint8).reshape(16, 4, 4, 1)
    views = []
    for background, contrast in ((0, 200), (np.arange(16, dtype=np.uint8).reshape(4, 4, 1) * 9, 10)):
        layer, pictures = Standardize(Image((4, 4, 1))), background + contrast * sprites
        layer.observe(Moments.of(pictures / 255))
        views.append(layer(pictures).numpy())
    assert views[0].max() > 1
    assert_allclose(*views, atol=1e-4)


def test_constant_targets_have_no_explained_variance():
    targets = np.array([[1.0, 0.0], [1.0, 4.0]])
    assert_allclose(explained_variance(np.array([[0, 1], [0, 3]]), targets), [np.nan, 0.75])
    values = np.random.default_rng(0).normal(size=(100, 1)).astype(np.float32)
    rounded = values + (np.float32(0.3) - values)  # As the agent adds up its targets.
    assert rounded.var() > 0
    assert np.isnan(explained_variance(values, rounded))


def test_target_kl_ends_an_update_early():
    agent, _ = started(Aiming(1.0), replace(SETTINGS, ppo_epochs=50, target_kl=0.01), **NORMALISED)
    assert 1 < agent.iterate(0).scalars["optimizer/steps_per_update"] < 100


class Shy(keras.layers.Layer):
    def call(self, features):
        self.add_loss(keras.ops.mean(keras.ops.square(features)))
        return features


class NoisyDense(keras.layers.Dense):
    def call(self, features, training=False):
        return super().call(features) + (0.1 if training else 0.0)


@pytest.mark.parametrize(("layer", "differs"), [(keras.layers.Dense, False), (NoisyDense, True)])
def test_a_subclass_of_a_plain_layer_may_have_a_training_mode(monkeypatch, layer, differs):
    monkeypatch.setattr(
        registry, "load_function", lambda *_: lambda inputs, _: Features(*[layer(4)(inputs.vectors[0])] * 2)
    )
    assert Policy(Aiming(1.0).spec, NetworkSettings()).has_training_mode == differs


def test_nested_layers_count_as_a_networks_own(monkeypatch):
    """XLA would make their convolutions far slower on a CPU, and their penalties belong in the loss."""

    def network(inputs, settings):
        convolution = keras.layers.DepthwiseConv2D(
            1, depthwise_regularizer="l2", depthwise_initializer="ones"
        )
        features = keras.Sequential([convolution, keras.layers.Flatten(), Shy()])(inputs.grids["screen"])
        return Features(features, features)

    monkeypatch.setattr(registry, "load_function", lambda *_: network)
    spec = replace(Aiming(1.0).spec, observations={"picture": Image((2, 2, 1))})
    policy = Policy(spec, NetworkSettings())
    assert not choose_compute(policy, find_devices(1), 8, "float32", "auto").xla
    timestep = blank_timestep(spec, 2)
    timestep.view.observation["picture"][:] = 255
    policy.outputs(timestep, policy.first_memory(2), learning=True)
    assert_allclose(policy.penalty(), 0.01 + 1, rtol=1e-5)


EXTRAS = {
    "dropout": lambda: keras.layers.Dropout(0.5),
    "batch_norm": lambda: keras.layers.BatchNormalization(
        momentum=0.5, center=False, scale=False, epsilon=1e-9
    ),
    "regulariser": lambda: keras.layers.ActivityRegularization(l2=0.1),
    "add_loss": Shy,
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("extra", "devices"), [("dropout", 1), ("dropout batch_norm", 2), ("add_loss", 1), ("regulariser", 2)]
)
def test_keras_layers_change_what_is_learnt_and_the_first_ratio_is_one(monkeypatch, extra, devices):
    def learn(names):
        def network(inputs, settings):
            features = keras.layers.Dense(8, "tanh")(keras.layers.Flatten()(inputs.grids["board"]))
            for name in names:
                features = EXTRAS[name]()(features)
            return Features(features, features)

        monkeypatch.setattr(registry, "load_function", lambda *_: network)
        settings = replace(SETTINGS, ppo_epochs=1, num_minibatches=1)
        agent, policy = started(toys.Pointing(), settings, devices)
        first = policy.get_weights()["dense.0/0"]
        assert all(agent.iterate(0).scalars["policy/approximate_kl"] < 1e-9 for _ in range(3))
        return policy, first, policy.get_weights()["dense.0/0"]

    (policy, first, last), (_, plain_first, plain_last) = learn(extra.split()), learn([])
    assert_allclose(first, plain_first)
    assert np.abs(last - plain_last).max() > 1e-3
    for statistic in policy.model.non_trainable_weights:
        copies = [copy.numpy() for copy in statistic.value.values]
        assert not np.isin(copies[0], (0, 1)).any()
        assert_allclose(*copies)
