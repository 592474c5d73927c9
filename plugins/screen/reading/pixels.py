"""Colours and image files, as every reader takes them."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.picture import LARGEST_FRAME

# The most that any channel may differ by. It allows a 15% change of brightness.
TOLERANCE = 40
# Pillow opens more, but some of those by running another program.
_FORMATS = ("PNG", "BMP", "GIF", "JPEG", "TIFF", "WEBP")


class Color(NamedTuple):
    """Red, green and blue, each from 0 to 255."""

    red: int
    green: int
    blue: int


def matches(pixels: np.ndarray, colors: Sequence[Sequence[int]], tolerance: int) -> np.ndarray:
    """`[..., 3]` to `[...]`: whether each pixel is near any of the colours."""
    # Readers run at every step, and NumPy is many times faster on whole planes than along an axis of three.
    planes = np.ascontiguousarray(np.moveaxis(pixels, -1, 0))
    found = np.zeros(planes.shape[1:], bool)
    for color in np.reshape(colors, (-1, 3)).tolist():
        red, green, blue = (
            (plane >= max(level - tolerance, 0)) & (plane <= min(level + tolerance, 255))
            for plane, level in zip(planes, color, strict=True)
        )
        found |= red & green & blue
    return found


def distances(pixels: np.ndarray, colors: Sequence[Sequence[int]]) -> np.ndarray:
    """`[..., 3]` to `[...]`: the tolerance that each pixel needs to match one of the colours."""
    planes = np.moveaxis(pixels, -1, 0).astype(np.int16, order="C")
    palette = np.array(colors, np.int16).reshape(-1, 3, *[1] * (pixels.ndim - 1))
    return np.abs(planes - palette).max(1).min(0)


def common_colors(pixels: np.ndarray, most: int = 8) -> list[tuple[list[int], int]]:
    """The commonest colours and their counts."""
    codes, counts = np.unique(pixels.reshape(-1, 3) @ np.array([65536, 256, 1]), return_counts=True)
    colors = codes[:, None] >> (16, 8, 0) & 255
    return [
        (colors[index].tolist(), int(counts[index])) for index in np.argsort(-counts, kind="stable")[:most]
    ]


def check_colors(colors: Sequence[Color], others: Sequence[Color] = ()) -> None:
    if not colors:
        raise UserError("colors needs at least one [red, green, blue].")
    for color in (*colors, *others):
        if not all(0 <= channel <= 255 for channel in color):
            raise UserError(f"The colour {list(color)} must have red, green and blue from 0 to 255.")


def load_image(path: Path) -> np.ndarray:
    """`[height, width, 4]` RGBA."""
    from PIL import Image

    too_large = f"The image {path} is over {LARGEST_FRAME:,} pixels wide or high. Use one of the window."
    try:
        quiet = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
        with quiet, Image.open(path, formats=_FORMATS) as image:
            if max(image.size) > LARGEST_FRAME:
                raise UserError(too_large)
            # Pillow would clip 16-bit grey to white rather than scale it.
            narrow = (
                Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)) if "16" in image.mode else image
            )
            return np.asarray(narrow.convert("RGBA"))
    except FileNotFoundError:
        raise UserError(
            f"There is no image {path}. Check the path, or cut it with `playloop capture`."
        ) from None
    except Image.DecompressionBombError:
        raise UserError(too_large) from None
    except (OSError, ValueError, SyntaxError) as error:
        raise UserError(f"Cannot read the image {path}: {error}. Save it again as a PNG.") from None
