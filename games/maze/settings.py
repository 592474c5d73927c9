"""The maze's settings."""

from dataclasses import dataclass

from playloop.plugins import setting

SIZE = 13  # Cells along each side of a generated maze.


@dataclass(frozen=True)
class MazeSettings:
    """How mazes are drawn, and how long an episode lasts."""

    n_walls: int = setting(
        25, "Wall cells drawn for a training maze, with replacement.", at_least=0, at_most=SIZE * SIZE - 2
    )
    time_limit: int = setting(250, "Steps allowed in a maze.", at_least=1, at_most=1_000_000)
    action_masks: bool = setting(False, "Forbid the four idle actions, and walking into a wall.", fixed=True)
    num_edits: int = setting(5, "Edits in one ACCEL mutation.", at_least=1, at_most=10_000, needs="use_accel")
    maze_file: str | None = setting(None, "Evaluate on the mazes in this text or JSON file.", is_path=True)
    maze_names: tuple[str, ...] = setting((), "Evaluate on only these of the held-out or the file's mazes.")
