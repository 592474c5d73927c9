"""Convolutions over two views that follow the brightest thing in the picture: one sharp, one wide.

Where that thing is the player, "a shot is just to my left" looks the same anywhere in the room, so
it is learnt once rather than once for each place. Where to look is a fixed rule, not a learnt one.
"""

import keras
import tensorflow as tf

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
        views.append((view - tf.reduce_mean(view, axis=[1, 2, 3], keepdims=True)) * (CONTRAST / high))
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
        holds = tf.cast(peaks == tf.reduce_max(peaks, axis=1, keepdims=True), tf.int32)
        return tf.reduce_sum(holds * tf.range(peaks.shape[1]), axis=1) // tf.maximum(
            tf.reduce_sum(holds, axis=1), 1
        )

    return middle(tf.reduce_max(plane, axis=2)), middle(tf.reduce_max(plane, axis=1))


def _around(centre: Tensor, count: int, stride: int, length: int) -> Tensor:
    return tf.clip_by_value(centre[:, None] + (tf.range(count) - count // 2) * stride, 0, length - 1)
