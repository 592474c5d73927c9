"""The last layers of a Q-network, with a branch of Q-values for each head, and how those are read.

The branches follow Tavakoli et al. 2018, "Action Branching Architectures for Deep Reinforcement Learning".
Axes: N steps, A actions of one head, H heads, C reward channels.
"""

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from playloop.models import heads
from playloop.models.distributions import head_channels, heads_in_use
from playloop.models.inputs import Features, Tensor
from playloop.plugins.contract import Arrays
from playloop.plugins.specs import Categorical, GameSpec


def branches(spec: GameSpec, features: Features, dueling: bool) -> list[Tensor]:
    """Each head's `[N, A]` Q-values.

    A duelling branch adds its centred advantages to its channel's value (Wang et al. 2016). Spatial heads
    always do, since a convolution that scores cells has no way to raise them all.
    """
    q_values = {
        name: keras.layers.Dense(head.size, dtype="float32")(features.policy)
        for name, head in spec.heads.items()
        if isinstance(head, Categorical) and not dueling
    }
    if len(q_values) < len(spec.heads):
        values = heads.linear(features.value, len(spec.channels), gain=0.01)
        for name, advantages in heads.head_parameters(spec, features).items():
            channel = spec.channels.index(spec.heads[name].channel)
            centred = advantages - ops.mean(advantages, axis=-1, keepdims=True)
            q_values.setdefault(name, values[:, channel : channel + 1] + centred)
    return [q_values[name] for name in spec.heads]


class ReturnScale(keras.layers.Layer):
    """Turns Q-values from the units in which they are learnt into the reward's own.

    A channel's unit is the root mean square of its running return, over the steps that paid anything.
    Leaving out the other steps keeps one rare reward worth about one unit.
    """

    def __init__(self, spec: GameSpec) -> None:
        super().__init__(dtype="float32")
        self._channels = [spec.channels.index(head.channel) for head in spec.heads.values()]
        self.count = self.add_weight((len(spec.channels),), "zeros", trainable=False)
        self.scale = self.add_weight((len(spec.channels),), "ones", trainable=False)

    def call(self, *q_values: Tensor) -> list[Tensor]:
        return [own * self.scale[channel] for own, channel in zip(q_values, self._channels, strict=True)]

    def standardize(self, rewards: Tensor) -> Tensor:
        """`[..., C]` rewards in units. They count for nothing until their size has been measured."""
        return ops.where(ops.greater(self.count, 0), rewards / self.scale, 0.0)

    def observe(self, returns: np.ndarray, rewards: np.ndarray) -> None:
        """Add `[..., C]` running returns, and the rewards that they end with."""
        paid, steps = rewards != 0, tuple(range(rewards.ndim - 1))
        count, scale = np.float64(self.count.numpy()), np.float64(self.scale.numpy())
        # Rewards that cancel each other must not make the unit smaller than they are.
        squares = count * scale**2 + np.sum(paid * np.maximum(abs(returns), abs(rewards)) ** 2, steps)
        count = count + paid.sum(steps)
        self.count.assign(count)
        self.scale.assign(np.where(count > 0, np.sqrt(squares / np.maximum(count, 1)), 1.0))


def legal_actions(mask: Tensor) -> Tensor:
    """Where a `[..., A]` mask allows nothing, it is taken to allow everything."""
    return mask | ~tf.reduce_any(mask, -1, keepdims=True)


def best_action(scores: Tensor, mask: Tensor | None) -> Tensor:
    """The legal action with the highest of `[..., A]` scores. Ties go to the lowest."""
    if mask is not None:
        scores = tf.where(legal_actions(mask), scores, -np.inf)
    # NaN scores can give a choice past the end. The agent reports where they came from.
    return tf.minimum(tf.argmax(scores, -1, tf.int32), scores.shape[-1] - 1)


def best_actions(q_values: Arrays, masks: Arrays) -> Arrays:
    return {name: best_action(own, masks.get(name)) for name, own in q_values.items()}


def chosen_values(spec: GameSpec, q_values: Arrays, actions: Arrays) -> Tensor:
    """`[..., H]`: each head's Q-value of its `[...]` actions."""

    def chosen(name: str) -> Tensor:
        choices = np.arange(spec.heads[name].size, dtype=np.int32)
        is_taken = ops.equal(ops.expand_dims(actions[name], -1), choices)
        return ops.sum(ops.where(is_taken, q_values[name], 0.0), axis=-1)

    return ops.stack([chosen(name) for name in spec.heads], axis=-1)


def heads_counted(spec: GameSpec, actions: Arrays) -> Tensor:
    """`[..., H]` floats: 1 for the heads in use. If none of a channel's is, they all stand for its value."""
    in_use, membership = heads_in_use(spec, actions), head_channels(spec)
    return ops.where(ops.equal(ops.matmul(in_use, membership @ membership.T), 0), 1.0, in_use)


def channel_values(spec: GameSpec, q_values: Arrays, actions: Arrays) -> Tensor:
    """`[..., C]`: the value of some actions to each channel, as the mean over its heads that count."""
    values = chosen_values(spec, q_values, actions)
    if len(spec.heads) == len(spec.channels):
        return values
    weights = ops.expand_dims(heads_counted(spec, actions), -1) * head_channels(spec)
    return ops.sum(weights * ops.expand_dims(values, -1), axis=-2) / ops.sum(weights, axis=-2)
