"""How a recording lies on disk. It is a Minari dataset in HDF5, with one file for each episode.

    PATH/data/metadata.json          Minari's metadata, and under "playloop" the format, the game and its specs
    PATH/data/episode_000000.hdf5    One episode, which appears only once it is whole
    PATH/data/main_data.hdf5         Links to those files, for Minari. Playloop reads the files themselves

A kill in the middle of a write can ruin a whole HDF5 file, which is why episodes do not share one.
"""

import functools
import json
import re
import reprlib
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from playloop.plugins.errors import UserError
from playloop.plugins.specs import Continuous, GameSpec, Head, Layer, Observable, Spatial

FORMAT = 1
METADATA, INDEX = "metadata.json", "main_data.hdf5"
# Where each array of an `Episode` lies in an episode's file.
OBSERVATIONS, MASKS, ACTIONS, TERMS = "observations", "infos/masks", "actions", "infos/terms"
PER_STEP = {
    "score": "infos/score",
    "terminated": "terminations",
    "truncated": "truncations",
    "valid": "infos/valid",
}
_LARGEST_METADATA = 2**27  # Minari lists the bounds of every pixel.
_MOST_DIFFERENCES = 3


@functools.cache
def key(group: str, name: str) -> str:
    """The place of a named array. A name may hold a slash, which HDF5 would take for a group."""
    return f"{group}/{quote(name, safe='')}"


def episode_file(folder: Path, number: int) -> Path:
    return folder / f"episode_{number:06}.hdf5"


def episode_files(folder: Path) -> dict[int, Path]:
    """By number, in order. There are gaps where the user has deleted an episode."""
    matches = (re.fullmatch(r"episode_(\d+)\.hdf5", path.name) for path in folder.iterdir())
    return dict(sorted((int(match[1]), folder / match[0]) for match in matches if match))


def data_folder(path: Path) -> Path:
    """The folder that holds the metadata. A user may name it, or the dataset's folder above it."""
    return path if (path / METADATA).is_file() else path / "data"


def read_metadata(path: Path) -> dict[str, Any]:
    file = data_folder(path) / METADATA
    if not file.is_file():
        raise UserError(
            f"There are no demonstrations in {path}. Give the folder that `playloop demonstrate` wrote, "
            "or that of a Minari dataset."
        )
    try:
        if file.stat().st_size > _LARGEST_METADATA:
            raise ValueError("it is too large")
        metadata = json.loads(file.read_text(encoding="utf-8-sig"))
        ours = metadata.get("playloop")
        if ours is not None and ours["format"] > FORMAT:
            raise UserError(
                f"{path} has format {ours['format']}, and this Playloop reads up to format {FORMAT}. "
                "Upgrade Playloop."
            )
        for name, kind in {"game": str, "map_name": str, "specs": dict, "terms": list}.items():
            if ours is not None and not isinstance(ours[name], kind):
                raise ValueError(f"it has no valid {name}")
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(f"{file} is damaged ({error}). Restore it from a copy, or record again.") from None
    return metadata


def describe(spec: GameSpec) -> dict[str, Any]:
    """What the recorded numbers mean, as JSON values. How a network scales or encodes them is left out."""
    described = {f"the observation {name!r}": _observation(kind) for name, kind in spec.observations.items()}
    described |= {f"the head {name!r}": _head(head) for name, head in spec.heads.items()}
    return json.loads(json.dumps(described))


def differences(recorded: dict[str, Any], spec: GameSpec) -> list[str]:
    """In words. A recording may have observations that the game does not show, but no other heads."""
    ours = describe(spec)
    found = [
        f"the game lacks {name}" for name in recorded if name not in ours and name.startswith("the head")
    ]
    for name, fields in ours.items():
        theirs = recorded.get(name)
        if not isinstance(theirs, dict):
            found.append(f"the recording lacks {name}")
        elif field := next((field for field in fields if fields[field] != theirs.get(field)), None):
            there, here = reprlib.repr(theirs.get(field)), reprlib.repr(fields[field])
            found.append(f"{name} has {field} {there} in the recording and {here} in the game")
    return found


def refuse_misfit(path: Path, found: list[str]) -> None:
    if found:
        more = f"; and {len(found) - _MOST_DIFFERENCES} more" * (len(found) > _MOST_DIFFERENCES)
        raise UserError(
            f"{path} does not fit this game: {'; '.join(found[:_MOST_DIFFERENCES])}{more}. "
            "Use the game and the settings that it was recorded with."
        )


def _observation(kind: Observable) -> dict[str, Any]:
    classes = kind.classes if isinstance(kind, Layer) else None
    return {"shape": kind.shape, "dtype": kind.dtype, "classes": classes}


def _head(head: Head) -> dict[str, Any]:
    described: dict[str, Any] = {"size": head.size, "masked": head.masked}
    if isinstance(head, Continuous):
        return described | {"bounds": np.array(head.bounds).tolist()}
    if isinstance(head, Spatial):
        return described | {"bounds": None, "cells": head.shape}
    return described | {"bounds": None, "cells": head.cells, "labels": head.labels}
