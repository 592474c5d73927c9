"""Draw pysc2's feature layers for people. The game itself shows nothing on Linux."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from playloop.games.starcraft.real.translation import layer

_SCREEN_SIDE, _MINIMAP_SIDE, _MARGIN = 384, 192, 12
_BACKGROUND, _TEXT, _SELECTED = (14, 16, 22), (225, 230, 238), (150, 255, 160)
_GROUND = np.array([(20, 23, 30), (34, 39, 48), (56, 64, 76), (56, 64, 76)])  # By visibility.
_OWNERS = np.array([(0, 0, 0), (70, 140, 250), (80, 200, 200), (240, 200, 80), (235, 80, 70)])
_CAMERA_GLOW = 24


def draw(seen: Mapping[str, Any], caption: str) -> np.ndarray:
    """The screen, with the minimap and a caption beside it."""
    left = _SCREEN_SIDE + _MARGIN
    canvas = Image.new("RGB", (left + _MINIMAP_SIDE + _MARGIN, _SCREEN_SIDE), _BACKGROUND)
    canvas.paste(_grid(seen, "screen", _SCREEN_SIDE))
    canvas.paste(_grid(seen, "minimap", _MINIMAP_SIDE), (left, _MARGIN))
    corner, font = (left, _MINIMAP_SIDE + 2 * _MARGIN), ImageFont.load_default(13)
    ImageDraw.Draw(canvas).multiline_text(corner, caption, _TEXT, font, spacing=8)
    return np.asarray(canvas)


def _grid(seen: Mapping[str, Any], grid: str, side: int) -> Image.Image:
    colours = _GROUND.take(layer(seen, grid, "visibility_map"), axis=0, mode="clip")
    if grid == "minimap":
        colours[layer(seen, grid, "camera") > 0] += _CAMERA_GLOW
    owners = layer(seen, grid, "player_relative")
    colours[owners > 0] = _OWNERS.take(owners[owners > 0], axis=0, mode="clip")
    colours[layer(seen, grid, "selected") > 0] = _SELECTED
    return Image.fromarray(colours.astype(np.uint8)).resize((side, side), Image.Resampling.NEAREST)
