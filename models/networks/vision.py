"""A small convolutional network for pictures and boards of any size, made to learn from few steps on a CPU.

Beside the usual stack of convolutions, the dense layers see each feature's strongest response in every row
and in every column. So "the ball is in this column" is learnt once, and not once for each height.
With `--foci`, they also see the view around a few things that the network learns to follow.
Axes: N steps.
"""

import math

import keras
from keras import ops

from playloop.models.inputs import Features, Inputs, Tensor, join
from playloop.models.networks.blocks import (
    dense_stack,
    flatten_all,
    initializer,
    normalized_dense,
    normalized_towers,
    require_grids,
)
from playloop.models.networks.foci import focused
from playloop.models.networks.pointing import pointer_logits
from playloop.models.settings import NetworkSettings
from playloop.plugins.specs import Categorical

_FINE_SIDE = 21  # The first layer strides so that its map has about this many places each way.
_COARSE_SIDE = 8  # Later layers halve the map until it is no larger than this.
_WIDTH, _FOCUS_WIDTH = 256, 96


def vision(inputs: Inputs, settings: NetworkSettings) -> Features:
    require_grids(inputs, "vision")
    maps = {name: _feature_maps(grid, settings) for name, grid in inputs.grids.items()}
    seen = [part for fine, middle, coarse in maps.values() for part in (*_profiles(fine, middle), coarse)]
    style = settings.activation, settings.initializer
    # A few numbers would be drowned among the pictures' thousands, so they get a layer of their own.
    vectors = [dense_stack(join(inputs.vectors), [_WIDTH // 2], *style)] if inputs.vectors else []
    first, *later = settings.shared_sizes or (_WIDTH,)
    shared = normalized_dense(flatten_all(seen, vectors), first, settings)
    if settings.foci:
        views, positions = zip(*(focused(fine, settings.foci) for fine, *_ in maps.values()), strict=True)
        shared = join([shared, normalized_dense(join(list(views)), _FOCUS_WIDTH, settings), *positions])
    policy, value = normalized_towers(inputs, shared, later, settings)
    logits = {
        name: pointer_logits(head, policy, next(iter(maps.values()))[:2])
        for name, head in inputs.spec.heads.items()
        if isinstance(head, Categorical) and head.cells and math.prod(head.cells) == head.size
    }
    return Features(policy, value, {name: fine for name, (fine, *_) in maps.items()}, logits=logits)


def _feature_maps(grid: Tensor, settings: NetworkSettings) -> tuple[Tensor, Tensor, Tensor]:
    """The first layer's map, the second's and the last's."""

    def convolve(features: Tensor, filters: int, kernel: int, stride: int) -> Tensor:
        start = initializer(settings.initializer)
        return keras.layers.Conv2D(
            filters, kernel, stride, "same", activation=settings.activation, kernel_initializer=start
        )(features)

    def side(features: Tensor) -> float:
        return math.sqrt(features.shape[1] * features.shape[2])

    stride = max(1, round(side(grid) / _FINE_SIDE))
    fine = convolve(grid, 16, max(3, stride), stride)
    coarse = middle = convolve(fine, 32, 3, 2 if side(fine) > 1.5 * _COARSE_SIDE else 1)
    while side(coarse) > _COARSE_SIDE:
        coarse = convolve(coarse, 32, 3, 2)
    return fine, middle, coarse


def _profiles(*maps: Tensor) -> list[Tensor]:
    """For each `[N, height, width, channels]` map, the greatest value in each column and in each row."""
    return [ops.max(features, axis) for features in maps for axis in (1, 2)]
