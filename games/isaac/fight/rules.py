"""The rules of the fight, a tick at a time, over an array namespace `xp`: NumPy or jax.numpy.

Everything is int32 and the dice are a hash of the fight's own seed, so a seed and a sequence of keys
give the same fight, bit for bit, in the window and in the simulator. Points are (x, y) on the screen
in sixteenths of a pixel, speeds are per tick, and times are ticks of 1/30 s.
"""

from typing import Any, NamedTuple

import numpy as np

from playloop.games.isaac.layout import FLOOR, TILE
from playloop.plugins.contract import Array

PIXEL = 16

HALF_HEARTS = 6
HERO_RADIUS = 13 * PIXEL
HERO_SPEED = 125  # 4.5 tiles a second.
HERO_INERTIA = 3  # A tick closes a third of the gap to the wanted velocity.
INVULNERABLE_TICKS = 30

RELOAD_TICKS = 11  # 2.7 tears a second.
TEAR_SPEED = 13 * PIXEL
TEAR_TICKS = 26  # It can hit for 6.25 tiles, and is gone at 6.5.
TEAR_RADIUS = 8 * PIXEL
TEAR_SLOTS = 3
BOSS_HEALTH, TEAR_DAMAGE = 2500, 35  # In tenths: 250 and 3.5, so 72 hits.

BOSS_RADIUS = 44 * PIXEL
REST, HOP, VOLLEY, JUMP = range(4)
# Pairs are the least and the most of a uniform draw.
OPENING_REST_TICKS, REST_TICKS = (30, 60), (9, 21)
HOP_TICKS, HOP_TAKE_OFF, HOP_LANDING = 30, 6, 24
HOP_LENGTH = (2 * TILE * PIXEL, 3 * TILE * PIXEL)
VOLLEY_TICKS, VOLLEY_WIND_UP = 30, 21
JUMP_TICKS, JUMP_TAKE_OFF, JUMP_OVERHEAD, JUMP_LANDING = 69, 8, 40, 60

SHOT_RADIUS = 7 * PIXEL
SHOT_TICKS = (24, 36)  # Shorter than the gap between two sprays, so they can share their slots.
VOLLEY_SHOTS, VOLLEY_SPEED = (10, 15), (6 * PIXEL, 11 * PIXEL)
VOLLEY_SPREAD = 7  # Compass points to each side: a cone of 39 degrees.
RING_SHOTS, RING_SPEED = (15, 20), (4 * PIXEL, 7 * PIXEL)
SHOT_SLOTS = RING_SHOTS[1]

