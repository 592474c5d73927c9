"""Read a number that a game writes, from templates of its glyphs."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.checks import within
from playloop.plugins.screen.description.picture import Box
from playloop.plugins.screen.reading.pixels import TOLERANCE, Color, check_colors, load_image, matches

_TALLEST_NUMBER = 256
_MOST_DIGITS = 15  # As many as a float holds exactly.


def template_files(folder: Path) -> dict[str, Path]:
    """A folder's PNGs by their names in lower case, so that one saved on Windows reads the same anywhere."""
    with suppress(OSError):
        return {path.stem.lower(): path for path in sorted(folder.iterdir()) if path.suffix.lower() == ".png"}
    return {}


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
        check_colors(self.colors)
        within(self, 0, 254, "tolerance")
        self.box.check()
        if self.box.height > _TALLEST_NUMBER:
            raise UserError(f"The box is {self.box.height} high. Draw it closely around one line of digits.")
        within(self, 0, 0.5, "mismatch")
        within(self, 1, _MOST_DIGITS, "count")
        paths = template_files(self.templates)
        digits = [(digit, paths[digit]) for digit in "0123456789" if digit in paths]
        if not digits:
            raise UserError(
                f"{self.templates} holds none of 0.png to 9.png. Cut them with `playloop capture --digits`."
            )
        files = digits + [("", path) for name, path in paths.items() if name.startswith("skip")]
        files += [("-", paths["minus"])] if "minus" in paths else []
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
        if spare < 0 or ink.shape[1] > self.box.width:
            raise UserError(
                f"{path} is {ink.shape[1]} wide and {len(ink)} high, but the box is only {self.box.width} "
                f"by {self.box.height}. Enlarge the box or cut it again."
            )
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
