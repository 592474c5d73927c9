"""Widen narrow observations inside the network, and hand them to an architecture."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from playloop.plugins.specs import GameSpec, Layer, Observable

Tensor = Any  # A symbolic Keras tensor while a network is built, a TensorFlow one when it runs.
_FEW_NUMBERS = 48


@dataclass(frozen=True)
class Inputs:
    """What an architecture builds on: symbolic Keras tensors over N steps."""

    spec: GameSpec
    observation: Mapping[str, Tensor]  # As the game gave them, in their own dtypes.
    grids: Mapping[str, Tensor]  # [N, height, width, channels] floats for each grid.
    vectors: list[Tensor]  # [N, width] floats for each input off the grids.
    # Passes [N, width] features through the recurrent cell, if there is one. Call it once.
    remember: Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Features:
    """What an architecture returns. The heads are linear maps of these."""

    policy: Tensor  # [N, width]
    value: Tensor  # [N, width]
    # [N, height, width, channels] by grid, at its size or a whole number of times coarser.
    # A spatial head on any other grid reads `policy`.
    grids: Mapping[str, Tensor] = field(default_factory=dict)
    # Or `[N, facts, height * width]` by grid. A spatial head weighs these facts anew at each step.
    cells: Mapping[str, Tensor] = field(default_factory=dict)
    # Multiplies spatial logits. One cell in a thousand needs a large logit, which Adam reaches slowly.
    spatial_gain: float = 1.0
    value_gain: float = 1.0  # The scale of the value head's first weights.


class Widen(keras.layers.Layer):
    """Arrays as floats, joined along the last axis: quantities scaled, class ids one-hot."""

    def __init__(self, *kinds: Observable) -> None:
        super().__init__(autocast=False)
        self.kinds = kinds
        # Unfused, widening a picture takes as long as a small network's convolutions. For a few
        # numbers, the call into XLA would cost more than it saves.
        is_large = sum(math.prod(kind.shape) for kind in kinds) > _FEW_NUMBERS
        self._widen = (
            tf.function(self._floats, jit_compile=True, autograph=False) if is_large else self._floats
        )

    def call(self, *arrays: Tensor) -> Tensor:
        return self._widen(*arrays)

    def _floats(self, *arrays: Tensor) -> Tensor:
        floats = [_as_floats(kind, array) for kind, array in zip(self.kinds, arrays, strict=True)]
        return tf.cast(tf.concat(floats, axis=-1), self.compute_dtype)


def _as_floats(kind: Observable, array: Tensor) -> Tensor:
    if isinstance(kind, Layer):
        classes = np.array(range(kind.classes) if kind.one_hot is None else kind.one_hot, np.int32)
        return tf.cast(tf.cast(array, tf.int32)[..., None] == classes, tf.float32)
    share = tf.cast(array, tf.float32) / kind.high
    if kind.scaling == "log":
        return tf.math.log1p(8 * share)
    return 2 * share - 1 if kind.scaling == "signed" else share


def widen(spec: GameSpec, observation: Mapping[str, Tensor]) -> tuple[dict[str, Tensor], list[Tensor]]:
    """The grids, each with its arrays stacked as channels, and the remaining inputs as vectors."""

    def floats(names: list[str]) -> Tensor:
        kinds = {name: spec.observations[name] for name in names}
        embedded = {
            name: keras.layers.Embedding(kind.classes, kind.embedding)(
                keras.ops.cast(observation[name], "int32")
            )
            for name, kind in kinds.items()
            if isinstance(kind, Layer) and kind.embedding
        }
        plain = [name for name in names if name not in embedded]
        widened = (
            [Widen(*map(kinds.__getitem__, plain))(*map(observation.__getitem__, plain))] if plain else []
        )
        return join([*widened, *embedded.values()])

    vectors = [name for name in spec.observations if not any(name in names for names in spec.grids.values())]
    grids = {grid: floats(names) for grid, names in spec.grids.items()}
    return grids, [keras.layers.Flatten()(floats([name])) for name in vectors]


def join(tensors: list[Tensor]) -> Tensor:
    """Concatenate along the last axis."""
    return tensors[0] if len(tensors) == 1 else keras.layers.Concatenate()(tensors)
