"""Step a `JaxGame` from inside a TensorFlow graph."""

import functools
import textwrap

import jax
import numpy as np
import numpy.typing as npt
import tensorflow as tf
from jax.experimental import jax2tf

from playloop.plugins.cache import cache_folder
from playloop.plugins.contract import Array, Arrays, JaxGame, Level, Step, View
from playloop.plugins.errors import UserError, reason
from playloop.plugins.jax import batch as jax_batch

Leaves = list[Array]  # A flattened pytree. TensorFlow cannot look inside JAX's own containers.


@functools.cache
def probe() -> None:
    """JAX and TensorFlow must agree on the format of compiled programs, which changes between versions."""
    try:
        converted = jax2tf.convert(lambda x: 2 * x, native_serialization_platforms=("cpu", "cuda"))
        result = tf.function(converted, jit_compile=True, autograph=False)(np.float32(3)).numpy()
        if result != 6:
            raise ArithmeticError(f"2 x 3 gave {result}")
    except (tf.errors.ResourceExhaustedError, MemoryError, OSError):
        raise  # A lack of memory or disk says nothing about the versions.
    except Exception as error:
        if str(cache_folder()) in str(error):
            raise  # Nor does a damaged cache, whose path TensorFlow gives only in its message.
        fault = textwrap.shorten(reason(error), 200)
        raise UserError(
            f"Programs of JAX {jax.__version__} do not run in TensorFlow {tf.__version__} ({fault}). "
            "Install the tested pair: pip install -r requirements.txt"
        ) from error


class JaxBridge:
    """Starts a batch of games in JAX, and steps it as one XLA call within a TensorFlow graph."""

    def __init__(self, game: JaxGame, platform: str = "cpu") -> None:
        """For "cuda" the step is converted for the CPU too. That needs neither a GPU nor CUDA in JAX."""
        probe()
        self.game = game
        # TensorFlow keeps int32 tensors in the host's memory, so on a GPU the state travels as uint32.
        self._carried_integers = np.int32 if platform == "cpu" else np.uint32
        self._start = jax.jit(lambda keys, levels, first: jax_batch.start(game, keys, levels, 1, first))
        platforms = ("cpu",) if platform == "cpu" else ("cpu", platform)
        converted = jax2tf.convert(
            jax.jit(self._step_leaves), with_gradient=False, native_serialization_platforms=platforms
        )
        # AutoGraph would rewrite JAX's internals.
        self._step = tf.function(converted, jit_compile=True, autograph=False)

    def start(self, keys: Array, levels: Level = None, first_place: int = 0) -> tuple[Leaves, View]:
        """The state and first view of a game for each of `[B, 2]` keys, as NumPy arrays."""
        state, view = jax.device_get(self._start(keys, levels, first_place))
        leaves, self._state_layout = jax.tree.flatten(state)
        self._level_layout = jax.tree.structure(levels)
        self._state_dtypes = [leaf.dtype for leaf in leaves]
        return self._carried(leaves), view

    def step(self, state: Leaves, actions: Arrays, levels: Leaves) -> tuple[Leaves, Step]:
        """Step the batch, or any share of it. `levels` are the leaves of those it started on, if any."""
        return self._step(state, actions, levels)

    def _step_leaves(self, leaves: Leaves, actions: Arrays, levels: Leaves) -> tuple[Leaves, Step]:
        own = (_viewed(leaf, dtype) for leaf, dtype in zip(leaves, self._state_dtypes, strict=True))
        state = self._state_layout.unflatten(own)
        state, step = jax_batch.step(self.game, state, actions, self._level_layout.unflatten(levels))
        return self._carried(jax.tree.leaves(state)), step

    def _carried(self, leaves: Leaves) -> Leaves:
        return [_viewed(leaf, self._carried_integers) if leaf.dtype == np.int32 else leaf for leaf in leaves]


def _viewed(leaf: Array, dtype: npt.DTypeLike) -> Array:
    return leaf if leaf.dtype == dtype else leaf.view(dtype)
