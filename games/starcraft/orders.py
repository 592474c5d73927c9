"""Give the player's units orders, and carry them out one game loop at a time."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from playloop.games.starcraft.maps import Minigame
from playloop.games.starcraft.tables import FUNCTIONS, LOOPS_PER_SECOND
from playloop.games.starcraft.world import NOBODY, Order, World, clamp, length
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


class Command(NamedTuple):
    """A called function, and the order that it comes to."""

    function: Array
    units: Array  # [P] Those that are to obey.
    order: Array
    target: Array
    subject: Array = NOBODY

    def calls(self, *names: str) -> Array:
        return (self.function == np.array([FUNCTIONS[name].id for name in names])).any()


def give(
    world: World, units: Array, order: Array, target: Array, queued: Array, subject: Array = NOBODY
) -> World:
    """Order the `[P]` chosen units, in place of their orders or, if `queued`, after them.

    `order`, `target` and `subject` are one for all, or one for each unit.
    A patrol is a ring of waypoints that ends where it began, and a queued patrol joins the ring.
    Patrolling and holding never finish, so nothing else can be queued behind them.
    """
    places = np.arange(world.orders.shape[1])
    orders = jnp.where(units[:, None] & ~queued, Order.NONE, world.orders)
    count = (orders != Order.NONE).sum(1)
    rows = np.arange(len(units))
    last = jnp.maximum(count - 1, 0)
    last_order = orders[rows, last]
    last_target = jnp.where(count[:, None] > 0, world.targets[rows, last], world.position[: len(units)])

    patrol, patrolling = order == Order.PATROL, last_order == Order.PATROL
    place = count - patrolling
    accepted = units & (last_order != Order.HOLD) & (patrol | ~patrolling) & (place + patrol < len(places))
    new = accepted[:, None] & (places == place[:, None])
    way_back = (accepted & patrol)[:, None] & (places == place[:, None] + 1)
    targets = jnp.where(way_back[..., None], last_target[:, None], world.targets)
    if world.subjects is not None:
        world = world._replace(subjects=jnp.where(new, jnp.asarray(subject)[..., None], world.subjects))
    return world._replace(
        orders=jnp.where(new | way_back, jnp.asarray(order)[..., None], orders),
        targets=jnp.where(new[..., None], target[..., None, :], targets),
    )


def carry_out(minigame: Minigame, world: World) -> World:
    """One game loop of walking, jostling and moving on to the next order, on a map with no more to do."""
    own = minigame.own_count
    radius = minigame.own_column(lambda unit: unit.radius)
    stride = minigame.own_column(lambda unit: unit.speed) / LOOPS_PER_SECOND
    order, position = world.orders[:, 0], world.position[:own]

    walking = is_walking(order)
    way = world.targets[:, 0] - position
    distance = length(way)
    position += towards(way, stride, walking)
    arrived = distance <= stride
    if own > 1:
        push = pushes(position, radius, world.alive[:own], order == Order.HOLD)
        position = clamp(position + push, minigame.playable)
        # Units sent to one spot cannot all stand on it, and would otherwise jostle for ever.
        arrived |= (length(push) > 0) & (distance <= 2 * radius + stride)
    world = world._replace(position=jnp.concatenate([position, world.position[own:]]))
    return next_orders(world, walking & arrived)


def is_walking(order: Array) -> Array:
    return (order != Order.NONE) & (order != Order.HOLD)


def towards(way: Array, stride: Array, moving: Array) -> Array:
    """The moves of one stride along each `way`, and no further than its end."""
    return way * (moving * jnp.minimum(stride / (length(way) + _TINY), 1))[:, None]


def pushes(position: Array, radius: Array, alive: Array, holding: Array) -> Array:
    """`[N, 2]` moves that part overlapping units. Each gives way by half, unless one holds its ground."""
    slots = np.arange(len(position))
    # Units on the very same spot still need a direction to part in.
    nudge = 10 * _TINY * np.sign(slots - slots[:, None])
    # Pairs are [pusher, pushed], with x and y apart, so that XLA vectorises over the pushed.
    apart = [axis - axis[:, None] + nudge for axis in position.T]
    distance = jnp.sqrt(apart[0] ** 2 + apart[1] ** 2)
    overlap = jnp.maximum(radius[:, None] + radius - distance, 0)
    share = alive * jnp.where(holding, 1.0, 0.5)
    force = share[:, None] * overlap / (distance + _TINY)
    return jnp.stack([(axis * force).sum(0) for axis in apart], 1) * (alive & ~holding)[:, None]


def next_orders(world: World, finished: Array) -> World:
    """Drop the current order of the `[P]` finished units. A patrol's waypoint goes to the back."""
    current = world.orders[:, :1]
    orders = jnp.pad(world.orders[:, 1:], ((0, 0), (0, 1)))
    back = (current == Order.PATROL) & (world.orders != Order.NONE) & (orders == Order.NONE)
    orders = jnp.where(back, current, orders)
    targets = jnp.where(back[..., None], world.targets[:, :1], jnp.roll(world.targets, -1, 1))
    if world.subjects is not None:
        subjects = jnp.where(finished[:, None], jnp.roll(world.subjects, -1, 1), world.subjects)
        world = world._replace(subjects=subjects)
    return world._replace(
        orders=jnp.where(finished[:, None], orders, world.orders),
        targets=jnp.where(finished[:, None, None], targets, world.targets),
    )
