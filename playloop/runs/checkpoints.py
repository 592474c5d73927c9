"""The checkpoint file: a NumPy .npz archive of arrays and one JSON header, with no pickle.

Arrays are named PART/NAME. The archive's own checksums reveal a truncated or altered file. One that
was edited and zipped again has new checksums, so the header also lists every array's type and shape.
"""

import dataclasses
import io
import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from playloop import __version__
from playloop.agents.contract import SavedState
from playloop.plugins.errors import UserError
from playloop.plugins.specs import Continuous, GameSpec
from playloop.system.files import replacing

FORMAT = 1
_HEADER = "header"
# The types of what every header has, and of what a run needs besides to continue.
_ALWAYS = {"steps": (int,), "settings": (dict,), "specs": (dict,)}
_TO_CONTINUE = {
    **dict.fromkeys(("episodes", "rollouts", "updates", "evaluations"), (int,)),
    "best_score": (float, int, type(None)),
    "run_id": (str,),
    "compute": (list,),
}
_OF_A_RUN = {"weights", "episodes"}  # The parts that a run needs to continue. best.npz has only weights.


class DamagedError(UserError):
    """A checkpoint that cannot be read, so that an earlier one is worth trying."""


class NewerFormatError(UserError):
    """A file that a later Playloop wrote. Nothing may set it aside as damaged."""


@dataclass(frozen=True)
class Checkpoint:
    """A JSON header, and arrays by part and name."""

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
    for name, head in spec.heads.items():
        bounds = {"bounds": np.array(head.bounds).tolist()} if isinstance(head, Continuous) else {}
        described[f"head {name}"] = {"size": head.size, "channel": head.channel} | bounds
    return json.loads(json.dumps(described))


def require_known_format(header: dict[str, Any], path: Path) -> None:
    if header["format"] > FORMAT:
        raise NewerFormatError(
            f"{path} has format {header['format']}, and this Playloop reads up to format {FORMAT}. Upgrade Playloop."
        )


def write(path: Path, checkpoint: Checkpoint) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        _write(file, checkpoint)


def to_bytes(checkpoint: Checkpoint) -> bytes:
    _write(file := io.BytesIO(), checkpoint)
    return file.getvalue()


def from_bytes(data: bytes) -> Checkpoint:
    return _read(io.BytesIO(data), Path("the chief's checkpoint"), None, of_run=False)


def read(path: Path, parts: Collection[str] | None = None, of_run: bool = False) -> Checkpoint:
    """The header and the named parts, or all of them. A checkpoint `of_run` must have the run's counters."""
    try:
        with path.open("rb") as file:
            return _read(file, path, parts, of_run)
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        EOFError,
        OverflowError,
        RuntimeError,
        SyntaxError,
        tokenize.TokenError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise DamagedError(f"{path} is damaged, or is no Playloop checkpoint ({error}).") from None


def _write(file: BinaryIO, checkpoint: Checkpoint) -> None:
    arrays: dict[str, Any] = {
        f"{part}/{name}": array for part, named in checkpoint.parts.items() for name, array in named.items()
    }
    listed = {key: _layout(np.asarray(array)) for key, array in arrays.items()}
    header = json.dumps({**checkpoint.header, "arrays": listed, "format": FORMAT, "playloop": __version__})
    arrays[_HEADER] = np.frombuffer(header.encode(), np.uint8)
    np.savez(file, allow_pickle=False, **arrays)


def _read(file: BinaryIO, path: Path, parts: Collection[str] | None, of_run: bool) -> Checkpoint:
    loaded: SavedState = {}
    with zipfile.ZipFile(file) as archive:
        header = json.loads(_read_array(archive, _HEADER).tobytes())
        require_known_format(header, path)
        _check_header(header, of_run)
        keys = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        listed = header.pop("arrays", None)  # The earliest files of format 1 have no list.
        if listed is not None and (odd := set(listed) ^ (set(keys) - {_HEADER})):
            raise ValueError(f"{min(odd)} is {'missing' if min(odd) in listed else 'not its own'}")
        if of_run and (absent := _OF_A_RUN - {key.partition("/")[0] for key in keys}):
            raise ValueError(f"it has no {min(absent)}")
        for key in keys:
            part, _, name = key.partition("/")
            if key != _HEADER and (parts is None or part in parts):
                array = loaded.setdefault(part, {})[name] = _read_array(archive, key)
                if listed is not None and _layout(array) != listed[key]:
                    raise ValueError(f"{key} has another type or shape than it was saved with")
    return Checkpoint(header, loaded)


def _layout(array: np.ndarray) -> list[Any]:
    return [array.dtype.kind, array.itemsize, list(array.shape)]


def _read_array(archive: zipfile.ZipFile, key: str) -> np.ndarray:
    """NumPy allocates whatever shape a file claims, so the claim is checked first."""
    npy, member = np.lib.format, archive.getinfo(f"{key}.npy")
    with archive.open(member) as file:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        )
        shape, _, dtype = read_header(file)
        if math.prod(shape) * dtype.itemsize != member.file_size - file.tell():
            raise ValueError(f"{key} does not have the size that its shape {shape} needs")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)


def _check_header(header: dict[str, Any], of_run: bool) -> None:
    _check_types(header, _ALWAYS)
    _check_types(header["settings"], {"game": (str,)})
    if of_run:
        _check_types(header, _TO_CONTINUE)
        _check_types(header["settings"], {"precision": (str,), "xla": (str,)})
        if list(map(type, header["compute"])) != [str, str, bool]:
            raise ValueError("its header has no valid compute")


def _check_types(values: dict[str, Any], kinds: Mapping[str, tuple[type, ...]]) -> None:
    for name, allowed in kinds.items():
        if name not in values or type(values[name]) not in allowed:
            raise ValueError(f"its header has no valid {name}")
