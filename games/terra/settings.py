"""Terra's settings, and those of `playloop maps`."""

from dataclasses import dataclass
from typing import Literal

from playloop.games.terra.levels import MAPS, parse_level
from playloop.plugins import UserError, setting

# The arm's reach must fit the 64-tile window that the rules read, and a fresh load the bucket.
SMALLEST_SIDE, LARGEST_SIDE = 16, 128
_SHOWS_MAPS, _MANY_MAPS = "observation=source,full", "map_file=None"
_GENERATES = f"{_MANY_MAPS} dataset_path=None"
# Level replay chooses the maps itself.
_NO_REPLAY = "curriculum!=dr,plr,robust_plr,accel,custom"
_CLIMBS = f"climb_levels {_NO_REPLAY}"


@dataclass(frozen=True)
class SourceOfMaps:
    """The settings that say which maps are used."""

    map_file: str | None = setting(
        None, "Use only this map of your own, a .npy or a .png.", replaces_map=True, is_path=True
    )
    levels: tuple[str, ...] = setting(
        (),
        "Level folders in place of the map's own, easiest first, each FOLDER[:dense][:penalty][:STEPS].",
        needs=_MANY_MAPS,
        replaces_map=True,
    )
    dataset_path: str | None = setting(
        None,
        "Read maps from this Terra dataset. Defaults to $DATASET_PATH.",
        needs=_MANY_MAPS,
        variable="DATASET_PATH",
        is_path=True,
    )
    dataset_size: int | None = setting(
        None,
        "Maps in each level. Defaults to $DATASET_SIZE, or else to 1,000 generated ones or all of a dataset.",
        at_least=1,
        at_most=100_000,
        needs=_MANY_MAPS,
        variable="DATASET_SIZE",
    )
    map_size: int = setting(
        64,
        "Tiles along a generated map, or one read from a picture.",
        at_least=32,
        at_most=LARGEST_SIDE,
        needs="dataset_path=None|map_file",
    )
    map_seed: int = setting(0, "Seeds the generated maps.", at_least=0, needs=_GENERATES)

    def __post_init__(self) -> None:
        for text in self.levels:
            parse_level(text)


@dataclass(frozen=True)
class TerraSettings(SourceOfMaps):
    """Terra"""

    vehicle: Literal["tracked", "wheeled"] = setting("tracked", "The kind of excavator.", fixed=True)
    held_out_maps: int = setting(
        0,
        "Keep this many of each dataset level's last maps for evaluation alone.",
        at_least=0,
        fixed=True,
        needs=_MANY_MAPS,
    )
    rewards_type: Literal["sparse", "dense"] = setting(
        "sparse", "dense also pays for each fresh load dumped."
    )
    apply_trench_rewards: bool = setting(
        True, "Charge for dumping away from the axis, on maps that have one."
    )
    max_steps_in_episode: int = setting(
        300, "The time limit. As in Terra, one more step is allowed.", at_least=1, at_most=10**9
    )
    bootstrap_timeouts: bool = setting(True, "Treat the time limit as a cut; false makes it an ending.")
    patience: int | None = setting(
        None, "In training, cut an episode after this many steps without progress.", at_least=1, at_most=10**9
    )

    climb_levels: bool = setting(
        True, "Move each game through the levels by its results; false mixes them.", needs=_NO_REPLAY
    )
    increase_level_threshold: int = setting(
        5, "Completions in a row that raise a game's level.", needs=_CLIMBS, at_least=1, at_most=10**9
    )
    decrease_level_threshold: int = setting(
        50, "Timeouts in a row that lower it.", needs=_CLIMBS, at_least=1, at_most=10**9
    )
    last_level_type: Literal["random", "none"] = setting(
        "random", "After the top level, go to a random one, or stay.", needs=_CLIMBS
    )

    observation: Literal["centred", "source", "full"] = setting(
        "centred", "Counts around the machine, Terra Baselines' inputs, or all of Terra's layers.", fixed=True
    )
    mask_illegal_actions: bool = setting(True, "Rule out the actions that would change nothing.")
    mask_out_arm_extension: bool = setting(False, "Never extend the arm, as in Terra Baselines.", fixed=True)
    clip_action_maps: bool = setting(True, "Show every heap as one unit high.", needs=_SHOWS_MAPS)
    local_map_normalization_bounds: tuple[float, ...] = setting(
        (-16.0, 16.0), "The cone sums shown as -1 and 1.", needs=_SHOWS_MAPS
    )
    loaded_max: int = setting(100, "The load shown as 1.", needs=_SHOWS_MAPS, at_least=1)

    progressive_gif: bool = setting(
        False,
        "In pictures, shade the ground that the machine has stood on.",
        aliases=("pg",),
        remembered=False,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        bounds = self.local_map_normalization_bounds
        if len(bounds) != 2 or bounds[0] >= bounds[1]:
            raise UserError("--local_map_normalization_bounds takes a low and a higher number, like -16,16.")


@dataclass(frozen=True)
class MapsSettings(SourceOfMaps):
    """Maps"""

    map_name: str | None = setting(
        None,
        f"Whose levels: {', '.join(MAPS)}. Defaults to earthworks, or to all that a dataset has.",
        needs=_MANY_MAPS,
    )
    out_path: str | None = setting(
        None, "The folder to write; by default OUTPUT_DIR/maps.", aliases=("out", "output", "o")
    )
    held_out: bool = setting(
        False, "Generate the evaluation maps instead of the training maps.", needs=_GENERATES
    )
    preview_only: bool = setting(False, "Write only preview.png, as is always done for maps that are read.")
    preview_count: int = setting(8, "Maps of each level in the preview.", at_least=1, at_most=32)
