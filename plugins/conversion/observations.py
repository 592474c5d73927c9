"""From one array of a game's observation, as the game gives it, to one observation of the spec."""

import functools
import itertools
import re
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from playloop.plugins.contract import Array
from playloop.plugins.errors import UserError

Path = tuple[Any, ...]  # The keys that lead to an array within nested dicts and tuples.
_DIM = 32  # A picture with no brighter pixel may be meant to run from 0 to 1.


class Conversion(NamedTuple):
    """Where the array is, and the steps that `apply` takes with it, in their order."""

    shape: tuple[int, ...]
    dtype: str  # That it is read in.
    path: Path = ()
    is_text: bool = False  # Then the array is the text's `word_counts`.
    offset: np.ndarray | None = None  # Subtracted from it.
    scale: np.ndarray | None = None  # Multiplies it.
    axes: tuple[int, ...] | None = None  # A new order for its axes.
    pick: tuple[int, ...] | None = None  # The places along its last axis that are kept.

    @property
    def source(self) -> str:
        """The array's name for people."""
        return "/".join(map(str, self.path)) or "observation"

    def read(self, observation: Any) -> np.ndarray:
        """The array within one game's observation. It may be the game's own, so copy it to keep it."""
        value = find(observation, self.path)
        if self.is_text:
            return word_counts(str(value), self.shape[0])
        if type(value) is np.ndarray and value.shape == self.shape:
            return value
        return self.fit(value, self.shape)

    def read_batch(self, observations: Any, count: int) -> np.ndarray:
        """As `read`, but `[count, *shape]`, from an observation whose arrays each have a batch's axis."""
        value = find(observations, self.path)
        if self.is_text:
            return np.array([word_counts(str(text), self.shape[0]) for text in value])
        return self.fit(value, (count, *self.shape))

    def fit(self, value: Any, shape: tuple[int, ...]) -> np.ndarray:
        """`value` in this shape, from which it may differ only by axes of length 1."""
        try:
            array = np.asarray(value)
        except ValueError:  # Rows of unequal lengths.
            array = np.array(None)
        if array.dtype.kind not in "biuf":
            raise UserError(
                f"{self.title} should be numbers of shape {shape}, but is {str(value)[:60]!r}. "
                "Make it agree with observation_space."
            )
        if array.shape == shape:
            return array
        if [size for size in array.shape if size != 1] != [size for size in shape if size != 1]:
            raise UserError(
                f"{self.title} has the shape {array.shape}, but is declared with the shape {shape}. "
                "Make it agree with observation_space."
            )
        return array.reshape(shape)

    def cast(self, given: np.ndarray) -> np.ndarray:
        """A copy in its dtype. Fractions in a space of whole numbers would be lost without a word."""
        with np.errstate(invalid="ignore"):
            kept = given.astype(self.dtype)
        if kept.dtype.kind == "f" or kept.dtype == given.dtype:
            return kept
        # A picture from 0 to 255 can spare its fractions.
        slack = 1 if self.dtype == "uint8" and np.max(given, initial=0) > _DIM else 1e-6
        if (lost := given[~(np.abs(kept - given.astype(float)) < slack)]).size:
            raise UserError(
                f"{self.title} holds {lost[0]}, which its space of whole numbers cannot. "
                "Make observation_space agree with it, for example with dtype=numpy.float32."
            )
        return kept

    @property
    def title(self) -> str:
        return f"The observation {self.source!r}" if self.path else "The observation"

    def apply(self, batch: Array, shape: tuple[int, ...], ops: Any = np) -> Array:
        """`[B, *self.shape]` to `[B, *shape]`. `ops` is NumPy or `keras.ops`."""
        if self.offset is not None:
            batch = ops.subtract(batch, self.offset)
        if self.scale is not None:
            batch = ops.multiply(batch, self.scale)
        if self.axes is not None:
            batch = ops.transpose(batch, (0, *(axis + 1 for axis in self.axes)))
        if self.pick is not None:
            batch = ops.take(batch, np.array(self.pick, np.int32), axis=-1)
        return batch if tuple(batch.shape[1:]) == tuple(shape) else ops.reshape(batch, (-1, *shape))

    def to_json(self) -> dict[str, Any]:
        fields = self._asdict().items()
        return {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in fields}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Conversion":
        fields: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in saved.items()
        }
        for name in ("offset", "scale"):
            fields[name] = None if saved[name] is None else np.array(saved[name], saved["dtype"])
        return cls(**fields)


def find(observation: Any, path: Path) -> Any:
    try:
        for key in path:
            observation = observation[key]
    except (LookupError, TypeError):
        raise UserError(
            f"The observation has no part {'/'.join(map(str, path))!r}, which is declared. "
            "Make it agree with observation_space."
        ) from None
    return observation


def row_of(batch: Any, row: int) -> Any:
    """One game's share of nested arrays. A tuple of texts is a batch already."""
    if isinstance(batch, Mapping):
        return {key: row_of(inner, row) for key, inner in batch.items()}
    if isinstance(batch, tuple) and not isinstance(batch[0], str):
        return tuple(row_of(inner, row) for inner in batch)
    return batch[row]


@functools.lru_cache(maxsize=4096)
def word_counts(text: str, size: int) -> np.ndarray:
    """How often each word, and each two words in a row, occur. Each is counted at its CRC-32 modulo `size`."""
    words = re.findall(r"\w+|\S", text.lower())
    phrases = [*words, *map(" ".join, itertools.pairwise(words))]
    places = np.array([zlib.crc32(phrase.encode(errors="replace")) % size for phrase in phrases], np.int64)
    return np.bincount(places, minlength=size).astype(np.float32)
