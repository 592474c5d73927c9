"""Terra: plan an excavator's moves, digs and dumps until a site matches its drawing."""

from pathlib import Path

from playloop.games.terra.levels import MAPS
from playloop.games.terra.presets import preset
from playloop.games.terra.settings import MapsSettings, TerraSettings
from playloop.plugins import Backend, Command, Plugin

plugin = Plugin(
    name="terra",
    summary="Plan earthworks for a tracked or wheeled excavator.",
    maps=tuple(MAPS),
    backends={
        "sim": Backend("Playloop's implementation of Terra's rules", "playloop.games.terra.game:build")
    },
    default_maps={"reference": "earthworks"},
    settings=TerraSettings,
    preset=preset,
    pretrained=Path(__file__).parent / "pretrained",
    commands={
        "maps": Command(
            "Write or preview a dataset of Terra maps.", MapsSettings, "playloop.games.terra.maps_command:run"
        )
    },
)
