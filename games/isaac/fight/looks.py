"""Other looks for the simulator's fights, so that an agent cannot lean on Bogwick's own colours.

A look changes no rule. The agent sees in grey, so a colour matters to it only by how bright it is.
"""

from typing import Any, NamedTuple

import numpy as np

from playloop.games.isaac import layout
from playloop.plugins.contract import Array

# The least and greatest factor on each sprite's colours. They overlap, so the hero is not always the brightest.
_SPRITE_GAINS = {"boss": (0.85, 1.3), "tear": (0.85, 1.5), "shot": (0.8, 1.3), "hero": (0.7, 1.0)}
_FLOOR_GAINS, _BRIGHTNESSES = (0.5, 1.4), (0.8, 1.2)
_MOST_CONTRAST = 0.25  # A floor's pattern makes it this much lighter and darker.
_PATTERN_PIXELS = (24, 120)
_OWN_SHARE = 0.25  # Of varied fights, which keep Bogwick's own look.
# Training draws the first three patterns. The others are kept for evaluation.
PATTERNS = ("bands", "stripes", "checks", "diagonals", "rings", "patches")
_TRAINING_PATTERNS = 3


class Look(NamedTuple):
    """How one fight is coloured. Every gain is a factor on red, green and blue."""

    sprite_gains: dict[str, Array]
    floor_gain: Array
    brightness: Array  # Of the whole screen.
    pattern: Array  # An index into PATTERNS.
    pattern_pixels: Array
    contrast: Array


def random_look(key: Array, unseen: bool) -> Look:
    """One of training's looks, or if `unseen` one with a kind of floor that training never shows."""
    # Bogwick's window imports this module too, and must not wait for JAX to load.
    import jax
    import jax.numpy as jnp

    keys = iter(jax.random.split(key, len(_SPRITE_GAINS) + 6))
    is_own = (jax.random.uniform(next(keys)) < _OWN_SHARE) & (not unseen)

    def draw(low: float, high: float, own: float = 1.0) -> Array:
        return jnp.where(is_own, own, jax.random.uniform(next(keys), minval=low, maxval=high))

    patterns = (_TRAINING_PATTERNS, len(PATTERNS)) if unseen else (0, _TRAINING_PATTERNS)
    return Look(
        sprite_gains={name: draw(*limits) for name, limits in _SPRITE_GAINS.items()},
        floor_gain=draw(*_FLOOR_GAINS),
        brightness=draw(*_BRIGHTNESSES),
        pattern=jax.random.randint(next(keys), (), *patterns),
        pattern_pixels=jax.random.randint(next(keys), (), *_PATTERN_PIXELS),
        contrast=draw(_MOST_CONTRAST / 2 if unseen else 0, _MOST_CONTRAST, own=0.0),
    )


def sprite_gain(look: Look, name: str) -> Array:
    return look.brightness * look.sprite_gains.get(name, 1.0)


def room_gains(xp: Any, look: Look, rows: np.ndarray, columns: np.ndarray) -> Array:
    """`[rows, columns]`: the factor on the empty room at those pixels of the screen."""
    y, x, size = rows[:, None], columns[None], look.pattern_pixels
    down, across = y // size, x // size
    distance = np.hypot(y - layout.HEIGHT / 2, x - layout.WIDTH / 2).astype(np.int32)
    counts = down, across, down + across, (x + y) // size, distance // size, (down * across + across**2) // 3
    is_light = sum((look.pattern == index) * count for index, count in enumerate(counts)) % 2
    top, left, bottom, right = layout.FLOOR
    is_floor = (top <= y) & (y < bottom) & (left <= x) & (x < right)
    return look.brightness * xp.where(is_floor, look.floor_gain * (1 + look.contrast * (2 * is_light - 1)), 1)


def shaded(xp: Any, colours: Array, gain: Array) -> Array:
    """Colours or greys from 0 to 255, made brighter or darker."""
    return xp.minimum(xp.round(colours * gain), 255).astype(colours.dtype)
