"""One distribution for each kind of head. Acting, losses and export all go through these.

Axes: any leading axes, then A actions of a discrete head, D numbers of a continuous one, H heads in the
spec's order or C reward channels.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping

import numpy as np
import tensorflow as tf
from keras import ops

from playloop.models.inputs import Tensor
from playloop.models.kernels import choices
from playloop.plugins.contract import Arrays
from playloop.plugins.specs import Continuous, GameSpec

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
LOG_DEVIATIONS = (-7.0, 1.0)  # Below these a Gaussian hardly varies, and above them it is mostly clipped.
_FARTHEST_TAIL = 12.0  # In deviations. A tail that starts further out is 0 in float32.


class Distribution(ABC):
    """The chances of one head's actions, for each step of a batch."""

    @abstractmethod
    def sample(self, seed: Tensor) -> Tensor:
        """An action for each step. The same two integers in `seed` give the same actions."""

    @abstractmethod
    def mode(self) -> Tensor:
        """The likeliest actions."""

    @abstractmethod
    def log_prob(self, actions: Tensor) -> Tensor:
        """The log-probability of each step's action."""

    @abstractmethod
    def entropy(self) -> Tensor:
        """Each step's entropy, in nats."""

    @abstractmethod
    def kl(self, other: "Distribution") -> Tensor:
        """Each step's KL(self, other), where `other` is of the same head."""


class Softmax(Distribution):
    """A choice among the legal actions. Where a mask allows none, all are equally likely."""

    def __init__(self, logits: Tensor, mask: Tensor | None = None) -> None:
        self.logits = logits if mask is None else choices.masked(logits, mask)

    @property
    def log_probs(self) -> Tensor:
        """`[..., A]`."""
        return ops.log_softmax(self.logits)

    def sample(self, seed: Tensor) -> Tensor:
        if len(self.logits.shape) == 2:
            return choices.sample(self.logits, seed)
        rows = tf.reshape(self.logits, [-1, self.logits.shape[-1]])
        return tf.reshape(choices.sample(rows, seed), tf.shape(self.logits)[:-1])

    def mode(self) -> Tensor:
        return ops.argmax(self.logits, axis=-1)

    def log_prob(self, actions: Tensor) -> Tensor:
        return choices.log_prob(self.logits, actions)

    def entropy(self) -> Tensor:
        log_probs = self.log_probs
        return -tf.reduce_sum(tf.exp(log_probs) * log_probs, axis=-1)

    def kl(self, other: Distribution) -> Tensor:
        assert isinstance(other, Softmax)
        log_probs = self.log_probs
        return tf.reduce_sum(tf.exp(log_probs) * (log_probs - other.log_probs), axis=-1)


class Gaussian(Distribution):
    """Independent normal numbers, clipped to the head's bounds.

    The network works in units that put each range at -1 to 1, so the game's units never matter. An action
    on a bound has the probability of the whole tail beyond it (Fujita and Maeda 2018, "Clipped Action
    Policy Gradient"). The entropy and the KL are those of the numbers before clipping.
    """

    def __init__(self, head: Continuous, parameters: Tensor) -> None:
        self._head, (self._low, self._high) = head, head.bounds
        self._centre, self._reach = head.centre_and_reach
        self._mean, log_deviation = ops.split(parameters, 2, axis=-1)
        self._log_deviation = ops.clip(log_deviation, *LOG_DEVIATIONS)

    @property
    def mean(self) -> Tensor:
        """`[..., D]` in the game's units, before clipping."""
        return self._mean * self._reach + self._centre

    @property
    def deviation(self) -> Tensor:
        """`[..., D]` in the game's units."""
        return ops.exp(self._log_deviation) * self._reach

    def sample(self, seed: Tensor) -> Tensor:
        return clipped_normal(self.mean, self.deviation, self._head, seed)

    def mode(self) -> Tensor:
        return _clipped(self.mean, self._head)

    def log_prob(self, actions: Tensor) -> Tensor:
        z = ((actions - self._centre) / self._reach - self._mean) * tf.exp(-self._log_deviation)
        density = -0.5 * tf.square(z) - self._log_deviation - _LOG_ROOT_TWO_PI
        outward = tf.minimum(tf.where(actions >= self._high, z, -z), _FARTHEST_TAIL)
        tail = tf.math.log(0.5 * tf.math.erfc(outward / math.sqrt(2)))
        is_inside = (actions > self._low) & (actions < self._high)
        can_vary = np.float32(self._low < self._high)
        return tf.reduce_sum(tf.where(is_inside, density, tail) * can_vary, axis=-1)

    def entropy(self) -> Tensor:
        return tf.reduce_sum(self._log_deviation + _LOG_ROOT_TWO_PI + 0.5, axis=-1)

    def kl(self, other: Distribution) -> Tensor:
        assert isinstance(other, Gaussian)
        log_ratio = self._log_deviation - other._log_deviation
        distance = (self._mean - other._mean) * tf.exp(-other._log_deviation)
        return tf.reduce_sum(0.5 * (tf.exp(2 * log_ratio) + tf.square(distance) - 1) - log_ratio, axis=-1)


