"""The whole maze from above, with what the agent sees lit up."""

import cv2
import numpy as np

from playloop.games.maze.levels import FORWARD, Level

_LONGER_SIDE = 420  # Pixels, at most.
_FLOOR, _WALL, _GOAL, _AGENT = (24, 28, 38), (104, 114, 134), (64, 190, 110), (240, 90, 80)
_LIGHT = 42


def draw(level: Level, position: np.ndarray, heading: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """`seen` is `[..., 2]` cells, which may lie outside the maze."""
    walls = np.pad(level.walls, 1, constant_values=True)
    cells = np.where(walls[..., None], _WALL, _FLOOR).astype(np.uint8)
    cells[tuple(level.goal + 1)] = _GOAL
    lit = seen.reshape(-1, 2) + 1
    lit = lit[((lit >= 0) & (lit < walls.shape)).all(-1)]
    cells[lit[:, 0], lit[:, 1]] += _LIGHT

    size = _LONGER_SIDE // max(walls.shape) // 2 * 2  # Video encoders need even sides.
    picture = cells.repeat(size, axis=0).repeat(size, axis=1)
    forward, right = FORWARD[heading], FORWARD[(heading + 1) % 4]
    corners = position + 1.5 + 0.35 * np.array([forward, right - forward, -right - forward])
    points = np.round(corners[:, ::-1] * size).astype(np.int32)  # OpenCV takes x first.
    cv2.fillConvexPoly(picture, points, _AGENT, cv2.LINE_AA)
    return picture
