"""Learnt points of attention in a picture, and the view around each.

Much of a game depends on what is near one thing, such as the player. A focus learns to sit on such a thing.
Then "a shot is just to my left" looks the same anywhere on the screen, so it is learnt once for all places.
Axes: N steps, K foci, C channels, S places along one side of a view.
"""

import keras
import numpy as np
from keras import ops

from playloop.models.inputs import Tensor

_REACH = 3  # A view extends this many places from its focus, in each direction.
_SIDE = 2 * _REACH + 1
# Even a new network's foci must settle on single things, or their views would be too blurred to learn from.
SHARPNESS = 8.0


class FocusScorer(keras.layers.Layer):
    """Scores each place of a map for each focus. `agents/aiming.py` aims the first one early in a run."""

    def __init__(self, channels: int, count: int) -> None:
        super().__init__()
        self.kernel = self.add_weight((channels, count), "glorot_uniform")
        self.rollouts = self.add_weight((), "zeros", "float32", trainable=False, autocast=False)

    def call(self, features: Tensor) -> Tensor:
        return ops.matmul(features, self.kernel)


def focused(features: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The `[N, K, S, S * C]` views and `[N, 2K]` positions of `count` foci in a `[N, height, width, C]` map."""
    height, width, channels = features.shape[1:]
    scores = FocusScorer(channels, count)(features)
    scores = ops.swapaxes(ops.reshape(scores, (-1, height * width, count)), 1, 2)
    attention = ops.reshape(ops.softmax(SHARPNESS * scores), (-1, count, height, width))
    down, across = ops.sum(attention, axis=3), ops.sum(attention, axis=2)
    positions = ops.concatenate([_mean_position(down), _mean_position(across)], axis=1)
    return views_around(features, down, across), positions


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


def _shifted(attention: Tensor) -> Tensor:
    """`[N, K, length]` to `[N, K, S, length]`: a copy moved by each offset within the reach."""
    count, length = attention.shape[1:]
    padded = ops.pad(attention, ((0, 0), (0, 0), (_REACH, _REACH)))
    copies = [padded[:, :, start : start + length] for start in reversed(range(_SIDE))]
    return ops.reshape(ops.concatenate(copies, axis=-1), (-1, count, _SIDE, length))


def _mean_position(attention: Tensor) -> Tensor:
    """`[N, K, length]` to `[N, K]`, from -1 to 1."""
    places = np.linspace(-1, 1, attention.shape[-1], dtype=np.float32)
    return ops.sum(attention * ops.cast(places, attention.dtype), axis=-1)
