"""The triggers of the three maps where marines fight."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from playloop.games.starcraft import combat, fog
from playloop.games.starcraft.maps import Minigame
from playloop.games.starcraft.rules import Rules
from playloop.games.starcraft.world import (
    NOBODY,
    World,
    clamp,
    distances,
    either,
    heading,
    huddle,
    length,
    middle_of,
)
from playloop.plugins.contract import Array, Arrays

_FIRST_MARINES = 9
_ANCHORS = np.array([[(24, 25.05), (38, 25.05)], [(28, 31.05), (42, 31.05)]], np.float32)  # Low, high.
_LINE_LENGTH = 11  # As many marines, 1 apart, as fit beside any anchor. More stand in lines behind.

_CENTRE = np.array([32, 28], np.float32)
_HIDING_PLACES = np.array([(11, 13), (53, 43)], np.float32)
_NEAR_RINGS = np.array([(8, 9), (7.5, 9.5)], np.float32)  # Where the first two zerglings start.
_ZERGLINGS_APART, _CLEAR_OF_CENTRE, _CLEAR_OF_MARINES = 5, 10.5, 9
_DRAWS = 128


@dataclass(frozen=True)
class _Battle(Rules):
    """A map that pays for kills and charges for losses."""

    bounty: int  # For an enemy's death. A marine's costs 1.

    def score(self, minigame: Minigame, world: World) -> World:
        return world._replace(score=self.bounty * world.combat.kills - world.combat.losses)

    def tallies(self, minigame: Minigame, world: World) -> Arrays:
        wounds = world.alive * (1 - world.combat.health / minigame.column(lambda unit: unit.hit_points))
        wounds, kills = wounds[minigame.own_count :], world.combat.kills
        return {"damage": kills + wounds.sum(), "focus": kills + jnp.square(wounds).sum()}


@dataclass(frozen=True)
class Waves(_Battle):
    """Two sides drawn up across the map. Clearing a wave brings another, and more marines."""

    reinforcements: int
    enemies_in_line: bool = False  # Or else in a huddle.

    def start(self, key: Array, minigame: Minigame, world: World) -> World:
        return self._wave(key, minigame, world._replace(combat=combat.no_combat(minigame)), _FIRST_MARINES)

    def replenish(self, key: Array, minigame: Minigame, world: World) -> World:
        cleared = _is_cleared(minigame, world)
        return either(cleared, self._wave(key, minigame, world, self.reinforcements), world)

    def tallies(self, minigame: Minigame, world: World) -> Arrays:
        """From the end of their line, enemies come into range one at a time. That is the flank."""
        own = minigame.own_count
        way = middle_of(world, slice(own)) - middle_of(world, slice(own, None))
        strength = (world.combat.health / minigame.column(lambda unit: unit.hit_points))[own:].mean()
        flank = world.alive[:own].any() * strength * abs(way[1]) / jnp.maximum(length(way), 1)
        return super().tallies(minigame, world) | {"flank": flank}

    def _wave(self, key: Array, minigame: Minigame, world: World, recruits: int) -> World:
        own, enemies = minigame.own_count, len(minigame.slots) - minigame.own_count
        vacant = ~world.alive[:own]
        joining = jnp.pad(vacant & (jnp.cumsum(vacant) <= recruits), (0, enemies), constant_values=True)
        world = combat.enlist(minigame, world, joining)

        draws = jax.random.uniform(key, (3, 2))
        anchors = _ANCHORS[0] + draws[:2] * (_ANCHORS[1] - _ANCHORS[0])
        on_left = draws[2, 0] < 0.5
        ours, theirs = jnp.where(on_left, anchors, anchors[::-1])
        line, place = divmod(jnp.cumsum(world.alive[:own]) - 1, _LINE_LENGTH)
        sideways = (place + 1) // 2 * jnp.where(place % 2, 1, -1)
        marines = ours + jnp.stack([line * jnp.where(on_left, -0.75, 0.75), sideways], 1)
        if self.enemies_in_line:
            zerg = (np.arange(enemies)[:, None] - (enemies - 1) / 2) * (0, 1)
        else:  # The last slots, the zerglings', are made first and so lie innermost.
            x, y = huddle(enemies)[::-1].T
            angle = 2 * np.pi * draws[2, 1]
            zerg = x[:, None] * heading(angle) + y[:, None] * heading(angle + np.pi / 2)
        # The map makes the survivors anew, so they keep their health and nothing else.
        state = world.combat
        return world._replace(
            position=clamp(jnp.concatenate([marines, theirs + zerg]), minigame.playable),
            orders=jnp.zeros_like(world.orders),
            selected=world.alive[:own],
            groups=jnp.zeros_like(world.groups),
            combat=combat.no_combat(minigame)._replace(
                health=state.health, kills=state.kills, losses=state.losses
            ),
        )


@dataclass(frozen=True)
class Hunt(_Battle):
    """Three marines, and zerglings scattered under the fog."""

    def start(self, key: Array, minigame: Minigame, world: World) -> World:
        own = minigame.own_count
        marines = _CENTRE + heading(np.radians([90, 210, 330]))

        def propose(draws: Array, index: Array) -> tuple[Array, Array]:
            inner, outer = jnp.asarray(_NEAR_RINGS)[jnp.minimum(index, 1)]
            on_ring = _CENTRE + heading(2 * np.pi * draws[:, 0]) * (inner + draws[:, 1:] * (outer - inner))
            anywhere, near = _anywhere(draws), index < len(_NEAR_RINGS)
            room = jnp.where(near, 0, length(anywhere - _CENTRE) - _CLEAR_OF_CENTRE)
            return jnp.where(near, on_ring, anywhere), room

        world = world._replace(
            position=world.position.at[:own].set(marines),
            selected=jnp.ones(own, bool),
            combat=combat.no_combat(minigame),
        )
        world = combat.enlist(minigame, world, np.arange(len(minigame.slots)) < own)
        return fog.explore(minigame, _scatter(key, minigame, world, propose))

    def replenish(self, key: Array, minigame: Minigame, world: World) -> World:
        own = minigame.own_count

        def propose(draws: Array, index: Array) -> tuple[Array, Array]:
            places = _anywhere(draws)
            away = jnp.where(world.alive[:own, None], distances(world.position[:own], places), jnp.inf)
            return places, away.min(0) - _CLEAR_OF_MARINES

        return _scatter(key, minigame, world, propose)

    def tallies(self, minigame: Minigame, world: World) -> Arrays:
        return super().tallies(minigame, world) | {"explored": (world.last_seen > 0).mean()}


def _is_cleared(minigame: Minigame, world: World) -> Array:
    return world.alive[: minigame.own_count].any() & ~world.alive[minigame.own_count :].any()


def _anywhere(draws: Array) -> Array:
    return _HIDING_PLACES[0] + draws * (_HIDING_PLACES[1] - _HIDING_PLACES[0])


def _scatter(
    key: Array, minigame: Minigame, world: World, propose: Callable[[Array, Array], tuple[Array, Array]]
) -> World:
    """Once every zergling is dead, place a new set one by one, each clear of those before it.

    `propose` turns `[_DRAWS, 2]` uniform numbers and a zergling's index into places, and says how far
    each is from breaking its own rule. The first lawful place is taken, or failing that the roomiest.
    """
    own, count = minigame.own_count, len(minigame.slots) - minigame.own_count

    def place(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        index, placed = carry
        places, room = propose(jax.random.uniform(jax.random.fold_in(key, index), (_DRAWS, 2)), index)
        apart = jnp.where(np.arange(count)[:, None] < index, distances(placed, places), jnp.inf).min(0)
        best = jnp.minimum(jnp.minimum(room, apart - _ZERGLINGS_APART), 0).argmax()
        return index + 1, placed.at[index].set(places[best])

    due = _is_cleared(minigame, world)
    start = (jnp.where(due, 0, count), world.position[own:])
    _, placed = jax.lax.while_loop(lambda carry: carry[0] < count, place, start)
    world = world._replace(position=world.position.at[own:].set(placed))
    # An order queued on a dead zergling must not pass to the new one in its slot.
    world = world._replace(subjects=jnp.where(due & (world.subjects >= own), NOBODY, world.subjects))
    return combat.enlist(minigame, world, due & (np.arange(len(minigame.slots)) >= own))
