"""Write play into a recording as it happens. `agents/imitation/layout.py` describes the files."""

import json
import math
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import filelock
import h5py
import numpy as np

from playloop.agents.imitation import layout
from playloop.agents.imitation.demonstrations import Demonstrations
from playloop.plugins.contract import Arrays, Game, Step, View
from playloop.plugins.errors import RunError, UserError
from playloop.plugins.moving import delete, move
from playloop.plugins.specs import Continuous, GameSpec, Layer
from playloop.system.files import PARTIAL, make_folder, replacing

_CHUNK_BYTES = 2**18  # Compressing this much takes a few milliseconds, which a real-time game can spare.
_LONGEST_CHUNK = 256
_INDEX_SECONDS = 10.0  # Minari's index lists every episode, so it is not written again after each short one.
_MINARI_VERSION = "0.5.3"


class Recorder:
    """Adds episodes to the recording at `path`, or starts one. `origin` names the game, map and backend.

    `seconds_per_step` is 0 if the game waits for the player.
    """

    def __init__(
        self, path: Path, game: Game, origin: Mapping[str, str], player: str, seconds_per_step: float = 0.0
    ) -> None:
        self.path, self._game, self._spec = path, game, game.spec
        self._folder, self._origin = layout.data_folder(path), origin
        self.player, self.seconds_per_step = player, seconds_per_step
        self._lock = filelock.FileLock(self._folder / ".lock", timeout=0)
        self._open: dict[int, _EpisodeFile] = {}  # By place in the batch.
        self.episodes = self.steps = 0  # In the whole recording.
        self.added_steps = 0  # Since it was last entered.

    def check(self, must_exist: bool = False) -> None:
        """Refuse a folder that holds anything but a recording of this game. Nothing is written."""
        exists = must_exist or (self._folder / layout.METADATA).exists()
        self._metadata = self._to_add_to() if exists else self._new_metadata()

    def __enter__(self) -> "Recorder":
        self.added_steps = 0
        self.check()
        make_folder(self._folder)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise UserError(
                f"Another process is recording into {self.path}. Choose another folder."
            ) from None
        try:
            for leftover in self._folder.glob(f"*{PARTIAL}"):
                delete(leftover)
            self._files = layout.episode_files(self._folder)
            if self._files:
                recorded = Demonstrations(self.path, self._game)
                self.episodes, self.steps = len(recorded), recorded.steps
            self._write_index()
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            for index in list(self._open):
                self.cut(index)
            self._write_index()
        finally:
            self._lock.release()

    def add(self, index: int, view: View, actions: Arrays, step: Step) -> None:
        """The step that game `index` of a batch took from `view`. A game that is still restarting adds nothing."""
        if index not in self._open and not step.valid[index]:
            return
        spec, key, valid = self._spec, layout.key, bool(step.valid[index])
        terms = np.where(valid, step.terms[index], 0).astype(np.float32)
        row = self._view_row(index, step.last_view)
        row |= {
            key(layout.ACTIONS, name): np.asarray(actions[name][index], head.dtype)
            for name, head in spec.heads.items()
        }
        row |= {key(layout.TERMS, name): term for name, term in zip(spec.terms, terms, strict=True)}
        row |= {place: getattr(step, name)[index] for name, place in layout.PER_STEP.items()}
        row["rewards"] = terms @ np.array([term.weight for term in spec.terms.values()], np.float32)
        try:
            if index not in self._open:
                partial = self._folder / f"game_{index}{PARTIAL}"
                self._open[index] = _EpisodeFile(partial, self._view_row(index, view), spec.view_bytes)
            self._open[index].append(row)
        except OSError as error:
            raise self._failure(index, error) from None
        if step.terminated[index] or step.truncated[index]:
            self.cut(index)

    def cut(self, index: int) -> None:
        """Keep the episode of game `index` as far as it has come, if it has begun."""
        if not (episode := self._open.get(index)):
            return
        number = next(reversed(self._files), -1) + 1
        file = layout.episode_file(self._folder, number)
        attributes = {"player": self.player, "seconds_per_step": self.seconds_per_step}
        try:
            episode.finish(file, attributes | {"backend": self._origin["backend"], "id": number})
        except OSError as error:
            raise self._failure(index, error) from None
        del self._open[index]
        self._files[number] = file
        self.episodes += 1
        self.steps += episode.steps
        self.added_steps += episode.steps
        if time.monotonic() > self._indexed + _INDEX_SECONDS:
            self._write_index()

    def _failure(self, index: int, error: OSError) -> RunError:
        self._open.pop(index, None)
        return RunError(f"Could not write in {self.path}: {error}. The finished episodes are intact.")

    def _view_row(self, index: int, view: View) -> Arrays:
        groups = {layout.OBSERVATIONS: view.observation, layout.MASKS: view.masks}
        return {
            layout.key(group, name): array[index]
            for group, arrays in groups.items()
            for name, array in arrays.items()
        }

    def _to_add_to(self) -> dict[str, Any]:
        metadata = layout.read_metadata(self.path)
        if not (ours := metadata.get("playloop")):
            raise UserError(
                f"{self.path} is a dataset from elsewhere, which is only read. Choose another folder."
            )
        found = layout.differences(ours["specs"], self._spec)
        found += [
            f"the game lacks {name}" for name in ours["specs"].keys() - layout.describe(self._spec).keys()
        ]
        if set(ours["terms"]) != set(self._spec.terms):
            found.append(f"its reward terms are {ours['terms']}, not {list(self._spec.terms)}")
        if ours["game"] != self._origin["game"]:
            found = [f"it was recorded on {ours['game']}, not {self._origin['game']}"]
        layout.refuse_misfit(self.path, list(dict.fromkeys(found)))
        return metadata

    def _new_metadata(self) -> dict[str, Any]:
        if self.path.is_dir() and any(each != self._folder for each in self.path.iterdir()):
            raise UserError(f"{self.path} holds other files, and no recording. Choose a new or empty folder.")
        if self._folder.is_dir() and (self._folder / layout.INDEX).exists():
            raise UserError(
                f"{self._folder} has lost its {layout.METADATA}. Restore it, or choose another folder."
            )
        ours = {
            "format": layout.FORMAT,
            "specs": layout.describe(self._spec),
            "terms": list(self._spec.terms),
        }
        return {
            "playloop": {**self._origin, **ours},
            "dataset_id": "playloop/demonstrations-v0",
            "minari_version": _MINARI_VERSION,
            "data_format": "hdf5",
            "jpeg_encoding": False,
            **_minari_spaces(self._spec),
        }

    def _write_index(self) -> None:
        totals = {"total_episodes": self.episodes, "total_steps": self.steps}
        with replacing(self._folder / layout.METADATA) as partial:
            partial.write_text(json.dumps(self._metadata | totals), encoding="utf-8")
        with replacing(self._folder / layout.INDEX) as partial, h5py.File(partial, "w") as index:
            for place, file in enumerate(self._files.values()):
                index[f"episode_{place}"] = h5py.ExternalLink(file.name, "/")
        self._indexed = time.monotonic()


