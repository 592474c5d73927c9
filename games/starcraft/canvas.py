"""A picture that is drawn on in world units."""

import cv2
import numpy as np

from playloop.games.starcraft.maps import Minigame

Colour = tuple[int, int, int]

WIDTH, HEIGHT, MARGIN = 384, 336, 16
_FIELD_TOP, _FIELD_HEIGHT = 52, 256
_FRACTION_BITS = 4  # OpenCV takes positions between pixels as fixed-point integers.
_BACKGROUND, _GROUND, _GRID = (13, 17, 26), (31, 39, 52), (39, 49, 64)
_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


class Canvas:
    """A picture of the playable area, drawn on in world units."""

    def __init__(self, minigame: Minigame) -> None:
        self.image = np.empty((HEIGHT, WIDTH, 3), np.uint8)
        cv2.rectangle(self.image, (0, 0), (WIDTH, HEIGHT), _BACKGROUND, cv2.FILLED)
        (left, bottom), (right, top) = minigame.playable
        self._area, self._middle = minigame.playable, np.mean(minigame.playable, 0)
        self._scale = min((WIDTH - 2 * MARGIN) / (right - left), _FIELD_HEIGHT / (top - bottom))
        self.polygon(np.array([(left, bottom), (right, bottom), (right, top), (left, top)]), _GROUND)
        for x in np.arange(left + 2, right, 2):
            self.line((x, bottom), (x, top), _GRID)
        for y in np.arange(bottom + 2, top, 2):
            self.line((left, y), (right, y), _GRID)

    def circle(self, centre: np.ndarray, radius: float, colour: Colour, width: int = cv2.FILLED) -> None:
        size = round(radius * self._scale * 2**_FRACTION_BITS)
        cv2.circle(self.image, self._fixed(centre).tolist(), size, colour, width, cv2.LINE_AA, _FRACTION_BITS)

    def line(
        self, start: np.ndarray | tuple, end: np.ndarray | tuple, colour: Colour, width: int = 1
    ) -> None:
        ends = self._fixed(np.array([start, end])).tolist()
        cv2.line(self.image, ends[0], ends[1], colour, width, cv2.LINE_AA, _FRACTION_BITS)

    def polygon(self, corners: np.ndarray, colour: Colour) -> None:
        cv2.fillConvexPoly(self.image, self._fixed(corners), colour, cv2.LINE_AA, _FRACTION_BITS)

    def box(self, centre: np.ndarray, half: np.ndarray | float, colour: Colour, filled: bool = True) -> None:
        corners = centre + half * _SQUARE
        if filled:
            self.polygon(corners, colour)
        else:
            cv2.polylines(self.image, [self._fixed(corners)], True, colour, 1, cv2.LINE_AA, _FRACTION_BITS)

    def light(self, brightness: np.ndarray) -> None:
        """Scale the playable area's colours by `[y, x]` cells that cover it."""
        corners = self._fixed(np.array(self._area)) >> _FRACTION_BITS
        (left, bottom), (right, top) = corners.tolist()
        field = self.image[top : bottom + 1, left : right + 1]
        factor = cv2.resize(brightness[::-1].astype(np.float32), field.shape[1::-1])
        field[:] = np.minimum(field * factor[..., None], 255)

    def label(self, words: str, centre: np.ndarray, colour: Colour) -> None:
        x, y = (self._fixed(centre) >> _FRACTION_BITS).tolist()
        (width, height), _ = cv2.getTextSize(words, cv2.FONT_HERSHEY_SIMPLEX, 0.36, 1)
        self.text(words, x - width // 2, y + height // 2, 0.36, colour)

    def text(self, words: str, x: int, y: int, size: float, colour: Colour, right: bool = False) -> None:
        font = cv2.FONT_HERSHEY_SIMPLEX
        x -= cv2.getTextSize(words, font, size, 1)[0][0] if right else 0
        cv2.putText(self.image, words, (x, y), font, size, colour, 1, cv2.LINE_AA)

    def _fixed(self, points: np.ndarray) -> np.ndarray:
        middle = (WIDTH / 2, _FIELD_TOP + _FIELD_HEIGHT / 2)
        pixels = (points - self._middle) * (self._scale, -self._scale) + middle
        return np.round(pixels * 2**_FRACTION_BITS).astype(np.int32)
