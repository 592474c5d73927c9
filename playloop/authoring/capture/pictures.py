"""The pictures that `playloop capture` saves: numbered frames, their previews and contact sheets."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from playloop.plugins import UserError
from playloop.plugins.screen import ScreenGame
from playloop.plugins.screen.description.conditions import describe
from playloop.plugins.screen.reading.preview import annotated, contact_sheet

Result = dict[str, Any]
Shot = tuple[str, np.ndarray]  # A frame, after a few words on when it was taken.


def write(image: Image.Image, path: Path) -> str:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path, "PNG")
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Choose another folder.") from None
    return str(path)


def saved_frames(folder: Path) -> list[Path]:
    return sorted(
        (path for path in folder.glob("*.png") if path.stem.isdecimal()), key=lambda path: int(path.stem)
    )


def save_frame(frame: np.ndarray, folder: Path) -> Path:
    """Save a frame under the folder's next number."""
    path = folder / f"{max((int(path.stem) for path in saved_frames(folder)), default=0) + 1:03}.png"
    write(Image.fromarray(frame), path)
    return path


def preview(
    game: ScreenGame, frame: np.ndarray, stack: np.ndarray | None, path: Path, folder: Path
) -> Result:
    """Draw and print what the game file makes of the frame that is saved at `path`."""
    picture, readings = _annotate(game, frame, stack, path, folder), game.read(frame)
    showing = [name for name, ending in game.rules.endings.items() if ending.shows(readings)]
    notes = [describe(readings)] * bool(readings) + [f"ending {name}" for name in showing]
    print(f"{path}: {'; '.join([*notes, f'see {picture}'])}", flush=True)
    return {"frame": str(path), "preview": picture, "readings": readings, "endings": showing}


def save_sheet(game: ScreenGame, shots: Sequence[Shot], path: Path) -> str:
    """Save each frame with its preview, and all of them on one sheet with their names and readings."""
    cells = []
    for note, frame in shots:
        saved = save_frame(frame, path.parent)
        _annotate(game, frame, None, saved, path.parent)
        cells.append((frame, [f"{saved.name}: {note}", describe(game.read(frame)) if game.readers else ""]))
    return write(contact_sheet(cells), path)


def _annotate(game: ScreenGame, frame: np.ndarray, stack: np.ndarray | None, path: Path, folder: Path) -> str:
    return write(annotated(game, frame, stack), folder / f"{path.stem}-read.png")
