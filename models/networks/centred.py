"""Convolutions over two views that follow the brightest thing in the picture: one sharp, one wide.

Where that thing is the player, "a shot is just to my left" looks the same anywhere in the room, so
it is learnt once rather than once for each place. Where to look is a fixed rule, not a learnt one.
"""

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from playloop.models.inputs import Features, Inputs, Tensor
from playloop.models.networks.blocks import flatten_all, towers
from playloop.models.networks.conv import convolve
from playloop.models.settings import NetworkSettings
from playloop.plugins.errors import UserError
from playloop.plugins.specs import Image

# The height, width and stride of each view, for pictures about a hundred pixels across.
VIEWS = ((40, 40, 1), (24, 40, 4))
CONTRAST = 4.0  # Small sprites on a plain ground would otherwise barely move the first layer.


class Glimpses(keras.layers.Layer):
    """An image as the game gave it, to a list of float views."""

    def __init__(self, kind: Image) -> None:
        super().__init__(autocast=False)
        self.kind = kind

    def call(self, picture: Tensor) -> list[Tensor]:
        return [tf.cast(view, self.compute_dtype) for view in glimpses(picture, self.kind.high)]

    def portable(self, picture: Tensor) -> list[Tensor]:
        """The same in `keras.ops`, which an export needs and which is slower."""
        picture = ops.cast(picture, "float32")
        row, column = _brightest_point(picture[:, :, :, -1])
        views = []
        for rows, columns, stride in VIEWS:
            down = ops.reshape(_around(row, rows, stride, picture.shape[1]), (-1, rows, 1, 1))
            across = ops.reshape(_around(column, columns, stride, picture.shape[2]), (-1, 1, columns, 1))
            view = ops.take_along_axis(ops.take_along_axis(picture, down, axis=1), across, axis=2)
            views.append(_with_contrast(view, self.kind.high))
        return views


# Compiled even where convolutions are not: fused, this is four times as fast on a CPU.
@tf.function(jit_compile=True, autograph=False)
def glimpses(picture: Tensor, high: float) -> list[Tensor]:
    """Views of `[N, height, width, channels]`, centred by its last channel, which is the newest frame.

    Each has its mean taken off. Past the picture's edge, the edge is repeated.
    """
    height, width, channels = picture.shape[1:]
    row, column = _brightest_point(picture[..., -1])
    pixels, views = tf.reshape(picture, [-1, height * width, channels]), []
    for rows, columns, stride in VIEWS:
        places = _around(row, rows, stride, height)[:, :, None] * width
        places += _around(column, columns, stride, width)[:, None]
        view = tf.cast(tf.gather(pixels, places, batch_dims=1), tf.float32)
        views.append(_with_contrast(view, high))
    return views


def centred(inputs: Inputs, settings: NetworkSettings) -> Features:
    observations = inputs.spec.observations
    images = {name: kind for name, kind in observations.items() if isinstance(kind, Image)}
    if len(images) != 1 or len(inputs.vectors) < len(observations) - 1:
        raise UserError("The centred network needs one image, and nothing else on a grid. Use conv or mlp.")
    ((name, kind),) = images.items()
    views = [convolve(view, settings) for view in Glimpses(kind)(inputs.observation[name])]
    return towers(inputs, flatten_all(views, inputs.vectors), settings)


def _brightest_point(plane: Tensor) -> tuple[Tensor, Tensor]:
    """The `[N]` row and column midway among those that hold the greatest value of `[N, height, width]`."""

    def middle(peaks: Tensor) -> Tensor:
        holds = ops.cast(ops.equal(peaks, ops.max(peaks, axis=1, keepdims=True)), "int32")
        total = ops.sum(holds * np.arange(peaks.shape[1], dtype=np.int32), axis=1)
        return total // ops.maximum(ops.sum(holds, axis=1), 1)

    return middle(ops.max(plane, axis=2)), middle(ops.max(plane, axis=1))


def _around(centre: Tensor, count: int, stride: int, length: int) -> Tensor:
    offsets = (np.arange(count, dtype=np.int32) - count // 2) * stride
    return ops.clip(ops.expand_dims(centre, 1) + offsets, 0, length - 1)


def _with_contrast(view: Tensor, high: float) -> Tensor:
    return (view - ops.mean(view, axis=(1, 2, 3), keepdims=True)) * (CONTRAST / high)
