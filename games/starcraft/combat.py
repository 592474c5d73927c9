"""Marines against zerg: choosing foes, chasing, shooting and dying. The zerg have no orders."""

import jax.numpy as jnp
import numpy as np

from playloop.games.starcraft import orders
from playloop.games.starcraft.maps import Minigame
from playloop.games.starcraft.tables import LOOPS_PER_SECOND
from playloop.games.starcraft.units import BANELING, BLAST_RADIUS, MARINE
from playloop.games.starcraft.world import NOBODY, Combat, Order, World, clamp, distances, length, nearest
from playloop.plugins.contract import Array

_HELP_RADIUS = 4.0
_RANGE_SLOP = 1.0  # An attack that has begun still lands on a foe this far out of range.
_MEAN_JITTER_LOOPS = 0.5  # The game adds -1 to 2 loops to each period.
_CLOSING_IN = 0.05  # A chase ends this far inside the weapon's range.


def no_combat(minigame: Minigame) -> Combat:
    zeros, zero = jnp.zeros(len(minigame.slots)), jnp.int32(0)
    cooldown = zeros + _wind_up_loops(minigame)
    return Combat(
        zeros, cooldown, jnp.full(zeros.shape, NOBODY), zeros > 0, zeros > 0, kills=zero, losses=zero
    )


def enlist(minigame: Minigame, world: World, slots: Array) -> World:
    """Bring the `[U]` chosen slots to life, at full health."""
    health = jnp.where(slots, minigame.column(lambda unit: unit.hit_points), world.combat.health)
    return world._replace(alive=world.alive | slots, combat=world.combat._replace(health=health))


def aim(minigame: Minigame, command: orders.Command, clicked: Array) -> orders.Command:
    """Attack a clicked unit, even a friend, or a right-clicked enemy. No unit attacks itself."""
    own = minigame.own_count
    at_unit = command.calls("Attack_screen") & (clicked != NOBODY)
    at_unit |= command.calls("Smart_screen") & (clicked >= own)
    subject = jnp.where(at_unit, clicked, NOBODY)
    return command._replace(
        units=command.units & (np.arange(own) != subject),
        order=jnp.where(at_unit, Order.ATTACK, command.order),
        subject=subject,
    )


def fight(minigame: Minigame, world: World, loops: int) -> World:
    """`loops` game loops, as one."""
    own, column, state = minigame.own_count, minigame.column, world.combat
    enemies = (0, len(minigame.slots) - own)
    order, subject = jnp.pad(world.orders[:, 0], enemies), jnp.pad(world.subjects[:, 0], enemies)
    commanded = (order == Order.ATTACK) & (subject != NOBODY)
    foe = jnp.where(commanded, subject, _natural_foes(minigame, world))
    gap = _gaps(minigame, world, foe)

    weapon_range = column(lambda unit: unit.weapon.range)
    notice = jnp.where(state.alert, column(lambda unit: unit.sight), column(lambda unit: unit.weapon.scan))
    notice = jnp.where(order == Order.HOLD, weapon_range, notice)
    engaged = world.alive & world.alive[foe] & (commanded | ((order != Order.MOVE) & (gap <= notice)))
    wind_up = _wind_up_loops(minigame)
    in_range = engaged & (gap <= weapon_range + _RANGE_SLOP * (state.cooldown < wind_up))

    stride = column(lambda unit: unit.speed) * loops / LOOPS_PER_SECOND
    way = jnp.where(engaged[:, None], world.position[foe], jnp.pad(world.targets[:, 0], (enemies, (0, 0))))
    way -= world.position
    walking = world.alive & orders.is_walking(order) & ~engaged & ~commanded
    chase = jnp.minimum(stride, gap - weapon_range + _CLOSING_IN)
    moves = orders.towards(way, jnp.where(engaged, chase, stride), walking | (engaged & ~in_range))
    radius = column(lambda unit: unit.radius)
    push = orders.pushes(world.position + moves, radius, world.alive, in_range | (order == Order.HOLD))
    # The larger an army, the further from its goal its last members must stop.
    crowd = (length(push) > 0) * radius * (1 + jnp.sqrt(world.alive[:own].sum()))
    arrived = walking & (length(way) <= stride + crowd)

    cooldown = jnp.maximum(state.cooldown - loops, jnp.where(in_range, -loops, wind_up))
    fired, health = _shoot(minigame, world, foe, in_range & (cooldown <= 0))
    alive = world.alive & (health > 0)
    died, engaged = world.alive & ~alive, engaged & alive[foe]
    healed = health + column(lambda unit: unit.regeneration) * loops / LOOPS_PER_SECOND
    period = column(lambda unit: unit.weapon.period) * LOOPS_PER_SECOND + _MEAN_JITTER_LOOPS
    world = world._replace(
        position=clamp(world.position + moves + push, minigame.playable),
        alive=alive,
        selected=world.selected & alive[:own],
        combat=Combat(
            health=alive * jnp.minimum(healed, column(lambda unit: unit.hit_points)),
            cooldown=cooldown + fired * period,
            foe=jnp.where(engaged, foe, NOBODY),
            alert=engaged,
            hurt=state.hurt | (health < state.health),
            kills=state.kills + died[own:].sum(),
            losses=state.losses + died[:own].sum(),
        ),
    )
    return orders.next_orders(world, (arrived | (commanded & ~alive[foe]))[:own])


