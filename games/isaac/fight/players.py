"""Scripted players, which see the fight's true state. Distances are in pixels."""

import jax.numpy as jnp
import numpy as np

from playloop.games.isaac import layout
from playloop.games.isaac.fight import rules
from playloop.games.isaac.fight.rules import PIXEL, Fight
from playloop.plugins.contract import Array, Arrays

WALKS = np.array([layout.heading(directions) for directions in layout.MOVES], np.int32)
AIMS = np.array([layout.heading(directions) for directions in layout.ATTACKS], np.int32)

_TOUCH = (rules.HERO_RADIUS + rules.BOSS_RADIUS) / PIXEL
_GRAZE = (rules.HERO_RADIUS + rules.SHOT_RADIUS) / PIXEL
_TARGET = (rules.TEAR_RADIUS + rules.BOSS_RADIUS) / PIXEL
_SAFE_DISTANCE = 300
_LOOK_AHEAD = np.array([3, 5, 7, 9, 12, 15])  # Ticks.


def stand(fight: Fight) -> Arrays:
    """Stand still and fire at the boss."""
    return {"move": jnp.int32(layout.MOVES.index(())), "attack": _towards_boss(fight)}


def dodge(fight: Fight) -> Arrays:
    """Fire at the boss, and take the direction that looks best if it were held for half a second."""
    lengths = np.maximum(np.linalg.norm(WALKS, axis=-1), 1)[:, None, None]
    travel = WALKS[:, None] / lengths * rules.HERO_SPEED * (_LOOK_AHEAD[:, None] - 2)  # [moves, times, 2]
    low, high = rules.FLOOR_LOW + rules.HERO_RADIUS, rules.FLOOR_HIGH - rules.HERO_RADIUS
    paths = jnp.clip(fight.hero.position + 2 * fight.hero.velocity + travel, low, high)
    to_boss = (fight.boss.target - paths) / PIXEL
    distance = jnp.linalg.norm(to_boss, axis=-1)
    off_line = jnp.maximum(abs(to_boss).min(-1) - _TARGET / 2, 0)
    cornered = _closeness(jnp.minimum(paths - low, high - paths).max(-1) / PIXEL, 100)
    cost = 20 * _shot_threat(fight, paths) + 20 * _closeness(distance, 2 * _TOUCH) + cornered
    cost += abs(distance - _SAFE_DISTANCE) / 100 + off_line / 300
    return {"move": jnp.argmin(cost.sum(-1)), "attack": _towards_boss(fight)}


def _towards_boss(fight: Fight) -> Array:
    return jnp.argmax((AIMS * (fight.boss.position - fight.hero.position)).sum(-1))


def _shot_threat(fight: Fight, paths: Array) -> Array:
    """`[moves, times]`: how near the nearest shot will be to `paths` `[moves, times, 2]`, from 0 to 1."""
    shots = fight.shots
    ahead = shots.position[:, None] + shots.velocity[:, None] * _LOOK_AHEAD[:, None]  # [slots, times, 2]
    gaps = jnp.linalg.norm((ahead - paths[:, None]) / PIXEL, axis=-1)
    return (_closeness(gaps, 2 * _GRAZE) * (shots.life[:, None] >= _LOOK_AHEAD)).max(-2)


def _closeness(distance: Array, horizon: float) -> Array:
    return jnp.maximum(1 - distance / horizon, 0)
