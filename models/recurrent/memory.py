"""The one place where recurrent state is carried and reset, for acting and learning alike."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

from playloop.models.inputs import Tensor
from playloop.models.recurrent.composed import Cell, compose
from playloop.models.settings import NetworkSettings

_KERAS_CELLS = {"gru": keras.layers.GRUCell, "lstm": keras.layers.LSTMCell}
# A composed cell is written out step by step up to this length, which runs faster than a loop does.
_LONGEST_UNROLLED = 16


class Memory(keras.layers.Layer):
    """Runs a cell over T steps of B games, resetting a game's state at each episode's start.

    Takes features `[T * B, F]` (time first), episode starts `[T * B]`, the state `[B, S]` from before
    the first step and, if the cell reads them, previous actions `[T * B, A]`. Returns outputs
    `[T * B, units]` and the state `[T * B, S]` after each step.
    """

    def __init__(self, settings: NetworkSettings, features: int, actions: int = 0) -> None:
        # Rounding errors would build up over time in a narrower type.
        super().__init__(dtype="float32")
        self.units = settings.memory_size
        self.parts = 2 if settings.recipe.kind == "lstm" else 1
        self.state_size = self.parts * self.units
        # What episodes start from. Keras's own cells start from zeros.
        self.first_state: keras.Variable | None = None
        if settings.keras_cell and settings.memory in _KERAS_CELLS:
            self.cell = _KERAS_CELLS[settings.memory](self.units, dtype="float32")
        else:
            self.cell = compose(settings, features, actions)
            self.first_state = self.add_weight((self.state_size,), "zeros", name="first_state")

    def build(self, features_shape: tuple[int, ...]) -> None:
        self.cell.build(features_shape)

    def compute_output_shape(self, features_shape: tuple[int, ...]) -> tuple[tuple[int | None, int], ...]:
        return (None, self.units), (None, self.state_size)

    def call(
        self, features: Tensor, episode_start: Tensor, state: Tensor, actions: Tensor = None
    ) -> tuple[Tensor, Tensor]:
        games = state.shape[0]
        if features.shape[0] == games:
            return self.portable(features, episode_start, state, actions)
        steps = tf.nest.map_structure(
            lambda tensor: tf.reshape(tensor, [-1, games, *tensor.shape[1:]]),
            (self._read(features, actions), episode_start),
        )
        if isinstance(self.cell, Cell) and features.shape[0] <= games * _LONGEST_UNROLLED:
            history = []
            for leaves in zip(*map(tf.unstack, tf.nest.flatten(steps)), strict=True):
                state = self._advance(state, tf.nest.pack_sequence_as(steps, leaves))
                history.append(state)
            states = tf.concat(history, axis=0)
        else:
            states = tf.reshape(tf.scan(self._advance, steps, state), [-1, self.state_size])
        return states[:, : self.units], states

    def portable(
        self, features: Tensor, episode_start: Tensor, state: Tensor, actions: Tensor = None
    ) -> tuple[Tensor, Tensor]:
        """One step, in `keras.ops` alone."""
        state = self._advance(state, (self._read(features, actions), episode_start))
        return state[:, : self.units], state

    def _read(self, features: Tensor, actions: Tensor) -> Any:
        return self.cell.read(features, actions) if isinstance(self.cell, Cell) else features

    def _advance(self, state: Tensor, step: tuple[Any, Tensor]) -> Tensor:
        reading, episode_start = step
        first = 0.0 if self.first_state is None else ops.convert_to_tensor(self.first_state)
        parts = ops.split(ops.where(ops.expand_dims(episode_start, -1), first, state), self.parts, axis=1)
        parts = (
            self.cell.advance(reading, parts) if isinstance(self.cell, Cell) else self.cell(reading, parts)[1]
        )
        return ops.concatenate(parts, axis=1)


class PreviousChoices(keras.layers.Layer):
    """The heads' previous choices, one-hot and side by side. An episode starts as if after the first of each."""

    def __init__(self, sizes: list[int]) -> None:
        super().__init__(dtype="float32")
        self.sizes = sizes

    def call(self, *choices: Tensor) -> Tensor:
        # A head's size stands for "no previous action".
        codes = [
            ops.cast(ops.equal(ops.expand_dims(ops.mod(chosen, size), -1), ops.arange(size)), "float32")
            for chosen, size in zip(choices, self.sizes, strict=True)
        ]
        return ops.concatenate(codes, axis=-1)
