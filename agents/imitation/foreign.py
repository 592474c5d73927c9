"""Read a Minari dataset from elsewhere, which holds a Gymnasium game's own observations and actions.

Minari's loader may build the environment that a dataset names, which runs code, so it is not used.
"""

import io
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from playloop.agents.imitation.episodes import Episode, Rows
from playloop.plugins.contract import Arrays, Game, View
from playloop.plugins.conversion import Translation
from playloop.plugins.conversion.actions import ActionArray, Actions, mask_columns
from playloop.plugins.conversion.observations import Conversion, word_counts
from playloop.plugins.errors import UserError

Keys = tuple[Any, ...]  # The way to an array within nested dicts and tuples.


class ForeignDataset:
    """Converts a dataset's arrays just as the game's bridge converts those of live play."""

    terms = ("score", "clipped", "lost_life")  # A dataset does not tell of lives, so none reads as lost.

    def __init__(self, path: Path, metadata: Mapping[str, Any], game: Game) -> None:
        if (kind := metadata.get("data_format", "hdf5")) != "hdf5":
            raise UserError(
                f"{path} is stored as {kind}, and Playloop reads Minari's hdf5 format. Convert it with Minari."
            )
        self._spec, self._translation = game.spec, Translation.of(game)
        self._actions = dict(_action_arrays(self._translation.actions))
        try:
            self.differences = list(self._differences(metadata))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise UserError(f"The spaces of {path} cannot be read ({error}). Download it again.") from None

    def read(self, rows: Rows) -> Episode:
        spec, translation = self._spec, self._translation
        batches = {keys: _observations(rows, conversion) for keys, conversion in translation.sources.items()}
        actions: Arrays = {}
        for keys, array in self._actions.items():
            values = rows.of_steps(_place("actions", keys), array.shape, "float64").reshape(
                rows.stop - rows.start, -1
            )
            if array.is_continuous:
                actions[array.heads[0]] = np.clip(values, array.low, array.high).astype(np.float32)
            else:
                actions |= dict(zip(array.heads, (values - array.low).astype(np.int32).T, strict=True))
        score = rows.of_steps("rewards", (), "float32")
        known = {"score": score, "clipped": np.sign(score)}
        terms = np.stack([known.get(name, np.zeros_like(score)) for name in spec.terms], -1)
        terminated, truncated = (
            rows.of_steps(place, (), "bool") for place in ("terminations", "truncations")
        )
        view = View(translation.observe(spec, batches), self._masks(rows))
        return Episode(view, actions, terms, score, terminated, truncated, np.ones(len(score), bool))

    def _masks(self, rows: Rows) -> Arrays:
        """Where the dataset kept no masks, everything counts as legal."""
        actions, keys = self._translation.actions, self._translation.mask_path
        place = "infos/action_mask" if keys is None else _place("observations", keys)
        size = sum(actions.sizes)
        if self._spec.masked_heads and getattr(rows.group.get(place), "shape", ())[1:] == (size,):
            flat = rows.of_views(place, (size,), "bool")
        else:
            flat = np.ones((rows.stop - rows.start + 1, size), bool)
        return {name: flat[:, mask_columns(actions)[name]] for name in self._spec.masked_heads}

    def _differences(self, metadata: Mapping[str, Any]) -> Iterator[str]:
        """The earliest datasets list no spaces. Their arrays' shapes are still checked as they are read."""
        observations = {
            keys: {"shape": each.shape}
            for keys, each in self._translation.sources.items()
            if not each.is_text
        }
        actions = {keys: {"shape": each.shape, "choices": each.sizes} for keys, each in self._actions.items()}
        for role, ours in (("observation", observations), ("action", actions)):
            if f"{role}_space" not in metadata:
                continue
            theirs = dict(_leaves(json.loads(metadata[f"{role}_space"])))
            for keys, fields in ours.items():
                name = f"the {role} {'/'.join(map(str, keys))!r}" if keys else f"the {role}"
                if keys not in theirs:
                    yield f"the dataset lacks {name}"
                elif field := next(
                    (field for field in fields if list(fields[field]) != theirs[keys][field]), None
                ):
                    there, here = theirs[keys][field], list(fields[field])
                    yield f"{name} has {field} {there} in the dataset and {here} in the game"


def _leaves(space: Mapping[str, Any], keys: Keys = ()) -> Iterator[tuple[Keys, dict[str, list[int]]]]:
    """The shape and the numbers of choices of each array of a space, as Minari writes one in JSON."""
    kind = space["type"]
    if kind in ("Dict", "Tuple"):
        inner = space["subspaces"]
        for key, part in inner.items() if kind == "Dict" else enumerate(inner):
            yield from _leaves(part, (*keys, key))
        return
    sizes: Any = space.get("nvec", space.get("n", []))
    if kind == "MultiBinary":
        sizes = np.full(sizes, 2)
    elif kind == "Box" and not space["dtype"].startswith("float"):
        sizes = np.subtract(space["high"], space["low"], dtype=float) + 1
    yield keys, {"shape": list(space.get("shape", np.shape(sizes))), "choices": np.ravel(sizes).tolist()}


def _action_arrays(actions: Actions, keys: Keys = ()) -> Iterator[tuple[Keys, ActionArray]]:
    if isinstance(actions, ActionArray):
        yield keys, actions
    else:
        for key, part in zip(actions.keys or range(len(actions.parts)), actions.parts, strict=True):
            yield from _action_arrays(part, (*keys, key))


def _place(group: str, keys: Keys) -> str:
    return "/".join([group, *(f"_index_{key}" if isinstance(key, int) else key for key in keys)])


def _observations(rows: Rows, conversion: Conversion) -> np.ndarray:
    place = _place("observations", conversion.path)
    dataset, views = rows.dataset(place), slice(rows.start, rows.stop + 1)
    if conversion.is_text:
        return np.array([word_counts(text, conversion.shape[0]) for text in dataset.asstr()[views]])
    if dataset.ndim > len(conversion.shape) or len(conversion.shape) < 2:
        return rows.of_views(place, conversion.shape, conversion.dtype)
    return np.array([_from_jpeg(row.tobytes(), conversion.shape) for row in dataset[views]], conversion.dtype)


def _from_jpeg(data: bytes, shape: tuple[int, ...]) -> np.ndarray:
    with Image.open(io.BytesIO(data), formats=["JPEG"]) as picture:
        if (picture.height, picture.width) != shape[:2]:
            raise ValueError(
                f"a picture is {picture.height} by {picture.width}, not {shape[0]} by {shape[1]}"
            )
        return np.asarray(picture).reshape(shape)
