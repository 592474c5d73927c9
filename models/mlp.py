"""Dense layers over everything that the game shows."""

from playloop.models.blocks import flatten_all, towers
from playloop.models.inputs import Features, Inputs
from playloop.models.settings import NetworkSettings


def mlp(inputs: Inputs, settings: NetworkSettings) -> Features:
    return towers(inputs, flatten_all(inputs.grids.values(), inputs.vectors), settings)
