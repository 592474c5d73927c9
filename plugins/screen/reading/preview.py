"""Pictures for someone describing a game: what was captured, what was read, and what the network sees."""

import textwrap
from collections.abc import Sequence
from itertools import cycle, zip_longest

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
_THUMBNAIL, _THUMBNAILS_ACROSS = 400, 4
_GLYPH, _GLYPHS_ACROSS = 72, 10
_TEXT_COLUMNS, _TEXT_ROWS = 78, 20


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


def contact_sheet(cells: Sequence[tuple[np.ndarray, Sequence[str]]]) -> Image.Image:
    """Small frames in rows, each above its lines of caption."""
    images = [Image.fromarray(frame) for frame, _ in cells]
    for image in images:
        image.thumbnail((_THUMBNAIL, _THUMBNAIL))
    captions = ["\n".join(textwrap.fill(line, 60) for line in lines).strip() for _, lines in cells]
    return _grid(images, captions, _THUMBNAILS_ACROSS, _THUMBNAIL)


def glyph_sheet(glyphs: Sequence[np.ndarray], examples: np.ndarray) -> Image.Image:
    """Numbered glyphs, all enlarged alike, above a few pictures of the box that they came from."""
    scale = max(1, _GLYPH // max(max(glyph.shape) for glyph in glyphs))
    images = [
        Image.fromarray(np.kron(255 * glyph, np.ones((scale, scale))).astype(np.uint8)) for glyph in glyphs
    ]
    numbered = _grid(images, [f"#{number}" for number in range(1, len(glyphs) + 1)], _GLYPHS_ACROSS, _GLYPH)
    boxes = [Image.fromarray(crop) for crop in examples[:: len(examples) // 4 + 1]]
    scale = max(1, _THUMBNAIL // max(boxes[0].size))
    boxes = [box.resize((box.width * scale, box.height * scale), Image.Resampling.NEAREST) for box in boxes]
    below = _grid(boxes, ["the box"] * len(boxes), 2, 0)
    sheet = _extended(numbered, max(numbered.width, below.width), numbered.height + below.height)
    sheet.paste(below, (0, numbered.height))
    return sheet


def glyphs_as_text(glyphs: Sequence[np.ndarray]) -> str:
    """Numbered glyphs for a terminal, with two rows of pixels to a line."""
    step = -(-max(map(len, glyphs)) // _TEXT_ROWS)
    blocks = []
    for number, glyph in enumerate(glyphs, 1):
        ink = glyph[::step, ::step] > 0.5
        ink = np.pad(ink, ((0, len(ink) % 2), (0, 0)))
        blocks.append(
            [f"#{number}", *("".join(" ▀▄█"[cell] for cell in row) for row in ink[::2] + 2 * ink[1::2])]
        )
    width = 3 + max(len(line) for block in blocks for line in block)
    across = max(1, _TEXT_COLUMNS // width)
    rows = [
        zip_longest(*blocks[first : first + across], fillvalue="") for first in range(0, len(blocks), across)
    ]
    return "\n\n".join(
        "\n".join("".join(part.ljust(width) for part in line).rstrip() for line in row) for row in rows
    )


def _grid(
    images: Sequence[Image.Image], captions: Sequence[str], across: int, least_width: int
) -> Image.Image:
    tallest = max(image.height for image in images)
    width = max(least_width, *(image.width for image in images)) + _GAP
    height = tallest + _LINE * max(caption.count("\n") + 1 for caption in captions) + _GAP
    size = (_GAP + width * min(across, len(images)), _GAP + height * -(-len(images) // across))
    sheet = Image.new("RGB", size, _BACKGROUND)
    for number, (image, caption) in enumerate(zip(images, captions, strict=True)):
        left, top = _GAP + number % across * width, _GAP + number // across * height
        sheet.paste(image, (left, top))
        ImageDraw.Draw(sheet).text((left, top + tallest + 2), caption, _TEXT, ImageFont.load_default(13))
    return sheet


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
