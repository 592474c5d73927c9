"""The functions that structures obey, and the training of units."""

import jax.numpy as jnp
import numpy as np

from playloop.games.starcraft import economy, worker_orders
from playloop.games.starcraft.maps import Minigame
from playloop.games.starcraft.orders import Command
from playloop.games.starcraft.units import COMMAND_CENTRE, SCV, TRAINS, UnitType
from playloop.games.starcraft.world import NOBODY, Order, World, clamp, first, heading, length, slot_of
from playloop.plugins.contract import Array, Arrays

_QUEUE_LENGTH = 5
_CANCEL_REFUND = 0.75  # Of an unfinished structure's cost. A unit's comes back whole.
_DOORS = 12  # Places around a barracks that are tried for a new marine.


def conditions(minigame: Minigame, world: World) -> Arrays:
    """Whether each of the structures' functions that needs more than a selected structure is available."""
    selected, queue = _selected(world), world.economy.queue
    ready = selected & economy.finished(world) & (queue < _QUEUE_LENGTH)
    training = (selected & (queue > 0)).any()
    return {
        name: (ready & minigame.holds(producer)).any() & (world.minerals >= unit.cost)
        for name, (producer, unit) in TRAINS.items()
    } | {
        "Cancel_quick": (selected & (world.economy.unbuilt > 0)).any(),
        "Cancel_Last_quick": training,
        "build_queue": training & (selected.sum() == 1),
    }


def obey(minigame: Minigame, world: World, command: Command, clicked: Array, queue_place: Array) -> World:
    """Queue a unit, cancel one or a structure, or set a rally point."""
    state, selected = world.economy, _selected(world)
    queue, minerals = state.queue, world.minerals
    by_panel = command.calls("build_queue")
    dropped = first(
        selected & (queue > by_panel * queue_place) & (by_panel | command.calls("Cancel_Last_quick"))
    )
    for name, (producer, unit) in TRAINS.items():
        able = selected & economy.finished(world) & minigame.holds(producer) & command.calls(name)
        chosen = first(able & (queue == jnp.where(able, queue, _QUEUE_LENGTH).min()))
        change = chosen.astype(jnp.int32) - (dropped & minigame.holds(producer))
        queue, minerals = queue + change, minerals - unit.cost * change.sum()
    restarts = dropped & ((queue == 0) | (by_panel & (queue_place == 0)))

    razed = first(selected & (state.unbuilt > 0) & command.calls("Cancel_quick"))
    minerals += (minigame.column(lambda unit: int(_CANCEL_REFUND * unit.cost)) * razed).sum()
    kept = ~razed[: minigame.own_count]

    rallies = selected[minigame.span(COMMAND_CENTRE)] & command.calls(
        "Rally_Workers_screen", "Rally_Workers_minimap", "Smart_screen", "Smart_minimap"
    )
    order = jnp.where((clicked != NOBODY) & economy.harvestable(world)[clicked], Order.GATHER, Order.MOVE)
    return economy.update(
        world._replace(
            alive=world.alive & ~razed,
            selected=world.selected & kept,
            groups=world.groups & kept,
            minerals=minerals,
        ),
        queue=queue,
        trained=state.trained * ~restarts,
        rally=jnp.where(rallies[:, None], command.target, state.rally),
        rally_order=jnp.where(rallies, order, state.rally_order),
        rally_subject=jnp.where(rallies, clicked, state.rally_subject),
    )


def train(minigame: Minigame, world: World, loops: Array) -> World:
    """Train for `loops`. A unit waits to begin until there is supply for it, and a slot."""
    for producer, unit in TRAINS.values():
        if not minigame.count(producer):
            continue
        state, producers, slots = world.economy, minigame.span(producer), minigame.holds(unit)
        queue, trained = state.queue[producers], state.trained[producers]
        used, cap = economy.supply(minigame, world)
        room = jnp.minimum(cap - used, (slots & ~world.alive).sum() - (trained > 0).sum())
        waiting = (queue > 0) & (trained == 0)
        trained += loops * ((trained > 0) | (waiting & (jnp.cumsum(waiting) <= room)))
        done = first(trained >= unit.build_loops)
        world = economy.update(
            world,
            queue=state.queue.at[producers].set(queue - done),
            trained=state.trained.at[producers].set(trained * ~done),
        )
        born = first(slots & ~world.alive) & done.any()
        world = _bring_out(minigame, world, producer, unit, slot_of(done), born)
    return world


def _selected(world: World) -> Array:
    """`[U]`"""
    return jnp.pad(world.selected, (0, len(world.alive) - len(world.selected)))


def _bring_out(
    minigame: Minigame, world: World, producer: UnitType, unit: UnitType, index: Array, born: Array
) -> World:
    """Stand the `[U]` born unit beside the `index`th producer. A worker sets off for the rally point."""
    state, centre = world.economy, world.position[minigame.span(producer)][index]
    # Successive units leave by different sides, at different distances, so that they do not pile up.
    turn = slot_of(born) * 2.4 + np.arange(_DOORS) * 2 * np.pi / _DOORS
    reach = producer.radius + unit.radius + 0.4 * (slot_of(born) % 3)
    doors = clamp(centre + reach * heading(turn), minigame.playable)
    gaps, fixed = worker_orders.footprint_gaps(minigame, world, doors[:, None], 0)
    door = doors[((gaps[..., 0] < 0) & (gaps[..., 1] < 0) & world.alive[fixed]).any(1).argmin()]
    if unit == SCV:
        way, order = state.rally[index] - centre, state.rally_order[index]
        outwards = centre + way * (producer.radius + unit.radius) / jnp.maximum(length(way), 0.1)
        door = jnp.where(order == Order.NONE, door, outwards)
        new = born[: minigame.own_count, None] & (np.arange(minigame.queue_length) == 0)
        world = world._replace(
            orders=jnp.where(new, order, world.orders),
            targets=jnp.where(new[..., None], state.rally[index], world.targets),
            subjects=jnp.where(new, state.rally_subject[index], world.subjects),
        )
    return world._replace(position=jnp.where(born[:, None], door, world.position), alive=world.alive | born)
