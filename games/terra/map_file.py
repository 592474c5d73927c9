"""Read one map of a user's: an array, or a picture drawn in any paint program."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from playloop.games.terra import datasets
from playloop.games.terra.site import Map
from playloop.plugins import UserError

_GREY_CHROMA, _BLACK, _WHITE = 40, 64, 208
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
    """The picture's longer side spans the map, and each tile takes the colour at its centre."""
    try:
        with Image.open(path) as file:
            picture = ImageOps.exif_transpose(file)
            if picture.mode.startswith("I"):  # Converting 16-bit grey would clip it instead of scaling it.
                picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
            picture = picture.convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or "it is not a whole picture of a usable size"
        raise UserError(f"Cannot read {path}: {reason}. Check the path, or save it again as a PNG.") from None
    scale = side / max(picture.size)
    size = (max(1, round(picture.width * scale)), max(1, round(picture.height * scale)))
    tiles = Image.alpha_composite(
        Image.new("RGBA", size, "white"), picture.resize(size, Image.Resampling.NEAREST)
    )
    colours = np.asarray(tiles)[..., :3].astype(int)
    red, green, blue = np.moveaxis(colours, -1, 0)

    is_grey, brightness = np.ptp(colours, axis=-1) <= _GREY_CHROMA, colours.mean(-1)
    # Where red meets green a paint program blends them, so the greater of the two decides.
    dig, zone = ~is_grey & (red > green) & (red > blue), ~is_grey & (green >= red) & (green > blue)
    is_yellow = np.minimum(red, green) - blue > 3 * _GREY_CHROMA + abs(red - green) // 2
    is_purple = np.minimum(red, blue) - green > 2 * _GREY_CHROMA
    strange = np.argwhere(~(is_grey | dig | zone) | is_yellow | is_purple)
    if len(strange):
        row, column = strange[0]
        raise UserError(
            f"{path} has the colour #{bytes(colours[row, column].tolist()).hex()} near pixel "
            f"x={int((column + 0.5) / scale)}, y={int((row + 0.5) / scale)}. {_KEY}"
        )
    obstacles = is_grey & (brightness < _BLACK)
    return datasets.as_map(zone.astype(int) - dig, obstacles, ~is_grey | obstacles | (brightness >= _WHITE))
