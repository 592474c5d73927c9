"""The state of one simulated game, and how pixels lie over its world.

Axes: U unit slots, of which the first P are the player's; Q places in an order queue; G control
groups. Positions and pixels are (x, y); only finished layers are indexed row first.
"""

from enum import IntEnum
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from playloop.games.starcraft.maps import Area, Minigame
from playloop.games.starcraft.tables import CHOICE_ARGUMENTS, MAP_WIDTH, SCREEN_WIDTH
from playloop.plugins.contract import Array

QUEUE_LENGTH = 16
_Y_FLIP = np.array([1, -1], np.float32)  # The world's y runs up, and rows run down.


class Order(IntEnum):
    NONE = 0
    MOVE = 1
    ATTACK = 2
    PATROL = 3
    HOLD = 4


class World(NamedTuple):
    position: Array  # [U, 2]
    alive: Array  # [U]
    orders: Array  # [P, Q] The current `Order` first, then those waiting, then NONE.
    targets: Array  # [P, Q, 2]
    selected: Array  # [P]
    groups: Array  # [G, P]
    camera: Array  # [2] Its centre.
    loop: Array
    score: Array
    minerals: Array
    last_function: Array


def empty_world(minigame: Minigame) -> World:
    """A map before its rules have placed any unit."""
    slots, own = len(minigame.slots), minigame.own_count
    zero = jnp.int32(0)
    return World(
        position=jnp.zeros((slots, 2), jnp.float32),
        alive=jnp.zeros(slots, bool),
        orders=jnp.zeros((own, QUEUE_LENGTH), jnp.int32),
        targets=jnp.zeros((own, QUEUE_LENGTH, 2), jnp.float32),
        selected=jnp.zeros(own, bool),
        groups=jnp.zeros((len(CHOICE_ARGUMENTS["control_group_id"]), own), bool),
        camera=jnp.array(minigame.camera_range, jnp.float32).mean(0),
        loop=zero,
        score=zero,
        minerals=zero,
        last_function=zero,
    )


class Grid(NamedTuple):
    """A square of `resolution` pixels laid over `width` world units."""

    centre: Array
    width: float
    resolution: int

    @property
    def scale(self) -> float:
        """Pixels in a world unit."""
        return self.resolution / self.width

    def to_world(self, pixel: Array) -> Array:
        """Where the centre of a pixel is."""
        return self.centre + _Y_FLIP * ((pixel + 0.5) / self.scale - self.width / 2)

    def from_world(self, position: Array) -> Array:
        """Fractional pixel coordinates, whose floor is the pixel that holds `position`."""
        return (_Y_FLIP * (position - self.centre) + self.width / 2) * self.scale

    def diameter(self, radius: Array) -> np.ndarray:
        """A unit's width as drawn: a whole number of pixels, and never none."""
        return np.maximum(np.round(2 * radius * self.scale), 1).astype(int)

    def corner(self, position: Array, side: Array) -> Array:
        """The first pixel of the square, `side` pixels wide, that is most nearly centred on `position`."""
        return jnp.floor(self.from_world(position) + (1 - side) / 2).astype(jnp.int32)

    def covers(self, position: Array, radius: Array, pixel: Array) -> Array:
        """Whether a unit shows on a pixel. As in the real game, discs are snapped to whole pixels."""
        diameter = self.diameter(radius)
        side = diameter[..., None]
        return length(pixel - self.corner(position, side) + (1 - side) / 2) <= diameter / 2


def screen_grid(world: World, resolution: int) -> Grid:
    return Grid(world.camera, SCREEN_WIDTH, resolution)


def minimap_grid(resolution: int) -> Grid:
    return Grid(np.full(2, MAP_WIDTH / 2, np.float32), MAP_WIDTH, resolution)


def length(vectors: Array) -> Array:
    """`[..., 2]` to `[...]`. Written out, since XLA on a CPU is slow to reduce so short an axis."""
    return jnp.sqrt(vectors[..., 0] ** 2 + vectors[..., 1] ** 2)


def clamp(position: Array, area: Area) -> Array:
    return jnp.clip(position, *np.array(area, np.float32))