def call_for_help(minigame: Minigame, world: World) -> World:
    """Alert the friends near each unit that was hit, unless it is a marine with nobody left to fight."""
    own, state = minigame.own_count, world.combat
    calling = state.hurt & ((state.foe != NOBODY) | (np.arange(len(minigame.slots)) >= own))
    called = [
        ((distances(world.position[side], world.position[side]) <= _HELP_RADIUS) & calling[side, None]).any(0)
        for side in (slice(own), slice(own, None))
    ]
    alert = state.alert | jnp.concatenate(called)
    return world._replace(combat=state._replace(alert=alert, hurt=jnp.zeros_like(alert)))


def _wind_up_loops(minigame: Minigame) -> np.ndarray:
    """The least cooldown of a unit with no foe in range."""
    return minigame.column(lambda unit: unit.weapon.wind_up) * LOOPS_PER_SECOND


def _gaps(minigame: Minigame, world: World, others: Array) -> Array:
    """From each unit's edge to that of the unit in its slot of `others`."""
    radius = jnp.asarray(minigame.column(lambda unit: unit.radius))
    return length(world.position[others] - world.position) - radius[others] - radius


def _natural_foes(minigame: Minigame, world: World) -> Array:
    """Whom each unit would fight unbidden: its present foe while that is in range, or else the nearest."""
    own, foe = minigame.own_count, world.combat.foe
    between = distances(world.position[own:], world.position[:own])
    closest = jnp.concatenate(
        [own + nearest(between, world.alive[own:, None]), nearest(between, world.alive[:own], axis=1)]
    )
    hostile = (foe != NOBODY) & ((foe < own) != (np.arange(len(foe)) < own))
    near = _gaps(minigame, world, foe) <= minigame.column(lambda unit: unit.weapon.range)
    return jnp.where(hostile & near, foe, closest)


def _shoot(minigame: Minigame, world: World, foe: Array, ready: Array) -> tuple[Array, Array]:
    """Which of the `ready` units fire, and everyone's health afterwards."""
    slots, health = np.arange(len(foe)), world.combat.health
    armour = jnp.asarray(minigame.column(lambda unit: unit.armour))
    bursts = minigame.holds(BANELING)
    damage = (minigame.column(lambda unit: unit.weapon.damage) - armour[foe]) * ~bursts
    # Bullets hit at once, so a marine holds its fire when those before it have made the kill.
    earlier = ((jnp.where(ready, foe, NOBODY)[:, None] == foe) & (slots[:, None] < slots)).sum(0)
    fired = ready & ((earlier * damage < health[foe]) | ~minigame.holds(MARINE))
    health = health.at[foe].add(-1.0 * damage * fired)
    if bursts.any():
        health = jnp.where(bursts & fired, 0, health)
        banelings = minigame.span(BANELING)
        bursting = (world.alive & (health <= 0))[banelings]
        caught = distances(world.position[banelings], world.position) <= BLAST_RADIUS + MARINE.radius
        health -= BANELING.weapon.damage * (caught & bursting[:, None]).sum(0) * minigame.holds(MARINE)
    return fired, health
