"""The landmarks network, with attention over the units on its first grid.

Each query picks out one unit, such as the weakest enemy or the shard nearest the marines. The dense layers read
that unit's facts, and a spatial head can score a cell by its distance from it. A cell's facts also say what lies
around it, so that a head can aim at a crowd or at free ground.
Axes: N steps, C channels, F facts about a cell, K queries, P cells.
"""

import keras
import numpy as np
from keras import ops

from playloop.models.inputs import Features, Inputs, Tensor, join
from playloop.models.networks.blocks import (
    flatten_all,
    normalized_dense,
    normalized_towers,
    require_grids,
)
from playloop.models.networks.landmarks import length, places, survey
from playloop.models.settings import NetworkSettings

_QUERIES, _WIDTH = 3, 128
_NEARBY = 1.5  # Cells. The deviation of the blur that tells a cell what lies around it.
_EMPTY_SCORE = -20.0
_SPATIAL_GAIN = 6.0


def attention(inputs: Inputs, settings: NetworkSettings) -> Features:
    require_grids(inputs, "attention")
    surveys = {name: survey(grid) for name, grid in inputs.grids.items()}
    cells = {name: own for name, (_, own) in surveys.items()}
    summaries = [fact for facts, _ in surveys.values() for fact in facts]
    first, *later = settings.shared_sizes or (_WIDTH, _WIDTH)
    shared = normalized_dense(flatten_all(summaries, []), first, settings)
    if inputs.vectors:  # A few numbers would be drowned among the grids' hundreds.
        shared = join([shared, normalized_dense(join(inputs.vectors), _WIDTH // 2, settings)])

    name, grid = next(iter(inputs.grids.items()))
    height, width, channels = grid.shape[1:]
    layers = cells[name][:, :channels]
    facts = ops.concatenate([cells[name], _surroundings(layers, height, width)], axis=1)
    found, distances = _attend(
        facts, ops.max(layers, axis=1, keepdims=True) > 0, shared, places(height, width)
    )
    cells[name] = ops.concatenate([facts, distances], axis=1)

    shared = join([shared, keras.layers.Flatten()(found)])
    policy, value = normalized_towers(inputs, shared, later, settings)
    return Features(policy, value, cells=cells, spatial_gain=_SPATIAL_GAIN)


def _surroundings(layers: Tensor, height: int, width: int) -> Tensor:
    """`[N, C, P]` layers, blurred."""

    def blur(size: int) -> np.ndarray:
        offsets = np.subtract.outer(np.arange(size), np.arange(size))
        return (np.exp(-0.5 * (offsets / _NEARBY) ** 2) / (2 * _NEARBY)).astype(np.float32)

    across = ops.reshape(ops.reshape(layers, (-1, width)) @ blur(width), (-1, height, width))
    down = ops.reshape(
        ops.reshape(ops.swapaxes(across, 1, 2), (-1, height)) @ blur(height), (-1, width, height)
    )
    return ops.reshape(ops.swapaxes(down, 1, 2), (-1, *layers.shape[1:]))


def _attend(facts: Tensor, is_unit: Tensor, features: Tensor, centres: np.ndarray) -> tuple[Tensor, Tensor]:
    """Given `[N, F, P]` facts: the `[N, K, F]` facts of each query's unit, and its `[N, K, P]` distance to cells."""
    count = facts.shape[1]
    queries = keras.layers.Dense(_QUERIES * count, dtype="float32")(features)
    scores = ops.matmul(ops.reshape(queries, (-1, _QUERIES, count)), facts)
    weights = ops.softmax(scores + _EMPTY_SCORE * (1 - ops.cast(is_unit, "float32")))
    y, x = (ops.sum(weights * along, axis=-1, keepdims=True) for along in centres)
    return ops.matmul(weights, ops.swapaxes(facts, 1, 2)), length(y - centres[0], x - centres[1])
