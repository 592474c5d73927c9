"""The unit types, and what each minigame is made of. Needs no JAX."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from playloop.games.starcraft.tables import (
    ALWAYS_AVAILABLE,
    FUNCTIONS,
    LOOPS_PER_SECOND,
    NEUTRAL,
    OWN,
    Player,
)


class UnitType(NamedTuple):
    id: int
    owner: Player
    radius: float
    speed: float = 0.0  # World units a game second.
    hit_points: int = 0
    supply: int = 0
    army: bool = False
    abilities: tuple[str, ...] = ()  # The functions that selecting one makes available.


_FIGHTER_ABILITIES = tuple(
    name for name in FUNCTIONS if name.startswith(("Attack", "Hold", "Move", "Patrol", "Smart", "Stop"))
)
MARINE = UnitType(48, OWN, 0.375, 2.25, hit_points=45, supply=1, army=True, abilities=_FIGHTER_ABILITIES)
BEACON = UnitType(317, NEUTRAL, 1.875)
SHARD = UnitType(1680, NEUTRAL, 0.5)


class Area(NamedTuple):
    """A rectangle of the world, between two (x, y) corners."""

    low: tuple[float, float]
    high: tuple[float, float]


@dataclass(frozen=True)
class Minigame:
    # The type of unit that each slot holds, whether or not one is alive in it. The player's slots
    # come first, and an earlier slot is drawn over a later one.
    slots: tuple[UnitType, ...]
    playable: Area = Area((22, 20), (44, 36))
    # Where the camera's centre may go. A single point locks it.
    camera_range: Area = Area((33, 25), (33, 25))
    seconds: int = 120

    @property
    def loops(self) -> int:
        return self.seconds * LOOPS_PER_SECOND

    @property
    def own_count(self) -> int:
        return sum(unit.owner == OWN for unit in self.slots)

    @property
    def functions(self) -> tuple[str, ...]:
        """The functions that can ever be available here."""
        offered = {*ALWAYS_AVAILABLE, *(name for unit in self.slots for name in unit.abilities)}
        offered |= {"select_army"} if any(unit.army for unit in self.slots) else set()
        offered |= {"select_unit"} if self.own_count > 1 else set()
        return tuple(name for name in FUNCTIONS if name in offered)

    def column(self, fact: Callable[[UnitType], Any]) -> np.ndarray:
        """One fact about the unit in every slot, `[U]`."""
        return np.array([fact(unit) for unit in self.slots])

    def own_column(self, fact: Callable[[UnitType], Any]) -> np.ndarray:
        """The same for the player's slots, `[P]`."""
        return self.column(fact)[: self.own_count]


MINIGAMES = {
    "MoveToBeacon": Minigame((MARINE, BEACON)),
    "CollectMineralShards": Minigame((MARINE,) * 2 + (SHARD,) * 20),
}
