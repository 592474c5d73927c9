"""Continuous heads and KL divergences, against SciPy."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from scipy import stats

from playloop.agents.actor import random_actions
from playloop.models.distributions import Gaussian, Softmax
from playloop.models.heads import WithDeviation
from playloop.plugins import Continuous, GameSpec, UserError, Vector

STEERING = Continuous((-10, -np.inf), (30, np.inf))  # Centres 10 and 0, which reach 20 and 1.


def gaussian(means, deviations, rows=1, head=STEERING):
    return Gaussian(head, tf.tile(np.float32([[*means, *np.log(deviations)]]), [rows, 1]))


def test_an_action_has_the_normal_density_within_its_bounds_and_the_whole_tail_on_one():
    found = gaussian((0.5, 2), (0.4, 1.5), rows=3).log_prob(np.float32([[12, 1], [30, 1], [-10, 1]]))
    first, second = stats.norm(0.5, 0.4), stats.norm(2, 1.5)
    wanted = np.array([first.logpdf(0.1), first.logsf(1), first.logcdf(-1)]) + second.logpdf(1)
    assert_allclose(found, wanted, rtol=1e-5)


def test_samples_are_in_the_games_units_and_within_its_bounds():
    distribution = gaussian((0.5, 2), (0.4, 1.5), rows=20_000)
    samples = distribution.sample([1, 2]).numpy()
    assert samples[:, 0].max() == 30
    assert_allclose((samples[:, 0] == 30).mean(), stats.norm(0.5, 0.4).sf(1), rtol=0.1)
    assert_allclose([np.median(samples[:, 0]), samples[:, 1].std()], [20, 1.5], rtol=0.03)
    assert_allclose(gaussian((3, 2), (1, 1)).mode(), [[30, 2]])


def test_gradients_stay_finite_far_outside_the_bounds():
    parameters = tf.constant([[-50.0, 0, -5, 0], [50, 0, -5, 0]])
    with tf.GradientTape() as tape:
        tape.watch(parameters)
        log_probs = Gaussian(STEERING, parameters).log_prob(np.float32([[30, 0], [30, 0]]))
    assert np.isfinite(log_probs).all()
    assert np.isfinite(tape.gradient(log_probs, parameters)).all()


@pytest.mark.parametrize("direction", [1, -1])
def test_a_deviation_comes_back_from_its_limit(direction):
    layer, optimizer = WithDeviation(2), keras.optimizers.SGD(5.0)
    for sign in (direction, direction, -direction):
        with tf.GradientTape() as tape:
            loss = -sign * Gaussian(STEERING, layer(tf.zeros((1, 2)))).entropy()
        optimizer.apply(tape.gradient(loss, layer.weights), layer.weights)
    assert_allclose(layer.log_deviation.numpy(), {1: 1 - 5, -1: -7 + 5}[direction])


@pytest.mark.parametrize("options", [3, 100])
def test_choices_are_sampled_over_steps_and_games_as_a_loss_holds_them(options):
    mask = np.broadcast_to(np.arange(options) < 2, (2, 500, options))
    samples = Softmax(tf.zeros(mask.shape), mask).sample([1, 2]).numpy()
    assert samples.shape == (2, 500)
    assert_allclose(samples.mean(axis=1), 0.5, atol=0.1)


def test_entropy_and_kl():
    one, other = gaussian((0.5, 2), (0.4, 1.5)), gaussian((0, 2), (0.8, 1.5))
    assert_allclose(one.entropy(), [stats.norm(0, (0.4, 1.5)).entropy().sum()], rtol=1e-6)
    assert_allclose(one.kl(other), [np.log(2) + (0.4**2 + 0.5**2) / (2 * 0.8**2) - 0.5], rtol=1e-5)
    mask = np.array([True, True, False])
    found = Softmax(np.log(np.float32([1, 3, 9])), mask).kl(Softmax(np.float32([0, 0, 5]), mask))
    assert_allclose(found, stats.entropy([1, 3], [1, 1]), rtol=1e-5)


@pytest.mark.parametrize(
    ("low", "high"), [(0.1, 0.3), (5, np.inf), (-np.inf, -5), (2, 2), (-3.4e38, 3.4e38), (-1e300, 1e300)]
)
def test_every_kind_of_range_is_explored_from_within(low, high):
    head = Continuous((low,), (high,))
    spec = GameSpec({"x": Vector((1,))}, {"act": head})
    distribution = gaussian((0,), (2,), 500, head)
    sampled = distribution.sample([1, 2]).numpy()
    assert np.isfinite(distribution.log_prob(sampled)).all()
    for actions in (sampled, random_actions(spec, 500, {}, np.random.default_rng(0))["act"]):
        assert low <= float(actions.min()) <= float(actions.max()) <= high
        assert np.abs(actions).max() < 20
        assert (actions.std() > 0) == (low < high)


@pytest.mark.parametrize(("low", "high"), [((), ()), ((0,), (1, 2)), ((1,), (0,)), ((np.nan,), (1,))])
def test_impossible_bounds_are_refused(low, high):
    with pytest.raises(UserError, match="bound"):
        Continuous(low, high)
