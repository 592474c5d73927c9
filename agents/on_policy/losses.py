"""The losses of A2C and PPO, as pure functions that give a number for each step and channel."""

import tensorflow as tf

from playloop.models.inputs import Tensor


def policy_gradient_loss(log_probs: Tensor, advantages: Tensor) -> Tensor:
    """-log pi(a) A (Mnih et al. 2016)."""
    return -log_probs * advantages


def clipped_surrogate_loss(log_ratios: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """-min(r A, clip(r, 1 - e, 1 + e) A) (Schulman et al. 2017, equation 7)."""
    ratios = tf.exp(log_ratios)
    return -tf.minimum(ratios * advantages, tf.clip_by_value(ratios, 1 - clip, 1 + clip) * advantages)


def is_clipped(log_ratios: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """1 where the clipped term is the smaller, so that the step gives no gradient."""
    return tf.cast(tf.sign(advantages) * tf.math.expm1(log_ratios) > clip, tf.float32)


def approximate_kl(log_ratios: Tensor) -> Tensor:
    """r - 1 - log r: an unbiased estimate of KL(behaviour, current) that is never negative."""
    return tf.math.expm1(log_ratios) - log_ratios


def value_loss(values: Tensor, targets: Tensor) -> Tensor:
    return tf.square(values - targets)


def clipped_value_loss(values: Tensor, behaviour_values: Tensor, targets: Tensor, clip: float) -> Tensor:
    """The larger of the value's squared error and that of the value held near the one that acted."""
    held = behaviour_values + tf.clip_by_value(values - behaviour_values, -clip, clip)
    return tf.maximum(value_loss(values, targets), value_loss(held, targets))
