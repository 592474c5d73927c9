"""Terra's rules for one machine on one site, as pure functions.

Dug ground and heaps are kept as boards beside the heights, so that no rule reads the whole map's tiles.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from playloop.games.terra import bits
from playloop.games.terra.machine import Machine
from playloop.games.terra.site import Site
from playloop.plugins.contract import Array

# Heaps that add up to more than this give up one unit from each tile. Terra's int8 sum does the same up to
# 256, and above that can lose soil, which these rules never do.
BUCKET = 127
_NO_AXIS_DISTANCE = 9999.0


class World(NamedTuple):
    """The site, and the machine's place and pose on it."""

    site: Site
    x: Array
    y: Array
    base: Array  # 0-3.
    cabin: Array  # 0-7, relative to the base.
    arm: Array
    loaded: Array  # Units of soil carried.
    # Terra's action_map: -1 is dug, and n is a heap of n units. A load leaves it only when it is dumped.
    soil: Array
    dug: Array  # The board of soil < 0.
    heaps: Array  # The board of soil > 0.
    source: Array  # The cone that the load came from.
    lifted: Array  # The load is an older heap, not fresh ground.
    misplaced: Array  # Units of soil lying where they may not stay, the load apart.


class Scoring(NamedTuple):
    """Which of the optional rewards a level pays."""

    dense: Array
    trench_penalty: Array


class Surroundings(NamedTuple):
    """Windows around the machine."""

    undug: Array  # To be dug, and under no heap.
    heaps: Array
    room: Array  # Where soil can land.
    zone: Array
    resting: Array  # Where soil may lie at the end.
    drivable: Array


class Operation(NamedTuple):
    """What DO would do now. Axis C runs over a cone's tiles, and units are 0 off the map."""

    source: Array
    lifts: Array
    tiles: Array  # [2, C, 2] The tiles of the source cone, and of the cone under the arm.
    units: Array  # [2, C] Taken from the first, and dropped on the second.
    heap_change: Array  # [2, C] -1 where a heap goes, and 1 where one appears.
    misplaced: Array  # [2] Of the units taken, and of those dropped.
    in_zone: Array


def begin(site: Site, pose: Array) -> World:
    """An untouched site, with the machine at (x, y, base)."""
    zero, side, empty = jnp.int32(0), site.dig.shape[-1], jnp.zeros_like(site.dig)
    soil = jnp.zeros((side, side), jnp.int8)
    return World(
        site, pose[0], pose[1], pose[2], zero, zero, zero, soil, empty, empty, zero, jnp.bool_(False), zero
    )


def random_numbers(key: Array, count: int) -> Array:
    """Large whole numbers to take remainders of. `jax.random.randint` takes thrice as long to compile."""
    return (jax.random.bits(key, (count,)) >> 1).astype(jnp.int32)


