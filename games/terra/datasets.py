"""Read and write maps in Terra's layout: `LEVEL/{images,occupancy,dumpability}/img_N.npy`, and
`LEVEL/metadata/trench_N.json` for trenches."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from playloop.games.terra.machine import Machine
from playloop.games.terra.settings import LARGEST_SIDE, SMALLEST_SIDE
from playloop.games.terra.site import MOST_AXES, Map, has_room
from playloop.plugins import UserError
from playloop.plugins.settings import read_text

LAYERS = {"images": (-1, 0, 1), "occupancy": (0, 1), "dumpability": (0, 1)}
_NUMBERED = re.compile(r"images/img_([0-9]+)\.npy", re.IGNORECASE)
_IMAGES = "[iI][mM][aA][gG][eE][sS]/"  # A glob for that folder in any letter case.
_AXES_EXAMPLE = '{"axes_ABC": [{"A": 0.0, "B": -19.0, "C": 400.0}]}'
_machine = cache(lambda side: Machine("tracked", side))  # Both vehicles have one footprint.


def write_level(folder: Path, maps: Sequence[Map]) -> None:
    for number, one in enumerate(maps, start=1):
        for name, layer in zip(LAYERS, one[:3], strict=True):
            (folder / name).mkdir(parents=True, exist_ok=True)
            np.save(folder / name / f"img_{number}.npy", layer)
        if len(one.axes):
            (folder / "metadata").mkdir(exist_ok=True)
            axes = [dict(zip("ABC", axis, strict=True)) for axis in one.axes.tolist()]
            (folder / "metadata" / f"trench_{number}.json").write_text(json.dumps({"axes_ABC": axes}))


def level_folders(root: Path) -> list[str]:
    """The levels of a dataset, as far down as Terra's own layouts put them."""
    found = (path for depth in range(1, 5) for path in root.glob("*/" * depth + _IMAGES))
    return sorted(path.parent.relative_to(root).as_posix() for path in found)


def is_level(folder: Path) -> bool:
    return any(folder.glob(_IMAGES))


def map_files(folder: Path) -> list[Path]:
    """A level's image files, in the order of their numbers, which may have gaps."""
    numbered = [(int(number), path) for path in folder.glob("*/*") if (number := _number(path))]
    if not numbered:
        raise UserError(f"{folder / 'images'} holds no maps. Name them img_1.npy, img_2.npy and so on.")
    return [path for _, path in sorted(numbered)]


def read_level(images: Sequence[Path]) -> dict[Path, Map]:
    """Some of one level's maps, each by its target layer `LEVEL/images/img_N.npy`."""
    # Windows and macOS ignore letter case, and a dataset from there must read the same everywhere.
    files = {_name(path).lower(): path for path in images[0].parent.parent.glob("*/*")}
    maps = {path: _read_map(path, files) for path in images}
    without_axes = [path for path, one in maps.items() if not len(one.axes)]
    if 0 < len(without_axes) < len(maps):
        raise UserError(
            f"{_metadata_path(without_axes[0])} is missing, though other maps of its level have metadata. "
            "Give all of them a file, or none."
        )
    return maps


def is_numbered_map(path: Path) -> bool:
    return _number(path) is not None


def read_numbered_map(image: Path) -> Map:
    return read_level([image])[image]


def as_map(target: np.ndarray, occupancy: np.ndarray, dumpability: np.ndarray) -> Map:
    return Map(target.astype(np.int8), occupancy.astype(bool), dumpability.astype(bool))


def read_array(path: Path) -> np.ndarray:
    try:
        # Mapping the file reads only its header, and refuses the object arrays that would need pickle.
        array = np.lib.format.open_memmap(path, mode="r")
    except FileNotFoundError:
        raise UserError(
            f"{path} is missing. Check the path, and that each map has all three layers."
        ) from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except Exception:  # NumPy's parser of headers raises many kinds.
        raise UserError(
            f"{path} is not a whole .npy array of numbers, and pickled arrays are never loaded. "
            "Save it again with numpy.save, as int8."
        ) from None
    if array.dtype.kind not in "biuf":
        raise UserError(f"{path} holds {array.dtype} values. Save it again as int8.")
    if array.size > 3 * LARGEST_SIDE**2 or max(array.shape, default=0) > LARGEST_SIDE:
        raise UserError(f"{path} has shape {array.shape}. A map's side is at most {LARGEST_SIDE} tiles.")
    return np.array(array)


