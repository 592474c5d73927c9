"""Gather each level's maps from where the settings say: one file, a dataset, or the generators."""

import sys
from pathlib import Path
from typing import NamedTuple

from playloop.games.terra import datasets
from playloop.games.terra.generators import generate
from playloop.games.terra.levels import Level, levels_of
from playloop.games.terra.map_file import read_map_file
from playloop.games.terra.settings import SourceOfMaps
from playloop.games.terra.site import Map
from playloop.plugins import UserError
from playloop.plugins.capacity import require_memory

_GENERATED_MAPS = 1000
_BYTES_A_TILE = 4  # Three layers, and their packed copies.


class Library(NamedTuple):
    """The curriculum's levels and their maps."""

    levels: list[Level]
    maps: dict[str, list[Map]]  # By folder, which several levels may share.
    generated: bool = False

    @property
    def side(self) -> int:
        return len(self.maps[self.levels[0].folder][0].target)


def gather(map_name: str, settings: SourceOfMaps, evaluation: bool, held_out: int = 0) -> Library:
    """The maps for training or for evaluation, which has a dataset's last `held_out` maps to itself."""
    if settings.map_file:
        path = Path(settings.map_file).absolute()
        return Library([Level(path.stem)], {path.stem: [read_map_file(path, settings.map_size)]})
    levels = levels_of(map_name, settings.levels)
    if settings.dataset_path:
        return _read_dataset(Path(settings.dataset_path).absolute(), levels, settings, evaluation, held_out)
    if held_out:
        raise UserError("--held_out_maps splits a dataset. Give --dataset_path, or drop it.")
    count = settings.dataset_size or _GENERATED_MAPS
    folders = dict.fromkeys(level.folder for level in levels)
    _require_memory(count * len(folders), settings.map_size)
    maps = {
        folder: generate(folder, count, settings.map_size, settings.map_seed, evaluation)
        for folder in folders
    }
    return Library(levels, maps, generated=True)


def _read_dataset(
    root: Path, levels: list[Level], settings: SourceOfMaps, evaluation: bool, held_out: int
) -> Library:
    if not root.is_dir():
        raise UserError(
            f"--dataset_path is {root}, which is no folder. Correct it, or give none to generate maps."
        )
    count = settings.dataset_size
    origin = str(root)
    if datasets.is_level(root) and not settings.levels:
        origin += ", as the only level"
        root, levels = root.resolve().parent, [Level(root.resolve().name)]
    folders = dict.fromkeys(level.folder for level in levels)
    images = {folder: _share(_locate(root, folder), count, evaluation, held_out) for folder in folders}
    total, first = sum(map(len, images.values())), datasets.read_numbered_map(images[levels[0].folder][0])
    _require_memory(total, len(first.target))
    files = {folder: datasets.read_level(paths) for folder, paths in images.items()}

    sides = {len(one.target): path for maps in files.values() for path, one in maps.items()}
    if len(sides) > 1:
        described = " but ".join(f"{path} is {side} x {side}" for side, path in list(sides.items())[:2])
        raise UserError(f"{described}. All the maps of a dataset must have one size.")
    overlap = " No maps are held out from training." if evaluation and not held_out else ""
    print(f"Read {total:,} Terra maps from {origin}.{overlap}", file=sys.stderr)
    return Library(levels, {folder: list(maps.values()) for folder, maps in files.items()})


def _require_memory(count: int, side: int) -> None:
    require_memory(count * side**2 * _BYTES_A_TILE, f"Holding {count:,} maps", "Lower --dataset_size.")


def _locate(root: Path, folder: str) -> Path:
    """Terra's earlier datasets keep their levels one folder further down, under terra/."""
    for path in (root / folder, root / "terra" / folder, root / folder.removeprefix("terra/")):
        if datasets.is_level(path):
            return path
    if found := datasets.level_folders(root):
        raise UserError(
            f"{root / folder / 'images'} is missing. Choose with --levels from: {', '.join(found)}."
        )
    raise UserError(
        f"{root} holds no level, which is a folder with images, occupancy and dumpability in it. "
        "Correct --dataset_path, or write a dataset with `playloop maps`."
    )


def _share(folder: Path, count: int | None, evaluation: bool, held_out: int) -> list[Path]:
    """The held-out maps are the folder's last whatever the count, so that no count lets training see them."""
    images = datasets.map_files(folder)
    if count is not None and count > len(images):
        raise UserError(
            f"{folder / 'images'} holds {len(images)} maps, not the {count} asked for. "
            "Lower --dataset_size or DATASET_SIZE."
        )
    if held_out >= len(images):
        raise UserError(
            f"--held_out_maps {held_out} leaves none of {folder}'s {len(images)} to train on. Lower it."
        )
    kept = len(images) - held_out
    return (images[kept:] if evaluation and held_out else images[:kept])[:count]
