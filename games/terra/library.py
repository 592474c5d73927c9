"""Gather each level's maps from where the settings say: one file, a dataset, or the generators."""

import os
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
from playloop.plugins.settings import declared

_GENERATED_MAPS = 1000


class Library(NamedTuple):
    levels: list[Level]
    maps: dict[str, list[Map]]  # By folder, which several levels may share.
    generated: bool = False

    @property
    def side(self) -> int:
        return len(self.maps[self.levels[0].folder][0].target)


def dataset_root(settings: SourceOfMaps) -> Path | None:
    text = settings.dataset_path or os.environ.get("DATASET_PATH")
    return Path(text).expanduser() if text else None


def gather(map_name: str, settings: SourceOfMaps, evaluation: bool, held_out: int = 0) -> Library:
    """The maps for training or for evaluation, which has a dataset's last `held_out` maps to itself."""
    if settings.map_file:
        path = Path(settings.map_file).expanduser().absolute()
        return Library([Level(path.stem)], {path.stem: [read_map_file(path, settings.map_size)]})
    levels = levels_of(map_name, settings.levels)
    if root := dataset_root(settings):
        return _read_dataset(root, levels, settings, evaluation, held_out)
    if held_out:
        raise UserError("--held_out_maps splits a dataset. Give --dataset_path, or drop it.")
    count = settings.dataset_size or _GENERATED_MAPS
    folders = dict.fromkeys(level.folder for level in levels)
    maps = {
        folder: generate(folder, count, settings.map_size, settings.map_seed, evaluation)
        for folder in folders
    }
    return Library(levels, maps, generated=True)


def _read_dataset(
    root: Path, levels: list[Level], settings: SourceOfMaps, evaluation: bool, held_out: int
) -> Library:
    origin = "--dataset_path" if settings.dataset_path else "DATASET_PATH"
    if not root.is_dir():
        raise UserError(f"{origin} is {root}, which is no folder. Correct it, or drop it to generate maps.")
    count = settings.dataset_size
    if count is None and os.environ.get("DATASET_SIZE"):
        count = declared(SourceOfMaps)["dataset_size"].read(os.environ["DATASET_SIZE"], "DATASET_SIZE")
    if (root / "images").is_dir() and not settings.levels:  # The path is that of a single level.
        root, levels = root.resolve().parent, [Level(root.resolve().name)]
    paths = {level.folder: _locate(root, level.folder) for level in levels}
    files = {
        folder: datasets.read_level(_share(path, count, evaluation, held_out))
        for folder, path in paths.items()
    }

    sides = {len(one.target): path for maps in files.values() for path, one in maps.items()}
    if len(sides) > 1:
        described = " but ".join(f"{path} is {side} x {side}" for side, path in list(sides.items())[:2])
        raise UserError(f"{described}. All the maps of a dataset must have one size.")
    # A variable left in the shell changes what a score means, so say that it took effect.
    overlap = " No maps are held out from training." if evaluation and not held_out else ""
    total = sum(map(len, files.values()))
    print(f"Read {total:,} Terra maps from {root} ({origin}).{overlap}", file=sys.stderr)
    return Library(levels, {folder: list(maps.values()) for folder, maps in files.items()})


def _locate(root: Path, folder: str) -> Path:
    """Terra's earlier datasets keep their levels one folder further down, under terra/."""
    for path in (root / folder, root / "terra" / folder, root / folder.removeprefix("terra/")):
        if (path / "images").is_dir():
            return path
    found = datasets.level_folders(root)
    advice = (
        f"Choose with --levels from: {', '.join(found)}." if found else "`playloop maps` writes a dataset."
    )
    raise UserError(f"{root / folder / 'images'} is missing. {advice}")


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
