"""The agent's grey frames, drawn directly at the screen pixels that the screen bridge's resize keeps."""

from functools import cache

import jax.numpy as jnp
import numpy as np

from playloop.games.isaac import layout
from playloop.games.isaac.fight import art, looks
from playloop.games.isaac.fight.scene import HIDDEN, Scene
from playloop.plugins.contract import Array
from playloop.plugins.screen.description.picture import sample_points, to_grey

_ROWS = sample_points(layout.HEIGHT, layout.FRAME_SHAPE[0])
_COLUMNS = sample_points(layout.WIDTH, layout.FRAME_SHAPE[1])
_CLEAR = -1


def draw_frames(scenes: Scene, look: looks.Look | None = None) -> Array:
    """`[68, 120, F]` uint8 from F scenes, stacked as `[F, copies, 3]` for each sprite.

    A pixel is written as its depth above its grey, and the largest wins. So one scatter draws every
    sprite, and the result does not depend on the order in which a device carries it out.
    """
    count = len(scenes["hero"])
    frame = np.arange(count)[:, None, None, None]
    places, pixels, depth = [], [], 1
    for name, atlas in _grey_sprites().items():
        variant, left, top = jnp.moveaxis(scenes[name], -1, 0)  # [F, copies]
        rows, y = (line[..., :, None] for line in _covered(_ROWS, top, atlas.shape[1] - 1))
        columns, x = (line[..., None, :] for line in _covered(_COLUMNS, left, atlas.shape[2] - 1))
        variant = variant[..., None, None]
        index = (jnp.maximum(variant, 0) * atlas.shape[1] + y) * atlas.shape[2] + x
        shade = jnp.take(atlas.ravel(), index, mode="clip")  # [F, copies, rows, columns]
        depths = np.arange(depth, depth := depth + shade.shape[1])[:, None, None]
        is_clear = (shade == _CLEAR) | (variant == HIDDEN)
        if look:
            shade = looks.shaded(jnp, shade, looks.sprite_gain(look, name))
        pixels.append(jnp.where(is_clear, 0, depths * 256 + shade).ravel())
        places.append(((rows * len(_COLUMNS) + columns) * count + frame).ravel())
    room = to_grey(art.room()[np.ix_(_ROWS, _COLUMNS)]).astype(np.uint16)
    if look:
        room = looks.shaded(jnp, room, looks.room_gains(jnp, look, _ROWS, _COLUMNS))
    drawn = jnp.asarray(room.repeat(count)).at[jnp.concatenate(places)]
    frames = drawn.max(jnp.concatenate(pixels).astype(jnp.uint16), mode="promise_in_bounds")
    return frames.astype(jnp.uint8).reshape(*layout.FRAME_SHAPE, count)


@cache
def _grey_sprites() -> dict[str, np.ndarray]:
    """`[variants, height + 1, width + 1]`. The last row and column are clear, for samples that miss."""
    return {
        name: np.pad(
            np.where(rgba[..., 3] > 0, to_grey(rgba[..., :3]).astype(np.int16), _CLEAR),
            ((0, 0), (0, 1), (0, 1)),
            constant_values=_CLEAR,
        )
        for name, rgba in art.sprites().items()
    }


def _covered(samples: np.ndarray, start: Array, size: int) -> tuple[Array, Array]:
    """Along one axis: the samples that a sprite may cover, and where in it each falls (`size` for a miss)."""
    most = int((np.searchsorted(samples, samples + size) - np.arange(len(samples))).max())
    first_at = np.minimum(np.searchsorted(samples, np.arange(samples[-1] + 1)), len(samples) - most)
    indices = jnp.take(first_at, start, mode="clip")[..., None] + np.arange(most)
    offsets = jnp.take(samples, indices, mode="clip") - start[..., None]
    return indices, jnp.where((offsets >= 0) & (offsets < size), offsets, size)
