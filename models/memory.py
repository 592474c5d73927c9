"""The one place where recurrent state is carried and reset, for acting and learning alike."""

import keras
import tensorflow as tf

from playloop.models.inputs import Tensor

_CELLS = {"gru": keras.layers.GRUCell, "lstm": keras.layers.LSTMCell}


class Memory(keras.layers.Layer):
    """Runs a cell over T steps of B games, clearing a game's state at each episode's start.

    Takes features `[T * B, F]` (time first), episode starts `[T * B]` and the state `[B, S]` from
    before the first step. Returns outputs `[T * B, units]` and the state after the last step.
    """

    def __init__(self, kind: str, units: int) -> None:
        # Rounding errors would build up over time in a narrower type.
        super().__init__(dtype="float32")
        self.units = units
        self.cell = _CELLS[kind](units, dtype="float32")
        self.parts = len(tf.nest.flatten(self.cell.state_size))
        self.state_size = self.parts * units

    def build(self, features_shape: tuple[int, ...]) -> None:
        self.cell.build(features_shape)

    def compute_output_shape(self, features_shape: tuple[int, ...]) -> tuple[tuple[int | None, int], ...]:
        return (None, self.units), (None, self.state_size)

    def call(self, features: Tensor, episode_start: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        def advance(before: tuple[Tensor, Tensor], step: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            (_, state), (features, episode_start) = before, step
            state = tf.where(episode_start[:, None], 0.0, state)
            output, parts = self.cell(features, tf.split(state, self.parts, axis=1))
            return output, tf.concat(parts, axis=1)

        games = state.shape[0]
        first = state[:, : self.units], state
        if features.shape[0] == games:
            return advance(first, (features, episode_start))
        steps = tf.reshape(features, [-1, games, features.shape[-1]]), tf.reshape(episode_start, [-1, games])
        outputs, states = tf.scan(advance, steps, first)
        return tf.reshape(outputs, [-1, self.units]), states[-1]
