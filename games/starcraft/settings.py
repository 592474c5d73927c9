"""What the agent sees of StarCraft II, and how it acts. Every backend shares these."""

from dataclasses import dataclass
from typing import Literal

from playloop.games.starcraft.tables import LAYERS
from playloop.plugins import UserError, setting
from playloop.plugins.errors import unknown


@dataclass(frozen=True)
class StarCraftSettings:
    """The resolution, the pace, and the layers and functions in use."""

    resolution: int = setting(
        32, "Pixels across the screen and the minimap.", at_least=8, at_most=256, fixed=True
    )
    step_mul: int = setting(
        8, "Game loops in a step; 16 make a game second.", at_least=1, at_most=1920, fixed=True
    )
    screen_layers: tuple[str, ...] = setting(
        ("player_relative", "selected"), "The screen's feature layers, by pysc2's names.", fixed=True
    )
    minimap_layers: tuple[str, ...] = setting(
        ("player_relative",), "The minimap's feature layers, by pysc2's names.", fixed=True
    )
    layer_classes: Literal["map", "all"] = setting(
        "map", "Give a channel to the players and unit types on this map, or allow for all.", fixed=True
    )
    player_vector: bool = setting(False, "Also observe minerals, supply and unit counts.", fixed=True)
    arguments: Literal["all", "spatial"] = setting(
        "all", "Learn every argument of a function, or one point with the others left at 0.", fixed=True
    )

    @property
    def layers(self) -> dict[str, tuple[str, ...]]:
        """The chosen layers of each grid."""
        return {"screen": self.screen_layers, "minimap": self.minimap_layers}

    def __post_init__(self) -> None:
        for grid, names in self.layers.items():
            for name in names:
                if name not in LAYERS[grid]:
                    raise UserError(f"--{grid}_layers: {unknown(grid + ' layer', name, LAYERS[grid])}")
                if names.count(name) > 1:
                    raise UserError(f"--{grid}_layers names {name!r} twice. Give each layer once.")
            if not names and (grid == "screen" or self.arguments == "all"):
                raise UserError(
                    f"With --arguments {self.arguments} the agent points at the {grid}, so it must see it. "
                    f"Give --{grid}_layers at least one layer, such as player_relative."
                )
