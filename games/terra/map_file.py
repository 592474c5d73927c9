"""Read one map of a user's: an array, or a picture drawn in any paint program."""

import sys
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from playloop.games.terra import datasets
from playloop.games.terra.site import Map
from playloop.plugins import UserError

_MOST_PIXELS = 40_000_000
_GREY_CHROMA, _BLACK, _WHITE = 40, 64, 224
_RED, _GREEN = (0, 16), (120, 48)  # Hues and how far from them a colour may be, in degrees.
_KEY = (
    "Use red to dig, green for the dump zone, black for obstacles, grey for no dumping and white elsewhere."
)


def read_map_file(path: Path, picture_side: int) -> Map:
    """A map that is not square is filled up with obstacles, below or to the right, as Terra pads its own."""
    if datasets.is_numbered_map(path):
        return datasets.read_numbered_map(path)
    if path.suffix.lower() not in (".npy", ".png"):
        raise UserError(f"{path} is neither a .npy nor a .png file. Save the map as one of them.")
    one = _read_layers(path) if path.suffix.lower() == ".npy" else _read_picture(path, picture_side)
    padding = [(0, max(one.target.shape) - size) for size in one.target.shape]
    one = Map(
        *(
            np.pad(layer, padding, constant_values=fill)
            for layer, fill in zip(one[:3], (0, 1, 0), strict=True)
        )
    )
    datasets.check_map(one, path)
    return one


def _read_layers(path: Path) -> Map:
    array = datasets.read_array(path)
    if array.ndim == 2:
        array = np.stack([array, np.zeros_like(array), np.ones_like(array)])
    elif array.ndim == 3 and len(array) != 3 and array.shape[-1] == 3:
        array = np.moveaxis(array, -1, 0)
    if array.ndim != 3 or len(array) != 3:
        raise UserError(
            f"{path} has shape {array.shape}. Give the target layer as [rows, columns], "
            "or target, occupancy and dumpability as [3, rows, columns]."
        )
    names = ("target", "occupancy", "dumpability")
    for name, layer, allowed in zip(names, array, datasets.LAYERS.values(), strict=True):
        datasets.check_values(layer, allowed, f"The {name} layer of {path}")
    return datasets.as_map(*array)


def _read_picture(path: Path, side: int) -> Map:
    """The picture's longer side spans the map. A tile is what most of it is, or an obstacle if any of it is."""
    picture = _open_on_white(path)
    colours = np.asarray(picture)
    hue = np.asarray(picture.convert("HSV"))[..., 0] * np.float32(360 / 255)
    is_grey, brightness = np.ptp(colours, axis=-1) <= _GREY_CHROMA, np.asarray(picture.convert("L"))
    red, green = (
        ~is_grey & (abs((hue - centre + 180) % 360 - 180) <= width) for centre, width in (_RED, _GREEN)
    )
    black, white = is_grey & (brightness < _BLACK), is_grey & (brightness >= _WHITE)
    # Blended edges have strange colours too, so only a whole tile of one is a fault.
    kinds = (black, red, green, is_grey & ~black & ~white, white, ~(is_grey | red | green))

    scale = side / max(picture.size)
    size = (max(1, round(picture.width * scale)), max(1, round(picture.height * scale)))
    shares = np.array(
        [Image.fromarray(kind.astype(np.float32)).resize(size, Image.Resampling.BOX) for kind in kinds]
    )
    _, dig, zone, no_dump, _, strange = shares.argmax(0) == np.arange(len(kinds))[:, None, None]
    if strange.any():
        y, x = np.minimum((np.argwhere(strange)[0] + 0.5) / scale, np.array(hue.shape) - 1).astype(int)
        raise UserError(
            f"{path} has the colour #{colours[y, x].tobytes().hex()} near pixel x={x}, y={y}. {_KEY}"
        )
    obstacles = shares[0] > 0
    counts = f"{dig.sum()} tiles to dig, {zone.sum()} of dump zone, {obstacles.sum()} of obstacle"
    print(f"Read {path.name} as {counts} and {no_dump.sum()} of no dumping.", file=sys.stderr)
    return datasets.as_map(zone.astype(int) - dig, obstacles, ~no_dump)


def _open_on_white(path: Path) -> Image.Image:
    try:
        # Pillow would take any format that it knows, and runs another program to read some.
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=("PNG", "JPEG")) as file:
            if file.width * file.height > _MOST_PIXELS:
                raise Image.DecompressionBombError
            picture = ImageOps.exif_transpose(file)
            if picture.mode.startswith("I"):  # Converting 16-bit grey would clip it instead of scaling it.
                picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
            picture = picture.convert("RGBA")
    except Image.DecompressionBombError:
        raise UserError(f"{path} has over {_MOST_PIXELS:,} pixels. Save a smaller copy.") from None
    except (OSError, ValueError, SyntaxError) as error:
        reason = getattr(error, "strerror", None) or "it is not a whole picture in the PNG format"
        raise UserError(f"Cannot read {path}: {reason}. Check the path, or save it again as a PNG.") from None
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
