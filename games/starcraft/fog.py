"""The fog of war: what the player's units see now, and where they have been."""

import jax.numpy as jnp
import numpy as np

from playloop.games.starcraft.maps import Minigame
from playloop.games.starcraft.tables import FOGGED, VISIBLE
from playloop.games.starcraft.world import World
from playloop.plugins.contract import Array


def cells(minigame: Minigame) -> tuple[np.ndarray, np.ndarray]:
    """The x of each column of `World.last_seen`, and the y of each row."""
    (left, bottom), (right, top) = minigame.playable
    return np.arange(left + 0.5, right, dtype=np.float32), np.arange(bottom + 0.5, top, dtype=np.float32)


def shown(minigame: Minigame, world: World) -> Array:
    """`[U]`, true for the units that the player can see."""
    return world.alive & in_sight(minigame, world, *world.position.T) if minigame.fog else world.alive


def explore(minigame: Minigame, world: World) -> World:
    x, y = cells(minigame)
    before = 0 if world.last_seen is None else world.last_seen
    last_seen = jnp.where(in_sight(minigame, world, x, y[:, None]), world.loop + 1, before)
    return world._replace(last_seen=last_seen.astype(jnp.int16))


def visibility(minigame: Minigame, world: World, centres: Array) -> Array:
    """pysc2's classes, `[row, column]`, for the x of each column beside the y of each row."""
    column, row = jnp.floor(centres - np.array(minigame.playable.low)).astype(jnp.int32).T
    explored = world.last_seen.take(row, 0, mode="clip").take(column, 1, mode="clip") > 0
    return jnp.where(
        in_sight(minigame, world, centres[:, 0], centres[:, 1, None]), VISIBLE, FOGGED * explored
    )


def in_sight(minigame: Minigame, world: World, x: Array, y: Array) -> Array:
    seen: Array = False
    for slot, unit in enumerate(minigame.slots[: minigame.own_count]):
        near = (x - world.position[slot, 0]) ** 2 + (y - world.position[slot, 1]) ** 2 <= unit.sight**2
        seen |= near & world.alive[slot]
    return seen
