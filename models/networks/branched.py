"""A small branch for each input, joined before the towers: the network of Terra Baselines."""

from dataclasses import replace

import keras

from playloop.models.inputs import Features, Inputs, Tensor, join
from playloop.models.networks.blocks import dense_stack, towers
from playloop.models.networks.conv import convolve
from playloop.models.settings import NetworkSettings

_BRANCH_WIDTH = 32
_GRID_HIDDEN, _SHORT_HIDDEN, _LONG_HIDDEN = 64, 16, 256
# Terra's embedded pose has 40 entries and takes the narrow branch. Its local maps have 48.
_SHORT_VECTOR = 40


def branched(inputs: Inputs, settings: NetworkSettings) -> Features:
    def branch(features: Tensor, hidden: int) -> Tensor:
        return dense_stack(features, (hidden, _BRANCH_WIDTH), settings.activation, settings.initializer)

    grids = [keras.layers.Flatten()(convolve(grid, settings)) for grid in inputs.grids.values()]
    branches = [branch(grid, _GRID_HIDDEN) for grid in grids]
    branches += [
        branch(vector, _SHORT_HIDDEN if vector.shape[-1] <= _SHORT_VECTOR else _LONG_HIDDEN)
        for vector in inputs.vectors
    ]
    return replace(towers(inputs, join(branches), settings), value_gain=0.01)
