"""The few shapes that the composition is made of. The page and the video each know how to draw them."""

import functools
import importlib.util
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from PIL import ImageFont

BACKDROP, CARD, WELL, TRACK = "#0a0d14", "#141a26", "#0d111a", "#222b3c"
INK, MUTED, FAINT = "#edf1f8", "#94a0b8", "#5d6982"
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
    x: float
    y: float
    width: float
    height: float
    color: str
    radius: float = 0


class Text(NamedTuple):
    x: float
    y: float  # Of its middle.
    text: str
    size: float
    color: str = INK
    anchor: Anchor = "start"


class Line(NamedTuple):
    points: list[tuple[float, float]]
    color: str
    thickness: float = 2
    floor: float | None = None  # Shade the area down to here.


class Picture(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    pixels: np.ndarray  # RGB
    smooth: bool = False


Shape = Box | Text | Line | Picture


class Sheet(NamedTuple):
    width: float
    height: float
    panels: dict[str, list[Shape]]


@functools.cache
def font(size: float, wide_alphabet: bool = False) -> Any:
    """Pillow's own font, which has only ASCII, or else pygame's."""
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
def clipped(text: str, size: float, width: float) -> str:
    """One line of `text`, cut short if it is wider than `width`."""
    text = "".join(character if character.isprintable() else " " for character in text[:300])
    if text_width(text, size) <= width:
        return text
    while text and text_width(text + "...", size) > width:
        text = text[:-1]
    return text.rstrip() + "..."
