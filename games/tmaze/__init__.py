"""The T-mazes of Schlegel et al. (2023): small tests of memory, for recurrent Q-learning."""

from pathlib import Path

from playloop.games.tmaze.presets import preset
from playloop.games.tmaze.settings import TMazeSettings
from playloop.plugins import Backend, Plugin

plugin = Plugin(
    name="tmaze",
    summary="Remember a cue along a hall, and turn the right way at its end",
    maps=("plain", "directional"),
    backends={"sim": Backend("Playloop's T-maze", "playloop.games.tmaze.game:build")},
    settings=TMazeSettings,
    agent_mode="drqn",
    preset=preset,
    aliases={"steps": "total_steps"},
    pretrained=Path(__file__).parent / "pretrained",
)
