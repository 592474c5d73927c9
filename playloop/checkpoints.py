"""The checkpoint file: a NumPy .npz archive of arrays and one JSON header, with no pickle.

Arrays are named PART/NAME. The archive's own checksums reveal a truncated or altered file.
"""

import dataclasses
import io
import json
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from playloop import __version__
from playloop.agents.agent import SavedState
from playloop.files import replacing
from playloop.plugins.errors import UserError
from playloop.plugins.specs import GameSpec

FORMAT = 1
_HEADER = "header"


class DamagedError(UserError):
    """A checkpoint that cannot be read, so that an earlier one is worth trying."""


@dataclass(frozen=True)
class Checkpoint:
    header: dict[str, Any]
    parts: SavedState

    def require_specs(self, spec: GameSpec) -> None:
        """Refuse weights that were trained on other observations or actions."""
        ours, theirs = describe_specs(spec), self.header["specs"]
        differences = [
            f"{name} is {theirs.get(name, 'absent')} there and {ours.get(name, 'absent')} here"
            for name in {**theirs, **ours}
            if ours.get(name) != theirs.get(name)
        ]
        if differences or list(ours) != list(theirs):
            raise UserError(
                f"The weights do not fit this game: {'; '.join(differences[:2]) or 'the order of inputs differs'}. "
                "Use the game settings that they were trained with."
            )


def describe_specs(spec: GameSpec) -> dict[str, Any]:
    """What a network's weights depend on, as JSON values."""
    described: dict[str, Any] = {}
    for name, kind in spec.observations.items():
        fields = {key: value for key, value in dataclasses.asdict(kind).items() if key != "dtype"}
        described[f"observation {name}"] = fields
    described |= {
        f"head {name}": {"size": head.size, "channel": head.channel} for name, head in spec.heads.items()
    }
    return json.loads(json.dumps(described))


def require_known_format(header: dict[str, Any], path: Path) -> None:
    if header["format"] > FORMAT:
        raise UserError(
            f"{path} has format {header['format']}, and this Playloop reads up to format {FORMAT}. Upgrade Playloop."
        )


def write(path: Path, checkpoint: Checkpoint) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        _write(file, checkpoint)


def to_bytes(checkpoint: Checkpoint) -> bytes:
    _write(file := io.BytesIO(), checkpoint)
    return file.getvalue()


def from_bytes(data: bytes) -> Checkpoint:
    return _read(io.BytesIO(data), Path("the chief's checkpoint"), None)


def _write(file: BinaryIO, checkpoint: Checkpoint) -> None:
    header = json.dumps({**checkpoint.header, "format": FORMAT, "playloop": __version__})
    arrays: dict[str, Any] = {
        f"{part}/{name}": array for part, named in checkpoint.parts.items() for name, array in named.items()
    }
    arrays[_HEADER] = np.frombuffer(header.encode(), np.uint8)
    np.savez(file, allow_pickle=False, **arrays)


def _read(file: BinaryIO, path: Path, parts: Collection[str] | None) -> Checkpoint:
    loaded: SavedState = {}
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        header = json.loads(archive[_HEADER].tobytes())
        require_known_format(header, path)
        if not isinstance(header["settings"]["game"], str):
            raise ValueError("it names no game")
        for key in archive.files:
            part, _, name = key.partition("/")
            if key != _HEADER and (parts is None or part in parts):
                loaded.setdefault(part, {})[name] = archive[key]
    return Checkpoint(header, loaded)


def read(path: Path, parts: Collection[str] | None = None) -> Checkpoint:
    """The header and the named parts, or all of them."""
    try:
        with path.open("rb") as file:
            return _read(file, path, parts)
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise DamagedError(f"{path} is damaged, or is no Playloop checkpoint ({error}).") from None
