"""Advantage estimates. Axes: T steps, B games, C reward channels."""

import numpy as np
import tensorflow as tf

from playloop.models.inputs import Tensor

_ROUNDING = 1e-6  # Of a float32, as a share of its size.


def generalized_advantages(
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    valid: Tensor,
    discount: float,
    gae_lambda: float,
) -> Tensor:
    """GAE (Schulman et al. 2016) for `[T, B, C]` rewards and values and `[T, B]` flags.

    `next_values[t]` is the value of what step t led to, before any restart. An ending pays nothing
    more, a truncation bootstraps, and the trace stops at both. An invalid step has no advantage and
    passes none back.
    """
    tf.debugging.assert_shapes([(rewards, "TBC"), (values, "TBC"), (next_values, "TBC"), (terminated, "TB")])
    errors = rewards + discount * tf.where(terminated[..., None], 0.0, next_values) - values
    errors = tf.where(valid[..., None], errors, 0.0)
    carries = discount * gae_lambda * tf.cast(valid & ~terminated & ~truncated, tf.float32)[..., None]
    return tf.scan(
        lambda later, step: step[0] + step[1] * later,
        (errors, carries),
        tf.zeros_like(errors[0]),
        reverse=True,
    )


def explained_variance(values: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """`[C]`: the share of the `[N, C]` targets' variance that the values account for. NaN if there is none."""
    variance = targets.var(0, np.float64)
    # A target is a value plus an advantage, so equal targets still differ by the rounding of that sum.
    rounding = _ROUNDING * np.abs([values, targets]).max((0, 1))
    return 1 - (targets - values).var(0, np.float64) / np.where(variance > rounding**2, variance, np.nan)
