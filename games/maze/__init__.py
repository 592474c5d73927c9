"""The partly observed maze of JaxUED (Coward et al., 2024): a cheap test bed for level curricula."""

from pathlib import Path

from playloop.games.maze.presets import preset
from playloop.games.maze.settings import MazeSettings
from playloop.plugins import Backend, Plugin

plugin = Plugin(
    name="maze",
    summary="Find the goal in a maze seen five cells at a time",
    maps=("Maze",),
    backends={"sim": Backend("Playloop's maze, on JaxUED's rules", "playloop.games.maze.game:build")},
    settings=MazeSettings,
    preset=preset,
    pretrained=Path(__file__).parent / "pretrained",
)
