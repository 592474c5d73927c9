"""Losses, advantages and distributions against values worked by hand."""

import math

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from playloop.agents import replicas
from playloop.agents.on_policy import losses
from playloop.agents.on_policy.advantages import generalized_advantages
from playloop.agents.optimizer import scheduled
from playloop.models.distributions import Heads, Softmax
from playloop.plugins import Categorical, GameSpec, RewardTerm, UsedBy, Vector


def floats(*values):
    return tf.constant(values, tf.float32)


def three_steps(terminated=(0, 0, 0), truncated=(0, 0, 0), valid=(1, 1, 1), gae_lambda=0.5, compile_it=False):
    """Rewards 1, 2, 3, values 4, 2, 6, next values 2, 6, 8 and discount 0.5: errors of -2, 3 and 1."""
    numbers = [floats(*row)[:, None, None] for row in ((1, 2, 3), (4, 2, 6), (2, 6, 8))]
    flags = [tf.constant(row)[:, None] > 0 for row in (terminated, truncated, valid)]
    function = tf.function(generalized_advantages, autograph=False) if compile_it else generalized_advantages
    return function(*numbers, *flags, 0.5, gae_lambda)[:, 0, 0]


@pytest.mark.parametrize("compile_it", [False, True])
def test_advantages_sum_discounted_errors(compile_it):
    assert_allclose(three_steps(compile_it=compile_it), [-2 + 3.25 / 4, 3 + 1 / 4, 1])


def test_lambda_one_gives_n_step_returns():
    assert_allclose(
        three_steps(gae_lambda=1.0) + floats(4, 2, 6),
        [1 + 2 / 2 + 3 / 4 + 8 / 8, 2 + 3 / 2 + 8 / 4, 3 + 8 / 2],
    )


def test_an_ending_neither_bootstraps_nor_carries():
    assert_allclose(three_steps(terminated=(0, 1, 0)), [-2 + 0 / 4, 2 - 2, 1])


def test_a_truncation_bootstraps_but_does_not_carry():
    assert_allclose(three_steps(truncated=(0, 1, 0)), [-2 + 3 / 4, 3, 1])


def test_an_invalid_step_has_no_advantage_and_passes_none_back():
    assert_allclose(three_steps(valid=(1, 0, 1)), [-2, 0, 1])


def test_advantages_match_a_plain_loop():
    random = np.random.default_rng(0)
    rewards, values, next_values = random.normal(size=(3, 20, 5, 2)).astype(np.float32)
    terminated, truncated, invalid = random.random((3, 20, 5)) < 0.15
    expected = np.zeros_like(rewards)
    for start, game in np.ndindex(20, 5):
        for time in range(start, 20):
            if invalid[time, game]:
                break
            future = 0 if terminated[time, game] else 0.9 * next_values[time, game]
            expected[start, game] += 0.72 ** (time - start) * (
                rewards[time, game] + future - values[time, game]
            )
            if terminated[time, game] or truncated[time, game]:
                break
    found = generalized_advantages(rewards, values, next_values, terminated, truncated, ~invalid, 0.9, 0.8)
    assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(("valid", "wanted"), [((1, 1, 0), [-1, 1]), ((1, 0, 0), [0]), ((0, 0, 0), [])])
def test_advantages_are_standardised_over_the_valid_steps_however_few(valid, wanted):
    weights = replicas.mean_weights(floats(*valid)[:, None, None])
    found = replicas.standardize(floats(3, 7, 100)[:, None, None], weights)[:, 0, 0]
    assert_allclose(found[: len(wanted)], wanted)
    assert np.isfinite(found).all()


