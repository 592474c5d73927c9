"""A ring of the latest steps of each game, held on the device. Axes: T steps, B games, N samples."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from playloop.models.inputs import Tensor
from playloop.models.policy import Policy
from playloop.models.timestep import Timestep, blank_timestep
from playloop.plugins.contract import Array, View


class Row(NamedTuple):
    """One step of one game."""

    timestep: Timestep
    memory: Array  # [..., S], from before the timestep.
    action: Array
    reward: Array
    next_view: View  # Before any restart.
    terminated: Array
    ended: Array  # Terminated or cut short.
    valid: Array


def blank_rows(policy: Policy, count: int) -> Row:
    timestep = blank_timestep(policy.spec, count)
    flags, memory = np.zeros(count, bool), policy.first_memory(count)
    return Row(timestep, memory, np.int32(flags), np.float32(flags), timestep.view, flags, flags, flags)


class Replay:
    """Game b's step at tick t lies at place (t * B + b) % size, so its next step lies B places on."""

    def __init__(self, policy: Policy, games: int, length: int) -> None:
        self._games, self.size = games, games * length
        self.spare_place = self.size  # Takes the writes that are to go nowhere. It is never sampled.
        self._rows = tf.nest.map_structure(
            lambda leaf: tf.Variable(tf.zeros((self.size + 1, *leaf.shape[1:]), leaf.dtype), trainable=False),
            blank_rows(policy, 1),
        )

    def add(self, first_place: Tensor, rows: Row) -> None:
        """Store one tick of `[B]` rows."""
        places = first_place + tf.range(self._games)
        for stored, new in zip(*map(tf.nest.flatten, (self._rows, rows)), strict=True):
            if stored.shape.num_elements():  # TensorFlow refuses to write the state of a network without one.
                stored.scatter_nd_update(places[:, None], new)

    def sequences(self, first_places: Tensor, length: int) -> tuple[Row, Tensor]:
        """The `[T, N]` rows that run forward from `[N]` places, and their places."""
        places = (first_places + self._games * tf.range(length)[:, None]) % self.size
        return tf.nest.map_structure(lambda stored: tf.gather(stored, places), self._rows), places

    def set_memory(self, places: Tensor, memory: Tensor) -> None:
        """Replace the stored state of `[N]` places."""
        self._rows.memory.scatter_nd_update(places[:, None], memory)

    def rows(self) -> Row:
        """Every place, as NumPy arrays."""
        return tf.nest.map_structure(lambda stored: stored.numpy(), self._rows)

    def state(self) -> dict[str, np.ndarray]:
        arrays = {str(index): array for index, array in enumerate(tf.nest.flatten(self.rows()))}
        return arrays | {"games": np.array(self._games)}

    def restore(self, state: dict[str, np.ndarray]) -> bool:
        """Take saved rows if they are of as many games and steps. Otherwise start empty."""
        variables = tf.nest.flatten(self._rows)
        saved = [state.get(str(index)) for index in range(len(variables))]
        fits = state.get("games") == self._games and all(
            array is not None and (array.shape, array.dtype) == (tuple(stored.shape), stored.dtype)
            for stored, array in zip(variables, saved, strict=True)
        )
        for stored, array in zip(variables, saved, strict=True):
            stored.assign(array if fits else tf.zeros(stored.shape, stored.dtype))
        return bool(fits)
