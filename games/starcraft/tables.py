"""pysc2 4's functions, arguments and feature layers, by its own names and ids. Needs no JAX."""

from typing import NamedTuple

FUNCTION_COUNT = 573
LOOPS_PER_SECOND = 16  # Of game time, in which speeds and time limits are given.
MAP_WIDTH = 64  # In world units. Maps are square, with y upwards, and the minimap shows all of one.
SCREEN_WIDTH = 24
PLAYER_VECTOR = (
    "player_id",
    "minerals",
    "vespene",
    "food_used",
    "food_cap",
    "food_army",
    "food_workers",
    "idle_worker_count",
    "army_count",
    "warp_gate_count",
    "larva_count",
)
FOGGED, VISIBLE = 1, 2  # Classes of `visibility_map`, where 0 is unexplored.


class Player(NamedTuple):
    """The owner of some units."""

    id: int
    relative: int  # Its class in the `player_relative` layer.


OWN = Player(1, 1)
ENEMY = Player(2, 4)
NEUTRAL = Player(16, 3)


class Function(NamedTuple):
    """An action, and the names of the arguments that it takes."""

    id: int
    arguments: tuple[str, ...] = ()


# Those of the 573 that the maps offer.
FUNCTIONS = {
    "no_op": Function(0),
    "move_camera": Function(1, ("minimap",)),
    "select_point": Function(2, ("select_point_act", "screen")),
    "select_rect": Function(3, ("select_add", "screen", "screen2")),
    "select_control_group": Function(4, ("control_group_act", "control_group_id")),
    "select_unit": Function(5, ("select_unit_act", "select_unit_id")),
    "select_idle_worker": Function(6, ("select_worker",)),
    "select_army": Function(7, ("select_add",)),
    "build_queue": Function(11, ("build_queue_id",)),
    "Attack_screen": Function(12, ("queued", "screen")),
    "Attack_minimap": Function(13, ("queued", "minimap")),
    "Build_Barracks_screen": Function(42, ("queued", "screen")),
    "Build_CommandCenter_screen": Function(44, ("queued", "screen")),
    "Build_Refinery_screen": Function(79, ("queued", "screen")),
    "Build_SupplyDepot_screen": Function(91, ("queued", "screen")),
    "Cancel_quick": Function(140, ("queued",)),
    "Cancel_Last_quick": Function(168, ("queued",)),
    "Halt_quick": Function(261, ("queued",)),
    "Harvest_Gather_screen": Function(264, ("queued", "screen")),
    "Harvest_Return_quick": Function(269, ("queued",)),
    "HoldPosition_quick": Function(274, ("queued",)),
    "Move_screen": Function(331, ("queued", "screen")),
    "Move_minimap": Function(332, ("queued", "minimap")),
    "Patrol_screen": Function(333, ("queued", "screen")),
    "Patrol_minimap": Function(334, ("queued", "minimap")),
    "Rally_Workers_screen": Function(343, ("queued", "screen")),
    "Rally_Workers_minimap": Function(344, ("queued", "minimap")),
    "Smart_screen": Function(451, ("queued", "screen")),
    "Smart_minimap": Function(452, ("queued", "minimap")),
    "Stop_quick": Function(453, ("queued",)),
    "Train_Marine_quick": Function(477, ("queued",)),
    "Train_SCV_quick": Function(490, ("queued",)),
}
FUNCTION_NAMES = {function.id: name for name, function in FUNCTIONS.items()}
ALWAYS_AVAILABLE = ("no_op", "move_camera", "select_point", "select_rect", "select_control_group")

# The grid that each point argument is a pixel of.
POINT_ARGUMENTS = {"screen": "screen", "minimap": "minimap", "screen2": "screen"}
# The options of every other argument, in order.
CHOICE_ARGUMENTS = {
    "queued": ("now", "queued"),
    "control_group_act": ("recall", "set", "append", "set_and_steal", "append_and_steal"),
    "control_group_id": tuple(map(str, range(10))),
    "select_point_act": ("select", "toggle", "select_all_type", "add_all_type"),
    "select_add": ("select", "add"),
    "select_unit_act": ("select", "deselect", "select_all_type", "deselect_all_type"),
    "select_unit_id": tuple(map(str, range(500))),
    "select_worker": ("select", "add", "select_all", "add_all"),
    "build_queue_id": tuple(map(str, range(10))),
}


class Feature(NamedTuple):
    """One layer of the screen or the minimap."""

    scale: int  # Values lie below it.
    scalar: bool = False  # A quantity, as opposed to a class.


SCREEN_LAYERS = {
    "height_map": Feature(256, scalar=True),
    "visibility_map": Feature(4),
    "creep": Feature(2),
    "power": Feature(2),
    "player_id": Feature(17),
    "player_relative": Feature(5),
    "unit_type": Feature(1962),
    "selected": Feature(2),
    "unit_hit_points": Feature(1600, scalar=True),
    "unit_hit_points_ratio": Feature(256, scalar=True),
    "unit_energy": Feature(1000, scalar=True),
    "unit_energy_ratio": Feature(256, scalar=True),
    "unit_shields": Feature(1000, scalar=True),
    "unit_shields_ratio": Feature(256, scalar=True),
    "unit_density": Feature(16, scalar=True),
    "unit_density_aa": Feature(256, scalar=True),
    "effects": Feature(16),
    "hallucinations": Feature(2),
    "cloaked": Feature(2),
    "blip": Feature(2),
    "buffs": Feature(290),
    "buff_duration": Feature(256, scalar=True),
    "active": Feature(2),
    "build_progress": Feature(256, scalar=True),
    "pathable": Feature(2),
    "buildable": Feature(2),
    "placeholder": Feature(2),
}
MINIMAP_LAYERS = {
    "height_map": Feature(256, scalar=True),
    "visibility_map": Feature(4),
    "creep": Feature(2),
    "camera": Feature(2),
    "player_id": Feature(17),
    "player_relative": Feature(5),
    "selected": Feature(2),
    "unit_type": Feature(1962),
    "alerts": Feature(2),
    "pathable": Feature(2),
    "buildable": Feature(2),
}
LAYERS = {"screen": SCREEN_LAYERS, "minimap": MINIMAP_LAYERS}
