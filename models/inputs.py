"""Widen narrow observations inside the network, and hand them to an architecture."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from playloop.plugins.errors import UserError
from playloop.plugins.specs import GameSpec, Image, Layer, Observable, Vector

Tensor = Any  # A symbolic Keras tensor while a network is built, a TensorFlow one when it runs.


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
    # [N, height, width, channels] by grid. A spatial head on any other grid reads `policy`.
    grids: Mapping[str, Tensor] = field(default_factory=dict)
    # Multiplies spatial logits. One cell in a thousand needs a large logit, which Adam reaches slowly.
    spatial_gain: float = 1.0


class Widen(keras.layers.Layer):
    """One observation as floats: quantities scaled, class ids one-hot."""

    def __init__(self, kind: Observable) -> None:
        super().__init__(autocast=False)
        self.kind = kind

    def call(self, array: Tensor) -> Tensor:
        kind = self.kind
        if isinstance(kind, Layer):
            classes = np.arange(kind.classes) if kind.one_hot is None else np.array(kind.one_hot)
            if len(classes) == 1:
                return tf.cast(tf.equal(array, int(classes[0])), self.compute_dtype)[..., None]
            table = tf.cast(np.arange(kind.classes)[:, None] == classes, self.compute_dtype)
            return tf.gather(table, tf.cast(array, tf.int32))
        scaled = tf.cast(array, self.compute_dtype)
        if kind.scaling == "signed":
            return scaled * (2 / kind.high) - 1
        if kind.scaling == "log":
            return tf.math.log1p(scaled * (8 / kind.high))
        return scaled if kind.high == 1 else scaled * (1 / kind.high)


def widen(spec: GameSpec, observation: Mapping[str, Tensor]) -> tuple[dict[str, Tensor], list[Tensor]]:
    """The grids, each with its arrays stacked as channels, and the remaining inputs as vectors."""
    planes, vectors = defaultdict(list), []
    for name, kind in spec.observations.items():
        if isinstance(kind, Layer) and kind.embedding:
            ids = keras.ops.cast(observation[name], "int32")
            floats = keras.layers.Embedding(kind.classes, kind.embedding)(ids)
        else:
            floats = Widen(kind)(observation[name])
        if isinstance(kind, Image) or (not isinstance(kind, Vector) and len(kind.shape) == 2):
            planes[kind.grid].append(floats)
        else:
            vectors.append(keras.layers.Flatten()(floats))
    for grid, arrays in planes.items():
        sizes = sorted({tuple(array.shape[1:3]) for array in arrays})
        if len(sizes) > 1:
            raise UserError(f"The grid {grid!r} has arrays of sizes {sizes}. Give each size its own grid.")
    return {grid: join(arrays) for grid, arrays in planes.items()}, vectors


def join(tensors: list[Tensor]) -> Tensor:
    """Concatenate along the last axis."""
    return tensors[0] if len(tensors) == 1 else keras.layers.Concatenate()(tensors)
