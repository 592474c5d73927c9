"""Turn pixels into numbers. A reader gives None, "unreadable", rather than a guess.

Any function from a full `[height, width, 3]` RGB uint8 frame to a number or None is a reader. One that
has a `box` is checked against the window's size and drawn by `playloop capture`.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from playloop.plugins.errors import UserError
from playloop.plugins.screen.checks import within
from playloop.plugins.screen.picture import Box, Point

Reader = Callable[[np.ndarray], float | None]
# The most that any channel may differ by. It allows a 15% change of brightness.
TOLERANCE = 40
_MOST_ICONS = 256
_TALLEST_NUMBER = 256
_MOST_DIGITS = 15  # As many as a float holds exactly.


class Color(NamedTuple):
    red: int
    green: int
    blue: int


def matches(pixels: np.ndarray, colors: Sequence[Sequence[int]], tolerance: int) -> np.ndarray:
    """`[..., 3]` to `[...]`: whether each pixel is near any of the colours."""
    palette = np.array(colors, np.int16).reshape(-1, 3)
    return (np.abs(pixels[..., None, :] - palette) <= tolerance).all(-1).any(-1)


def load_image(path: Path) -> np.ndarray:
    """`[height, width, 4]` RGBA."""
    from PIL import Image

    try:
        with Image.open(path) as image:
            return np.asarray(image.convert("RGBA"))
    except FileNotFoundError:
        raise UserError(
            f"There is no image {path}. Check the path, or cut it with `playloop capture`."
        ) from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"Cannot read the image {path}: {error}. Save it again as a PNG.") from None


def _check_colors(reader: "Bar | Icons | Digits", others: Sequence[Color] = ()) -> None:
    within(reader, 0, 254, "tolerance")
    if not reader.colors:
        raise UserError("colors needs at least one [red, green, blue].")
    for color in (*reader.colors, *others):
        if not all(0 <= channel <= 255 for channel in color):
            raise UserError(f"The colour {list(color)} must have red, green and blue from 0 to 255.")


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
        _check_colors(self, self.empty)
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
    """

    box: Box
    columns: int
    colors: tuple[Color, ...]
    probes: tuple[Point, ...] = ()  # By default, the icon's centre.
    rows: int = 1
    empty: tuple[Color, ...] = ()
    required: int = 1
    tolerance: int = TOLERANCE
    points: np.ndarray = field(init=False, repr=False, compare=False)  # [icons, probes, 2]

    def __post_init__(self) -> None:
        _check_colors(self, self.empty)
        self.box.check()
        within(self, 1, min(self.box.width, _MOST_ICONS), "columns")
        within(self, 1, min(self.box.height, _MOST_ICONS), "rows")
        within(self, 0, self.rows * self.columns, "required")
        height, width = self.box.height // self.rows, self.box.width // self.columns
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
        pixels = frame[self.points[..., 0], self.points[..., 1]]
        filled = matches(pixels, self.colors, self.tolerance)
        if self.empty:
            known = filled | matches(pixels, self.empty, self.tolerance)
            if not known[: self.required].all():
                return None
            filled = filled.ravel() & np.logical_and.accumulate(known.ravel())
        return float(filled.sum())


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
        object.__setattr__(self, "_colors", np.ascontiguousarray(image[..., :3]))
        object.__setattr__(self, "_opaque", opaque)

    def __call__(self, frame: np.ndarray) -> float:
        pixels = self.box.cut(frame)
        if pixels.shape != self._colors.shape:
            import cv2

            errors = cv2.matchTemplate(pixels, self._colors, cv2.TM_SQDIFF, mask=self._opaque.view(np.uint8))
            top, left = np.unravel_index(errors.argmin(), errors.shape)
            pixels = pixels[top : top + self._colors.shape[0], left : left + self._colors.shape[1]]
        near = (np.abs(pixels.astype(np.int16) - self._colors) <= self.tolerance).all(-1)
        return float(near[self._opaque].mean() >= self.threshold)


