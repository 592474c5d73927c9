"""Read one map of a user's: an array, or a picture drawn in any paint program."""

from pathlib import Path

import numpy as np

from playloop.games.terra import datasets
from playloop.games.terra.map_picture import read_picture
from playloop.games.terra.site import Map
from playloop.plugins import UserError


def read_map_file(path: Path, picture_side: int) -> Map:
    """A map that is not square is filled up with obstacles, below or to the right, as Terra pads its own."""
    if datasets.is_numbered_map(path):
        return datasets.read_numbered_map(path)
    if path.suffix.lower() not in (".npy", ".png"):
        raise UserError(f"{path} is neither a .npy nor a .png file. Save the map as one of them.")
    one = _read_layers(path) if path.suffix.lower() == ".npy" else read_picture(path, picture_side)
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
