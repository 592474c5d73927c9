"""Map layers with one bit for each tile, so that counting the tiles under a shape takes a few instructions.

A board is a layer packed as uint32 `[words, rows]`: bit b of `[w, r]` is the tile in row r, column 32w + b.
A window is the 64 x 64 board around the machine, which stands on its tile (32, 32).
"""

import jax
import jax.numpy as jnp
import numpy as np

from playloop.plugins.contract import Array

WORD = 32
WINDOW = 2 * WORD
# Each window tile's offset from the machine, in rows and in columns.
DX, DY = np.mgrid[-WORD:WORD, -WORD:WORD]
_PLACES = np.arange(WORD, dtype=np.uint32)


def pack(layer: Array) -> Array:
    """`[..., N, N]` booleans, in NumPy or JAX, as boards."""
    xp = layer.__array_namespace__()
    padded = xp.pad(layer, [(0, 0)] * (layer.ndim - 1) + [(0, -layer.shape[-1] % WORD)])
    words = padded.reshape(*layer.shape[:-1], -1, WORD).astype(np.uint32) << _PLACES
    return words.sum(-1, dtype=np.uint32).swapaxes(-1, -2)


def unpack(board: Array) -> Array:
    """Boards as `[..., N, N]` booleans."""
    side = board.shape[-1]
    tiles = (board.swapaxes(-1, -2)[..., None] >> _PLACES & 1).astype(bool)
    return tiles.reshape(*board.shape[:-2], side, -1)[..., :side]


def count(board: Array) -> Array:
    return jax.lax.population_count(board).astype(jnp.int32).sum((-2, -1))


def read(windows: Array, offsets: Array) -> Array:
    """`[..., C]`: whether `[..., 2, 64]` windows are set at each of `[C, 2]` offsets from the machine."""
    rows, columns = (offsets + WORD).T
    words = jnp.take(
        windows.reshape(*windows.shape[:-2], -1), (columns >> 5) * WINDOW + rows, -1, mode="clip"
    )
    return (words & _bit(columns)) != 0


def flip(board: Array, tiles: Array, change: Array) -> Array:
    """Of `[C, 2]` tiles, set the clear ones whose `change` is 1, and clear the set ones where it is -1."""
    rows, columns = tiles.T
    amounts = _bit(columns) * change.astype(jnp.uint32)  # Unsigned sums wrap, so -1 subtracts the bit.
    places = (columns >> 5) * board.shape[-1] + rows
    return (
        board.ravel().at[places].add(amounts, mode="drop", wrap_negative_indices=False).reshape(board.shape)
    )


def grow(board: Array) -> Array:
    """Also set the eight neighbours of every set tile."""
    words = jnp.pad(board, ((1, 1), (0, 0)))
    wide = board | board << 1 | board >> 1 | words[:-2] >> (WORD - 1) | words[2:] << (WORD - 1)
    rows = jnp.pad(wide, ((0, 0), (1, 1)))
    return wide | rows[:, :-2] | rows[:, 2:]


def bounds(board: Array) -> tuple[Array, Array]:
    """The lowest and the highest (row, column) of the set tiles. Meaningless for an empty board."""
    side = board.shape[-1]
    by_word = jax.lax.reduce(board, np.uint32(0), jax.lax.bitwise_or, (1,))
    columns = (by_word[:, None] >> _PLACES & 1).reshape(-1)[:side] != 0
    used, index = jnp.stack([(board != 0).any(0), columns]), np.arange(side)
    return jnp.where(used, index, side).min(1), jnp.where(used, index, 0).max(1)


def window(board: Array, x: Array, y: Array) -> Array:
    """The window around tile (x, y) of `[..., words, rows]` boards. Tiles off the map are clear."""
    margin = jnp.zeros((*board.shape[:-1], WORD), board.dtype)
    padded = _finished(jnp.concatenate([margin, _finished(board), margin], -1))
    rows = _finished(jax.lax.dynamic_slice_in_dim(padded, x, WINDOW, -1, allow_negative_indices=False))

    def words(first: Array) -> Array:
        wanted = first + np.arange(2)[:, None]
        return sum(jnp.where(wanted == word, rows[..., word, None, :], 0) for word in range(board.shape[-2]))

    shift = (y & (WORD - 1)).astype(jnp.uint32)
    return _finished(words((y >> 5) - 1) >> shift | words(y >> 5) << (WORD - shift))


class Stencils:
    """An array of fixed shapes around the machine, from `[*shape, 64, 64]` booleans."""

    def __init__(self, shapes: np.ndarray) -> None:
        self.windows = pack(shapes)
        # A table with an entry for each heading holds most shapes several times. Each is counted once.
        self._distinct, index = np.unique(self.windows.reshape(-1, 4, WORD), axis=0, return_inverse=True)
        self._index = index.reshape(shapes.shape[:-2]).astype(np.int32)

    def count(self, windows: Array, entry: Array = ...) -> Array:
        """The set tiles of `[..., 2, 64]` windows under each shape of `shapes[entry]`."""
        quarters = _finished(windows).reshape(*windows.shape[:-2], 1, 4, WORD)
        # XLA vectorises a sum over 32 words on a CPU, and takes ten times as long over all 128.
        hits = sum(jax.lax.population_count(quarters[..., i, :] & self._distinct[:, i]) for i in range(4))
        totals = _finished(jnp.sum(hits, -1).astype(jnp.int32))
        return _finished(jnp.take(totals, jnp.asarray(self._index)[entry], -1, mode="clip"))


def _finished(array: Array) -> Array:
    """Stop XLA from merging the work on this array into a look-up, where it would not be vectorised."""
    return jax.lax.optimization_barrier(array)


def _bit(columns: Array) -> Array:
    return jnp.uint32(1) << (columns & (WORD - 1)).astype(jnp.uint32)
