"""The functions that workers obey, and where a structure may stand."""

import jax.numpy as jnp
import numpy as np

from playloop.games.starcraft import economy
from playloop.games.starcraft.maps import Minigame
from playloop.games.starcraft.orders import Command
from playloop.games.starcraft.units import (
    BUILDS,
    COMMAND_CENTRE,
    DEPOT,
    GEYSER,
    MINERAL_FIELD,
    REFINERY,
    SCV,
    UnitType,
)
from playloop.games.starcraft.world import (
    NOBODY,
    Order,
    World,
    clamp,
    first,
    huddle,
    length,
    nearest,
    slot_of,
)
from playloop.plugins.contract import Array, Arrays

# From a command centre's footprint to a resource's: 3 cells straight, or 2 and 2 across a corner.
_CLEAR_OF_RESOURCES = 2.8
_BUSY_PENALTY = 100  # In distance, so that a builder is called away only if nobody else is selected.


def conditions(minigame: Minigame, world: World) -> Arrays:
    """Whether each of the workers' functions that needs more than a selected worker is available."""
    workers = minigame.span(SCV)
    selected = world.selected[workers]
    possible = {name: selected.any() & (world.minerals >= unit.cost) for name, unit in BUILDS.items()}
    possible["Build_Barracks_screen"] &= economy.finished(world)[minigame.span(DEPOT)].any()
    return possible | {
        "select_idle_worker": economy.idle_workers(minigame, world).any(),
        "Harvest_Return_quick": (selected & (world.economy.cargo > 0)).any(),
        "Halt_quick": (selected & _constructing(world)[workers]).any(),
    }


def obey(minigame: Minigame, world: World, command: Command, clicked: Array) -> tuple[World, Command]:
    """Turn a call into each walking unit's order. `clicked` is a structure, a resource or NOBODY."""
    own, state = minigame.own_count, world.economy
    others = (0, own - minigame.count(SCV))
    walkers = command.units & minigame.own_column(lambda unit: unit.speed > 0)
    workers = walkers & minigame.holds(SCV)[:own]
    world, site, builder = _plan(minigame, world, command, workers, clicked)

    points = command.calls("Smart_screen", "Harvest_Gather_screen") & (clicked != NOBODY)
    gathers = workers & points & economy.harvestable(world)[clicked]
    resumes = workers & points & command.calls("Smart_screen") & (state.unbuilt[clicked] > 0)
    brings = command.calls("Harvest_Return_quick") | (
        points
        & command.calls("Smart_screen")
        & (economy.finished(world) & minigame.holds(COMMAND_CENTRE))[clicked]
    )
    returns = workers & brings & jnp.pad(state.cargo > 0, others)
    halts = workers & command.calls("Halt_quick") & _constructing(world)
    only_some = command.calls(*BUILDS, "Halt_quick", "Harvest_Gather_screen", "Harvest_Return_quick")

    # Units pass through each other here, so a group is given a place each to keep it from piling up.
    spread = jnp.asarray(huddle(own))[jnp.cumsum(walkers) - 1]
    order = jnp.where(builder | resumes, Order.BUILD, command.order)
    subject = jnp.where(builder, site, jnp.where(gathers | resumes, clicked, NOBODY))
    return world, command._replace(
        units=(walkers & ~only_some) | gathers | returns | halts | builder,
        order=jnp.where(gathers | returns, Order.GATHER, order),
        target=clamp(command.target + spread, minigame.playable),
        subject=jnp.where(returns, jnp.pad(state.source, others), subject),
    )


def snap(footprint: Array, place: Array) -> Array:
    """The nearest centre that lays a footprint on whole cells."""
    return jnp.round(place - footprint / 2) + footprint / 2


def fits(minigame: Minigame, world: World, unit: UnitType, centre: Array) -> Array:
    """Whether a structure may stand at `centre`. Geysers are no obstacle to a refinery."""
    half, (low, high) = np.array(unit.footprint) / 2, np.array(minigame.playable)
    gaps, fixed = footprint_gaps(minigame, world, centre, half)
    blocked = (gaps[:, 0] < 0) & (gaps[:, 1] < 0)
    if unit == COMMAND_CENTRE:
        too_near = length(jnp.maximum(gaps, 0)) < _CLEAR_OF_RESOURCES
        blocked |= too_near & minigame.holds(MINERAL_FIELD, GEYSER)[fixed]
    if unit == REFINERY:
        blocked &= ~minigame.holds(GEYSER)[fixed]
    inside = ((low <= centre - half) & (centre + half <= high)).all()
    return inside & ~(blocked & (world.alive | world.economy.planned)[fixed]).any()


def footprint_gaps(minigame: Minigame, world: World, centre: Array, half: Array) -> tuple[Array, slice]:
    """The (x, y) gaps from a box to every footprint, negative where they overlap, and whose those are."""
    fixed = slice(int(minigame.column(lambda unit: unit.speed > 0).sum()), None)
    halves = minigame.column(lambda unit: unit.footprint)[fixed] / 2
    return abs(world.position[fixed] - centre) - halves - half, fixed


def _constructing(world: World) -> Array:
    return (world.orders[:, 0] == Order.BUILD) & world.alive[world.subjects[:, 0]]


def _plan(
    minigame: Minigame, world: World, command: Command, workers: Array, clicked: Array
) -> tuple[World, Array, Array]:
    """Pay for a structure if one is called for and fits. Also gives its slot, and its builder as `[P]`."""
    state, site, centre = world.economy, jnp.zeros_like(world.alive), command.target
    for name, unit in BUILDS.items():
        if name not in minigame.functions:
            continue
        called, place = command.calls(name), snap(np.array(unit.footprint), command.target)
        if unit == REFINERY:
            called &= (clicked != NOBODY) & jnp.asarray(minigame.holds(GEYSER))[clicked]
            place = world.position[clicked]
        site |= minigame.holds(unit) & called & fits(minigame, world, unit, place)
        centre = jnp.where(called, place, centre)
    site = first(site & ~world.alive & ~state.planned)

    busy = (world.orders == Order.BUILD).any(1)
    builder = nearest(length(world.position[: len(workers)] - centre) + _BUSY_PENALTY * busy, workers)
    world = world._replace(
        position=jnp.where(site[:, None], centre, world.position),
        minerals=world.minerals - (minigame.column(lambda unit: unit.cost) * site).sum(),
    )
    unbuilt = jnp.where(site, minigame.column(lambda unit: unit.build_loops), state.unbuilt)
    world = economy.update(world, planned=state.planned | site, unbuilt=unbuilt)
    return world, slot_of(site), site.any() & (np.arange(len(workers)) == builder)