class Heads(Mapping[str, Distribution]):
    """Every head's distribution by name, made from the network's outputs and the game's masks."""

    def __init__(self, spec: GameSpec, parameters: Arrays, masks: Arrays) -> None:
        self._spec = spec
        self._heads = {
            name: Gaussian(head, parameters[name])
            if isinstance(head, Continuous)
            else Softmax(parameters[name], masks.get(name))
            for name, head in spec.heads.items()
        }

    def __getitem__(self, name: str) -> Distribution:
        return self._heads[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._heads)

    def __len__(self) -> int:
        return len(self._heads)

    def choose(self, seeds: Tensor | None) -> Arrays:
        """Sample each head with its row of `[H, 2]` seeds, or take the likeliest actions without any."""
        return {
            name: head.mode() if seeds is None else head.sample(seeds[index])
            for index, (name, head) in enumerate(self.items())
        }

    def log_prob(self, actions: Arrays) -> Tensor:
        """`[..., C]`: for each channel, the joint log-probability of its heads that are in use."""
        chosen = tf.stack([head.log_prob(actions[name]) for name, head in self.items()], axis=-1)
        counted = chosen * heads_in_use(self._spec, actions)
        return tf.reduce_sum(counted[..., None] * head_channels(self._spec), axis=-2)

    def entropy(self) -> Arrays:
        """Each step's entropy, by head."""
        return {name: head.entropy() for name, head in self.items()}

    def kl(self, other: "Heads") -> Arrays:
        """Each step's KL(self, other), by head."""
        return {name: head.kl(other[name]) for name, head in self.items()}


def clipped_normal(mean: Tensor, deviation: Tensor, head: Continuous, seed: Tensor) -> Tensor:
    """A `[..., D]` sample in the game's units, within the head's bounds."""
    return _clipped(mean + deviation * tf.random.stateless_normal(tf.shape(mean), seed), head)


def _clipped(numbers: Tensor, head: Continuous) -> Tensor:
    low, high = head.bounds
    return ops.minimum(ops.maximum(numbers, low), high)


def head_channels(spec: GameSpec) -> np.ndarray:
    """`[H, C]`: 1 where a head learns from a channel."""
    rows = [[head.channel == channel for channel in spec.channels] for head in spec.heads.values()]
    return np.array(rows, np.float32)


def heads_in_use(spec: GameSpec, actions: Arrays) -> Tensor:
    """`[..., H]` floats: 1 where a head's action counts, and 0 where no other head's choice uses it."""

    def in_use(name: str) -> Tensor:
        head = spec.heads[name]
        if head.used_by is None:
            return ops.ones_like(actions[name][..., 0] if head.shape_of_action else actions[name], "float32")
        user = head.used_by.head
        uses = np.isin(np.arange(spec.heads[user].size), head.used_by.choices).astype(np.float32)
        return ops.take(uses, actions[user], axis=0) * in_use(user)

    return ops.stack([in_use(name) for name in spec.heads], axis=-1)
