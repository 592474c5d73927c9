"""Give the player's units orders, and carry them out one game loop at a time."""

import jax.numpy as jnp
import numpy as np

from playloop.games.starcraft.maps import Minigame
from playloop.games.starcraft.tables import LOOPS_PER_SECOND
from playloop.games.starcraft.world import QUEUE_LENGTH, Order, World, clamp, length
from playloop.plugins.contract import Array

_TINY = 1e-6

# By the first word of a function's name. Stop is the order to have none.
ABILITY_ORDERS = {
    "Attack": Order.ATTACK,
    "HoldPosition": Order.HOLD,
    "Move": Order.MOVE,
    "Patrol": Order.PATROL,
    "Smart": Order.MOVE,
    "Stop": Order.NONE,
}


def give(world: World, units: Array, order: Array, target: Array, queued: Array) -> World:
    """Order the `[P]` chosen units, in place of their orders or, if `queued`, after them.

    A patrol is a ring of waypoints that ends where it began, and a queued patrol joins the ring.
    Patrolling and holding never finish, so nothing else can be queued behind them.
    """
    places = np.arange(QUEUE_LENGTH)
    orders = jnp.where(units[:, None] & ~queued, Order.NONE, world.orders)
    count = (orders != Order.NONE).sum(1)
    rows = np.arange(len(units))
    last = jnp.maximum(count - 1, 0)
    last_order = orders[rows, last]
    last_target = jnp.where(count[:, None] > 0, world.targets[rows, last], world.position[: len(units)])

    patrol, patrolling = order == Order.PATROL, last_order == Order.PATROL
    place = count - patrolling
    accepted = units & (last_order != Order.HOLD) & (patrol | ~patrolling) & (place + patrol < QUEUE_LENGTH)
    new = accepted[:, None] & (places == place[:, None])
    way_back = accepted[:, None] & (places == place[:, None] + 1) & patrol
    targets = jnp.where(way_back[..., None], last_target[:, None], world.targets)
    return world._replace(
        orders=jnp.where(new | way_back, order, orders), targets=jnp.where(new[..., None], target, targets)
    )


def carry_out(minigame: Minigame, world: World) -> World:
    """One game loop of walking, jostling and moving on to the next order."""
    own = minigame.own_count
    radius = minigame.own_column(lambda unit: unit.radius)
    stride = minigame.own_column(lambda unit: unit.speed) / LOOPS_PER_SECOND
    order, position = world.orders[:, 0], world.position[:own]

    walking = (order != Order.NONE) & (order != Order.HOLD)
    way = world.targets[:, 0] - position
    distance = length(way)
    position += way * (walking * jnp.minimum(stride / (distance + _TINY), 1))[:, None]
    arrived = distance <= stride
    if own > 1:
        push = _pushes(position, radius, world.alive[:own], order == Order.HOLD)
        position = clamp(position + push, minigame.playable)
        # Units sent to one spot cannot all stand on it, and would otherwise jostle for ever.
        arrived |= (length(push) > 0) & (distance <= 2 * radius + stride)
    world = world._replace(position=jnp.concatenate([position, world.position[own:]]))
    return _next_orders(world, walking & arrived)


def _pushes(position: Array, radius: Array, alive: Array, holding: Array) -> Array:
    """`[P, 2]` moves that part overlapping units. Each gives way by half, unless one holds its ground."""
    slots = np.arange(len(position))
    # Units on the very same spot still need a direction to part in.
    nudge = 10 * _TINY * np.sign(slots[:, None] - slots)[..., None]
    apart = position[:, None] - position + nudge
    distance = length(apart)
    overlap = jnp.maximum(radius[:, None] + radius - distance, 0) * (alive[:, None] & alive)
    share = ~holding[:, None] * jnp.where(holding, 1.0, 0.5)
    return (apart * (share * overlap / (distance + _TINY))[..., None]).sum(1)


def _next_orders(world: World, finished: Array) -> World:
    """Drop the current order of the `[P]` finished units. A patrol's waypoint goes to the back."""
    current = world.orders[:, :1]
    orders = jnp.pad(world.orders[:, 1:], ((0, 0), (0, 1)))
    back = (current == Order.PATROL) & (world.orders != Order.NONE) & (orders == Order.NONE)
    orders = jnp.where(back, current, orders)
    targets = jnp.where(back[..., None], world.targets[:, :1], jnp.roll(world.targets, -1, 1))
    return world._replace(
        orders=jnp.where(finished[:, None], orders, world.orders),
        targets=jnp.where(finished[:, None, None], targets, world.targets),
    )
