"""Find where a picture shows the player's last pointing, such as a paddle or a cursor, and hide it from a clone.

A player mostly keeps the pointer still, so "point where the paddle is" explains most of a recording. A clone that
learns this never moves (de Haan et al. 2019, "Causal confusion in imitation learning").
Axes: N steps, A cells of a pointer.
"""

import cv2
import numpy as np

_FEWEST_MOVES = 5  # From a cell. Fewer say nothing about what it looks like.
_DEVIATIONS, _STANDARD_ERRORS = 1.0, 3.0  # How far a pixel must stand out to be part of an echo.
_MARGIN = np.ones((3, 3), np.uint8)  # An echo is widened by a pixel each way.


def find_echoes(pictures: np.ndarray, before: np.ndarray, after: np.ndarray, cells: int) -> np.ndarray:
    """`[A, height, width]` flags for the pixels that show that the pointer is in each cell.

    It takes the `[N, height, width, channels]` pictures on which the pointer moved, from cell `before` to cell
    `after`. What prompts a move goes with the cell that it ends in. An echo goes with the cell that it leaves.
    """
    echoes = np.zeros((cells, *pictures.shape[1:3]), bool)
    if len(pictures) < _FEWEST_MOVES:
        return echoes
    mean = pictures.mean(0, np.float32)
    # NumPy's `std` would copy all the pictures as floats, which takes four times their memory.
    deviation = np.sqrt(sum(np.square(picture - mean) for picture in pictures) / len(pictures))

    def standing_out(steps: np.ndarray) -> np.ndarray:
        return np.abs(pictures[steps].mean(0, np.float32) - mean) if steps.any() else np.zeros_like(mean)

    for cell, moves in enumerate(np.bincount(before, minlength=cells)):
        if moves >= _FEWEST_MOVES:
            excess = standing_out(before == cell) - standing_out(after == cell)
            is_echo = (excess > deviation * (_DEVIATIONS + _STANDARD_ERRORS / np.sqrt(moves))).any(-1)
            echoes[cell] = cv2.dilate(is_echo.astype(np.uint8), _MARGIN)
    return echoes
