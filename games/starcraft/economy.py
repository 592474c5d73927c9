"""Workers at work: walking, mining, delivering and building. Nothing fights or collides here."""

import jax.numpy as jnp
import numpy as np

from playloop.games.starcraft import orders
from playloop.games.starcraft.maps import Minigame
from playloop.games.starcraft.tables import LOOPS_PER_SECOND
from playloop.games.starcraft.units import COMMAND_CENTRE, MINERAL_FIELD, REFINERY, SCV
from playloop.games.starcraft.world import NOBODY, Economy, Order, World, distances, length, nearest
from playloop.plugins.contract import Array

_MOST_SUPPLY = 200
_MINERAL_LOAD, _MINERAL_LOOPS, _PAUSE_LOOPS = 5, 2.786 * LOOPS_PER_SECOND, 8
_GAS_LOAD, _GAS_LOOPS = 4, 1.981 * LOOPS_PER_SECOND
_MINERAL_LINE = 10  # How far a worker will go for a less crowded field.
_TOUCHING = 0.02


def no_economy(minigame: Minigame) -> Economy:
    per_worker, per_slot, per_centre = (
        jnp.zeros(count, jnp.int32)
        for count in (minigame.count(SCV), len(minigame.slots), minigame.count(COMMAND_CENTRE))
    )
    return Economy(
        speed=jnp.zeros(minigame.own_count),
        cargo=per_worker,
        source=per_worker + NOBODY,
        mined=per_worker,
        stock=per_slot + minigame.column(lambda unit: unit.stock),
        planned=per_slot > 0,
        unbuilt=per_slot,
        queue=per_slot,
        trained=per_slot,
        rally=jnp.zeros((len(per_centre), 2)),
        rally_order=per_centre,
        rally_subject=per_centre + NOBODY,
        vespene=jnp.int32(0),
        collected=jnp.int32(0),
    )


def update(world: World, **fields: Array) -> World:
    return world._replace(economy=world.economy._replace(**fields))


def finished(world: World) -> Array:
    """`[U]`, true for whatever exists and is not under construction."""
    return world.alive & (world.economy.unbuilt == 0)


def harvestable(world: World) -> Array:
    return finished(world) & (world.economy.stock > 0)


def built_share(minigame: Minigame, world: World) -> Array:
    return 1 - world.economy.unbuilt / minigame.column(lambda unit: max(unit.build_loops, 1))


def supply(minigame: Minigame, world: World) -> tuple[Array, Array]:
    """Supply in use, with that of the units in training, and its cap."""
    used = (minigame.column(lambda unit: unit.supply) * world.alive + (world.economy.trained > 0)).sum()
    cap = (minigame.column(lambda unit: unit.supply_given) * finished(world)).sum()
    return used, jnp.minimum(cap, _MOST_SUPPLY)


def idle_workers(minigame: Minigame, world: World) -> Array:
    """`[P]`"""
    return (minigame.holds(SCV) & world.alive)[: minigame.own_count] & (world.orders[:, 0] == Order.NONE)


def crowds(minigame: Minigame, world: World) -> Array:
    """How many workers gather from each slot, `[U]`."""
    workers = minigame.span(SCV)
    gathering = (world.orders[workers, 0] == Order.GATHER).astype(jnp.int32)
    return jnp.zeros(len(minigame.slots), jnp.int32).at[world.subjects[workers, 0]].add(gathering)


def work(minigame: Minigame, world: World, loops: int) -> World:
    """`loops` game loops, as one."""
    workers = minigame.span(SCV)
    order, subject = world.orders[workers, 0], world.subjects[workers, 0]
    gathering, building = order == Order.GATHER, order == Order.BUILD
    returning = gathering & (world.economy.cargo > 0)
    centres = minigame.span(COMMAND_CENTRE)
    to_centres = distances(world.position[centres], world.position[workers])
    centre = centres.start + nearest(to_centres, finished(world)[centres, None])
    goal = jnp.where(returning, centre, jnp.where(gathering | building, subject, NOBODY))
    world, arrived = _walk(minigame, world, goal, loops)

    there = arrived[workers]
    world = _deliver(minigame, world, returning & there)
    world = _mine(minigame, world, gathering & ~returning & there, loops)
    world = _build(minigame, world, building & there, loops)

    state, more_to_do = world.economy, world.orders[workers, 1] != Order.NONE
    is_gas = _is_gas(minigame, subject)
    run_out = (state.stock[subject] == 0) & (is_gas | ~world.alive[minigame.span(MINERAL_FIELD)].any())
    gathered = (returning & there & more_to_do) | (run_out & (state.cargo == 0))
    built = finished(world)[subject]
    # Whoever builds a refinery stays to work it.
    stays = building & built & is_gas & ~more_to_do
    world = world._replace(orders=world.orders.at[workers, 0].set(jnp.where(stays, Order.GATHER, order)))
    cancelled = ~(world.alive | state.planned)[subject]
    done = jnp.where(gathering, gathered, jnp.where(building, (built | cancelled) & ~stays, there))
    return orders.next_orders(world, arrived.at[workers].set(done))


