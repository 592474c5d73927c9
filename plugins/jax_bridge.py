"""Step a `JaxGame` from inside a TensorFlow graph."""

import jax
import tensorflow as tf
from jax.experimental import jax2tf

from playloop.plugins import jax_batch
from playloop.plugins.contract import Array, Arrays, JaxGame, Level, Step, View

Leaves = list[Array]  # A flattened pytree. TensorFlow cannot look inside JAX's own containers.


class JaxBridge:
    """Starts a batch of games in JAX, and steps it as one XLA call within a TensorFlow graph."""

    def __init__(self, game: JaxGame, platform: str = "cpu") -> None:
        self.game = game
        self._start = jax.jit(lambda keys, levels: jax_batch.start(game, keys, levels))
        converted = jax2tf.convert(
            jax.jit(self._step_leaves), with_gradient=False, native_serialization_platforms=(platform,)
        )
        # AutoGraph would rewrite JAX's internals.
        self._step = tf.function(converted, jit_compile=True, autograph=False)

    def start(self, keys: Array, levels: Level = None) -> tuple[Leaves, View]:
        """The state and first view of a game for each of `[B, 2]` keys, as NumPy arrays."""
        state, view = jax.device_get(self._start(keys, levels))
        leaves, self._state_layout = jax.tree.flatten(state)
        self._level_layout = jax.tree.structure(levels)
        return leaves, view

    def step(self, state: Leaves, actions: Arrays, levels: Leaves) -> tuple[Leaves, Step]:
        """Step the batch, or any share of it. `levels` are the leaves of those it started on, if any."""
        return self._step(state, actions, levels)

    def _step_leaves(self, leaves: Leaves, actions: Arrays, levels: Leaves) -> tuple[Leaves, Step]:
        state = self._state_layout.unflatten(leaves)
        state, step = jax_batch.step(self.game, state, actions, self._level_layout.unflatten(levels))
        return jax.tree.leaves(state), step
