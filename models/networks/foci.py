"""Learnt points of attention in a picture, and the view around each.

Much of a game depends on what is near one thing, such as the player. A focus learns to sit on such a thing.
Then "a shot is just to my left" looks the same anywhere on the screen, so it is learnt once for all places.
The first focus also sees far things by their bearing, as in "the ball is five rows above me".
Axes: N steps, K foci, C channels, S places along one side of a view.
"""

import keras
import numpy as np
from keras import ops

from playloop.models.inputs import Tensor
from playloop.models.networks.blocks import flatten_all

_REACH = 3  # A view extends this many places from its focus, in each direction.
_SIDE = 2 * _REACH + 1
_BEARING_REACH = 10  # About half of a map.
# Even a new network's foci must settle on single things, or their views would be too blurred to learn from.
SHARPNESS = 8.0
COORDINATES = 4  # A scorer's last channels say where each place is, which tells apart things that look alike.


class FocusScorer(keras.layers.Layer):
    """Scores each place of a map for each focus. `agents/aiming.py` aims the first one early in a run."""

    def __init__(self, channels: int, count: int) -> None:
        super().__init__()

        def by_looks_alone(shape: tuple[int, int], dtype: str | None = None) -> Tensor:
            looks = keras.initializers.GlorotUniform()((channels, count), dtype)
            return ops.pad(looks, ((0, COORDINATES), (0, 0)))

        self.kernel = self.add_weight((channels + COORDINATES, count), by_looks_alone)
        self.rollouts = self.add_weight((), "zeros", "float32", trainable=False, autocast=False)

    def call(self, features: Tensor) -> Tensor:
        return ops.matmul(features, self.kernel)


def focused(features: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """What `count` foci see of a `[N, height, width, C]` map, as one vector, and their `[N, 2K]` positions."""
    height, width, channels = features.shape[1:]
    scores = FocusScorer(channels, count)(_with_coordinates(features))
    scores = ops.swapaxes(ops.reshape(scores, (-1, height * width, count)), 1, 2)
    attention = ops.reshape(ops.softmax(SHARPNESS * scores), (-1, count, height, width))
    down, across = ops.sum(attention, axis=3), ops.sum(attention, axis=2)
    positions = ops.concatenate([_mean_position(down), _mean_position(across)], axis=1)
    seen = [views_around(features, down, across), *bearings(features, down[:, :1], across[:, :1])]
    return flatten_all(seen, []), positions


def bearings(features: Tensor, down: Tensor, across: Tensor) -> list[Tensor]:
    """Each feature's strongest response in each row, and in each column, counted from the focus.

    Given `[N, K, height]` and `[N, K, width]` attention, each is `[N, K * offsets, C]`.
    """

    def centred(profile: Tensor, attention: Tensor) -> Tensor:
        count, length = attention.shape[1:]
        shifted = _shifted(attention, _BEARING_REACH)
        return ops.matmul(ops.reshape(shifted, (-1, count * shifted.shape[2], length)), profile)

    return [centred(ops.max(features, axis=2), down), centred(ops.max(features, axis=1), across)]


def views_around(features: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """`[N, K, S columns, S rows * C]`, given each focus's `[N, K, height]` and `[N, K, width]` attention.

    Where attention is all on one place, this is a crop around it, with zeros past the edge. Otherwise it is a
    blend of crops, so that a gradient can move the focus.
    """
    (height, width, channels), count = features.shape[1:], down.shape[1]
    rows = ops.matmul(
        ops.reshape(_shifted(down), (-1, count * _SIDE, height)),
        ops.reshape(features, (-1, height, width * channels)),
    )
    by_column = ops.swapaxes(ops.reshape(rows, (-1, count, _SIDE, width, channels)), 2, 3)
    return ops.matmul(_shifted(across), ops.reshape(by_column, (-1, count, width, _SIDE * channels)))


def _with_coordinates(features: Tensor) -> Tensor:
    """Appends y, x and their squares to a `[N, height, width, C]` map."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in features.shape[1:3]), indexing="ij")
    coordinates = ops.cast(np.float32(np.stack([y, x, y * y, x * x], -1)), features.dtype)
    return ops.concatenate([features, ops.zeros_like(features[..., :COORDINATES]) + coordinates], axis=-1)


def _shifted(attention: Tensor, reach: int = _REACH) -> Tensor:
    """`[N, K, length]` to `[N, K, 2 * reach + 1, length]`: a copy moved by each offset within the reach."""
    (count, length), side = attention.shape[1:], 2 * reach + 1
    padded, period = ops.pad(attention, ((0, 0), (0, 0), (reach, reach))), length + 2 * reach
    # Cut into rows that are one longer than its period, a repeated sequence starts one later in each row.
    repeated = ops.tile(padded, (1, 1, side + 1))[:, :, : side * (period + 1)]
    return ops.flip(ops.reshape(repeated, (-1, count, side, period + 1))[..., :length], axis=2)


def _mean_position(attention: Tensor) -> Tensor:
    """`[N, K, length]` to `[N, K]`, from -1 to 1."""
    places = np.linspace(-1, 1, attention.shape[-1], dtype=np.float32)
    return ops.sum(attention * ops.cast(places, attention.dtype), axis=-1)