class _EpisodeFile:
    """An episode in progress. Only its latest few steps are in memory."""

    def __init__(self, partial: Path, first_view: Arrays, view_bytes: int) -> None:
        self._partial, self._file = (
            partial,
            h5py.File(partial, "w", libver="v110", rdcc_nbytes=0, locking=False),
        )
        self._chunk = max(1, min(_LONGEST_CHUNK, _CHUNK_BYTES // view_bytes))
        self._first_view = first_view
        self._rows: list[Arrays] = []
        self.steps = 0

    def append(self, row: Arrays) -> None:
        # Writing before the row is added leaves the last one in memory, for `finish` to mark.
        if len(self._rows) == self._chunk:
            self._write()
        self._rows.append(row)
        self.steps += 1

    def finish(self, path: Path, attributes: Mapping[str, Any]) -> None:
        if self._rows:
            self._rows[-1]["truncations"] = not self._rows[-1]["terminations"]
            self._write()
        self._file.attrs.update({**attributes, "total_steps": self.steps})
        self._file.close()
        with self._partial.open("rb+") as file:
            os.fsync(file.fileno())
        move(self._partial, path)

    def _write(self) -> None:
        first = self.steps - len(self._rows)
        for place in self._rows[0]:
            rows, start = [row[place] for row in self._rows], first
            if place in self._first_view:  # There is one more view than there are steps.
                rows, start = (rows, first + 1) if first else ([self._first_view[place], *rows], 0)
            block = np.array(rows)
            if place not in self._file:
                shape = block.shape[1:]
                self._file.create_dataset(
                    place,
                    (0, *shape),
                    block.dtype,
                    maxshape=(None, *shape),
                    chunks=(self._chunk if shape else _LONGEST_CHUNK, *shape),
                    compression=1,
                )
            dataset = self._file[place]
            dataset.resize(start + len(block), axis=0)
            dataset[start:] = block
        self._rows.clear()


def _minari_spaces(spec: GameSpec) -> dict[str, str]:
    """The game's Gymnasium spaces as Minari writes them: a Dict of observations, and one of heads."""

    def box(shape: tuple[int, ...], dtype: str, low: Any, high: Any) -> dict[str, Any]:
        low, high = (np.broadcast_to(bound, shape).tolist() for bound in (low, high))
        return {"type": "Box", "dtype": dtype, "shape": shape, "low": low, "high": high}

    def limits(dtype: np.dtype) -> tuple[float, float]:
        if dtype.kind in "iu":
            return np.iinfo(dtype).min, np.iinfo(dtype).max
        return (0, 1) if dtype.kind == "b" else (-math.inf, math.inf)

    observations = {
        name: box(
            kind.shape,
            kind.dtype,
            *((0, kind.classes - 1) if isinstance(kind, Layer) else limits(np.dtype(kind.dtype))),
        )
        for name, kind in spec.observations.items()
    }
    heads = {
        name: box((head.size,), head.dtype, *head.bounds)
        if isinstance(head, Continuous)
        else {"type": "Discrete", "dtype": "int64", "start": 0, "n": head.size}
        for name, head in spec.heads.items()
    }
    return {
        field: json.dumps(
            {"type": "Dict", "subspaces": {layout.key("", name)[1:]: space for name, space in spaces.items()}}
        )
        for field, spaces in {"observation_space": observations, "action_space": heads}.items()
    }
