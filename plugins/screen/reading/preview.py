"""Pictures for someone describing a game: what was captured, what was read, and what the network sees."""

from itertools import cycle

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from playloop.plugins.screen.description.conditions import describe
from playloop.plugins.screen.description.game import ScreenGame
from playloop.plugins.screen.description.picture import Box
from playloop.plugins.screen.reading.readers import Icons

_BACKGROUND, _TEXT = "#20242c", "#e6e6e6"
_COLORS = ("#4dd2ff", "#ff66d9", "#7dff66", "#ffb347", "#b39dff", "#ff6b6b")
_RULER, _PANEL, _LINE, _GAP = 36, 330, 18, 10
_RULER_STEPS = (1, 2, 5, 10, 20, 50, 100, 200, 500)
_ZOOMED_SIZE = 900


def annotated(game: ScreenGame, frame: np.ndarray, stack: np.ndarray | None = None) -> Image.Image:
    """A frame with rulers and its boxes, beside the readings and the network's view."""
    readings, boxes = game.read(frame), game.boxes()
    views = _views(game, frame, stack)
    sheet = _with_rulers(frame, Box(0, 0, *frame.shape[:2]), scale=1)
    left, top = sheet.width + _GAP, _RULER + _LINE * (len(boxes) + len(readings) + 2)
    sheet = _extended(sheet, left + _PANEL, max(sheet.height, top + views.height + _GAP))
    sheet.paste(views, (left, top))
    draw = ImageDraw.Draw(sheet)
    lines = []
    for (place, box), color in zip(boxes.items(), cycle(_COLORS)):
        # The outline lies just outside the box, so that what is read stays visible.
        corners = (box.left - 1, box.top - 1, box.right, box.bottom)
        draw.rectangle([_RULER + value for value in corners], outline=color)
        if isinstance(icons := game.readers.get(place.removeprefix("readers.")), Icons):
            draw.point([(_RULER + x, _RULER + y) for y, x in icons.points.reshape(-1, 2).tolist()], color)
        lines.append((f"{place} {list(box)}", color))
    lines += [(describe({name: value}), _TEXT) for name, value in readings.items()]
    for number, (text, color) in enumerate(
        [*lines, ("", _TEXT), ("The network's view, oldest first:", _TEXT)]
    ):
        draw.text((left, _RULER + number * _LINE), text, color, ImageFont.load_default(13))
    return sheet


def zoomed(frame: np.ndarray, box: Box) -> Image.Image:
    """A box enlarged until its pixels can be counted, with the frame's own rows and columns on its rulers."""
    return _with_rulers(
        box.cut(frame), box, scale=min(24, max(1, _ZOOMED_SIZE // max(box.height, box.width)))
    )


def _views(game: ScreenGame, frame: np.ndarray, stack: np.ndarray | None) -> Image.Image:
    """The frames of a stack, two across. A saved frame has no stack, so it stands alone."""
    frames = [game.picture.shrink(frame)] if stack is None else np.split(stack, game.picture.frames, axis=-1)
    width = (_PANEL - 2 * _GAP) // 2
    height = max(1, width * game.picture.height // game.picture.width)
    sheet = Image.new("RGB", (_PANEL, (len(frames) + 1) // 2 * (height + _GAP)), _BACKGROUND)
    for number, small in enumerate(frames):
        image = Image.fromarray(np.broadcast_to(small, (*small.shape[:2], 3)).copy())
        place = (number % 2 * (width + _GAP), number // 2 * (height + _GAP))
        sheet.paste(image.resize((width, height), Image.Resampling.NEAREST), place)
    return sheet


def _with_rulers(pixels: np.ndarray, box: Box, scale: int) -> Image.Image:
    size = (box.width * scale, box.height * scale)
    sheet = Image.new("RGB", (size[0] + _RULER + 2 * _GAP, size[1] + _RULER + _GAP), _BACKGROUND)
    sheet.paste(Image.fromarray(pixels).resize(size, Image.Resampling.NEAREST), (_RULER, _RULER))
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(11)
    step = next(step for step in _RULER_STEPS if step * scale >= 32)
    for column in range(box.left + -box.left % step, box.right, step):
        x = _RULER + (column - box.left) * scale
        draw.line((x, _RULER - 8, x, _RULER - 3), _TEXT)
        draw.text((x, _RULER - 22), str(column), _TEXT, font)
    for row in range(box.top + -box.top % step, box.bottom, step):
        y = _RULER + (row - box.top) * scale
        draw.line((_RULER - 8, y, _RULER - 3, y), _TEXT)
        draw.text((2, y), str(row), _TEXT, font)
    return sheet


def _extended(image: Image.Image, width: int, height: int) -> Image.Image:
    sheet = Image.new("RGB", (width, height), _BACKGROUND)
    sheet.paste(image)
    return sheet
