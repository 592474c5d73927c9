"""Stacks of layers that the architectures share."""

import math
from collections.abc import Iterable

import keras

from playloop.models.inputs import Features, Inputs, Tensor, join
from playloop.models.kernels import sparse
from playloop.models.settings import NetworkSettings
from playloop.plugins.capacity import require_memory
from playloop.plugins.errors import UserError

_BYTES_PER_TRAINED_WEIGHT = 20  # The weight, its gradient, Adam's two moments and a working copy.


def require_grids(inputs: Inputs, network: str) -> None:
    if not inputs.grids:
        raise UserError(
            f"The {network} network needs an observation on a grid, and this game has none. Use mlp."
        )


def initializer(name: str) -> keras.Initializer:
    """A new initializer. A shared one would give layers of one shape the same weights."""
    return (
        keras.initializers.Orthogonal(math.sqrt(2)) if name == "orthogonal" else keras.initializers.get(name)
    )


def dense_stack(
    features: Tensor,
    sizes: Iterable[int],
    activation: str = "relu",
    start: str = "orthogonal",
    mostly_zeros: bool = False,
) -> Tensor:
    for index, size in enumerate(sizes):
        require_memory(
            features.shape[-1] * size * _BYTES_PER_TRAINED_WEIGHT,
            f"A dense layer from {features.shape[-1]:,} to {size:,} units",
            "Choose a smaller network or observation.",
        )
        layer = sparse.Dense if mostly_zeros and index == 0 else keras.layers.Dense
        features = layer(size, activation, kernel_initializer=initializer(start))(features)
    return features


def normalized_dense(features: Tensor, size: int, settings: NetworkSettings) -> Tensor:
    features = keras.layers.Dense(size, kernel_initializer=initializer(settings.initializer))(features)
    return keras.layers.Activation(settings.activation)(keras.layers.LayerNormalization()(features))


def normalized_towers(
    inputs: Inputs, shared: Tensor, sizes: Iterable[int], settings: NetworkSettings
) -> tuple[Tensor, Tensor]:
    """The policy's and the value's features: shared normalised layers, memory, then any towers."""
    for size in sizes:
        shared = normalized_dense(shared, size, settings)
    shared, style = inputs.remember(shared), (settings.activation, settings.initializer)
    policy, value = (dense_stack(shared, settings.tower_sizes or (), *style) for _ in range(2))
    return policy, value


def flatten_all(grids: Iterable[Tensor], vectors: list[Tensor]) -> Tensor:
    return join([keras.layers.Flatten()(grid) for grid in grids] + vectors)


def towers(
    inputs: Inputs, features: Tensor, settings: NetworkSettings, mostly_zeros: bool = False
) -> Features:
    """The shared dense layers, then memory, then a tower each for the policy and the value."""
    style = settings.activation, settings.initializer
    shared = inputs.remember(dense_stack(features, settings.shared_sizes, *style, mostly_zeros))
    mostly_zeros &= shared is features
    return Features(
        policy=dense_stack(shared, settings.towers, *style, mostly_zeros),
        value=dense_stack(shared, settings.towers, *style, mostly_zeros),
    )
