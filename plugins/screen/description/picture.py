"""Boxes on a frame, and how a frame becomes what the network sees. Rows always come before columns."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.checks import within
from playloop.plugins.specs import Image, Scaling

# Red, green and blue in ten-thousandths. Whole numbers let a simulator match the bridge exactly.
_GREY_WEIGHTS = (2125, 7154, 721)
LARGEST_FRAME = 8192


class Point(NamedTuple):
    """A pixel's place."""

    row: int
    column: int


class Box(NamedTuple):
    """Pixels of the window's client area. The bottom row and the right column are excluded."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def width(self) -> int:
        return self.right - self.left

    def cut(self, frame: np.ndarray) -> np.ndarray:
        return frame[self.top : self.bottom, self.left : self.right]

    def share_of(self, whole: "Box") -> tuple[float, float, float, float]:
        """This box's edges, on a scale where `whole` runs from 0 to 1 each way."""
        top, bottom = ((row - whole.top) / whole.height for row in (self.top, self.bottom))
        left, right = ((column - whole.left) / whole.width for column in (self.left, self.right))
        return top, left, bottom, right

    def check(self, frame_shape: tuple[int, ...] | None = None) -> None:
        """Refuse a box that is empty, or that leaves a frame of this shape."""
        order = "A box is [top, left, bottom, right]"
        if min(self) < 0 or self.height <= 0 or self.width <= 0:
            raise UserError(f"The box {list(self)} is empty or negative. {order}, with the ends excluded.")
        if max(self) > LARGEST_FRAME:
            raise UserError(f"The box {list(self)} is larger than any window. {order}, in pixels.")
        if frame_shape and (self.bottom > frame_shape[0] or self.right > frame_shape[1]):
            raise UserError(
                f"The box {list(self)} reaches outside the frame, which is {frame_shape[1]} wide and "
                f"{frame_shape[0]} high. {order}; `playloop capture` saves a frame to measure on."
            )


def sample_points(source: int, size: int) -> np.ndarray:
    """The `size` rows or columns, out of `source`, that a nearest-neighbour resize keeps."""
    return (2 * np.arange(size) + 1) * source // (2 * size)


def averaged(frame: np.ndarray, height: int, width: int) -> np.ndarray:
    """Shrink by averaging. OpenCV halves many times faster than it shrinks by any other ratio, so that comes first."""
    import cv2

    def can_halve(size: int, wanted: int) -> bool:
        """A whole ratio must stay whole, and any other well above 1, or the last step would blur."""
        if size % wanted == 0:
            return size // wanted % 2 == 0
        return size % 2 == 0 and size >= 2.5 * wanted

    while can_halve(frame.shape[0], height) and can_halve(frame.shape[1], width):
        frame = cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA)


def to_grey(rgb: np.ndarray) -> np.ndarray:
    """`[..., 3]` uint8 to `[...]` uint8, rounded. It takes JAX arrays too."""
    red, green, blue = (rgb[..., index].astype(np.int32) * _GREY_WEIGHTS[index] for index in range(3))
    return ((red + green + blue + 5000) // 10_000).astype(np.uint8)


@dataclass(frozen=True)
class Picture:
    """The network's view: `frames` small captures, `spacing` seconds apart, oldest first."""

    width: int = 84
    height: int = 84
    frames: int = 4
    spacing: float | None = None  # By default, one decision.
    box: Box | None = None  # By default, the whole window.
    color: bool = False
    # "area" averages, so that small things cannot fall between the samples.
    resize: Literal["nearest", "area"] = "nearest"
    scaling: Scaling = "signed"

    def __post_init__(self) -> None:
        within(self, 8, 1024, "width", "height")
        within(self, 1, 16, "frames")
        within(self, 0.005, 10, "spacing")

    @property
    def image(self) -> Image:
        return Image((self.height, self.width, self.frames * (3 if self.color else 1)), scaling=self.scaling)

    def ages(self, period: float) -> list[float]:
        """How many seconds before a decision each frame of its stack is taken, oldest first."""
        return [back * (self.spacing or period) for back in reversed(range(self.frames))]

    def shrink(self, frame: np.ndarray) -> np.ndarray:
        """A full frame to `[height, width, 1 or 3]`. It is RGB, or a screen's own blue, green, red and padding."""
        if self.box:
            frame = self.box.cut(frame)
        if self.resize == "nearest":
            rows, columns = map(sample_points, frame.shape[:2], (self.height, self.width))
            small = frame[rows].take(columns, axis=1)
        else:
            small = averaged(frame, self.height, self.width)
        small = small[..., 2::-1] if small.shape[2] == 4 else small
        return small if self.color else to_grey(small)[..., None]
