"""What each minigame is made of. Needs no JAX."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from playloop.games.starcraft.tables import ALWAYS_AVAILABLE, ENEMY, FUNCTIONS, LOOPS_PER_SECOND, OWN
from playloop.games.starcraft.units import (
    BANELING,
    BARRACKS,
    BEACON,
    COMMAND_CENTRE,
    DEPOT,
    GEYSER,
    MARINE,
    MINERAL_FIELD,
    REFINERY,
    ROACH,
    SCV,
    SHARD,
    ZERGLING,
    UnitType,
    limited,
)


class Area(NamedTuple):
    """A rectangle of the world, between two (x, y) corners."""

    low: tuple[float, float]
    high: tuple[float, float]


@dataclass(frozen=True)
class Minigame:
    """One map's units, size and duration."""

    # The type of unit that each slot holds, whether or not one is alive in it. The player's slots
    # come first, led by its workers, and an earlier slot is drawn over a later one.
    slots: tuple[UnitType, ...]
    playable: Area = Area((22, 20), (44, 36))
    # Where the camera's centre may go. A single point locks it.
    camera_range: Area = Area((33, 25), (33, 25))
    seconds: int = 120
    fog: bool = False
    shaping: tuple[str, ...] = ()  # Reward terms beside the score, which weigh nothing unless set.
    # These two trade detail for speed on the maps with many units.
    tick_loops: int = 1  # Game loops that are simulated as one.
    queue_length: int = 16  # Orders that a unit can hold.

    @property
    def loops(self) -> int:
        return self.seconds * LOOPS_PER_SECOND

    @property
    def own_count(self) -> int:
        return sum(unit.owner == OWN for unit in self.slots)

    @property
    def has_combat(self) -> bool:
        return any(unit.owner == ENEMY for unit in self.slots)

    @property
    def has_economy(self) -> bool:
        return self.count(SCV) > 0

    @property
    def functions(self) -> tuple[str, ...]:
        """The functions that can ever be available here."""
        offered = {*ALWAYS_AVAILABLE, *(name for unit in self.slots for name in unit.abilities)}
        offered |= {"select_army"} if any(unit.army for unit in self.slots) else set()
        offered |= {"select_unit"} if self.own_count > 1 else set()
        offered |= {"select_idle_worker", "build_queue"} if self.has_economy else set()
        return tuple(name for name in FUNCTIONS if name in offered)

    def holds(self, *units: UnitType) -> np.ndarray:
        """Which slots are for any of these types, `[U]`."""
        return np.isin(self.column(lambda unit: unit.id), [unit.id for unit in units])

    def count(self, unit: UnitType) -> int:
        return int(self.holds(unit).sum())

    def span(self, unit: UnitType) -> slice:
        """The slots for one type, which lie together."""
        start = int(self.holds(unit).argmax())
        return slice(start, start + self.count(unit))

    def column(self, fact: Callable[[UnitType], Any]) -> np.ndarray:
        """One fact about the unit in every slot, `[U]`."""
        return np.array([fact(unit) for unit in self.slots])

    def own_column(self, fact: Callable[[UnitType], Any]) -> np.ndarray:
        """The same for the player's slots, `[P]`."""
        return self.column(fact)[: self.own_count]


def _battle(*enemies: UnitType) -> Minigame:
    return Minigame(
        (MARINE,) * 50 + enemies, shaping=("damage", "focus", "flank"), tick_loops=2, queue_length=4
    )


def _base(slots: tuple[UnitType, ...], seconds: int, shaping: tuple[str, ...] = ()) -> Minigame:
    area, shaping = Area((19.94, 19), (45.94, 37)), ("gatherers", "workers", "depots", *shaping)
    return Minigame(slots, area, seconds=seconds, shaping=shaping, tick_loops=4, queue_length=4)


_NO_BARRACKS = SCV._replace(abilities=tuple(name for name in SCV.abilities if "Barracks" not in name))
MINIGAMES = {
    "MoveToBeacon": Minigame((MARINE, BEACON)),
    "CollectMineralShards": Minigame((MARINE,) * 2 + (SHARD,) * 20),
    "FindAndDefeatZerglings": Minigame(
        (MARINE,) * 3 + (ZERGLING,) * 25,
        playable=Area((10, 12), (54, 44)),
        camera_range=Area((10, 9), (54, 41)),
        seconds=180,
        fog=True,
        shaping=("damage", "explored"),
        tick_loops=2,
    ),
    "DefeatRoaches": _battle(*(ROACH,) * 4),
    "DefeatZerglingsAndBanelings": _battle(*(BANELING,) * 4, *(ZERGLING,) * 6),
    "CollectMineralsAndGas": _base(
        (_NO_BARRACKS,) * 56
        + (COMMAND_CENTRE,) * 2
        + (DEPOT,) * 12
        + (REFINERY,) * 4
        + (MINERAL_FIELD,) * 16
        + (GEYSER,) * 4,
        seconds=420,
    ),
    "BuildMarines": _base(
        (limited(SCV, "Build_Barracks", "Build_SupplyDepot", "Harvest", "Smart"),) * 40
        + (MARINE,) * 160
        + (limited(COMMAND_CENTRE, "Rally", "Smart", "Train"),)
        + (BARRACKS,) * 16
        + (limited(DEPOT),) * 24
        + (MINERAL_FIELD,) * 8,
        seconds=900,
        shaping=("barracks", "marines_queued"),
    ),
}
