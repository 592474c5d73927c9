"""The unit types, from the game's data of 2019. Needs no JAX.

Distances are in world units and times in game seconds, unless a name says loops.
"""

from typing import NamedTuple

from playloop.games.starcraft.tables import ENEMY, FUNCTIONS, NEUTRAL, OWN, Player


class Weapon(NamedTuple):
    """A unit's attack."""

    damage: int = 0
    range: float = 0.0  # From edge to edge, as is `scan`.
    period: float = 0.0
    wind_up: float = 0.0
    scan: float = 5.0  # How near a foe must come to be attacked without an order.


class UnitType(NamedTuple):
    """What all units of one kind have in common."""

    id: int
    owner: Player
    radius: float
    speed: float = 0.0
    acceleration: float = 1000.0
    hit_points: int = 0
    armour: int = 0
    regeneration: float = 0.0
    sight: float = 0.0
    weapon: Weapon = Weapon()
    cost: int = 0  # In minerals.
    build_loops: int = 0
    supply: int = 0
    supply_given: int = 0
    footprint: tuple[int, int] = (0, 0)
    stock: int = 0  # The minerals or gas that it holds at first.
    army: bool = False
    abilities: tuple[str, ...] = ()  # The functions that selecting one can make available.


def _named(*beginnings: str) -> tuple[str, ...]:
    return tuple(name for name in FUNCTIONS if name.startswith(beginnings))


def limited(unit: UnitType, *beginnings: str) -> UnitType:
    """`unit` with only the abilities whose names begin so, as a map may leave it."""
    return unit._replace(abilities=tuple(name for name in unit.abilities if name.startswith(beginnings)))


_FIGHTER_ABILITIES = _named("Attack", "Hold", "Move", "Patrol", "Smart", "Stop")
MARINE = UnitType(
    48,
    OWN,
    0.375,
    2.25,
    hit_points=45,
    sight=9,
    weapon=Weapon(6, 5, 0.861, 0.05, scan=5.5),
    cost=50,
    build_loops=400,
    supply=1,
    army=True,
    abilities=_FIGHTER_ABILITIES,
)
SCV = UnitType(
    45,
    OWN,
    0.375,
    2.8125,
    acceleration=2.5,
    hit_points=45,
    cost=50,
    build_loops=272,
    supply=1,
    abilities=_FIGHTER_ABILITIES + _named("Build", "Halt", "Harvest"),
)

_STRUCTURE = UnitType(0, OWN, 0, abilities=("Cancel_quick",))
COMMAND_CENTRE = _STRUCTURE._replace(
    id=18,
    radius=2.75,
    hit_points=1500,
    cost=400,
    build_loops=1600,
    supply_given=15,
    footprint=(5, 5),
    abilities=_named("Cancel", "Rally_Workers", "Smart", "Train_SCV"),
)
DEPOT = _STRUCTURE._replace(
    id=19, radius=1.25, hit_points=400, cost=100, build_loops=480, supply_given=8, footprint=(2, 2)
)
REFINERY = _STRUCTURE._replace(
    id=20, radius=1.6875, hit_points=500, cost=75, build_loops=480, footprint=(3, 3), stock=2000
)
BARRACKS = _STRUCTURE._replace(
    id=21,
    radius=1.8125,
    hit_points=1000,
    cost=150,
    build_loops=1040,
    footprint=(3, 3),
    abilities=_named("Train_Marine"),
)
BUILDS = {
    "Build_Barracks_screen": BARRACKS,
    "Build_CommandCenter_screen": COMMAND_CENTRE,
    "Build_Refinery_screen": REFINERY,
    "Build_SupplyDepot_screen": DEPOT,
}
# What trains, and what it trains.
TRAINS = {"Train_SCV_quick": (COMMAND_CENTRE, SCV), "Train_Marine_quick": (BARRACKS, MARINE)}

_ZERG = UnitType(0, ENEMY, 0.375, regeneration=0.273, sight=8)
ZERGLING = _ZERG._replace(id=105, speed=2.953, hit_points=35, weapon=Weapon(5, 0.1, 0.696, 0.167))
# Its damage is that against light units, which marines are, and falls on all within `BLAST_RADIUS`.
BANELING = _ZERG._replace(id=9, speed=2.5, hit_points=30, weapon=Weapon(35, 0.25))
BLAST_RADIUS = 2.2
ROACH = _ZERG._replace(
    id=110, radius=0.5, speed=2.25, hit_points=145, armour=1, sight=9, weapon=Weapon(16, 4, 2.0, 0.167)
)

BEACON = UnitType(317, NEUTRAL, 1.875)
SHARD = UnitType(1680, NEUTRAL, 0.5)
MINERAL_FIELD = UnitType(341, NEUTRAL, 1.125, footprint=(2, 1), stock=1500)
GEYSER = UnitType(342, NEUTRAL, 1.5, footprint=(3, 3))
