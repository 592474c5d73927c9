"""Keep up to date what a network learns without gradients, equally on every replica.

Axes: T steps, B games.
"""

import keras
import numpy as np
import tensorflow as tf

from playloop.agents import replicas
from playloop.models.inputs import Tensor
from playloop.models.normalizers import Moments
from playloop.models.policy import Policy
from playloop.models.widening import as_floats
from playloop.plugins.contract import Arrays
from playloop.plugins.specs import Vector

_PICTURE_STEPS = 8  # Neighbouring frames are much alike, so this many of each game's are enough.


def observation_moments(policy: Policy, observation: Arrays, valid: Tensor) -> dict[str, Moments]:
    """Inside `strategy.run`: the moments, over all replicas, of each `[T, B]` observation that is standardised."""
    found = {}
    for name, layer in policy.standardizers.items():
        is_vector = isinstance(layer.kind, Vector)
        stride = 1 if is_vector else max(1, valid.shape[0] // _PICTURE_STEPS)
        # A vector may vary only in its last digits, which a float32 sum would lose.
        dtype = tf.float64 if is_vector else tf.float32
        floats = tf.cast(as_floats(layer.kind, _every(stride, observation[name])), dtype)
        counts = tf.cast(valid[::stride], dtype)
        weights = tf.reshape(replicas.mean_weights(counts), [*counts.shape, *[1] * len(layer.kind.shape)])
        found[name] = Moments(
            replicas.global_sum(tf.reduce_sum(counts)), *replicas.global_moments(floats, weights)
        )
    return found


def _every(stride: int, steps: Tensor) -> Tensor:
    """`steps[::stride]`, which TensorFlow would copy one number at a time."""
    if stride == 1:
        return steps
    return tf.concat([steps[time : time + 1] for time in range(0, steps.shape[0], stride)], axis=0)


def observe(policy: Policy, moments: dict[str, Moments]) -> None:
    """Add what `observation_moments` found to the policy's statistics."""
    for name, found in moments.items():
        if found.count:  # No valid step at all would otherwise read as a deviation of 0.
            policy.standardizers[name].observe(Moments(*(np.asarray(part, np.float64) for part in found)))


def average_statistics(policy: Policy) -> None:
    """Inside `strategy.run`: even out what each replica gathered alone, as BatchNormalization does."""
    context = tf.distribute.get_replica_context()
    if policy.has_training_mode and context.num_replicas_in_sync > 1:
        for variable in policy.model.non_trainable_weights:
            if keras.backend.is_float_dtype(variable.dtype):
                variable.assign(context.all_reduce("MEAN", tf.identity(variable)))


def seed_noise(policy: Policy, random: np.random.Generator) -> None:
    """Seed layers such as Dropout. Their seeds are not weights, so no checkpoint could restore them."""
    if policy.has_training_mode:
        weights = set(map(id, policy.model.weights))
        for variable in policy.model.variables:
            if id(variable) not in weights:
                variable.assign(random.integers(2**30, size=variable.shape))
