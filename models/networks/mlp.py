"""Dense layers over everything that the game shows."""

from playloop.models.inputs import Features, Inputs
from playloop.models.kernels import sparse
from playloop.models.networks.blocks import flatten_all, towers
from playloop.models.settings import NetworkSettings


def mlp(inputs: Inputs, settings: NetworkSettings) -> Features:
    features = flatten_all(inputs.grids.values(), inputs.vectors)
    return towers(inputs, features, settings, mostly_zeros=sparse.pays(inputs.spec, features.shape[-1]))
