"""How the arrays of a game from elsewhere become Playloop's, said once for the bridge and for exported policies."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from playloop.plugins.contract import Array


class Conversion(NamedTuple):
    """From one array as the game gives it, to one observation of the spec."""

    shape: tuple[int, ...]
    dtype: str  # That it is read in.
    offset: np.ndarray | None = None  # Subtracted from it.
    scale: np.ndarray | None = None  # Multiplies it.
    channels_first: bool = False

    def apply(self, batch: Array, shape: tuple[int, ...], ops: Any = np) -> Array:
        """`[B, *self.shape]` to `[B, *shape]`. `ops` is NumPy or `keras.ops`."""
        if self.offset is not None:
            batch = ops.subtract(batch, self.offset)
        if self.scale is not None:
            batch = ops.multiply(batch, self.scale)
        if self.channels_first:
            batch = ops.moveaxis(batch, 1, -1)
        return ops.reshape(batch, (-1, *shape))


@runtime_checkable
class Converts(Protocol):
    """A game that people also run without Playloop, so that an exported policy must take its own arrays."""

    conversions: Mapping[str, Conversion]  # By observation.
    first_actions: Mapping[str, int]  # By head: the game's own number for choice 0.