def spawn(machine: Machine, key: Array, site: Site) -> Array:
    """A uniformly random (x, y, base) on no obstacle. Maps are checked for one when they are loaded."""
    margin = machine.length // 2
    low, choices = np.array([margin, margin, 0]), jnp.append(site.extent - 2 * margin, 4)

    def draw(attempt: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        number = attempt[0]
        pose = low + random_numbers(jax.random.fold_in(key, number), 3) % choices
        return number + 1, pose, machine.footprints.count(~bits.window(site.open, *pose[:2]), pose[2]) > 0

    return jax.lax.while_loop(lambda attempt: attempt[2], draw, (0, jnp.zeros(3, jnp.int32), True))[1]


def direction(world: World) -> Array:
    """Which of eight ways the arm points, anticlockwise from (0, +1)."""
    return (2 * world.base + world.cabin) & 7


def cone(world: World) -> Array:
    return 2 * direction(world) + world.arm


def footprint(machine: Machine, world: World) -> Array:
    """`[N, N]`, true under the machine."""
    rows, columns = jnp.asarray([machine.half_sizes(base) for base in range(4)])[world.base]
    index = np.arange(machine.side)
    return (abs(index - world.x) <= rows)[:, None] & (abs(index - world.y) <= columns)


def dumpable(world: World) -> Array:
    """Terra's dumpability_mask: the site's own, less the holes and their edges."""
    return world.site.dumpable & ~bits.grow(world.dug)


def resting_ground(site: Site) -> Array:
    """Where soil may lie at the end: the dump zone or, on a site without one, all that is not to be dug."""
    return jnp.where((site.zone != 0).any(), site.zone, ~site.dig)


def unfinished(world: World) -> Array:
    """The tiles still to be dug or cleared."""
    return (world.site.dig & ~world.dug) | (world.heaps & ~resting_ground(world.site))


def completed(world: World) -> Array:
    return (world.loaded == 0) & (unfinished(world) == 0).all()


def cone_tiles(machine: Machine, world: World, number: Array) -> Array:
    """`[..., C, 2]` tiles of some cones, which may lie off the map."""
    return jnp.stack([world.x, world.y]) + jnp.asarray(machine.cone_offsets)[number]


def heights(soil: Array, tiles: Array) -> Array:
    """The soil on `[..., 2]` tiles. Any value may come back for one off the map."""
    return jnp.take(soil.ravel(), tiles[..., 0] * len(soil) + tiles[..., 1], mode="clip").astype(jnp.int32)


def add_soil(soil: Array, tiles: Array, units: Array) -> Array:
    places = tiles[..., 0] * len(soil) + tiles[..., 1]
    added = soil.ravel().at[places].add(units.astype(soil.dtype), mode="drop", wrap_negative_indices=False)
    return added.reshape(soil.shape)


def look(world: World) -> Surroundings:
    site, level_ground = world.site, ~(world.dug | world.heaps)
    drivable = site.open & level_ground
    boards = Surroundings(
        site.dig & level_ground,
        world.heaps,
        dumpable(world) & drivable,
        site.zone,
        resting_ground(site),
        drivable,
    )
    return Surroundings(*bits.window(jnp.stack(boards), world.x, world.y))


def emptied(machine: Machine, world: World, seen: Surroundings) -> Array:
    """The window of ground that the load rules out for dumping: its own hole, or all of its heap's cone."""
    source = jnp.where(world.loaded > 0, jnp.asarray(machine.cones.windows)[world.source], 0)
    return jnp.where(world.lifted, source, source & seen.undug)


def plan_operation(machine: Machine, world: World, seen: Surroundings) -> Operation:
    # A loaded machine cannot move and its load has not left the map yet, so what it took can be read again.
    cones = jnp.stack([jnp.where(world.loaded > 0, world.source, cone(world)), cone(world)])
    offsets, tiles = jnp.asarray(machine.cone_offsets)[cones], cone_tiles(machine, world, cones)
    in_source, in_cone = jnp.asarray(machine.cones.windows)[cones]

    fresh, is_heap, was_resting = bits.read(
        jnp.stack([seen.undug, seen.heaps, seen.resting]) & in_source, offsets[0]
    )
    heap, lifts = heights(world.soil, tiles[0]) * is_heap, is_heap.any()
    taken = jnp.where(lifts, jnp.where(heap.sum() > BUCKET, is_heap, heap), fresh)

    landing = seen.room & in_cone & ~emptied(machine, world, seen)
    in_zone = (landing & seen.zone != 0).any()
    landing = jnp.where(in_zone, landing & seen.zone, landing)
    candidates, rests = bits.read(jnp.stack([landing, seen.resting]), offsets[1])
    share, extra = jnp.divmod(world.loaded, jnp.maximum(bits.count(landing), 1))
    dropped = candidates * (share + (jnp.cumsum(candidates) <= extra))

    units = jnp.stack([taken, dropped])
    heap_change = jnp.stack([is_heap & (taken == heap), dropped > 0]) * np.array([[-1], [1]])
    misplaced = (units * jnp.stack([lifts & ~was_resting, ~rests])).sum(1)
    return Operation(cones[0], lifts, tiles, units, heap_change, misplaced, in_zone)


def legal_actions(machine: Machine, world: World, seen: Surroundings) -> Array:
    """True for each action that would change something."""
    is_loaded = world.loaded > 0
    drives = (machine.clearances.count(~seen.drivable, world.base) == 0) & ~is_loaded
    usable = jnp.where(is_loaded, seen.room & ~emptied(machine, world, seen), seen.undug | seen.heaps)
    operates = (usable & jnp.asarray(machine.cones.windows)[cone(world)] != 0).any()
    return jnp.concatenate([drives, jnp.array([True, True, world.arm == 0, world.arm == 1, operates])])


def act(machine: Machine, world: World, action: Array, scoring: Scoring) -> tuple[World, Array]:
    """The world after an action, and Terra's reward for it. Action -1 does nothing."""
    seen = look(world)
    succeeds = (legal_actions(machine, world, seen) & (action == np.arange(len(machine.labels)))).any()
    driving, operating = action == np.arange(len(machine.drives)), action == machine.do
    drives = succeeds & driving.any()
    dx, dy, base = jnp.asarray(machine.destinations)[world.base, jnp.clip(action, 0, len(machine.drives) - 1)]
    swing = (action == machine.cabin_anticlockwise).astype(jnp.int32) - (action == machine.cabin_clockwise)
    operation = plan_operation(machine, world, seen)
    after = _operate(world, operation, operating & succeeds)._replace(
        x=world.x + drives * dx,
        y=world.y + drives * dy,
        base=jnp.where(drives, base, world.base),
        cabin=(world.cabin + swing) & 7,
        arm=jnp.where(action == machine.extend, 1, jnp.where(action == machine.retract, 0, world.arm)),
    )

    moves, turns = machine.strides > 0, machine.turns
    drive_cost = (driving * (0.05 * moves + 0.1 * turns + 0.1 * (moves + turns) * ~drives)).sum()
    points = operating * _operation_points(machine, world, operation, succeeds, scoring) + 100 * completed(
        after
    )
    return after, (points - 0.1 - drive_cost - 0.02 * (swing != 0)) / 100


def trench_distance(world: World) -> Array:
    """Tiles from the base to the nearest trench's centre line."""
    a, b, c = world.site.axes.T
    norm = jnp.hypot(a, b)
    distances = abs(a * world.y + b * world.x + c) / jnp.where(norm > 0, norm, 1)
    return jnp.where(norm > 0, distances, _NO_AXIS_DISTANCE).min()


def _operate(world: World, operation: Operation, happens: Array) -> World:
    loads, dumps = happens & (world.loaded == 0), happens & (world.loaded > 0)
    tiles, taken = operation.tiles, operation.units[0]
    return world._replace(
        loaded=jnp.where(loads, taken.sum(), jnp.where(dumps, 0, world.loaded)),
        soil=add_soil(world.soil, tiles, dumps * operation.units * np.array([[-1], [1]])),
        dug=bits.flip(world.dug, tiles[0], taken * (dumps & ~operation.lifts)),
        heaps=bits.flip(world.heaps, tiles.reshape(-1, 2), dumps * operation.heap_change.ravel()),
        source=jnp.where(loads, operation.source, world.source),
        lifted=jnp.where(happens, loads & operation.lifts, world.lifted),
        misplaced=world.misplaced - loads * operation.misplaced[0] + dumps * operation.misplaced[1],
    )


def _operation_points(
    machine: Machine, world: World, operation: Operation, succeeds: Array, scoring: Scoring
) -> Array:
    is_loaded = world.loaded > 0
    spread = (operation.units[1] > 0).sum() / jnp.maximum(world.loaded, 1)
    dumps_fresh_ground = is_loaded & succeeds & ~operation.lifts
    distance = trench_distance(world)
    off_axis = scoring.trench_penalty & is_loaded & (distance > machine.width / 2)
    return (
        (scoring.dense & dumps_fresh_ground) * (3 + 3 * operation.in_zone * spread)
        - 0.3 * ~succeeds
        - 0.4 * off_axis * distance * machine.tile
    )
