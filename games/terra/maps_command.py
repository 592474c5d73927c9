"""`playloop maps`: write generated maps as a Terra dataset, or check and preview a user's."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from PIL import Image

from playloop.games.terra.datasets import level_folders, write_level
from playloop.games.terra.drawing import draw_preview
from playloop.games.terra.levels import MAPS
from playloop.games.terra.library import Library, gather
from playloop.games.terra.settings import MapsSettings
from playloop.plugins.errors import UserError, match
from playloop.plugins.moving import move


def run(settings: MapsSettings, output_dir: Path) -> dict[str, Any]:
    map_name = match("Terra map", settings.map_name or "earthworks", MAPS)
    if settings.dataset_path and not (settings.map_name or settings.levels):
        settings = replace(settings, levels=tuple(level_folders(Path(settings.dataset_path))))
    folder = Path(settings.out_path) if settings.out_path else output_dir / "maps"
    library = gather(map_name, settings, evaluation=settings.held_out)
    writes_dataset = library.generated and not settings.preview_only
    preview = draw_preview({name: maps[: settings.preview_count] for name, maps in library.maps.items()})
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if writes_dataset:
            _write_dataset(folder, library)
        Image.fromarray(preview).save(folder / "preview.png")
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error.strerror}. Choose another --out_path.") from None

    counts = {name: len(maps) for name, maps in library.maps.items()}
    if writes_dataset:
        flag = f"--dataset_path {shlex.quote(str(folder))}"
        print(f"Wrote {sum(counts.values()):,} maps. Use them with {flag}", file=sys.stderr)
    print(f"Preview: {folder / 'preview.png'}", file=sys.stderr)
    return {
        "dataset": str(folder) if writes_dataset else None,
        "preview": str(folder / "preview.png"),
        "map_size": library.side,
        "levels": counts,
    }


def _write_dataset(folder: Path, library: Library) -> None:
    for name in library.maps:
        if (folder / name).exists():
            raise UserError(f"{folder / name} already exists. Remove it, or choose another --out_path.")
    # A level appears whole or not at all, so an interrupted run leaves none with a layer missing.
    with TemporaryDirectory(dir=folder) as scratch:
        for name, maps in library.maps.items():
            write_level(Path(scratch) / name, maps)
        for name in library.maps:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            move(Path(scratch) / name, folder / name)
