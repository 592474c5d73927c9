"""The last layers of a policy: the parameters of each head's distribution.

Axes: N steps, A actions of one head.
"""

import math

import keras

from playloop.models.distributions import LOG_DEVIATIONS
from playloop.models.inputs import Features, Tensor
from playloop.plugins.specs import Continuous, GameSpec, Head, Spatial

_FIRST_DEVIATION = 0.6  # Of a continuous action, as a share of half its range.


def head_parameters(spec: GameSpec, features: Features) -> dict[str, Tensor]:
    """The `parameters_of` every head, from the same features."""
    return {name: parameters_of(name, head, features) for name, head in spec.heads.items()}


def parameters_of(name: str, head: Head, features: Features) -> Tensor:
    """Float32 `[N, A]` logits that start near uniform, or a continuous head's means and log deviations."""
    if name in features.logits:
        return features.logits[name]
    if isinstance(head, Continuous):
        return WithDeviation(head.size)(linear(features.policy, head.size, gain=0.01))
    if isinstance(head, Spatial) and head.grid in features.grids:
        return _cell_logits(features.grids[head.grid], head, features.spatial_gain)
    cells = features.cells.get(head.grid) if isinstance(head, Spatial) else None
    if cells is not None and cells.shape[-1] == head.size:
        return _weighed(cells, features.policy, features.spatial_gain)
    return linear(features.policy, head.size, gain=0.01)


def _cell_logits(grid: Tensor, head: Spatial, gain: float) -> Tensor:
    """A 1x1 convolution. On a coarser grid, each place scores all the cells that it covers."""
    (height, width), (rows, columns, channels) = head.shape, grid.shape[1:]
    down, across = -(-height // rows), -(-width // columns)
    # As one matrix product, since CPU convolutions pad so few filters to 16. No bias: with a single
    # filter, it would add one number to every cell and change no probability.
    dense = keras.layers.Dense(down * across, use_bias=False, kernel_initializer="zeros", dtype="float32")
    blocks = keras.ops.reshape(dense(keras.ops.reshape(grid, (-1, channels))), (-1, columns, down, across))
    cells = keras.ops.reshape(keras.ops.swapaxes(blocks, 1, 2), (-1, rows * down, columns * across))
    if cells.shape[1:] != head.shape:
        cells = cells[:, :height, :width]
    return gain * keras.ops.reshape(cells, (-1, head.size))


def _weighed(cells: Tensor, features: Tensor, gain: float) -> Tensor:
    """A sum of each cell's `[N, facts, A]`, by weights that depend on the `[N, width]` features."""
    weights = gain * linear(features, cells.shape[1], gain=0.01)
    return keras.ops.matmul(weights[:, None], cells)[:, 0]


def linear(features: Tensor, size: int, gain: float) -> Tensor:
    """A float32 dense layer with no activation, whose first weights have the scale `gain`."""
    start = keras.initializers.Orthogonal(gain)
    return keras.layers.Dense(size, kernel_initializer=start, dtype="float32")(features)


class _WithinLimits(keras.constraints.Constraint):
    """Holds a log deviation at its limits. Past them it would get no gradient, and could never come back."""

    def __call__(self, log_deviation: Tensor) -> Tensor:
        return keras.ops.clip(log_deviation, *LOG_DEVIATIONS)


class WithDeviation(keras.layers.Layer):
    """Appends to `[N, size]` means a learnt log deviation for each, which is the same in every state."""

    def __init__(self, size: int) -> None:
        super().__init__(dtype="float32")
        start = keras.initializers.Constant(math.log(_FIRST_DEVIATION))
        self.log_deviation = self.add_weight((size,), start, constraint=_WithinLimits())

    def call(self, means: Tensor) -> Tensor:
        return keras.ops.concatenate([means, keras.ops.zeros_like(means) + self.log_deviation], axis=-1)
