"""Draw a layout's shapes as pixels, for video. `page/shapes.js` does the same in a browser."""

import functools

import cv2
import numpy as np
from PIL import Image, ImageDraw

from playloop.stream import shapes as s
from playloop.stream.shapes import BACKDROP, Badge, Box, Layout, Line, Picture, Text, font

_SHADE = 40  # Of 255: the opacity under a line.
_FINER = 4  # OpenCV takes coordinates with this many bits after the point.


def paint(layout: Layout, width: int, height: int) -> np.ndarray:
    canvas, scale = Image.new("RGB", (width, height), BACKDROP), width / layout.width
    for shapes in layout.panels.values():
        for shape in shapes:
            match shape:
                case Box():
                    _box(canvas, shape, scale)
                case Text():
                    _text(canvas, shape, scale)
                case Line():
                    _line(canvas, shape, scale)
                case Picture():
                    _picture(canvas, shape, scale)
                case Badge():
                    _badge(canvas, shape, scale)
    return np.asarray(canvas)


def _pixels(shape: Box | Picture, scale: float) -> tuple[int, int, int, int]:
    """Left, top, width and height."""
    left, top, width, height = (round(scale * side) for side in (shape.x, shape.y, shape.width, shape.height))
    return left, top, max(width, 1), max(height, 1)


def _box(canvas: Image.Image, box: Box, scale: float) -> None:
    left, top, width, height = _pixels(box, scale)
    right, bottom = left + width, top + height
    radius = min(round(box.radius * scale), width // 2, height // 2)
    # Blending a whole card through a mask would take ten times as long as filling it.
    canvas.paste(box.color, (left, top + radius, right, bottom - radius))
    if radius:
        for y in (top, bottom - radius):
            canvas.paste(box.color, (left + radius, y, right - radius, y + radius))
        places = ((x, y) for y in (top, bottom - radius) for x in (left, right - radius))
        for place, corner in zip(places, _corners(radius), strict=True):
            canvas.paste(box.color, place, corner)


@functools.cache
def _corners(radius: int) -> list[Image.Image]:
    offsets = np.arange(2 * radius) + 0.5 - radius
    disc = (255 * np.clip(radius + 0.5 - np.hypot(offsets, offsets[:, None]), 0, 1)).astype(np.uint8)
    return [Image.fromarray(quarter) for half in np.vsplit(disc, 2) for quarter in np.hsplit(half, 2)]


def _text(canvas: Image.Image, text: Text, scale: float) -> None:
    mask = _lettering(text.text, text.size * scale)
    left = text.x * scale - mask.width * {"start": 0, "middle": 0.5, "end": 1}[text.anchor]
    canvas.paste(text.color, (round(left), round(text.y * scale - mask.height / 2)), mask)


@functools.lru_cache(maxsize=2048)
def _lettering(text: str, size: float) -> Image.Image:
    # Drawn large and reduced, since small letters are spaced by whole pixels.
    face = font(3 * size, wide_alphabet=not text.isascii())
    mask = Image.new("L", (int(face.getlength(text)) + 3, int(4.5 * size)))
    ImageDraw.Draw(mask).text((0, mask.height / 2), text, 255, face, anchor="lm")
    return mask.reduce(3)


def _badge(canvas: Image.Image, badge: Badge, scale: float) -> None:
    state = badge.state.upper()
    width = s.text_width(state, 12) + 40
    left = badge.right - width
    _box(canvas, Box(left, badge.y - 13, width, 26, s.TRACK, 13), scale)
    _box(canvas, Box(left + 12, badge.y - 4, 8, 8, s.RED if badge.is_moving else s.FAINT, 4), scale)
    _text(canvas, Text(left + 27, badge.y, state, 12), scale)


def _line(canvas: Image.Image, line: Line, scale: float) -> None:
    points = np.array(line.points) * scale
    outline = points
    if line.floor is not None:
        outline = np.vstack([points, [(points[end, 0], line.floor * scale) for end in (-1, 0)]])
    margin = int(line.thickness * scale) + 2
    origin = outline.min(0).astype(int) - margin
    mask = np.zeros((outline.max(0).astype(int) + margin - origin)[::-1], np.uint8)

    def finely(path: np.ndarray) -> list[np.ndarray]:
        return [((path - origin) * 2**_FINER).astype(np.int32)]

    if line.floor is not None:
        cv2.fillPoly(mask, finely(outline), (_SHADE,), shift=_FINER)
    thickness = max(1, int(line.thickness * scale - 0.5))  # Smoothing adds about a pixel.
    cv2.polylines(mask, finely(points), False, (255,), thickness, cv2.LINE_AA, _FINER)
    canvas.paste(line.color, (int(origin[0]), int(origin[1])), Image.fromarray(mask))


def _picture(canvas: Image.Image, picture: Picture, scale: float) -> None:
    left, top, width, height = _pixels(picture, scale)
    if width < picture.pixels.shape[1] / 1.5:
        method = cv2.INTER_AREA
    else:
        method = cv2.INTER_LINEAR if picture.smooth else cv2.INTER_NEAREST_EXACT
    canvas.paste(
        Image.fromarray(cv2.resize(picture.pixels, (width, height), interpolation=method)), (left, top)
    )
