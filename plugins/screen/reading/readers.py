"""Turn pixels into numbers. A reader gives None, "unreadable", rather than a guess.

Any function from a full `[height, width, 3]` RGB uint8 frame to a number or None is a reader. One that
has a `box` is checked against the window's size and drawn by `playloop capture`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.checks import within
from playloop.plugins.screen.description.picture import Box, Point
from playloop.plugins.screen.reading.pixels import TOLERANCE, Color, check_colors, load_image, matches

Reader = Callable[[np.ndarray], float | None]
_MOST_ICONS = 256


@dataclass(frozen=True)
class Bar:
    """The number of pixels that have one of `colors`, or with `full`, their share of the box times that.

    With `empty`, the bar is unreadable when more than the share `stray` of its pixels is neither.
    """

    box: Box
    colors: tuple[Color, ...]
    empty: tuple[Color, ...] = ()
    tolerance: int = TOLERANCE
    stray: float = 0.1
    full: float | None = None

    def __post_init__(self) -> None:
        check_colors(self.colors, self.empty)
        within(self, 0, 254, "tolerance")
        within(self, 0, 1, "stray")

    def __call__(self, frame: np.ndarray) -> float | None:
        pixels = self.box.cut(frame)
        filled = matches(pixels, self.colors, self.tolerance)
        if self.empty and 1 - (filled | matches(pixels, self.empty, self.tolerance)).mean() > self.stray:
            return None
        return float(filled.sum() if self.full is None else filled.mean() * self.full)


@dataclass(frozen=True)
class Icons:
    """The number of filled probes in a row of icons, such as hearts with a probe in each half.

    `box` is divided evenly into `rows` of `columns` icons, and `probes` are points within an icon. With
    `empty`, the row stops at the first probe that is neither filled nor empty, since what lies beyond it
    is scenery. If that probe is in one of the first `required` icons, the row is unreadable.

    Icons that move or twinkle escape a probe. With `pixels`, an icon counts if its part of the box has at
    least that many pixels of `colors`, wherever they are.
    """

    box: Box
    columns: int
    colors: tuple[Color, ...]
    probes: tuple[Point, ...] = ()  # By default, the icon's centre.
    rows: int = 1
    empty: tuple[Color, ...] = ()
    required: int = 1
    tolerance: int = TOLERANCE
    pixels: int | None = None
    points: np.ndarray = field(init=False, repr=False, compare=False)  # [icons, probes, 2]

    def __post_init__(self) -> None:
        check_colors(self.colors, self.empty)
        within(self, 0, 254, "tolerance")
        self.box.check()
        within(self, 1, min(self.box.width, _MOST_ICONS), "columns")
        within(self, 1, min(self.box.height, _MOST_ICONS), "rows")
        within(self, 0, self.rows * self.columns, "required")
        height, width = self.box.height // self.rows, self.box.width // self.columns
        within(self, 1, height * width, "pixels")
        if self.pixels and (self.probes or self.empty):
            raise UserError("pixels looks at the whole of each icon, so leave out probes and empty.")
        probes = self.probes or (Point(height // 2, width // 2),)
        for row, column in probes:
            if not (0 <= row < height and 0 <= column < width):
                raise UserError(
                    f"The probe {[row, column]} is outside an icon, which is {height} high and {width} wide. "
                    "A probe is [row, column] from the icon's own corner."
                )
        corners = [
            (row * self.box.height // self.rows, column * self.box.width // self.columns)
            for row, column in np.ndindex(self.rows, self.columns)
        ]
        object.__setattr__(self, "points", np.array(corners)[:, None] + np.array(probes) + self.box[:2])

    def __call__(self, frame: np.ndarray) -> float | None:
        if self.pixels:
            found = matches(self.box.cut(frame), self.colors, self.tolerance)
            cells = [cell for row in _parts(found, self.rows) for cell in _parts(row.T, self.columns)]
            return float(sum(np.count_nonzero(cell) >= self.pixels for cell in cells))
        pixels = frame[self.points[..., 0], self.points[..., 1]]
        filled = matches(pixels, self.colors, self.tolerance)
        if self.empty:
            known = filled | matches(pixels, self.empty, self.tolerance)
            if not known[: self.required].all():
                return None
            filled = filled.ravel() & np.logical_and.accumulate(known.ravel())
        return float(filled.sum())


def _parts(rows: np.ndarray, count: int) -> list[np.ndarray]:
    return [rows[part * len(rows) // count : (part + 1) * len(rows) // count] for part in range(count)]


@dataclass(frozen=True, eq=False)
class Sprite:
    """1 where at least the share `threshold` of the image's opaque pixels is seen in the box, else 0.

    A box larger than the image is searched. `image` is a file, or an RGB or RGBA array.
    """

    box: Box
    image: Path | np.ndarray
    threshold: float = 0.8
    tolerance: int = TOLERANCE
    _colors: np.ndarray = field(init=False, repr=False)
    _opaque: np.ndarray = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.box.check()
        within(self, 0.01, 1, "threshold")
        within(self, 0, 254, "tolerance")
        image = self.image if isinstance(self.image, np.ndarray) else load_image(self.image)
        height, width, channels = image.shape
        if height > self.box.height or width > self.box.width:
            raise UserError(
                f"The image is {width} wide and {height} high, but its box is only {self.box.width} "
                f"by {self.box.height}. Enlarge the box or cut the image again."
            )
        opaque = image[..., 3] > 127 if channels == 4 else np.ones((height, width), bool)
        if not opaque.any():
            raise UserError("The image is wholly transparent. Cut it again.")
        object.__setattr__(self, "_colors", np.ascontiguousarray(image[..., :3], np.uint8))
        object.__setattr__(self, "_opaque", opaque)

    def __call__(self, frame: np.ndarray) -> float:
        import cv2

        pixels = np.ascontiguousarray(self.box.cut(frame), np.uint8)
        if pixels.shape != self._colors.shape:
            errors = cv2.matchTemplate(pixels, self._colors, cv2.TM_SQDIFF, mask=self._opaque.view(np.uint8))
            top, left = np.unravel_index(errors.argmin(), errors.shape)
            pixels = pixels[top : top + self._colors.shape[0], left : left + self._colors.shape[1]]
        near = matches(cv2.absdiff(pixels, self._colors), [(0, 0, 0)], self.tolerance)
        return float(np.count_nonzero(near & self._opaque) / np.count_nonzero(self._opaque) >= self.threshold)
