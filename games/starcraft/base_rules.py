"""The triggers of the two maps that start with a command centre and twelve workers."""

import jax
import jax.numpy as jnp
import numpy as np

from playloop.games.starcraft import economy, orders
from playloop.games.starcraft.maps import Minigame
from playloop.games.starcraft.rules import Rules
from playloop.games.starcraft.units import (
    BARRACKS,
    COMMAND_CENTRE,
    DEPOT,
    GEYSER,
    MARINE,
    MINERAL_FIELD,
    SCV,
    UnitType,
)
from playloop.games.starcraft.world import Order, World
from playloop.plugins.contract import Array, Arrays

_CENTRE = (30.5, 27.5)
_WORKERS = np.array([(x, y) for x in (3.5, 4.5) for y in np.arange(-2.5, 3)])  # From the centre.
_FIELDS = [(25, 22.5), (24, 23.5), (24, 25.5), (23, 26.5), (23, 28.5), (24, 29.5), (24, 31.5), (25, 32.5)]
_MIRRORED_FIELDS = [(66 - x, y) for x, y in _FIELDS]
_GEYSERS = [(x, y) for x in (26.5, 39.5) for y in (20.5, 34.5)]
_RALLY_FIELD = _FIELDS.index((23, 26.5))
_MINERALS = 50


class Gathering(Rules):
    """A point for each mineral and each unit of gas delivered. The workers start idle."""

    def start(self, key: Array, minigame: Minigame, world: World) -> World:
        return _found_base(key, minigame, world)

    def score(self, minigame: Minigame, world: World) -> World:
        return world._replace(score=world.economy.collected)

    def tallies(self, minigame: Minigame, world: World) -> Arrays:
        return _tallies(minigame, world)


class Recruiting(Rules):
    """A point for each marine trained. The workers start mining."""

    def start(self, key: Array, minigame: Minigame, world: World) -> World:
        world = _found_base(key, minigame, world)
        field = minigame.span(MINERAL_FIELD).start + _RALLY_FIELD
        workers, place = (world.alive & minigame.holds(SCV))[: minigame.own_count], world.position[field]
        return economy.update(
            orders.give(world, workers, jnp.int32(Order.GATHER), place, jnp.bool_(False), field),
            rally=place[None],
            rally_order=jnp.full(1, int(Order.GATHER)),
            rally_subject=jnp.full(1, field),
        )

    def score(self, minigame: Minigame, world: World) -> World:
        return world._replace(score=world.alive[minigame.span(MARINE)].sum())

    def replenish(self, key: Array, minigame: Minigame, world: World) -> World:
        """Marines come out after the last tick, and must be paid for in the same step."""
        return self.score(minigame, world)

    def tallies(self, minigame: Minigame, world: World) -> Arrays:
        return _tallies(minigame, world) | {
            "barracks": _worth(minigame, world, BARRACKS),
            "marines_queued": world.score + world.economy.queue[minigame.span(BARRACKS)].sum(),
        }


def _tallies(minigame: Minigame, world: World) -> Arrays:
    workers = minigame.span(SCV)
    return {
        "gatherers": (world.orders[workers, 0] == Order.GATHER).sum(),
        "workers": world.alive[workers].sum() + world.economy.queue[minigame.span(COMMAND_CENTRE)].sum(),
        "depots": _worth(minigame, world, DEPOT),
    }


def _worth(minigame: Minigame, world: World, structure: UnitType) -> Array:
    """The root of their number. Each counts half from its order, since building takes too long to credit."""
    shares = (world.alive | world.economy.planned) / 2 + world.alive * economy.built_share(
        minigame, world
    ) / 2
    return jnp.sqrt(shares[minigame.span(structure)].sum())


def _found_base(key: Array, minigame: Minigame, world: World) -> World:
    position, alive = np.zeros(world.position.shape, np.float32), np.zeros(len(minigame.slots), bool)
    for unit, places in (
        (COMMAND_CENTRE, [_CENTRE]),
        (MINERAL_FIELD, _FIELDS + _MIRRORED_FIELDS),
        (GEYSER, _GEYSERS),
    ):
        for slot, place in zip(np.flatnonzero(minigame.holds(unit)), places, strict=False):
            position[slot], alive[slot] = place, True
    alive[: len(_WORKERS)] = True
    side = jnp.where(jax.random.bernoulli(key), np.array([1, 1]), np.array([-1, 1]))
    return world._replace(
        position=jnp.asarray(position).at[: len(_WORKERS)].set(np.array(_CENTRE) + side * _WORKERS),
        alive=jnp.asarray(alive),
        minerals=jnp.int32(_MINERALS),
        economy=economy.no_economy(minigame),
    )