def test_policy_losses():
    log_ratios, advantages = tf.math.log(floats(1.5, 1.5, 0.5, 0.5, 1.1)), floats(2, -2, 2, -2, 2)
    surrogate = losses.clipped_surrogate_loss(log_ratios, advantages, 0.2)
    assert_allclose(surrogate, [-1.2 * 2, 1.5 * 2, -0.5 * 2, 0.8 * 2, -1.1 * 2], rtol=1e-6)
    assert_allclose(losses.is_clipped(log_ratios, advantages, 0.2), [1, 0, 0, 1, 0])
    assert_allclose(losses.approximate_kl(tf.math.log(floats(1, 2))), [0, 1 - math.log(2)], rtol=1e-6)
    assert_allclose(losses.policy_gradient_loss(floats(-0.5, -2), floats(4, -1)), [2, -2])


def test_value_losses():
    assert_allclose(losses.value_loss(floats(1, 5), floats(3, 4)), [4, 1])
    # Held at 1.5, the first is further from its target than it is at 3. The second is not.
    assert_allclose(losses.clipped_value_loss(floats(3, 3), floats(1, 1), floats(4, 0), 0.5), [2.5**2, 3**2])


def test_masked_distributions():
    logits = tf.math.log(floats([1, 3, 100], [1, 3, 100]))
    softmax = Softmax(logits, tf.constant([[True, True, False], [False, False, False]]))
    logits = softmax.logits
    assert_allclose(tf.nn.softmax(logits), [[0.25, 0.75, 0], [1 / 3] * 3], rtol=1e-6)
    assert_allclose(softmax.entropy(), [0.25 * math.log(4) + 0.75 * math.log(4 / 3), math.log(3)], rtol=1e-6)
    choices = Softmax(tf.tile(logits[:1], [4000, 1])).sample([1, 2])
    assert_allclose(np.bincount(choices, minlength=3) / 4000, [0.25, 0.75, 0], rtol=0.1)


@pytest.mark.parametrize("xla", [False, True])
def test_sampling_among_many_options_follows_the_probabilities(xla):
    """Pairs that share a block or a place within one, and the last option of a short block."""
    wanted = np.zeros(573, np.float32)
    wanted[[0, 7, 320, 327, 572]] = 0.1, 0.3, 0.35, 0.05, 0.2
    logits = Softmax(np.log(wanted + 1e-30) + 100, wanted > 0).logits
    choices = tf.function(Softmax(tf.tile([logits], [8000, 1])).sample, jit_compile=xla)(tf.constant([1, 2]))
    assert_allclose(np.bincount(choices, minlength=573) / 8000, wanted, rtol=0.15)


def test_only_the_arguments_in_use_count_and_each_channel_has_its_own():
    spec = GameSpec(
        {"x": Vector((1,))},
        {
            "verb": Categorical(2),
            "argument": Categorical(2, used_by=UsedBy("verb", (1,))),
            "detail": Categorical(2, used_by=UsedBy("argument", (0,))),
            "other": Categorical(2, channel="second"),
        },
        {"score": RewardTerm(channels=("reward", "second"))},
    )
    chances = {"verb": (0.25, 0.75), "argument": (0.1, 0.9), "detail": (0.5, 0.5), "other": (0.4, 0.6)}
    log_probs = {name: tf.math.log(floats(*[pair] * 3)) for name, pair in chances.items()}
    choices = {"verb": (0, 1, 1), "argument": (0, 1, 0), "detail": (0, 0, 0), "other": (0, 1, 1)}
    joint = Heads(spec, log_probs, {}).log_prob({name: tf.constant(row) for name, row in choices.items()})
    assert_allclose(tf.exp(joint), [[0.25, 0.4], [0.75 * 0.9, 0.6], [0.75 * 0.1 * 0.5, 0.6]], rtol=1e-5)


def test_schedules():
    assert [scheduled("linear", progress, 0.5) for progress in (0, 0.5, 1, 2)] == [1, 0.75, 0.5, 0.5]
    assert [scheduled("step", progress, 0.5) for progress in (0, 0.99, 1)] == [1, 1, 0.5]
    assert scheduled("constant", 0.7) == 1
