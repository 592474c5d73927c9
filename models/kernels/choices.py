"""Mask, sample and score a choice among many options, faster than the plain operations do.

Axes: B games, A options.
"""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from playloop.models.inputs import Tensor

# Finite, so that an illegal action adds 0 * _ILLEGAL to the entropy rather than NaN.
_ILLEGAL = -1e9
_BLOCK = 32
_FEW_OPTIONS = 2 * _BLOCK


def masked(logits: Tensor, mask: Tensor) -> Tensor:
    """`[..., A]` logits that give illegal options no chance."""
    if keras.backend.is_keras_tensor(logits):  # An export is being built.
        return keras.ops.where(mask, logits, _ILLEGAL)
    # tf.where would broadcast, here and in its gradient, which is several times slower.
    return tf.raw_ops.Select(condition=mask, x=logits, y=tf.fill(tf.shape(logits), _ILLEGAL))


def sample(logits: Tensor, seed: Tensor) -> Tensor:
    """`[B]` choices from `[B, A]`: first a block of options, where there are many, and then one within it.

    Under XLA, TensorFlow's own sampler draws a random number for every option, which costs more than a small network.
    """
    games, options = tf.shape(logits)[0], logits.shape[-1]
    weights = tf.exp(logits - tf.reduce_max(logits, -1, keepdims=True))
    draws = tf.random.stateless_uniform([2, games, 1], seed)
    if options <= _FEW_OPTIONS:
        return _pick(weights, draws[0])
    padded = tf.pad(weights, [(0, 0), (0, -options % _BLOCK)])
    blocks = tf.reshape(padded, [-1, padded.shape[-1] // _BLOCK, _BLOCK])
    block = _pick(tf.reduce_sum(blocks, axis=-1), draws[0])
    within = _pick(tf.gather(blocks, block, batch_dims=1), draws[1])
    return tf.minimum(block * _BLOCK + within, options - 1)  # Only NaN logits lead past the end.


def _pick(weights: Tensor, draw: Tensor) -> Tensor:
    """Invert the cumulative distribution at `[B, 1]` uniform numbers. Rounding never picks a weight of 0."""
    sums = tf.cumsum(weights, axis=-1)
    reached = (sums > draw * sums[:, -1:]) & (weights > 0)
    # Take the first option reached or, if none is, the likeliest. Falling ranks leave argmax no tie to break.
    ranks = np.arange(weights.shape[-1] + 1, 1, -1, dtype=np.float32)
    return tf.argmax(tf.where(reached, ranks, weights), -1, tf.int32)


def log_prob(logits: Tensor, actions: Tensor) -> Tensor:
    """`[...]`: the log-probability of each action. Among few options, a sum is faster than a gather."""
    options = logits.shape[-1]
    if options <= _FEW_OPTIONS:
        taken = actions[..., None] == tf.range(options)
        return tf.reduce_sum(tf.where(taken, tf.nn.log_softmax(logits), 0.0), axis=-1)
    places = tf.stack([tf.range(actions.shape.num_elements()), tf.reshape(actions, [-1])], axis=-1)

    @tf.custom_gradient
    def gathered(logits: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """Its gradient, one-hot less the probabilities, takes one pass over the options instead of five."""
        log_probs = tf.nn.log_softmax(logits)

        def gradient(upstream: Tensor) -> Tensor:
            rest = tf.reshape(-upstream[..., None] * tf.exp(log_probs), [-1, options])
            return tf.reshape(
                tf.tensor_scatter_nd_add(rest, places, tf.reshape(upstream, [-1])), logits.shape
            )

        return tf.reshape(tf.gather_nd(tf.reshape(log_probs, [-1, options]), places), actions.shape), gradient

    return gathered(logits)
