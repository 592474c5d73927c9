"""Scripted players. Each gives a function and an (x, y) pixel, and leaves every other argument at 0.

They read the world rather than the layers, but nothing in it that the fog hides.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from playloop.games.starcraft import economy, fog, selection, worker_orders
from playloop.games.starcraft.maps import Minigame
from playloop.games.starcraft.tables import FUNCTIONS
from playloop.games.starcraft.units import (
    BARRACKS,
    BUILDS,
    COMMAND_CENTRE,
    DEPOT,
    GEYSER,
    MINERAL_FIELD,
    REFINERY,
    SCV,
    TRAINS,
    UnitType,
)
from playloop.games.starcraft.world import (
    Grid,
    Order,
    World,
    length,
    middle_of,
    minimap_grid,
    nearest,
    screen_grid,
    slot_of,
)
from playloop.plugins.contract import Array


class Call(NamedTuple):
    """One action of a scripted player."""

    function: Array
    pixel: Array


Script = Callable[[Minigame, World, int, Array], Call]
Wish = tuple[Array, Call]  # Whether to make a call, and the call.

_CAMERA_SLACK = 6
_STALE_LOOPS = 1600  # A place unseen for this long is as worth a look as one never seen.
_SITES_TRIED = 16
_HOME_FIELDS, _HOME_GEYSERS, _GAS_WORKERS = 8, 2, 3


def collect(minigame: Minigame, world: World, resolution: int, key: Array) -> Call:
    """Select the army, then keep moving it to the pickup nearest its centre."""
    own = minigame.own_count
    pickups = world.position[own:]
    distance = length(pickups - world.position[:own].mean(0))
    goal = pickups[jnp.argmin(jnp.where(world.alive[own:], distance, jnp.inf))]
    function = jnp.where(world.selected.all(), FUNCTIONS["Move_screen"].id, FUNCTIONS["select_army"].id)
    return Call(function, _pixel(screen_grid(world, resolution), goal))


def focus_fire(minigame: Minigame, world: World, resolution: int, key: Array) -> Call:
    """Attack the enemy lowest on the screen, unless a marine is in the way of the click."""
    own, screen = minigame.own_count, screen_grid(world, resolution)
    lowest = own + nearest(world.position[own:, 1], world.alive[own:])
    pixel = _pixel(screen, world.position[lowest])
    clear = selection.pointed_at(minigame, world, screen, pixel, world.alive) >= own
    return _first_wish(_muster(minigame, world), (clear, _call("Attack_screen", pixel)))


def charge(minigame: Minigame, world: World, resolution: int, key: Array) -> Call:
    """Attack towards the middle of the enemies, and let each marine pick its own target."""
    middle = middle_of(world, slice(minigame.own_count, None))
    return _first_wish(
        _muster(minigame, world), (True, _call("Attack_minimap", _pixel(minimap_grid(resolution), middle)))
    )


def hunt(minigame: Minigame, world: World, resolution: int, key: Array) -> Call:
    """Attack towards the nearest zergling in sight, or else a near place long unseen. The camera follows."""
    own, minimap = minigame.own_count, minimap_grid(resolution)
    army = middle_of(world, slice(own))
    cells = np.stack(np.meshgrid(*fog.cells(minigame)), -1).reshape(-1, 2)
    last_seen = world.last_seen.ravel()
    freshness = (last_seen > 0) * jnp.maximum(1 - (world.loop - last_seen) / _STALE_LOOPS, 0)
    unseen = jnp.asarray(cells)[(length(cells - army) + 100 * freshness).argmin()]
    seen, zerglings = fog.shown(minigame, world)[own:], world.position[own:]
    prey = zerglings[jnp.where(seen, length(zerglings - army), jnp.inf).argmin()]
    return _first_wish(
        _muster(minigame, world),
        (length(army - world.camera) > _CAMERA_SLACK, _call("move_camera", _pixel(minimap, army))),
        (True, _call("Attack_minimap", _pixel(minimap, jnp.where(seen.any(), prey, unseen)))),
    )


def gather(minigame: Minigame, world: World, resolution: int, key: Array) -> Call:
    """Fill the first base: 16 workers on minerals, then 3 on each of its two geysers."""
    base = _Base(minigame, world, resolution, key)
    refineries, crowd = base.count(REFINERY), economy.crowds(minigame, world)
    geyser = world.position[minigame.span(GEYSER)][refineries % _HOME_GEYSERS]
    short = economy.harvestable(world) & minigame.holds(REFINERY) & (crowd < _GAS_WORKERS)
    to_gas = _call("Harvest_Gather_screen", _pixel(base.screen, world.position[slot_of(short)]))
    miners = 2 * _HOME_FIELDS
    workers = miners + _HOME_GEYSERS * _GAS_WORKERS
    return _first_wish(
        base.employ_idle(),
        base.train(COMMAND_CENTRE, base.count(SCV) < workers),
        base.build(DEPOT, base.supply_to_come < jnp.minimum(base.supply_used + 3, workers)),
        base.build(REFINERY, (base.count(SCV) >= miners) & (refineries < _HOME_GEYSERS), geyser),
        base.with_miner(short.any(), to_gas),
    )


def recruit(minigame: Minigame, world: World, resolution: int, key: Array) -> Call:
    """Train 20 workers, keep depots ahead of supply, and keep 7 barracks busy.

    It builds depots to the very end. The agent cannot see the time, so a clone would learn to stop too soon.
    """
    base = _Base(minigame, world, resolution, key)
    barracks = base.count(BARRACKS)
    has_depot = economy.finished(world)[minigame.span(DEPOT)].any()
    return _first_wish(
        base.employ_idle(),
        base.build(DEPOT, base.supply_to_come < base.supply_used + 3 + barracks),
        base.train(COMMAND_CENTRE, base.count(SCV) < 20),
        base.train(BARRACKS, True),
        base.build(BARRACKS, has_depot & (barracks < 7)),
    )


class _Base:
    """The chores of running a base. Each first selects what it needs, and acts on a later step."""

    def __init__(self, minigame: Minigame, world: World, resolution: int, key: Array) -> None:
        self.minigame, self.world, self.screen = minigame, world, screen_grid(world, resolution)
        # Sites are drawn at random. From fixed ones, a clone would learn where to build and not what is free.
        self._sites = jax.random.randint(key, (_SITES_TRIED, 2), 0, resolution)
        # A structure that has lost its builder will never be finished, so it is not counted on.
        attended = economy.attended(minigame, world)
        self._present = economy.finished(world) | (attended & (world.alive | world.economy.planned))
        self.supply_used = economy.supply(minigame, world)[0]
        self.supply_to_come = (minigame.column(lambda unit: unit.supply_given) * self._present).sum()

    def count(self, unit: UnitType) -> Array:
        """With those that are paid for."""
        queued = self.world.economy.queue[self.minigame.span(COMMAND_CENTRE)].sum() if unit == SCV else 0
        return self._present[self.minigame.span(unit)].sum() + queued

    def employ_idle(self) -> Wish:
        world, fields = self.world, self.minigame.span(MINERAL_FIELD)
        idle = economy.idle_workers(self.minigame, world)
        crowd = jnp.where(world.alive, economy.crowds(self.minigame, world), 99)[fields][:_HOME_FIELDS]
        send = _call("Harvest_Gather_screen", _pixel(self.screen, world.position[fields][crowd.argmin()]))
        call = _first_wish(((idle & world.selected).any(), send), (True, _call("select_idle_worker")))
        return idle.any() & (crowd.min() < 99), call

    def train(self, producer: UnitType, wanted: Array) -> Wish:
        world, own = self.world, self.minigame.own_count
        name, unit = next((name, unit) for name, (maker, unit) in TRAINS.items() if maker == producer)
        free = economy.finished(world) & self.minigame.holds(producer) & (world.economy.queue == 0)
        # Units may stand in front of a structure, so several of its pixels are tried.
        pixels = _pixel(
            self.screen, world.position[slot_of(free)] + 0.8 * (np.indices((3, 3)).reshape(2, -1).T - 1)
        )
        call = _first_wish(((free[:own] & world.selected).any(), _call(name)), self._select(free, pixels))
        return wanted & free.any() & (world.minerals >= unit.cost), call

    def build(self, unit: UnitType, wanted: Array, place: Array = None) -> Wish:
        def fits(pixel: Array) -> Array:
            centre = worker_orders.snap(np.array(unit.footprint), self.screen.to_world(pixel))
            return worker_orders.fits(self.minigame, self.world, unit, centre)

        if place is None:
            free = jax.vmap(fits)(self._sites)
            wanted, pixel = wanted & free.any(), self._sites[free.argmax()]
        else:
            pixel = _pixel(self.screen, place)
        name = next(name for name, built in BUILDS.items() if built == unit)
        return self.with_miner(wanted & (self.world.minerals >= unit.cost), _call(name, pixel))

    def with_miner(self, wanted: Array, call: Call) -> Wish:
        """Make `call` with a worker taken from the minerals."""
        world = self.world
        on_minerals = jnp.asarray(self.minigame.holds(MINERAL_FIELD))[world.subjects[:, 0]]
        miners = (world.orders[:, 0] == Order.GATHER) & on_minerals
        select = self._select(miners, _pixel(self.screen, world.position[self.minigame.span(SCV)][:12]))
        return wanted, _first_wish(((miners & world.selected).any(), call), select)

    def _select(self, wanted: Array, pixels: Array) -> Wish:
        """Click the first of `pixels` that shows a wanted unit."""
        minigame, world = self.minigame, self.world
        slots = jax.vmap(
            lambda pixel: selection.pointed_at(minigame, world, self.screen, pixel, world.alive)
        )(pixels)
        hits = wanted.at[slots].get(mode="fill", fill_value=False, wrap_negative_indices=False)
        return hits.any(), _call("select_point", pixels[hits.argmax()])


def _muster(minigame: Minigame, world: World) -> Wish:
    return (world.selected != world.alive[: minigame.own_count]).any(), _call("select_army")


def _call(name: str, pixel: Array = (0, 0)) -> Call:
    return Call(jnp.int32(FUNCTIONS[name].id), jnp.asarray(pixel))


def _first_wish(*wishes: Wish) -> Call:
    chosen = _call("no_op")
    for wanted, call in reversed(wishes):
        chosen = Call(*(jnp.where(wanted, new, old) for new, old in zip(call, chosen, strict=True)))
    return chosen


def _pixel(grid: Grid, place: Array) -> Array:
    return jnp.clip(grid.from_world(place).astype(jnp.int32), 0, grid.resolution - 1)