def spread_miners(minigame: Minigame, world: World) -> World:
    """Send workers on from a field that has run out, or that is taken while a near one has fewer miners."""
    workers, fields, state = minigame.span(SCV), minigame.span(MINERAL_FIELD), world.economy
    subject, crowd = world.subjects[workers, 0], crowds(minigame, world)
    mining = (world.orders[workers, 0] == Order.GATHER) & ~_is_gas(minigame, subject)
    waiting = (state.speed[workers] == 0) & (state.mined == 0) & (state.cargo == 0)
    away = distances(world.position[fields], world.position[workers])
    better = waiting & (away <= _MINERAL_LINE) & (crowd[fields, None] + 1 < crowd[subject])
    options = world.alive[fields, None] & (better | ~world.alive[subject])
    subject = jnp.where(mining & options.any(0), fields.start + nearest(away, options), subject)
    return world._replace(subjects=world.subjects.at[workers, 0].set(subject))


def attended(minigame: Minigame, world: World) -> Array:
    """`[U]`, true for each structure that a worker is building or is still to build."""
    workers = minigame.span(SCV)
    return jnp.zeros_like(world.alive).at[world.subjects[workers]].max(world.orders[workers] == Order.BUILD)


def refund_abandoned(minigame: Minigame, world: World) -> World:
    """Give back the cost of each planned structure that no worker is still to build."""
    planned, wanted = world.economy.planned, attended(minigame, world)
    refund = (minigame.column(lambda unit: unit.cost) * (planned & ~wanted)).sum()
    return update(world._replace(minerals=world.minerals + refund), planned=planned & wanted)


def _is_gas(minigame: Minigame, slot: Array) -> Array:
    refineries = minigame.span(REFINERY)
    return (refineries.start <= slot) & (slot < refineries.stop)


def _walk(minigame: Minigame, world: World, goal: Array, loops: int) -> tuple[World, Array]:
    """Walk workers up to the edge of their `[W]` goal slots, and others to their targets. Says who arrived."""
    own, workers, seconds = minigame.own_count, minigame.span(SCV), loops / LOOPS_PER_SECOND
    others, has_goal = (0, own - len(goal)), goal != NOBODY
    places = jnp.where(has_goal[:, None], world.position[goal], world.targets[workers, 0])
    way = world.targets[:, 0].at[workers].set(places) - world.position[:own]
    reach = has_goal * (jnp.asarray(minigame.column(lambda unit: unit.radius))[goal] + SCV.radius)
    gap = jnp.maximum(length(way) - jnp.pad(reach, others), 0)
    walking = orders.is_walking(world.orders[:, 0]) & jnp.pad(
        world.economy.mined >= 0, others, constant_values=True
    )

    acceleration = minigame.own_column(lambda unit: unit.acceleration)
    speed = jnp.minimum(
        world.economy.speed + acceleration * seconds, minigame.own_column(lambda unit: unit.speed)
    )
    # Braking is to v = sqrt(2 a gap) at the middle of the tick, so that a long tick mines no faster.
    half_tick = acceleration * seconds / 2
    speed = jnp.minimum(speed, jnp.sqrt(2 * acceleration * gap + half_tick**2) - half_tick)
    arrived = walking & (gap <= speed * seconds + _TOUCHING)
    position = world.position.at[:own].add(
        orders.towards(way, jnp.where(arrived, gap, speed * seconds), walking)
    )
    return update(world._replace(position=position), speed=speed * (walking & ~arrived)), arrived


def _deliver(minigame: Minigame, world: World, home: Array) -> World:
    state = world.economy
    loads = state.cargo * home
    gas = (loads * _is_gas(minigame, state.source)).sum()
    return update(
        world._replace(minerals=world.minerals + loads.sum() - gas),
        cargo=state.cargo - loads,
        vespene=state.vespene + gas,
        collected=state.collected + loads.sum(),
    )


def _mine(minigame: Minigame, world: World, present: Array, loops: int) -> World:
    """Of the `[W]` workers at a resource, one mines and the rest wait."""
    state, count = world.economy, len(present)
    subject = world.subjects[:count, 0]
    present &= state.stock[subject] > 0
    begun = present & (state.mined > 0) & (subject == state.source)
    rank = jnp.where(present, np.arange(count) + count * ~begun, 2 * count)
    mining = present & (rank == jnp.full(len(minigame.slots), 2 * count).at[subject].min(rank)[subject])
    mined = jnp.where(mining, state.mined * begun + loops, jnp.minimum(state.mined + loops, 0))

    is_gas = _is_gas(minigame, subject)
    # The tick of arrival was spent walking, and the time is rounded to the nearest tick.
    loaded = mined >= jnp.where(is_gas, _GAS_LOOPS, _MINERAL_LOOPS) + loops / 2
    load = loaded * jnp.minimum(jnp.where(is_gas, _GAS_LOAD, _MINERAL_LOAD), state.stock[subject])
    stock = state.stock.at[subject].add(-load)
    return update(
        world._replace(alive=world.alive & ~(minigame.holds(MINERAL_FIELD) & (stock == 0))),
        cargo=state.cargo + load,
        source=jnp.where(mining, subject, state.source),
        mined=jnp.where(loaded, -_PAUSE_LOOPS * ~is_gas, mined),
        stock=stock,
    )


def _build(minigame: Minigame, world: World, present: Array, loops: int) -> World:
    """A structure rises while a builder is at it, and no faster for having two."""
    state = world.economy
    rising = jnp.zeros_like(world.alive).at[world.subjects[: len(present), 0]].max(present)
    return update(
        world._replace(alive=world.alive | (rising & state.planned)),
        planned=state.planned & ~rising,
        unbuilt=jnp.maximum(state.unbuilt - loops * rising, 0),
    )
