"""The rows of the table in docs/results.md: what each source reports, and the commands that answer it."""

from typing import NamedTuple


class Row(NamedTuple):
    """One figure. It is the mean over `seeds` of the `metric` that `playloop eval` gives for the last weights."""

    key: str
    task: str
    source: str
    train: str
    evaluate: str
    aids: str = "None"
    metric: str = "mean_score"
    seeds: tuple[int, ...] = (0, 1)


def _maze(curriculum: str, source: str, flags: str = "") -> Row:
    return Row(
        f"maze-{curriculum}",
        f"Maze, `{curriculum}`: share solved",
        source,
        f"--game maze --curriculum {curriculum} {flags}".strip(),
        "--episodes 800 --maze_file jaxued.json",
        aids="Masks",
        metric="solved",
        seeds=(0, 1, 2),
    )


ROWS = [
    _maze("none", "0.69"),
    _maze("dr", ""),
    _maze("plr", ""),
    _maze("robust_plr", "0.72", "--replay_prob 0.8"),
    _maze("accel", "0.72", "--replay_prob 0.8"),
    _maze("sfl", ""),
]
