"""The state of one simulated game, and how pixels lie over its world.

Axes: U unit slots, of which the first P are the player's and the first W its workers; Q places in an
order queue; G control groups. Positions and pixels are (x, y); only finished layers are indexed
row first.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from playloop.games.starcraft.maps import Area, Minigame
from playloop.games.starcraft.tables import CHOICE_ARGUMENTS, MAP_WIDTH, SCREEN_WIDTH
from playloop.plugins.contract import Array

NOBODY = -1  # In place of a slot.
_GOLDEN_ANGLE = np.pi * (3 - 5**0.5)
_Y_FLIP = np.array([1, -1], np.float32)  # The world's y runs up, and rows run down.


class Order(IntEnum):
    """What a unit has been told to do."""

    NONE = 0
    MOVE = 1
    ATTACK = 2
    PATROL = 3
    HOLD = 4
    GATHER = 5
    BUILD = 6


class Combat(NamedTuple):
    """The part of a world that only the fighting maps have."""

    health: Array  # [U]
    cooldown: Array  # [U] Loops until the next shot lands.
    foe: Array  # [U] The slot that it is attacking or chasing, or NOBODY.
    alert: Array  # [U] It will take on a foe as far off as it can see.
    hurt: Array  # [U] It was hit, and has yet to call for help.
    kills: Array
    losses: Array


class Economy(NamedTuple):
    """The part of a world that only the mining maps have."""

    speed: Array  # [P]
    cargo: Array  # [W] What it carries,
    source: Array  # [W] and from which slot.
    mined: Array  # [W] Loops spent on this load. Negative during the pause after one.
    stock: Array  # [U] Minerals or gas left.
    planned: Array  # [U] A structure that is paid for, but whose builder has not arrived.
    unbuilt: Array  # [U] Loops of construction left.
    queue: Array  # [U] Units waiting in a structure, with the one in training,
    trained: Array  # [U] and the loops spent on that one.
    rally: Array  # [C, 2] Where each command centre sends its workers,
    rally_order: Array  # [C] with which `Order`,
    rally_subject: Array  # [C] on which slot.
    vespene: Array
    collected: Array


class World(NamedTuple):
    """The units, their orders and the score."""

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
    # Each of the rest is None on a map with no use for it, and then costs nothing.
    subjects: Array = None  # [P, Q] The slot that each order is aimed at, or NOBODY.
    combat: Any = None  # A `Combat`.
    economy: Any = None  # An `Economy`.
    last_seen: Array = None  # [y, x] For each cell of the playable area, 1 + the loop, or 0 for never.


def empty_world(minigame: Minigame) -> World:
    """A map before its rules have placed any unit."""
    slots, own, places = len(minigame.slots), minigame.own_count, minigame.queue_length
    zero = jnp.int32(0)
    return World(
        position=jnp.zeros((slots, 2), jnp.float32),
        alive=jnp.zeros(slots, bool),
        orders=jnp.zeros((own, places), jnp.int32),
        targets=jnp.zeros((own, places, 2), jnp.float32),
        selected=jnp.zeros(own, bool),
        groups=jnp.zeros((len(CHOICE_ARGUMENTS["control_group_id"]), own), bool),
        camera=jnp.array(minigame.camera_range, jnp.float32).mean(0),
        loop=zero,
        score=zero,
        minerals=zero,
        last_function=zero,
        subjects=jnp.full((own, places), NOBODY) if minigame.has_combat or minigame.has_economy else None,
    )


def either(condition: Array, changed: World, unchanged: World) -> World:
    """`changed` where the scalar `condition` holds. The parts that the two share cost nothing."""
    return jax.tree.map(
        lambda new, old: old if new is old else jnp.where(condition, new, old), changed, unchanged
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


def middle_of(world: World, slots: slice) -> Array:
    """The mean position of the living units in these slots."""
    return world.alive[slots] @ world.position[slots] / jnp.maximum(world.alive[slots].sum(), 1)


def length(vectors: Array) -> Array:
    """`[..., 2]` to `[...]`. Written out, since XLA on a CPU is slow to reduce so short an axis."""
    return jnp.sqrt(vectors[..., 0] ** 2 + vectors[..., 1] ** 2)


def clamp(position: Array, area: Area) -> Array:
    return jnp.clip(position, *np.array(area, np.float32))


def first(mask: Array) -> Array:
    """`mask` with only its first true place left true."""
    places = np.arange(len(mask))
    return places == jnp.where(mask, places, len(mask)).min()


def slot_of(mask: Array) -> Array:
    """The first true place, or NOBODY."""
    place = jnp.where(mask, np.arange(len(mask)), len(mask)).min()
    return jnp.where(place < len(mask), place, NOBODY)


def nearest(distance: Array, allowed: Array, axis: int = 0) -> Array:
    """The index of the least allowed distance along an axis of up to 256, to within a thousandth.

    The index rides in the low bits of a plain minimum, which XLA vectorises as it does not `argmin`.
    """
    index = np.arange(distance.shape[axis]).reshape(-1, *[1] * (distance.ndim - axis - 1))
    return ((jnp.where(allowed, distance, 1000) * 1024).astype(jnp.int32) * 256 + index).min(axis) & 255


def distances(rows: Array, columns: Array) -> Array:
    """From `[A, 2]` and `[B, 2]` positions to `[A, B]`."""
    return jnp.sqrt((rows[:, 0, None] - columns[:, 0]) ** 2 + (rows[:, 1, None] - columns[:, 1]) ** 2)


def heading(angle: Array) -> Array:
    return jnp.stack([jnp.cos(angle), jnp.sin(angle)], -1)


def huddle(count: int) -> np.ndarray:
    """`[count, 2]` offsets that pack small units around a point, from the point outwards."""
    angle = _GOLDEN_ANGLE * np.arange(count)
    return (0.48 * np.sqrt(np.arange(count)) * [np.cos(angle), np.sin(angle)]).T.astype(np.float32)
