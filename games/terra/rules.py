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
    dense: Array
    trench_penalty: Array


class Operation(NamedTuple):
    """What DO would do now. Axis C runs over a cone's tiles."""

    succeeds: Array
    source: Array
    lifts: Array
    source_tiles: tuple[Array, Array]  # [C] rows and columns.
    taken: Array  # [C] units from each.
    tiles: tuple[Array, Array]  # [C] The cone under the arm.
    dropped: Array  # [C] units onto each.
    in_zone: Array


def begin(site: Site, pose: Array) -> World:
    """An untouched site, with the machine at (x, y, base)."""
    zero, side, empty = jnp.int32(0), site.dig.shape[-1], jnp.zeros_like(site.dig)
    soil = jnp.zeros((side, side), jnp.int8)
    return World(
        site, pose[0], pose[1], pose[2], zero, zero, zero, soil, empty, empty, zero, jnp.bool_(False), zero
    )


def spawn(machine: Machine, key: Array, site: Site) -> Array:
    """A uniformly random (x, y, base) on no obstacle. Maps are checked for one when they are loaded."""
    margin = machine.length // 2
    low, high = np.array([margin, margin, 0]), jnp.append(site.extent - margin, 4)

    def draw(attempt: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        number = attempt[0]
        pose = jax.random.randint(jax.random.fold_in(key, number), (3,), low, high)
        return number + 1, pose, machine.footprints.count(~bits.window(site.open, *pose[:2]), pose[2]) > 0

    return jax.lax.while_loop(lambda attempt: attempt[2], draw, (0, jnp.zeros(3, jnp.int32), True))[1]


def direction(world: World) -> Array:
    """Which of eight ways the arm points, anticlockwise from (0, +1)."""
    return (2 * world.base + world.cabin) & 7


def cone(world: World) -> Array:
    return 2 * direction(world) + world.arm


def drivable(world: World) -> Array:
    return world.site.open & ~(world.dug | world.heaps)


def dumpable(world: World) -> Array:
    """Terra's dumpability_mask: the site's own, less the holes and their edges."""
    return world.site.dumpable & ~bits.grow(world.dug)


def room(world: World) -> Array:
    """Where soil can land now."""
    return dumpable(world) & drivable(world)


def resting_ground(site: Site) -> Array:
    """Where soil may lie at the end: the dump zone or, on a site without one, all that is not to be dug."""
    return jnp.where((site.zone != 0).any(), site.zone, ~site.dig)


def unfinished(world: World) -> Array:
    """The tiles still to be dug or cleared."""
    return (world.site.dig & ~world.dug) | (world.heaps & ~resting_ground(world.site))


def completed(world: World) -> Array:
    return (world.loaded == 0) & (unfinished(world) == 0).all()


def cone_tiles(machine: Machine, world: World, number: Array) -> tuple[Array, Array]:
    offsets = jnp.asarray(machine.cone_tiles)[number]
    return world.x + offsets[:, 0], world.y + offsets[:, 1]


def heights(world: World, tiles: tuple[Array, Array]) -> Array:
    return world.soil.at[tiles].get(mode="fill", fill_value=0, wrap_negative_indices=False).astype(jnp.int32)


def plan_operation(machine: Machine, world: World) -> Operation:
    # A loaded machine cannot move and its load has not left the map yet, so what it took can be read again.
    is_loaded = world.loaded > 0
    source = jnp.where(is_loaded, world.source, cone(world))
    source_tiles = cone_tiles(machine, world, source)
    ground = heights(world, source_tiles)
    heap = jnp.maximum(ground, 0)
    lifts = heap.sum() > 0
    fresh = bits.read(world.site.dig, *source_tiles) & (ground == 0)
    taken = jnp.where(lifts, jnp.where(heap.sum() > BUCKET, heap > 0, heap), fresh)

    tiles = cone_tiles(machine, world, cone(world))
    candidates = bits.read(room(world), *tiles) & ~((source == cone(world)) & (lifts | fresh))
    zone_candidates = candidates & bits.read(world.site.zone, *tiles)
    in_zone = zone_candidates.any()
    candidates = jnp.where(in_zone, zone_candidates, candidates)
    share, extra = jnp.divmod(world.loaded, jnp.maximum(candidates.sum(), 1))
    dropped = candidates * (share + (jnp.cumsum(candidates) <= extra))

    succeeds = jnp.where(is_loaded, candidates.any(), (taken > 0).any())
    return Operation(succeeds, source, lifts, source_tiles, taken, tiles, dropped, in_zone)


def legal_actions(machine: Machine, world: World) -> Array:
    """True for each action that would change something."""
    upper = jnp.array([True, True, world.arm == 0, world.arm == 1, plan_operation(machine, world).succeeds])
    return jnp.concatenate([_legal_drives(machine, world), upper])


def act(machine: Machine, world: World, action: Array, scoring: Scoring) -> tuple[World, Array]:
    """The world after an action, and Terra's reward for it. Action -1 does nothing."""
    driving = action == np.arange(len(machine.drives))
    drives = (driving & _legal_drives(machine, world)).any()
    dx, dy, base = jnp.asarray(machine.destinations)[world.base, driving.argmax()]
    swing = (action == machine.cabin_anticlockwise).astype(jnp.int32) - (action == machine.cabin_clockwise)
    operation, operating = plan_operation(machine, world), action == machine.do
    after = _operate(world, operation, operating & operation.succeeds)._replace(
        x=world.x + drives * dx,
        y=world.y + drives * dy,
        base=jnp.where(drives, base, world.base),
        cabin=(world.cabin + swing) & 7,
        arm=jnp.where(action == machine.extend, 1, jnp.where(action == machine.retract, 0, world.arm)),
    )

    moves, turns = machine.strides > 0, machine.turns
    drive_cost = (driving * (0.05 * moves + 0.1 * turns + 0.1 * (moves + turns) * ~drives)).sum()
    points = operating * _operation_points(machine, world, operation, scoring) + 100 * completed(after)
    return after, (points - 0.1 - drive_cost - 0.02 * (swing != 0)) / 100


def trench_distance(world: World) -> Array:
    """Tiles from the base to the nearest trench's centre line."""
    a, b, c = world.site.axes.T
    norm = jnp.hypot(a, b)
    distances = abs(a * world.y + b * world.x + c) / jnp.where(norm > 0, norm, 1)
    return jnp.where(norm > 0, distances, _NO_AXIS_DISTANCE).min()


def _legal_drives(machine: Machine, world: World) -> Array:
    blocked = ~bits.window(drivable(world), world.x, world.y)
    return (machine.clearances.count(blocked, world.base) == 0) & (world.loaded == 0)


def _operate(world: World, operation: Operation, happens: Array) -> World:
    loads, dumps = happens & (world.loaded == 0), happens & (world.loaded > 0)
    rows, columns = (
        jnp.concatenate(pair) for pair in zip(operation.source_tiles, operation.tiles, strict=True)
    )
    change = dumps * jnp.concatenate([-operation.taken, operation.dropped])
    before = heights(world, (rows, columns))
    soil = world.soil.at[rows, columns].add(change.astype(jnp.int8), mode="drop", wrap_negative_indices=False)
    heap_change = (before + change > 0).astype(jnp.int32) - (before > 0)
    handled = jnp.concatenate([-operation.taken * (loads & operation.lifts), operation.dropped * dumps])
    return world._replace(
        loaded=jnp.where(loads, operation.taken.sum(), jnp.where(dumps, 0, world.loaded)),
        soil=soil,
        dug=bits.flip(world.dug, *operation.source_tiles, operation.taken * (dumps & ~operation.lifts)),
        heaps=bits.flip(world.heaps, rows, columns, heap_change),
        source=jnp.where(loads, operation.source, world.source),
        lifted=jnp.where(happens, loads & operation.lifts, world.lifted),
        misplaced=world.misplaced + (handled * ~bits.read(resting_ground(world.site), rows, columns)).sum(),
    )


def _operation_points(machine: Machine, world: World, operation: Operation, scoring: Scoring) -> Array:
    is_loaded = world.loaded > 0
    spread = (operation.dropped > 0).sum() / jnp.maximum(world.loaded, 1)
    dumps_fresh_ground = is_loaded & operation.succeeds & ~operation.lifts
    distance = trench_distance(world)
    off_axis = scoring.trench_penalty & is_loaded & (distance > machine.width / 2)
    return (
        (scoring.dense & dumps_fresh_ground) * (3 + 3 * operation.in_zone * spread)
        - 0.3 * ~operation.succeeds
        - 0.4 * off_axis * distance * machine.tile
    )
