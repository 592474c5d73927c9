"""Running statistics that make the scale of observations and of rewards irrelevant.

They are weights of the network, so checkpoints and exports hold them, and only learning changes them.
Axes: N steps, C reward channels.
"""

import math
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from playloop.models.widening import Tensor, as_floats, fused_if_large
from playloop.plugins.specs import Image, Vector

_LIMIT = 5.0  # Observations are clipped to this many deviations.
# Sprites lie many deviations from a plain background. At full contrast, clipping would erase their colours.
_PICTURE_CONTRAST = 0.5
# Rounding alone varies a float32 by about this share of its size, and must not be blown up to a signal.
_ROUNDING = 1e-6
_SMALLEST_DEVIATION = 1e-15
# Each rollout has at least this weight in the statistics of returns, since returns grow as the agent learns.
_RETURNS_RATE = 0.03


class Moments(NamedTuple):
    """A summary of `count` samples."""

    count: np.ndarray  # type: ignore[assignment]
    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray) -> "Moments":
        """Over the first axis."""
        return cls(np.array(len(samples)), samples.mean(0, np.float64), samples.var(0, np.float64))

    def merged(self, later: "Moments", least_share: float = 0.0) -> "Moments":
        """The summary of both sets of samples, in which the later ones weigh at least `least_share`."""
        count = self.count + later.count
        share = max(float(later.count / max(count, 1)), least_share)
        shift = later.mean - self.mean
        variance = (1 - share) * self.variance + share * later.variance + share * (1 - share) * shift**2
        return Moments(count, self.mean + share * shift, variance)


class _Statistics(keras.layers.Layer):
    """A layer that keeps `Moments` as weights which no gradient changes."""

    def __init__(self, shape: tuple[int, ...], **options: object) -> None:
        super().__init__(**options)

        def kept(shape: tuple[int, ...]) -> keras.Variable:
            return self.add_weight(shape, "zeros", "float32", trainable=False, autocast=False)

        self.count, self.mean, self.deviation = kept(()), kept(shape), kept(shape)

    @property
    def moments(self) -> Moments:
        count, mean, deviation = (
            np.float64(kept.numpy()) for kept in (self.count, self.mean, self.deviation)
        )
        return Moments(count, mean, deviation**2)  # type: ignore[arg-type]

    def _keep(self, moments: Moments) -> None:
        self.count.assign(moments.count)
        self.mean.assign(moments.mean)
        self.deviation.assign(np.sqrt(moments.variance))


class Standardize(_Statistics):
    """One observation, less its running mean and divided by its running deviation.

    Each number of a vector has its own deviation. A picture has a mean for each pixel, which removes a still
    background whatever it looks like, and one deviation for each channel. Until it has statistics the
    layer gives zeros, so even the first rollout does not depend on the game's units.
    """

    def __init__(self, kind: Image | Vector) -> None:
        super().__init__(kind.shape, autocast=False)
        self.kind = kind
        self.gain = self.add_weight(kind.shape[-1:], "zeros", "float32", trainable=False, autocast=False)
        self._standardize = fused_if_large(self._standardized, math.prod(kind.shape))

    def call(self, array: Tensor) -> Tensor:
        return self._standardize(array, *map(tf.convert_to_tensor, (self.mean, self.gain)))

    def portable(self, array: Tensor) -> Tensor:
        """The same in Keras's own layers, with the statistics as constants."""
        return self._standardized(array, self.mean.numpy(), self.gain.numpy())

    def observe(self, moments: Moments) -> None:
        """Add the moments of `as_floats(kind, array)` over some steps."""
        merged = self.moments.merged(moments)
        self._keep(merged)
        pixels = tuple(range(len(self.kind.shape) - 1))
        deviation = np.sqrt(merged.variance.mean(pixels))
        floor = _ROUNDING * np.abs(merged.mean).max(pixels) + _SMALLEST_DEVIATION
        self.gain.assign((_PICTURE_CONTRAST if pixels else 1) / np.maximum(deviation, floor))

    def _standardized(self, array: Tensor, mean: Tensor, gain: Tensor) -> Tensor:
        standard = (as_floats(self.kind, array) - mean) * gain
        return ops.cast(ops.clip(standard, -_LIMIT, _LIMIT), self.compute_dtype)


class PopArt(_Statistics):
    """A value head that learns standardised returns, and gives values in the reward's own units.

    When the statistics move, its weights move the other way, so that no value changes (van Hasselt et al.
    2016, "Learning values across many orders of magnitude").
    """

    def __init__(self, features: int, channels: int) -> None:
        super().__init__((channels,), dtype="float32")
        # Until a reward arrives every value is exactly 0, and so no advantage is made of noise.
        self.kernel = self.add_weight((features, channels), "zeros")
        self.bias = self.add_weight((channels,), "zeros")

    @property
    def scale(self) -> Tensor:
        """`[C]`: the deviation of returns, kept above 0."""
        return ops.maximum(self.deviation, 100 * _ROUNDING * ops.abs(self.mean) + _SMALLEST_DEVIATION)

    def call(self, features: Tensor) -> Tensor:
        return (ops.matmul(features, self.kernel) + self.bias) * self.scale + self.mean

    def standardize(self, returns: Tensor) -> Tensor:
        """`[..., C]` values or returns, in the units in which they are learnt."""
        return (returns - self.mean) / self.scale

    def observe(self, moments: Moments) -> None:
        """Add the moments of some returns."""
        old_mean, old_scale = self.mean.numpy(), self.scale.numpy()
        self._keep(self.moments.merged(moments, _RETURNS_RATE))
        mean, scale = self.mean.numpy(), self.scale.numpy()
        self.kernel.assign(self.kernel.numpy() * (old_scale / scale))
        self.bias.assign((self.bias.numpy() * old_scale + old_mean - mean) / scale)
