"""Logits for a choice among cells, such as where to put the mouse, that treat neighbouring cells as alike.

Axes: N steps.
"""

from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from playloop.models.heads import linear
from playloop.models.inputs import Tensor
from playloop.plugins.specs import Categorical

_MOST_KNOTS = 16  # Along each axis of the smooth surface.
_MAP_GAIN = 2.0  # A scorer has few weights, so Adam moves its logits more slowly than a dense layer's.


def pointer_logits(head: Categorical, features: Tensor, maps: Sequence[Tensor]) -> Tensor:
    """`[N, rows * columns]`: a smooth surface drawn from the features, plus what the maps show at each cell."""
    assert head.cells
    rows, columns = head.cells
    down, across = _bumps(rows), _bumps(columns)
    knots = ops.reshape(linear(features, len(down) * len(across), gain=0.01), (-1, len(down), len(across)))
    logits = _resampled(knots, down, across)
    if head.area:
        top, left, bottom, right = head.area
        for scores in (_scores(features_map, rows, columns) for features_map in maps):
            down = _interpolation(scores.shape[1], rows, top, bottom)
            across = _interpolation(scores.shape[2], columns, left, right)
            logits = logits + _MAP_GAIN * _resampled(scores, down, across)
    return ops.reshape(logits, (-1, head.size))


def _scores(features: Tensor, rows: int, columns: int) -> Tensor:
    """`[N, height, width]`: a score for each place of a map, by weights that all places share.

    A pointer with a single row, like a paddle, scores whole columns, and one with a single column whole rows.
    """
    height, width, _ = features.shape[1:]
    if rows == 1:
        features, height = ops.swapaxes(features, 1, 2), 1
    elif columns == 1:
        width = 1
    places = ops.reshape(features, (-1, int(np.prod(features.shape[1:])) // (height * width)))
    scorer = keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros", dtype="float32")
    return ops.reshape(scorer(places), (-1, height, width))


def _resampled(surface: Tensor, down: np.ndarray, across: np.ndarray) -> Tensor:
    """`[N, height, width]` through `[height, rows]` and `[width, columns]` weights, to `[N, rows, columns]`."""
    return ops.swapaxes(ops.matmul(ops.swapaxes(ops.matmul(surface, across), 1, 2), down), 1, 2)


def _bumps(cells: int) -> np.ndarray:
    """`[knots, cells]`: each knot lifts the cells near it, less and less with distance."""
    knots = min(cells, _MOST_KNOTS)
    distance = (np.arange(knots)[:, None] + 0.5) - (np.arange(cells) + 0.5) * knots / cells
    weights = np.exp(-np.abs(distance) / 1.5)
    return (weights / np.linalg.norm(weights, axis=0)).astype(np.float32)


def _interpolation(places: int, cells: int, start: float, end: float) -> np.ndarray:
    """`[places, cells]`: how much of each place of a map lies in each cell. The cells span `start` to `end` of it."""
    centres = (start + (np.arange(cells) + 0.5) * (end - start) / cells) * places - 0.5
    reach = max(1.0, (end - start) * places / cells)
    weights = np.maximum(0, 1 - np.abs(np.arange(places)[:, None] - np.clip(centres, 0, places - 1)) / reach)
    return (weights / weights.sum(axis=0)).astype(np.float32)
