"""A ring of the latest steps of each game, held on the device. Axes: T steps, B games, N samples."""

import numpy as np
import tensorflow as tf

from playloop.agents.off_policy.acting import Row, blank_rows
from playloop.models.inputs import Tensor
from playloop.models.policy import Policy

# TensorFlow cannot keep an int32 variable on a GPU, nor scatter into a bool one there.
_STORED_AS = {"int32": "int64", "bool": "uint8"}


class Replay:
    """Game b's step at tick t lies at place (t * B + b) % size, so its next step lies B places on."""

    def __init__(self, policy: Policy, games: int, length: int) -> None:
        self._games, self.size = games, games * length
        self.spare_place = self.size  # Takes the writes that are to go nowhere. It is never sampled.
        self._blank = blank_rows(policy, 1)
        self._rows = tf.nest.map_structure(self._variable, self._blank)

    def add(self, first_place: Tensor, rows: Row) -> None:
        """Store one tick of `[B]` rows."""
        places = first_place + tf.range(self._games)
        for stored, new in zip(*map(tf.nest.flatten, (self._rows, rows)), strict=True):
            if stored.shape.num_elements():  # TensorFlow refuses to write the state of a network without one.
                stored.scatter_nd_update(places[:, None], tf.cast(new, stored.dtype))

    def sequences(self, first_places: Tensor, length: int) -> tuple[Row, Tensor]:
        """The `[T, N]` rows that run forward from `[N]` places, and their places."""
        places = (first_places + self._games * tf.range(length)[:, None]) % self.size
        rows = tf.nest.map_structure(
            lambda stored, blank: tf.cast(tf.gather(stored, places), blank.dtype), self._rows, self._blank
        )
        return rows, places

    def set_memory(self, places: Tensor, memory: Tensor) -> None:
        """Replace the stored state of `[N]` places."""
        self._rows.memory.scatter_nd_update(places[:, None], memory)

    def rows(self) -> Row:
        """Every place, as NumPy arrays."""
        return tf.nest.map_structure(
            lambda stored, blank: stored.numpy().astype(blank.dtype, copy=False), self._rows, self._blank
        )

    def state(self) -> dict[str, np.ndarray]:
        arrays = {str(index): array for index, array in enumerate(tf.nest.flatten(self.rows()))}
        return arrays | {"games": np.array(self._games)}

    def restore(self, state: dict[str, np.ndarray]) -> bool:
        """Take saved rows if they are of as many games and steps. Otherwise start empty."""
        blanks = tf.nest.flatten(self._blank)
        saved = [state.get(str(index)) for index in range(len(blanks))]
        # Sizes are compared, not shapes, since the first checkpoints' rewards had no axis for channels.
        fits = state.get("games") == self._games and all(
            array is not None and (array.size, array.dtype) == ((self.size + 1) * blank.size, blank.dtype)
            for blank, array in zip(blanks, saved, strict=True)
        )
        for stored, array in zip(tf.nest.flatten(self._rows), saved, strict=True):
            stored.assign(
                tf.cast(tf.reshape(array, stored.shape), stored.dtype)
                if fits
                else tf.zeros(stored.shape, stored.dtype)
            )
        return bool(fits)

    def _variable(self, blank: np.ndarray) -> tf.Variable:
        dtype = _STORED_AS.get(blank.dtype.name, blank.dtype)
        return tf.Variable(tf.zeros((self.size + 1, *blank.shape[1:]), dtype), trainable=False)
