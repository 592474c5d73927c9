"""Turn a game's narrow arrays into floats, inside the network."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from playloop.plugins.specs import Image, Layer, Observable, Vector

Tensor = Any  # A symbolic Keras tensor while a network is built, a TensorFlow one when it runs.
_FEW_NUMBERS = 48


class Widen(keras.layers.Layer):
    """Arrays as floats, joined along the last axis: quantities scaled, class ids one-hot."""

    def __init__(self, *kinds: Observable) -> None:
        super().__init__(autocast=False)
        self.kinds = kinds
        self._widen = fused_if_large(self.portable, sum(math.prod(kind.shape) for kind in kinds))

    def call(self, *arrays: Tensor) -> Tensor:
        return self._widen(*arrays)

    def portable(self, *arrays: Tensor) -> Tensor:
        """The same without XLA, which also takes symbolic tensors."""
        floats = [as_floats(kind, array) for kind, array in zip(self.kinds, arrays, strict=True)]
        return ops.cast(ops.concatenate(floats, axis=-1), self.compute_dtype)


def as_floats(kind: Observable, array: Tensor) -> Tensor:
    """One observation as float32, scaled as its spec says."""
    if isinstance(kind, Layer):
        classes = np.array(range(kind.classes) if kind.one_hot is None else kind.one_hot, np.int32)
        return ops.cast(ops.equal(ops.expand_dims(ops.cast(array, "int32"), -1), classes), "float32")
    share = ops.cast(array, "float32") / kind.high
    if kind.scaling == "log":
        return ops.log1p(8 * share)
    return 2 * share - 1 if kind.scaling == "signed" else share


def from_floats(kind: Image | Vector, floats: np.ndarray) -> np.ndarray:
    """The inverse of `as_floats`, before any rounding."""
    if kind.scaling == "log":
        return np.expm1(floats) / 8 * kind.high
    return ((floats + 1) / 2 if kind.scaling == "signed" else floats) * kind.high


def fused_if_large(function: Callable[..., Tensor], numbers: int) -> Callable[..., Tensor]:
    """Have XLA fuse elementwise work on this many numbers for each step, if that pays.

    Unfused, widening a picture takes as long as a small network's convolutions. For a few numbers, the
    call into XLA would cost more than it saves.
    """
    return tf.function(function, jit_compile=True, autograph=False) if numbers > _FEW_NUMBERS else function
