"""The few shapes that the composition is made of. The page and the video each know how to draw them."""

import functools
import importlib.util
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from PIL import ImageFont

BACKDROP, CARD, WELL, TRACK = "#0a0d14", "#141a26", "#0d111a", "#222b3c"
INK, MUTED, FAINT = "#edf1f8", "#94a0b8", "#7c88a2"
TEAL, DEEP_TEAL, AMBER, DEEP_AMBER, VIOLET, RED = (
    "#45d6c0",
    "#1d5a5b",
    "#ffb74a",
    "#7d5a24",
    "#a996ff",
    "#ff5c72",
)
Anchor = Literal["start", "middle", "end"]


class Area(NamedTuple):
    """A rectangle to draw in."""

    x: float
    y: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    @property
    def middle(self) -> float:
        """Half way down."""
        return self.y + self.height / 2

    def inset(self, side: float = 0, top: float = 0, bottom: float = 0) -> "Area":
        return Area(self.x + side, self.y + top, self.width - 2 * side, self.height - top - bottom)

    def cells(self, count: int, columns: int, gap: float) -> list["Area"]:
        """`count` equal parts, in rows."""
        rows = -(-count // columns)
        across, down = (self.width + gap) / columns, (self.height + gap) / rows
        places = (divmod(index, columns) for index in range(count))
        return [Area(self.x + c * across, self.y + r * down, across - gap, down - gap) for r, c in places]

    def fitting(self, aspect: float) -> "Area":
        """The largest centred area that is `aspect` times as wide as high."""
        width = min(self.width, self.height * aspect)
        height = width / aspect
        return Area(self.x + (self.width - width) / 2, self.y + (self.height - height) / 2, width, height)


class Box(NamedTuple):
    """A filled rectangle."""

    x: float
    y: float
    width: float
    height: float
    color: str
    radius: float = 0


class Text(NamedTuple):
    """One line of text."""

    x: float
    y: float  # Of its middle.
    text: str
    size: float
    color: str = INK
    anchor: Anchor = "start"


class Line(NamedTuple):
    """A line through points."""

    points: list[tuple[float, float]]
    color: str
    thickness: float = 2
    floor: float | None = None  # Shade the area down to here.


class Picture(NamedTuple):
    """Pixels, stretched over a rectangle."""

    x: float
    y: float
    width: float
    height: float
    pixels: np.ndarray  # RGB
    smooth: bool = False


class Badge(NamedTuple):
    """The run's state. It is a shape of its own, so that the page can change it after the run has died."""

    right: float
    y: float  # Of its middle.
    state: str
    is_moving: bool


class Readout(NamedTuple):
    """An area of a chart where the page spells out the point that a viewer picks. Video leaves it out."""

    x: float
    y: float
    width: float
    height: float
    name: str
    points: list[tuple[float, float]]
    texts: list[str]  # One for each point.


Shape = Box | Text | Line | Picture | Badge | Readout


class Layout(NamedTuple):
    """The shapes of each panel, placed on a sheet of this size."""

    width: float
    height: float
    panels: dict[str, list[Shape]]


@functools.cache
def font(size: float, wide_alphabet: bool = False) -> Any:
    """Pillow's own font has only ASCII. Text that needs a `wide_alphabet` gets pygame's."""
    if wide_alphabet and (found := importlib.util.find_spec("pygame")) and found.origin:
        return ImageFont.truetype(Path(found.origin).with_name("freesansbold.ttf"), size)
    return ImageFont.load_default(size)


@functools.lru_cache(maxsize=1024)
def _advance(character: str) -> float:
    return (
        font(100).getlength(character) / 100 if character.isascii() else 0.65 if character < "\u2e80" else 1
    )


def text_width(text: str, size: float) -> float:
    return size * sum(map(_advance, text))


@functools.lru_cache(maxsize=1024)
def clipped(text: str, size: float, width: float, keep_end: bool = False) -> str:
    """One line of `text`, cut short if it is wider than `width`. With `keep_end`, the cut is in its middle."""
    text = "".join(character if character.isprintable() else " " for character in text)
    kept = min(len(text), 300)
    while kept:
        end = kept // 2 if keep_end else 0
        line = text if kept == len(text) else f"{text[: kept - end].rstrip()}...{text[len(text) - end :]}"
        if text_width(line, size) <= width:
            return line
        kept -= 1
    return text and "..."


def wrapped(text: str, size: float, width: float, most_lines: int) -> list[str]:
    """`text` broken at its spaces into lines no wider than `width`."""
    lines: list[str] = []
    for word in text.split():
        if lines and (len(lines) == most_lines or text_width(f"{lines[-1]} {word}", size) <= width):
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [clipped(line, size, width, keep_end=True) for line in lines]


def joined_to_fit(parts: list[str], size: float, width: float) -> str:
    """As many of the first `parts` as fit on one line, with commas between them."""
    lines = (", ".join(parts[:count]) for count in range(len(parts), 0, -1))
    return next((line for line in lines if text_width(line, size) <= width), "")


def notice(area: Area, text: str) -> Text:
    """A message in the middle of a panel that has nothing else to show."""
    return Text(area.x + area.width / 2, area.middle, text, 14, MUTED, "middle")
