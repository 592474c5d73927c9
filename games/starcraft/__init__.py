"""The StarCraft II minigames, through pysc2's feature layers and functions."""

from pathlib import Path

from playloop.games.starcraft import real
from playloop.games.starcraft.maps import MINIGAMES
from playloop.games.starcraft.presets import preset
from playloop.games.starcraft.settings import StarCraftSettings
from playloop.plugins import Backend, Plugin

plugin = Plugin(
    name="starcraft",
    summary="StarCraft II minigames, through pysc2's feature layers and functions.",
    maps=tuple(MINIGAMES),
    backends={
        "sim": Backend(
            "Playloop's StarCraft II simulator, not the real game", "playloop.games.starcraft.simulator:build"
        ),
        "real": real.backend,
    },
    settings=StarCraftSettings,
    agent_mode="a2c",
    preset=lambda choice: real.adapt(choice, preset(choice)),
    pretrained=Path(__file__).parent / "pretrained",
)
