"""What a map's triggers do, and those of the two maps where marines collect things."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from playloop.games.starcraft.maps import Area, Minigame
from playloop.games.starcraft.world import World, length
from playloop.plugins.contract import Array, Arrays


class Rules(ABC):
    """Where units appear and what scores."""

    @abstractmethod
    def start(self, key: Array, minigame: Minigame, world: World) -> World:
        """Place the first units in an empty world."""

    @abstractmethod
    def score(self, minigame: Minigame, world: World) -> World:
        """Runs after every tick."""

    def replenish(self, key: Array, minigame: Minigame, world: World) -> World:
        """Bring on new units. Runs before each observation, and at least twice a game second."""
        return world

    def tallies(self, minigame: Minigame, world: World) -> Arrays:
        """A measure for each of `minigame.shaping`. Its change over a step is that reward term."""
        return {}


@dataclass(frozen=True)
class Collecting(Rules):
    """Walk up to neutral pickups for a point each. A new set appears once all are taken."""

    area: Area  # Where pickups appear.
    reach: float  # Distances are between centres.
    from_marines: float  # No pickup appears nearer than this to a marine,
    from_middle: float = 0.0  # or than this to the middle of the area.
    minerals: int = 0

    def start(self, key: Array, minigame: Minigame, world: World) -> World:
        marine_key, pickup_key = jax.random.split(key)
        own = np.arange(len(minigame.slots)) < minigame.own_count
        world = _spawn(marine_key, world, own, minigame.playable, lambda position: True)
        return self.replenish(pickup_key, minigame, world)

    def score(self, minigame: Minigame, world: World) -> World:
        own = minigame.own_count
        taken = world.alive[own:] & _near(world.position[own:], world.position[:own], self.reach)
        count = taken.sum()
        return world._replace(
            alive=world.alive & ~jnp.pad(taken, (own, 0)),
            score=world.score + count,
            minerals=world.minerals + self.minerals * count,
        )

    def replenish(self, key: Array, minigame: Minigame, world: World) -> World:
        own = minigame.own_count

        def allowed(position: Array) -> Array:
            clear_of_middle = length(position - np.mean(self.area, 0)) >= self.from_middle
            return clear_of_middle & ~_near(position, world.position[:own], self.from_marines)

        due = (np.arange(len(minigame.slots)) >= own) & ~world.alive[own:].any()
        return _spawn(key, world, due, self.area, allowed)


BEACON_RULES = Collecting(Area((23.5, 21.5), (42.5, 34.5)), reach=1.25, from_marines=5, from_middle=4)
SHARD_RULES = Collecting(Area((23, 21), (43, 35)), reach=1.375, from_marines=2, minerals=100)


def _near(positions: Array, others: Array, distance: float) -> Array:
    """Which of `positions` lie within `distance` of any of `others`."""
    return (length(others[:, None] - positions) <= distance).any(0)


def _spawn(key: Array, world: World, slots: Array, area: Area, allowed: Callable[[Array], Array]) -> World:
    """Bring the `[U]` chosen slots to life, uniformly over the allowed part of `area`.

    Rejected places are drawn again in a loop, which costs nothing on the many steps with no spawn.
    """
    low, high = np.array(area, np.float32)

    def draw(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        attempt, position, waiting = carry
        drawn = jax.random.uniform(jax.random.fold_in(key, attempt), position.shape, minval=low, maxval=high)
        position = jnp.where(waiting[:, None], drawn, position)
        return attempt + 1, position, waiting & jnp.logical_not(allowed(position))

    _, position, _ = jax.lax.while_loop(lambda carry: carry[2].any(), draw, (0, world.position, slots))
    return world._replace(position=position, alive=world.alive | slots)
