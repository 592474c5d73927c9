"""Action heads: the layers that give their logits, and the maths of their masked distributions.

Axes: any leading axes, then A actions, H heads in the spec's order or C reward channels.
"""

import keras
import numpy as np
import tensorflow as tf

from playloop.models.inputs import Features, Tensor
from playloop.plugins.specs import GameSpec, Spatial

# Finite, so that an illegal action adds 0 * _ILLEGAL to the entropy rather than NaN.
_ILLEGAL = -1e9


def head_logits(spec: GameSpec, features: Features) -> dict[str, Tensor]:
    """`[N, A]` float32 logits for each head, starting near uniform."""
    logits = {}
    for grid_name, grid in features.grids.items():
        names = [
            name
            for name, head in spec.heads.items()
            if isinstance(head, Spatial) and head.grid == grid_name and head.shape == tuple(grid.shape[1:3])
        ]
        if names:
            # No bias: adding one number to every cell changes no probability.
            cells = keras.layers.Conv2D(
                len(names), 1, use_bias=False, kernel_initializer="zeros", dtype="float32"
            )(grid)
            for name, plane in zip(names, keras.ops.unstack(cells, axis=-1), strict=True):
                logits[name] = keras.ops.reshape(plane, (-1, spec.heads[name].size)) * features.spatial_gain
    for name, head in spec.heads.items():
        if name not in logits:
            logits[name] = _linear(features.policy, head.size, gain=0.01)
    return logits


def channel_values(spec: GameSpec, features: Features) -> Tensor:
    """`[N, C]` float32."""
    return _linear(features.value, len(spec.channels), gain=1.0)


def _linear(features: Tensor, size: int, gain: float) -> Tensor:
    start = keras.initializers.Orthogonal(gain)
    return keras.layers.Dense(size, kernel_initializer=start, dtype="float32")(features)


def masked_log_probs(logits: Tensor, mask: Tensor | None) -> Tensor:
    """`[..., A]`. Where no action is legal, all are equally likely and nothing is learnt."""
    return tf.nn.log_softmax(logits if mask is None else tf.where(mask, logits, _ILLEGAL))


def sample(log_probs: Tensor, seed: Tensor) -> Tensor:
    """`[B]` choices from `[B, A]`."""
    choices = tf.random.stateless_categorical(log_probs, 1, seed, dtype=tf.int32)[:, 0]
    # NaN logits give a choice past the end. The update reports where they came from.
    return tf.minimum(choices, log_probs.shape[-1] - 1)


def entropy(log_probs: Tensor) -> Tensor:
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


def action_log_probs(spec: GameSpec, log_probs: dict[str, Tensor], actions: dict[str, Tensor]) -> Tensor:
    """`[..., C]`: for each channel, the joint log-probability of its heads that are in use."""
    chosen = tf.stack([_chosen(log_probs[name], actions[name]) for name in spec.heads], axis=-1)
    membership = [[head.channel == channel for channel in spec.channels] for head in spec.heads.values()]
    counted = chosen * heads_in_use(spec, actions)
    return tf.reduce_sum(counted[..., None] * np.array(membership, np.float32), axis=-2)


def _chosen(log_probs: Tensor, actions: Tensor) -> Tensor:
    # The gradient of a gather is a scatter, which is slow on a CPU and unordered on a GPU.
    return tf.reduce_sum(log_probs * tf.one_hot(actions, log_probs.shape[-1]), axis=-1)
