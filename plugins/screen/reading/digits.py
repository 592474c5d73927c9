"""Read a number that a game writes, from templates of its glyphs."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np

from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.checks import located, within
from playloop.plugins.screen.description.picture import Box
from playloop.plugins.screen.reading.ink import Glyphs, Pen, following, spans, trimmed
from playloop.plugins.screen.reading.pixels import TOLERANCE, Color, check_colors

DIGITS = "0123456789"
TALLEST_NUMBER = 256
_MOST_DIGITS = 15  # As many as a float holds exactly.
_REMEMBERED = 128  # Boxes, with their readings. Most steps show a number that was read a moment ago.


def template_files(folder: Path) -> dict[str, Path]:
    """A folder's PNGs by their names in lower case, so that one saved on Windows reads the same anywhere."""
    with suppress(OSError):
        return {path.stem.lower(): path for path in sorted(folder.iterdir()) if path.suffix.lower() == ".png"}
    return {}


def template_text(name: str) -> str | None:
    """What the template of this name adds to a number, or None if it is not a template."""
    if re.fullmatch(r"[0-9](-[0-9]+)?", name):
        return name[0]
    return "-" if re.fullmatch(r"minus(-[0-9]+)?", name) else "" if name.startswith("skip") else None


def load_templates(folder: Path, pen: Pen, box: Box) -> list[tuple[str, np.ndarray]]:
    """The text and trimmed ink of each template in a folder."""
    texts = {path: template_text(name) for name, path in template_files(folder).items()}
    return [(text, load_glyph(path, pen, box)) for path, text in texts.items() if text is not None]


@dataclass(frozen=True)
class Digits:
    """A whole number written in `colors`, matched against `0.png` to `9.png` in the folder `templates`.

    `3-2.png` is a second look of 3, `minus.png` is a minus sign, and glyphs in files named `skip*.png`, such
    as a comma, are passed over. The number is unreadable when the box is blank, when a glyph differs from
    every template by more than the share `mismatch` of the template's ink, or when there is a gap in it. A
    folder may lack some digits while they are being collected.
    """

    box: Box
    templates: Path
    colors: tuple[Color, ...]
    tolerance: int = TOLERANCE
    mismatch: float = 0.15
    count: int | None = None  # For a number padded with zeros: any other count of digits is unreadable.
    antialiased: bool = False  # The digits' edges blend into the background.
    after: Path | None = None  # In a line of text, the picture of the label that the number follows.
    sheet: Box | None = None  # `templates` is one image, such as a font, with 0 to 9 in this part of it.
    glyphs: list[tuple[str, np.ndarray]] = field(init=False, repr=False, compare=False)
    _matcher: Glyphs = field(init=False, repr=False, compare=False)
    _label: np.ndarray | None = field(init=False, repr=False, compare=False)
    _read: Callable[[bytes], float | None] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        check_colors(self.colors)
        within(self, 0, 254, "tolerance")
        check_number_box(self.box)
        within(self, 0, 0.5, "mismatch")
        within(self, 1, _MOST_DIGITS, "count")
        glyphs = (
            self._from_sheet(self.sheet) if self.sheet else load_templates(self.templates, self.pen, self.box)
        )
        if not any(text.isdigit() for text, _ in glyphs):
            raise UserError(
                f"{self.templates} holds none of 0.png to 9.png. Gather them with `playloop capture --collect`."
            )
        object.__setattr__(self, "glyphs", glyphs)
        object.__setattr__(self, "_matcher", Glyphs([glyph for _, glyph in glyphs], self.box.height))
        object.__setattr__(self, "_label", self.after and load_glyph(self.after, self.pen, self.box))
        object.__setattr__(self, "_read", lru_cache(_REMEMBERED)(self._read_bytes))

    @property
    def pen(self) -> Pen:
        return Pen(self.colors, self.tolerance, self.antialiased)

    @property
    def missing(self) -> list[str]:
        return sorted(set(DIGITS) - {text for text, _ in self.glyphs})

    def _from_sheet(self, part: Box) -> list[tuple[str, np.ndarray]]:
        whole = self.pen.load(self.templates)
        with located("sheet"):
            part.check(whole.shape)
        ink = part.cut(whole)
        if len(cells := spans(ink)) != len(DIGITS):
            raise UserError(
                f"sheet holds {len(cells)} separate glyphs of the reader's colors. "
                f"It must be the part of {self.templates} that shows 0123456789."
            )
        glyphs = [_fitting(ink[:, cell], self.box, self.templates) for cell in cells]
        return list(zip(DIGITS, glyphs, strict=True))

    def __call__(self, frame: np.ndarray) -> float | None:
        return self._read(self.box.cut(frame).astype(np.uint8, copy=False).tobytes())

    def _read_bytes(self, pixels: bytes) -> float | None:
        ink = self.pen.ink(np.frombuffer(pixels, np.uint8).reshape(self.box.height, self.box.width, 3))
        number = self._spell(ink if self._label is None else following(self._label, ink))
        figures = number.removeprefix("-")
        is_whole = len(figures) == self.count if self.count else len(figures) <= _MOST_DIGITS
        return float(number) if is_whole and figures.isdigit() else None

    def _spell(self, ink: np.ndarray) -> str:
        """The characters that the ink shows, or none if some of it fits no template."""
        inked = np.flatnonzero((ink > 0.5).any(0))
        digits = [glyph for text, glyph in self.glyphs if text.isdigit()]
        widths = [digit.shape[1] for digit in digits]
        widest, narrowest = max(widths), min(widths)
        specks = self.mismatch * min(digit.sum() for digit in digits)  # Stray ink that may be passed over.
        shifts = (0, -1, 1) if self.antialiased else (0,)  # A faint edge comes and goes with the background.
        number, end = "", None
        # Glyphs may touch, so each is matched where the last one ended rather than between gaps.
        while inked.size:
            # A narrow 1 in a cell of full width leaves room beside it.
            has_gap = end is not None and inked[0] - end > widest + (widest - narrowest) // 2
            if has_gap and self.after:
                break  # The line's next word.
            starts = [inked[0] + shift for shift in shifts if 0 <= inked[0] + shift < ink.shape[1]]
            mismatch, index, start = min((*self._matcher.fit(ink[:, start:]), start) for start in starts)
            if mismatch > self.mismatch:
                specks -= ink[:, inked[0]].sum()
                inked = inked[1:]
            elif has_gap:
                return ""
            else:
                text, glyph = self.glyphs[index]
                number, end = number + text, max(start + glyph.shape[1], inked[0] + 1)
                # With blended edges, a lone column after a glyph is that glyph's own edge.
                has_edge = self.antialiased and end in inked and end + 1 not in inked and glyph.shape[1] > 1
                inked = inked[inked >= end + has_edge]
            if specks < 0:
                return ""
        return number


def check_number_box(box: Box) -> None:
    box.check()
    if box.height > TALLEST_NUMBER:
        raise UserError(f"The box is {box.height} high. Draw it closely around one line of digits.")


def load_glyph(path: Path, pen: Pen, box: Box) -> np.ndarray:
    return _fitting(pen.load(path), box, path)


def _fitting(ink: np.ndarray, box: Box, path: Path) -> np.ndarray:
    """Ink from the file at `path`, trimmed. It must fit in the box."""
    ink = np.ascontiguousarray(trimmed(ink))
    if len(ink) > box.height or ink.shape[1] > box.width:
        raise UserError(
            f"{path} is {ink.shape[1]} wide and {len(ink)} high, but the box is only {box.width} "
            f"by {box.height}. Enlarge the box or cut it again."
        )
    return ink
