"""Convolutions over each grid, flattened and joined to the other inputs."""

import keras

from playloop.models.inputs import Features, Inputs, Tensor
from playloop.models.networks.blocks import flatten_all, initializer, require_grids, towers
from playloop.models.settings import NetworkSettings, parse_convolution
from playloop.plugins.errors import UserError


def conv(inputs: Inputs, settings: NetworkSettings) -> Features:
    require_grids(inputs, "conv")
    grids = [convolve(grid, settings) for grid in inputs.grids.values()]
    return towers(inputs, flatten_all(grids, inputs.vectors), settings)


def convolve(grid: Tensor, settings: NetworkSettings) -> Tensor:
    for text in settings.convolutions:
        filters, kernel, stride, padding = parse_convolution(text)
        if padding == "valid" and kernel > min(grid.shape[1:3]):
            raise UserError(
                f"The convolution {text} does not fit its {grid.shape[1]}x{grid.shape[2]} input. "
                "Use a smaller kernel in --convolutions, or drop its v."
            )
        grid = keras.layers.Conv2D(
            filters,
            kernel,
            stride,
            padding,
            activation=settings.activation,
            kernel_initializer=initializer(settings.initializer),
        )(grid)
    return grid
