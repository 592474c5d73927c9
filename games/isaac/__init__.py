"""The Binding of Isaac's boss fights from pixels, and Bogwick, our own fight with the same HUD and keys."""

from pathlib import Path

from playloop.games.isaac.presets import preset
from playloop.games.isaac.settings import BOSSES, BogwickSettings, RealSettings, SimulatorSettings
from playloop.plugins import Backend, Command, Plugin
from playloop.plugins.screen import ScreenSettings

plugin = Plugin(
    name="isaac",
    summary="A boss fight from pixels: The Binding of Isaac, or Playloop's own Bogwick",
    maps=tuple(BOSSES),
    backends={
        "sim": Backend(
            "the simulator of Bogwick, Playloop's own boss fight, not Isaac",
            "playloop.games.isaac.fight.simulator:build",
            SimulatorSettings,
        ),
        "window": Backend(
            "the window of Bogwick, Playloop's own boss fight, through capture and keys; not Isaac",
            "playloop.games.isaac.screen:build_window",
            ScreenSettings,
        ),
        "real": Backend(
            "The Binding of Isaac: Afterbirth+, through capture and keys",
            "playloop.games.isaac.screen:build_real",
            RealSettings,
        ),
    },
    preset=preset,
    aliases={
        "move_entropy_scale": "head_entropy_coef.move",
        "attack_entropy_scale": "head_entropy_coef.attack",
        "memory_capacity": "n_steps_per_batch",
    },
    pretrained=Path(__file__).parent / "pretrained",
    commands={
        "bogwick": Command(
            "Play Playloop's own boss fight yourself.",
            BogwickSettings,
            "playloop.games.isaac.fight.window:play",
        )
    },
)