_POINTS, _UNIT = 128, 1024
_ANGLES = np.arange(_POINTS) * 2 * np.pi / _POINTS
_COMPASS = np.round(_UNIT * np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], -1)).astype(np.int32)
FLOOR_LOW = np.array([FLOOR[1], FLOOR[0]], np.int32) * PIXEL
FLOOR_HIGH = np.array([FLOOR[3], FLOOR[2]], np.int32) * PIXEL
_MIDDLE = (FLOOR_LOW + FLOOR_HIGH) // 2
_DOORSTEP = np.array([_MIDDLE[0], FLOOR_HIGH[1] - TILE * PIXEL // 2], np.int32)


class Hero(NamedTuple):
    """The player's character."""

    position: Array
    velocity: Array
    health: Array  # Half-hearts.
    invulnerable: Array  # Ticks left.
    reload: Array  # Ticks left.
    facing: Array  # A unit step along one axis.


class Boss(NamedTuple):
    """The enemy, and the move that it is making."""

    position: Array  # On the floor, which is where its shadow is.
    health: Array
    move: Array
    age: Array  # Ticks into the move.
    duration: Array
    target: Array  # Where a hop or jump will land.


class Missiles(NamedTuple):
    """Shots in flight, in a fixed number of slots."""

    position: Array  # [slots, 2]
    velocity: Array  # [slots, 2]
    life: Array  # [slots] Ticks left. A slot is free at 0.


class Fight(NamedTuple):
    """Everything that decides the next tick."""

    hero: Hero
    boss: Boss
    tears: Missiles  # The hero's.
    shots: Missiles  # The boss's.
    seed: Array  # uint32
    tick: Array


def new_fight(xp: Any, seed: Array) -> Fight:
    seed = xp.asarray(seed, dtype=xp.uint32)
    zero, still = xp.int32(0), xp.zeros(2, xp.int32)
    up = xp.asarray([0, -1], dtype=xp.int32)
    rest = _between(_dice(xp, seed, zero, 1)[0], OPENING_REST_TICKS)

    def no_missiles(slots: int) -> Missiles:
        nowhere = xp.zeros((slots, 2), xp.int32)
        return Missiles(nowhere, nowhere, xp.zeros(slots, xp.int32))

    hero = Hero(xp.asarray(_DOORSTEP), still, zero + HALF_HEARTS, zero, zero, up)
    boss = Boss(xp.asarray(_MIDDLE), zero + BOSS_HEALTH, zero + REST, zero, rest, xp.asarray(_MIDDLE))
    return Fight(hero, boss, no_missiles(TEAR_SLOTS), no_missiles(SHOT_SLOTS), seed, zero)


def tick(xp: Any, fight: Fight, walk: Array, aim: Array) -> Fight:
    """One tick. `walk` and `aim` are (x, y) in -1, 0 and 1; `aim` lies along one axis or is zero."""
    now = fight.tick + 1
    dice = _dice(xp, fight.seed, now, 3 * SHOT_SLOTS + 4)
    shot_dice, move_dice = dice[: 3 * SHOT_SLOTS].reshape(3, SHOT_SLOTS), dice[3 * SHOT_SLOTS :]
    hero = _walk(xp, fight.hero, walk)
    hero, tears = _fire(xp, hero, _fly(xp, fight.tears), aim)
    boss = _choose_move(xp, fight.boss, move_dice[:2])
    bearing = xp.argmax((_COMPASS * (hero.position - boss.position)).sum(-1, dtype=xp.int32))
    boss = _leap(xp, boss, hero, bearing, move_dice[2])
    shots = _spray(xp, _fly(xp, fight.shots), boss, bearing, move_dice[3], shot_dice)
    boss, tears = _hurt_boss(xp, boss, tears)
    hero, shots = _hurt_hero(xp, hero, boss, shots)
    return select(xp, fight.hero.health > 0, Fight(hero, boss, tears, shots, fight.seed, now), fight)


def airborne(boss: Boss, move: int) -> Array:
    """Whether the boss is off the floor in a `HOP`, or in a `JUMP`."""
    take_off, landing = (HOP_TAKE_OFF, HOP_LANDING) if move == HOP else (JUMP_TAKE_OFF, JUMP_LANDING)
    return (boss.move == move) & (boss.age > take_off) & (boss.age < landing)


def select(xp: Any, condition: Array, chosen: Any, other: Any) -> Any:
    """`where` over nested records, keeping the dtypes of `other`."""
    if isinstance(other, tuple):
        return type(other)(*(select(xp, condition, *pair) for pair in zip(chosen, other, strict=True)))
    return xp.where(condition, chosen, other).astype(other.dtype)


def _walk(xp: Any, hero: Hero, walk: Array) -> Hero:
    speed = xp.where((walk != 0).all(), round(HERO_SPEED / 2**0.5), HERO_SPEED)
    gap = walk * speed - hero.velocity
    velocity = hero.velocity + xp.sign(gap) * ((abs(gap) + HERO_INERTIA - 1) // HERO_INERTIA)
    position = _inside(xp, hero.position + velocity, HERO_RADIUS)
    return hero._replace(position=position, velocity=position - hero.position)


def _fly(xp: Any, missiles: Missiles) -> Missiles:
    position = missiles.position + missiles.velocity * (missiles.life > 0)[:, None]
    in_room = ((position >= FLOOR_LOW) & (position <= FLOOR_HIGH)).all(-1)
    return Missiles(position, missiles.velocity, xp.maximum(missiles.life - 1, 0) * in_room)


def _fire(xp: Any, hero: Hero, tears: Missiles, aim: Array) -> tuple[Hero, Missiles]:
    aiming = (aim != 0).any()
    fires = aiming & (hero.reload <= 1)
    slot = fires & (xp.arange(TEAR_SLOTS) == xp.argmin(tears.life))
    tears = Missiles(
        xp.where(slot[:, None], hero.position, tears.position),
        xp.where(slot[:, None], aim * TEAR_SPEED, tears.velocity),
        xp.where(slot, TEAR_TICKS, tears.life),
    )
    reload = xp.where(fires, RELOAD_TICKS, xp.maximum(hero.reload - 1, 0))
    return hero._replace(reload=reload, facing=xp.where(aiming, aim, hero.facing)), tears


def _choose_move(xp: Any, boss: Boss, dice: Array) -> Boss:
    """A rest follows each move, and any of the three moves follows a rest."""
    move = xp.where((boss.move == REST) & (boss.health > 0), _between(dice[0], (HOP, JUMP)), REST)
    fixed = xp.asarray([0, HOP_TICKS, VOLLEY_TICKS, JUMP_TICKS])[move]
    duration = xp.where(move == REST, _between(dice[1], REST_TICKS), fixed)
    next_move = boss._replace(move=move, age=1, duration=duration)
    return select(xp, boss.age >= boss.duration, next_move, boss._replace(age=boss.age + 1))


def _leap(xp: Any, boss: Boss, hero: Hero, bearing: Array, die: Array) -> Boss:
    """Hops go towards the hero, and jumps to where the hero stood at take-off."""
    hops = boss.move == HOP
    take_off, arrival = (
        xp.where(hops, HOP_TAKE_OFF, JUMP_TAKE_OFF),
        xp.where(hops, HOP_LANDING, JUMP_OVERHEAD),
    )
    hop_end = boss.position + _along(xp, bearing, _between(die, HOP_LENGTH))
    wanted = _inside(xp, xp.where(hops, hop_end, hero.position), BOSS_RADIUS)
    leaps = hops | (boss.move == JUMP)
    target = xp.where(leaps & (boss.age == take_off), wanted, boss.target)
    travels = leaps & (boss.age > take_off) & (boss.health > 0)
    stride = (target - boss.position) // xp.maximum(arrival - boss.age + 1, 1)
    return boss._replace(position=boss.position + stride * travels, target=target)


def _spray(xp: Any, shots: Missiles, boss: Boss, bearing: Array, count_die: Array, dice: Array) -> Missiles:
    """A cone at the hero after a wind-up, or a ring on landing. `dice` is [3, slots]."""
    volley = (boss.move == VOLLEY) & (boss.age == VOLLEY_WIND_UP)
    ring = (boss.move == JUMP) & (boss.age == JUMP_LANDING)
    slots = xp.arange(SHOT_SLOTS)
    count = xp.where(volley, _between(count_die, VOLLEY_SHOTS), _between(count_die, RING_SHOTS))
    scatter = _between(dice[0], (-VOLLEY_SPREAD, VOLLEY_SPREAD))
    points = xp.where(volley, bearing, slots * _POINTS // count) + scatter
    speed = xp.where(volley, _between(dice[1], VOLLEY_SPEED), _between(dice[1], RING_SPEED))
    life = _between(dice[2], SHOT_TICKS) * (slots < count)
    sprayed = Missiles(boss.position, _along(xp, points, speed[:, None]), life)
    return select(xp, (volley | ring) & (boss.health > 0), sprayed, shots)


def _hurt_boss(xp: Any, boss: Boss, tears: Missiles) -> tuple[Boss, Missiles]:
    hits = (tears.life > 0) & _within(tears.position, boss.position, BOSS_RADIUS + TEAR_RADIUS)
    hits = hits & ~airborne(boss, JUMP) & (boss.health > 0)
    health = xp.maximum(boss.health - TEAR_DAMAGE * hits.sum(), 0)
    return boss._replace(health=health), tears._replace(life=tears.life * ~hits)


def _hurt_hero(xp: Any, hero: Hero, boss: Boss, shots: Missiles) -> tuple[Hero, Missiles]:
    hits = (shots.life > 0) & _within(shots.position, hero.position, HERO_RADIUS + SHOT_RADIUS)
    grounded = ~airborne(boss, HOP) & ~airborne(boss, JUMP)
    touches = grounded & _within(boss.position, hero.position, HERO_RADIUS + BOSS_RADIUS)
    hurt = (hits.any() | touches) & (hero.invulnerable == 0) & (boss.health > 0)
    invulnerable = xp.where(hurt, INVULNERABLE_TICKS, xp.maximum(hero.invulnerable - 1, 0))
    hero = hero._replace(health=hero.health - hurt, invulnerable=invulnerable)
    return hero, shots._replace(life=shots.life * ~hits)


def _inside(xp: Any, position: Array, radius: int) -> Array:
    return xp.minimum(xp.maximum(position, FLOOR_LOW + radius), FLOOR_HIGH - radius)


def _within(points: Array, centre: Array, distance: int) -> Array:
    return ((points - centre) ** 2).sum(-1) < distance**2


def _along(xp: Any, points: Array, length: Array) -> Array:
    return xp.asarray(_COMPASS)[points % _POINTS] * length // _UNIT


def _between(dice: Array, bounds: tuple[int, int]) -> Array:
    return bounds[0] + dice % (bounds[1] - bounds[0] + 1)


def _dice(xp: Any, seed: Array, now: Array, count: int) -> Array:
    """`[count]` random 24-bit numbers: MurmurHash3's finaliser over the seed, the tick and the index."""

    def mix(bits: Array) -> Array:
        bits = (bits ^ (bits >> 16)) * xp.uint32(0x85EBCA6B)
        bits = (bits ^ (bits >> 13)) * xp.uint32(0xC2B2AE35)
        return bits ^ (bits >> 16)

    counters = now.astype(xp.uint32) * xp.uint32(count) + xp.arange(count, dtype=xp.uint32)
    return (mix(mix(seed[None]) + counters) >> 8).astype(xp.int32)
