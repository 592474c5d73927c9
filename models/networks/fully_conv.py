"""Networks that keep a grid's resolution, so that a spatial head scores each cell where it lies.

FullyConv is from Vinyals et al. 2017, "StarCraft II: A New Challenge for Reinforcement Learning".
"""

import keras

from playloop.models.inputs import Features, Inputs, Tensor, join
from playloop.models.networks.blocks import dense_stack, flatten_all, initializer, require_grids
from playloop.models.settings import NetworkSettings
from playloop.plugins.errors import UserError


def fully_conv(inputs: Inputs, settings: NetworkSettings) -> Features:
    """Two convolutions on each grid, stacked into one picture that every head reads."""
    require_grids(inputs, "fully_conv")
    if len({tuple(grid.shape[1:3]) for grid in inputs.grids.values()}) > 1:
        raise UserError("fully_conv stacks its grids, so they must be of one size. Use small_fully_conv.")
    start = "glorot_uniform"
    picture = join([_conv(_conv(grid, 16, 5, 1, start), 32, 3, 1, start) for grid in inputs.grids.values()])
    summary = inputs.remember(dense_stack(flatten_all([picture], inputs.vectors), [256], start=start))
    picture = _condition(picture, summary, inputs, settings)
    return Features(summary, summary, dict.fromkeys(inputs.grids, picture))


def small_fully_conv(inputs: Inputs, settings: NetworkSettings) -> Features:
    """One convolution at half resolution for the spatial heads, and coarser ones for the rest."""
    require_grids(inputs, "small_fully_conv")
    fine = {name: _conv(grid, 16, 4, 2) for name, grid in inputs.grids.items()}
    coarse = [_conv(_conv(grid, 16, 4, 4), 16, 3, 2) for grid in inputs.grids.values()]
    summary = inputs.remember(dense_stack(flatten_all(coarse, inputs.vectors), [64]))
    grids = {name: _condition(grid, summary, inputs, settings) for name, grid in fine.items()}
    return Features(summary, summary, grids, spatial_gain=8.0)


def _conv(grid: Tensor, filters: int, kernel: int, stride: int, start: str = "orthogonal") -> Tensor:
    return keras.layers.Conv2D(
        filters, kernel, stride, "same", activation="relu", kernel_initializer=initializer(start)
    )(grid)


def _condition(grid: Tensor, summary: Tensor, inputs: Inputs, settings: NetworkSettings) -> Tensor:
    """Let memory and vector inputs reach the spatial heads, by scaling the grid's channels."""
    if settings.memory == "none" and not inputs.vectors:
        return grid
    scale = keras.layers.Dense(grid.shape[-1], kernel_initializer="zeros", bias_initializer="ones")(summary)
    return grid * scale[:, None, None, :]
