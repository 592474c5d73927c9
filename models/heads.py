"""Action heads: the layers that give their logits, and the maths of their masked distributions.

Axes: any leading axes, then A actions, H heads in the spec's order or C reward channels.
"""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from playloop.models.inputs import Features, Tensor
from playloop.plugins.specs import GameSpec, Spatial

# Finite, so that an illegal action adds 0 * _ILLEGAL to the entropy rather than NaN.
_ILLEGAL = -1e9
_BLOCK = 32
_FEW_OPTIONS = 2 * _BLOCK


def head_logits(spec: GameSpec, features: Features) -> dict[str, Tensor]:
    """`[N, A]` float32 logits for each head, starting near uniform."""
    logits, cell_counts = {}, {grid: cells.shape[-1] for grid, cells in features.cells.items()}
    for name, head in spec.heads.items():
        if isinstance(head, Spatial) and head.grid in features.grids:
            logits[name] = _cell_logits(features.grids[head.grid], head, features.spatial_gain)
        elif isinstance(head, Spatial) and cell_counts.get(head.grid) == head.size:
            logits[name] = _weighed(features.cells[head.grid], features.policy, features.spatial_gain)
        else:
            logits[name] = _linear(features.policy, head.size, gain=0.01)
    return logits


def _cell_logits(grid: Tensor, head: Spatial, gain: float) -> Tensor:
    """A 1x1 convolution. On a coarser grid, each place scores all the cells that it covers."""
    (height, width), (rows, columns, channels) = head.shape, grid.shape[1:]
    down, across = -(-height // rows), -(-width // columns)
    # As one matrix product, since CPU convolutions pad so few filters to 16. No bias: with a single
    # filter, it would add one number to every cell and change no probability.
    linear = keras.layers.Dense(down * across, use_bias=False, kernel_initializer="zeros", dtype="float32")
    blocks = keras.ops.reshape(linear(keras.ops.reshape(grid, (-1, channels))), (-1, columns, down, across))
    cells = keras.ops.reshape(keras.ops.swapaxes(blocks, 1, 2), (-1, rows * down, columns * across))
    if cells.shape[1:] != head.shape:
        cells = cells[:, :height, :width]
    return gain * keras.ops.reshape(cells, (-1, head.size))


def _weighed(cells: Tensor, features: Tensor, gain: float) -> Tensor:
    """A sum of each cell's `[N, facts, A]`, by weights that depend on the `[N, width]` features."""
    weights = gain * _linear(features, cells.shape[1], gain=0.01)
    return keras.ops.matmul(weights[:, None], cells)[:, 0]


def channel_values(spec: GameSpec, features: Features) -> Tensor:
    """`[N, C]` float32."""
    return _linear(features.value, len(spec.channels), gain=features.value_gain)


def _linear(features: Tensor, size: int, gain: float) -> Tensor:
    start = keras.initializers.Orthogonal(gain)
    return keras.layers.Dense(size, kernel_initializer=start, dtype="float32")(features)


def masked(logits: Tensor, mask: Tensor | None) -> Tensor:
    """`[..., A]`. Where no action is legal, all are equally likely and nothing is learnt."""
    if mask is None:
        return logits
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
    # The first reached, or failing any the likeliest. Each has its own rank, since argmax may break ties anyhow.
    ranks = np.arange(weights.shape[-1] + 1, 1, -1, dtype=np.float32)
    return tf.argmax(tf.where(reached, ranks, weights), -1, tf.int32)


def entropy(logits: Tensor) -> Tensor:
    log_probs = tf.nn.log_softmax(logits)
    return -tf.reduce_sum(tf.exp(log_probs) * log_probs, axis=-1)


def heads_in_use(spec: GameSpec, actions: dict[str, Tensor]) -> Tensor:
    """`[..., H]` floats: 1 where a head's choice counts, 0 where no other head's choice uses it."""

    def in_use(name: str) -> Tensor:
        used_by = spec.heads[name].used_by
        if used_by is None:
            return tf.ones_like(actions[name], tf.float32)
        uses = np.isin(np.arange(spec.heads[used_by.head].size), used_by.choices).astype(np.float32)
        return tf.gather(uses, actions[used_by.head]) * in_use(used_by.head)

    return tf.stack([in_use(name) for name in spec.heads], axis=-1)


def action_log_probs(spec: GameSpec, logits: dict[str, Tensor], actions: dict[str, Tensor]) -> Tensor:
    """`[..., C]`: for each channel, the joint log-probability of its heads that are in use."""
    chosen = tf.stack([_chosen(logits[name], actions[name]) for name in spec.heads], axis=-1)
    membership = [[head.channel == channel for channel in spec.channels] for head in spec.heads.values()]
    counted = chosen * heads_in_use(spec, actions)
    return tf.reduce_sum(counted[..., None] * np.array(membership, np.float32), axis=-2)


def _chosen(logits: Tensor, actions: Tensor) -> Tensor:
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
