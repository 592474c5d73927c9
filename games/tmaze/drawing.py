"""The maze from above: the cue beside the start, the goal's arm in the same colour, and the agent."""

import cv2
import numpy as np

_CELL = 48  # Pixels.
_MOST_CELLS = 16  # A longer hall scrolls.
_WALL, _FLOOR, _GOAL, _WRONG, _AGENT = (
    (24, 28, 38),
    (104, 114, 134),
    (64, 190, 110),
    (150, 70, 70),
    (250, 220, 90),
)
_FORWARD = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])  # x first, as OpenCV takes it, clockwise from north.


def draw(size: int, place: int, heading: int | None, goal_is_north: bool) -> np.ndarray:
    shown = min(size, _MOST_CELLS)
    first = min(max(place - shown // 2, 1), size - shown + 1)
    places = np.arange(first - 1, first + shown + 1)
    cells = np.full((5, len(places), 3), _WALL, np.uint8)
    cells[2, (places >= 1) & (places <= size)] = _FLOOR
    cells[2, (places >= 1) & (places <= size) & (places % 2 == 0)] += 12
    goal_row = 1 if goal_is_north else 3
    cells[goal_row, places == size], cells[4 - goal_row, places == size] = _GOAL, _WRONG
    picture = cells.repeat(_CELL, axis=0).repeat(_CELL, axis=1)

    def pixel(place: float, row: float) -> np.ndarray:
        return np.array([place - places[0] + 0.5, row + 0.5]) * _CELL

    cv2.circle(picture, pixel(1, goal_row).astype(int).tolist(), _CELL // 5, _GOAL, cv2.FILLED, cv2.LINE_AA)
    centre = pixel(place, 2)
    if heading is None:
        cv2.circle(picture, centre.astype(int).tolist(), _CELL // 3, _AGENT, cv2.FILLED, cv2.LINE_AA)
    else:
        forward, right = _FORWARD[heading], _FORWARD[(heading + 1) % 4]
        corners = centre + _CELL / 3 * np.array([forward, right - forward, -right - forward])
        cv2.fillConvexPoly(picture, corners.astype(np.int32), _AGENT, cv2.LINE_AA)
    return picture