def check_values(layer: np.ndarray, allowed: tuple[int, ...], name: str) -> None:
    if layer.ndim != 2:
        raise UserError(f"{name} has shape {layer.shape}. A layer has rows and columns, and no other axis.")
    wrong = np.argwhere(~np.isin(layer, allowed))
    if len(wrong):
        row, column = wrong[0]
        raise UserError(
            f"{name} holds {layer[row, column]} in row {row}, column {column}. "
            f"It may hold only {', '.join(map(str, allowed))}."
        )


def check_map(
    one: Map, path: Path, occupancy_path: Path | None = None, dumpability_path: Path | None = None
) -> None:
    rows, columns = one.target.shape
    if rows != columns or not SMALLEST_SIDE <= rows <= LARGEST_SIDE:
        raise UserError(
            f"{path} is {rows} x {columns}. "
            f"A map must be square, with {SMALLEST_SIDE} to {LARGEST_SIDE} tiles a side."
        )
    if not (one.target < 0).any():
        raise UserError(f"{path} has nothing to dig. Mark the tiles to dig with -1, or in red in a picture.")
    machine = _machine(rows)
    if not has_room(one.occupancy, machine):
        raise UserError(
            f"{occupancy_path or path} leaves no room to start the machine, which needs {machine.length} x "
            f"{machine.width} tiles without obstacles. Clear some; in an occupancy layer, 1 is an obstacle."
        )
    resting = one.target > 0 if (one.target > 0).any() else one.target == 0
    if not (resting & one.dumpability & ~one.occupancy).any():
        raise UserError(
            f"{dumpability_path or path} leaves no ground where the soil may stay. "
            "Free some of the dump zone; in a dumpability layer, 1 is where soil may land."
        )


def _read_map(image: Path, files: Mapping[str, Path]) -> Map:
    """`files` holds those of the level, by their names in lower case."""
    wanted = [*(image.parent.parent / name / image.name for name in LAYERS), _metadata_path(image)]
    *paths, metadata = (files.get(_name(path).lower(), path) for path in wanted)
    layers = [read_array(path) for path in paths]
    for path, layer, allowed in zip(paths, layers, LAYERS.values(), strict=True):
        if layer.shape != layers[0].shape:
            raise UserError(
                f"{path} has shape {layer.shape}, but {image} has {layers[0].shape}. Make them agree."
            )
        check_values(layer, allowed, str(path))
    one = as_map(*layers)._replace(axes=_read_axes(metadata) if metadata.exists() else np.zeros((0, 3)))
    check_map(one, *paths)
    return one


def _name(path: Path) -> str:
    """A file's name within its level."""
    return f"{path.parent.name}/{path.name}"


def _number(image: Path) -> str | None:
    found = _NUMBERED.fullmatch(_name(image))
    return found[1] if found else None


def _metadata_path(image: Path) -> Path:
    return image.parent.parent / "metadata" / f"trench_{_number(image)}.json"


def _read_axes(path: Path) -> np.ndarray:
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}.") from None
    try:
        axes = np.array([[float(axis[name]) for name in "ABC"] for axis in document["axes_ABC"]])
    except (KeyError, TypeError, ValueError, OverflowError):
        raise UserError(
            f"{path} must give the numbers A, B and C of each axis, like {_AXES_EXAMPLE}."
        ) from None
    if not 1 <= len(axes) <= MOST_AXES:
        raise UserError(f"{path} has {len(axes)} axes. A trench map has 1 to {MOST_AXES}.")
    largest = float(np.finfo(np.float16).max)
    if not (abs(axes) <= largest).all():
        raise UserError(
            f"{path} has a coefficient that is NaN or too large. Keep each within float16's {largest:.0f}."
        )
    if not axes[:, :2].astype(np.float16).any(1).all():
        raise UserError(
            f"{path} has an axis whose A and B are both 0, which is no line. Correct or remove it."
        )
    return axes
