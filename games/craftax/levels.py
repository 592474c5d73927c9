"""Worlds as levels for PLR and ACCEL, and the three mutations.

A level holds the surface and the seed of everything else: a few kilobytes where a whole starting
state of full Craftax takes 273.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from playloop.games.craftax.editions import Angles, Edition
from playloop.plugins.contract import Array, State

# Block ids, which the two editions share.
GRASS, WATER, STONE, TREE, COAL, IRON, DIAMOND, LAVA, RIPE_PLANT = 2, 3, 4, 5, 8, 9, 10, 14, 16
SWAPPED = (GRASS, WATER, STONE, TREE, COAL, IRON, DIAMOND, LAVA, RIPE_PLANT)
ALIKE = ((GRASS, TREE), (STONE, COAL, IRON, DIAMOND))
CENTRE_SIZE = 16  # Swaps aim at this square around the start, where they will be met.
ANGLE_SHIFT = 0.2  # The most that noise turns a gradient, in turns.


class Level(NamedTuple):
    """What a world is rebuilt from."""

    blocks: Array  # [height, width] uint8: the surface.
    ladders: Array  # [ladders, 2]
    angles: Angles  # What the surface was grown from, before any swaps.
    seed: Array  # [2] uint32: the lower floors and the potions' effects.


def generate(edition: Edition, key: Array) -> Level:
    """A level from the same distribution as the game's own worlds, whichever mutation is chosen."""
    height, width = edition.static_params.map_size
    cell_sizes = ((16, 16), (16, 16), (8, 2), (4, 4))  # Tiles between gradients, for each kind of noise.
    world_key, *angle_keys = jax.random.split(key, 1 + len(cell_sizes))
    angles = tuple(
        jax.random.uniform(angle_key, (height // rows + 1, width // columns + 1))
        for angle_key, (rows, columns) in zip(angle_keys, cell_sizes, strict=True)
    )
    return _grow(edition, world_key, angles)


def starting_state(edition: Edition, level: Level) -> State:
    return edition.with_surface(edition.new_world(level.seed), level.blocks.astype(jnp.int32), level.ladders)


def noise(edition: Edition, key: Array, level: Level) -> Level:
    """Turn every gradient a little and grow a new world on them, with its own ores, trees and dungeons."""
    world_key, *angle_keys = jax.random.split(key, 1 + len(level.angles))
    angles = tuple(
        # Angles wrap. Clipped, they would pile up at 0 and 1 over the generations.
        (old + jax.random.uniform(angle_key, old.shape, minval=-ANGLE_SHIFT, maxval=ANGLE_SHIFT)) % 1
        for angle_key, old in zip(angle_keys, level.angles, strict=True)
    )
    return _grow(edition, world_key, angles)


def swap(key: Array, level: Level) -> Level:
    """Exchange a central tile with one of a random type. A type that the surface lacks simply appears."""
    type_key, centre_key, other_key = jax.random.split(key, 3)
    block = jax.random.choice(type_key, jnp.array(SWAPPED, jnp.uint8))
    movable, centre = _editable(level)
    here, _ = _pick(centre_key, movable & centre)
    there, found = _pick(other_key, movable & (level.blocks == block))
    blocks = level.blocks.at[there].set(jnp.where(found, level.blocks[here], level.blocks[there]))
    return level._replace(blocks=blocks.at[here].set(block))


def swap_restricted(key: Array, level: Level) -> Level:
    """Exchange grass with a tree, or one kind of rock with another. Does nothing if either is absent."""
    type_key, first_key, second_key = jax.random.split(key, 3)
    pairs = [(a, b, 1 / (len(group) - 1)) for group in ALIKE for a in group for b in group if a != b]
    chances = np.array([chance for *_, chance in pairs])  # Each first type is equally likely.
    first, second = jax.random.choice(
        type_key, jnp.array([pair[:2] for pair in pairs], jnp.uint8), p=chances / chances.sum()
    )
    movable, centre = _editable(level)
    firsts = movable & (level.blocks == first)
    here, found_first = _pick(first_key, jnp.where((firsts & centre).any(), firsts & centre, firsts))
    there, found_second = _pick(second_key, movable & (level.blocks == second))
    swapped = level.blocks.at[here].set(second).at[there].set(first)
    return level._replace(blocks=jnp.where(found_first & found_second, swapped, level.blocks))


def _grow(edition: Edition, key: Array, angles: Angles) -> Level:
    surface_key, seed = jax.random.split(key)
    blocks, ladders = edition.new_surface(surface_key, angles)
    return Level(blocks.astype(jnp.uint8), ladders, angles, seed)


def _editable(level: Level) -> tuple[Array, Array]:
    """The tiles under neither the player nor a ladder, and the tiles of the centre."""
    height, width = level.blocks.shape
    fixed = jnp.concatenate([jnp.array([[height // 2, width // 2]]), level.ladders])
    movable = jnp.ones((height, width), bool).at[fixed[:, 0], fixed[:, 1]].set(False)
    margins = [((size - CENTRE_SIZE) // 2,) * 2 for size in (height, width)]
    return movable, np.pad(np.ones((CENTRE_SIZE, CENTRE_SIZE), bool), margins)


def _pick(key: Array, allowed: Array) -> tuple[tuple[Array, ...], Array]:
    """A uniformly random true cell, and whether there was any."""
    return jnp.unravel_index(
        jax.random.choice(key, allowed.size, p=allowed.ravel()), allowed.shape
    ), allowed.any()
