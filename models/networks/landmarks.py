"""A network with no convolutions, for grids that show a few kinds of thing on an empty ground.

Each channel is summed up by where its things are: its landmark. A spatial head scores a cell by what is
on it and by how far it lies from each landmark, so "the shard nearest my marines" takes two weights,
wherever they stand. Axes: N steps, C channels, P cells. Places run from -1 to 1.
"""

import numpy as np
from keras import ops

from playloop.models.inputs import Features, Inputs, Tensor
from playloop.models.networks.blocks import flatten_all, require_grids, towers
from playloop.models.settings import NetworkSettings

_DISTRICTS = 4  # Each grid is also summed over this many parts across and down.
_TINY = 1e-6


def landmarks(inputs: Inputs, settings: NetworkSettings) -> Features:
    require_grids(inputs, "landmarks")
    summaries, cells = [], {}
    for name, grid in inputs.grids.items():
        facts, cells[name] = survey(grid)
        summaries += facts
    features = towers(inputs, flatten_all(summaries, inputs.vectors), settings)
    return Features(features.policy, features.value, cells=cells, spatial_gain=6.0)


def survey(grid: Tensor) -> tuple[list[Tensor], Tensor]:
    """Facts about a whole `[N, height, width, C]` grid, and `[N, 2C + 3, P]` about each of its cells."""
    height, width, channels = grid.shape[1:]
    rows, columns = np.indices((height, width)).reshape(2, -1)
    y, x = places(height, width)
    district = rows * _DISTRICTS // height * _DISTRICTS + columns * _DISTRICTS // width
    regions = np.array([np.ones_like(x), y, x, y * y + x * x, *np.eye(_DISTRICTS**2)[district].T], "float32")

    layers = ops.swapaxes(ops.reshape(ops.cast(grid, "float32"), (-1, height * width, channels)), 1, 2)
    layers = ops.relu(layers)  # Masses must be positive, and embeddings need not be.
    # One matrix product for the whole batch, which XLA runs several times as fast as N small ones.
    sums = ops.reshape(ops.reshape(layers, (-1, len(x))) @ regions.T, (-1, channels, len(regions)))
    mass = sums[:, :, :1]
    centre_y, centre_x, square = (sums[:, :, i : i + 1] / (mass + _TINY) for i in (1, 2, 3))
    spread = ops.sqrt(ops.relu(square - centre_y * centre_y - centre_x * centre_x) + _TINY)
    apart = length(centre_y - ops.swapaxes(centre_y, 1, 2), centre_x - ops.swapaxes(centre_x, 1, 2))
    overlaps = ops.matmul(layers, ops.swapaxes(layers, 1, 2))
    facts = [centre_y, centre_x, spread, apart, ops.log1p(overlaps) / 2, ops.log1p(sums[:, :, 4:]) / 4]

    where = ops.zeros_like(mass[:, :1]) + regions[1:4]
    return facts, ops.concatenate([layers, length(centre_y - y, centre_x - x), where], axis=1)


def places(height: int, width: int) -> np.ndarray:
    """`[2, P]`: how far down and across each cell's centre lies."""
    rows, columns = np.indices((height, width)).reshape(2, -1)
    return np.array([(2 * rows + 1) / height - 1, (2 * columns + 1) / width - 1], "float32")


def length(down: Tensor, across: Tensor) -> Tensor:
    return ops.sqrt(down * down + across * across + _TINY)