def trimmed(ink: np.ndarray) -> np.ndarray:
    """A boolean picture without its blank margins."""
    rows, columns = np.flatnonzero(ink.any(1)), np.flatnonzero(ink.any(0))
    return ink[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] if rows.size else ink[:0, :0]


@dataclass(frozen=True)
class Digits:
    """A whole number written in `colors`, matched against `0.png` to `9.png` in the folder `templates`.

    `minus.png` is a minus sign, and glyphs in files named `skip*.png`, such as a comma, are passed over.
    The number is unreadable when the box is blank, when a glyph differs from every template by more than
    the share `mismatch` of the template's ink, or when there is a gap in it. A folder may lack some digits
    while they are being collected.
    """

    box: Box
    templates: Path
    colors: tuple[Color, ...]
    tolerance: int = TOLERANCE
    mismatch: float = 0.15
    count: int | None = None  # For a number padded with zeros: any other count of digits is unreadable.
    _glyphs: list[tuple[str, np.ndarray]] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        _check_colors(self)
        self.box.check()
        if self.box.height > _TALLEST_NUMBER:
            raise UserError(f"The box is {self.box.height} high. Draw it closely around one line of digits.")
        within(self, 0, 0.5, "mismatch")
        within(self, 1, _MOST_DIGITS, "count")
        paths = {digit: self.templates / f"{digit}.png" for digit in "0123456789"}
        digits = [(digit, path) for digit, path in paths.items() if os.path.isfile(path)]
        if not digits:
            raise UserError(
                f"{self.templates} holds none of 0.png to 9.png. Cut them with `playloop capture --digits`."
            )
        files = digits + [("", path) for path in sorted(self.templates.glob("skip*.png"))]
        files += [("-", path) for path in self.templates.glob("minus.png")]
        object.__setattr__(self, "_glyphs", [(text, self._placements(path)) for text, path in files])

    @property
    def missing(self) -> list[str]:
        return sorted(set("0123456789") - {text for text, _ in self._glyphs})

    def _placements(self, path: Path) -> np.ndarray:
        """`[heights, box height, width]`: a template's ink at each height where it fits in the box."""
        image = load_image(path)
        ink = trimmed(matches(image[..., :3], self.colors, self.tolerance) & (image[..., 3] > 127))
        if not ink.size:
            raise UserError(f"{path} has no pixel of the reader's colors. Correct them, or cut it again.")
        spare = self.box.height - len(ink)
        if spare < 0:
            raise UserError(f"{path} is {len(ink)} high, but the box is only {self.box.height}. Enlarge it.")
        return np.stack([np.pad(ink, ((above, spare - above), (0, 0))) for above in range(spare + 1)])

    def __call__(self, frame: np.ndarray) -> float | None:
        ink = matches(self.box.cut(frame), self.colors, self.tolerance)
        inked = np.flatnonzero(ink.any(0))
        digits = [placements[0] for text, placements in self._glyphs if text.isdigit()]
        widest = max(digit.shape[1] for digit in digits)
        specks = self.mismatch * min(digit.sum() for digit in digits)  # Stray ink that may be passed over.
        number, end = "", None
        # Glyphs may touch, so each is matched where the last one ended rather than between gaps.
        while inked.size:
            start = inked[0]
            fits = [(_mismatch(ink[:, start:], each), -each.shape[2], text) for text, each in self._glyphs]
            mismatch, minus_width, text = min(fits)  # The widest wins a tie: a 1 can be the side of a 0.
            if mismatch > self.mismatch:
                specks -= ink[:, start].sum()
                inked = inked[1:]
            elif end is not None and start - end > widest:
                return None
            else:
                number, end = number + text, start - minus_width
                inked = inked[inked >= end]
            if specks < 0:
                return None
        figures = number.removeprefix("-")
        is_whole = len(figures) == self.count if self.count else len(figures) <= _MOST_DIGITS
        return float(number) if is_whole and figures.isdigit() else None


def _mismatch(ink: np.ndarray, placements: np.ndarray) -> float:
    width = placements.shape[2]
    if ink.shape[1] < width:
        return np.inf
    return (ink[:, :width] != placements).sum((1, 2)).min() / placements[0].sum()
