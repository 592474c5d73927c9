"""From a choice for each head to a game's own action, and from the game's own mask to one for each head."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from playloop.plugins.contract import Arrays
from playloop.plugins.errors import UserError
from playloop.plugins.specs import Continuous, Head


class _Number(int):
    """Some games need a Python int, and others call `item` on the NumPy number that `sample` would give."""

    def item(self) -> int:
        return int(self)


class ActionArray(NamedTuple):
    """One array of an action: a categorical head for each of its elements, or one continuous head for all."""

    heads: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: str
    low: np.ndarray  # [elements] For a categorical head, the game's own number for choice 0.
    high: np.ndarray  # [elements]
    is_continuous: bool = False
    is_number: bool = False  # One game takes it as a Python int.

    @classmethod
    def plain(cls, heads: Mapping[str, Head]) -> "ActionArray":
        """For one continuous head, or for any number of discrete ones."""
        first, high = next(iter(heads.values())), np.array([head.size - 1 for head in heads.values()])
        if isinstance(first, Continuous):
            return cls(tuple(heads), (first.size,), "float32", *first.bounds, is_continuous=True)
        shape = (len(heads),) if len(heads) > 1 else ()
        return cls(tuple(heads), shape, "int64", np.zeros_like(high), high, is_number=not shape)

    @property
    def arrays(self) -> list["ActionArray"]:
        return [self]

    @property
    def sizes(self) -> list[int]:
        """Of its categorical heads."""
        return [] if self.is_continuous else (self.high.astype(np.int64) - self.low + 1).tolist()

    def batch(self, choices: Arrays) -> np.ndarray:
        """A new `[B, *shape]` array that lies within the game's bounds."""
        if self.is_continuous:
            values = choices[self.heads[0]]
            if self.low.dtype.kind != "f":
                values = np.rint(values, dtype=np.float64)
            # Float32 may have rounded a bound outwards. Unlike clip, these also replace NaN.
            values = np.fmin(np.fmax(values, self.low), self.high)
        elif len(self.heads) == 1:
            values = choices[self.heads[0]] + self.low
        else:
            values = np.stack([choices[name] for name in self.heads], axis=-1) + self.low
        return values.astype(self.dtype, copy=False).reshape(-1, *self.shape)

    def each(self, choices: Arrays) -> list[Any]:
        """Each game's own action."""
        batch = self.batch(choices)
        if self.is_number:
            return list(map(_Number, batch.tolist()))
        return list(batch) if self.shape else [np.array(value) for value in batch]

    def one(self, choices: Arrays) -> Any:
        """The action of a batch of one, in the types that the space's own `sample` gives."""
        batch = self.batch(choices)
        return batch[0] if self.is_number else batch[0, ...]

    def flat_mask(self, mask: Any) -> np.ndarray:
        sizes = self.sizes
        if mask is None or not sizes:
            return np.ones(sum(sizes), bool)
        flat = _flatten(mask)
        if set(sizes) == {2} and len(flat) == len(sizes):
            # One entry for each button: whether it may be pressed, or Gymnasium's 0 (off), 1 (on), 2 (either).
            may_be_off = np.ones(len(flat), bool) if flat.dtype == bool else flat != 1
            return np.stack([may_be_off, flat != 0], axis=-1).ravel()
        return _checked(flat, sum(sizes))

    def to_json(self) -> dict[str, Any]:
        # JSON has no infinity, so bounds are text.
        return self._asdict() | {
            name: list(map(str, getattr(self, name).tolist())) for name in ("low", "high")
        }


class ActionGroup(NamedTuple):
    """A dict of actions, or without `keys` a tuple."""

    parts: tuple[Any, ...]  # Arrays and groups.
    keys: tuple[Any, ...] | None = None

    @property
    def arrays(self) -> list[ActionArray]:
        return [array for part in self.parts for array in part.arrays]

    @property
    def sizes(self) -> list[int]:
        return [size for part in self.parts for size in part.sizes]

    def batch(self, choices: Arrays) -> Any:
        return self._joined([part.batch(choices) for part in self.parts])

    def each(self, choices: Arrays) -> list[Any]:
        return list(map(self._joined, zip(*(part.each(choices) for part in self.parts), strict=True)))

    def one(self, choices: Arrays) -> Any:
        return self._joined([part.one(choices) for part in self.parts])

    def flat_mask(self, mask: Any) -> np.ndarray:
        if isinstance(mask, Mapping) and mask.keys() <= set(self.keys or ()):
            mask = [mask.get(key) for key in self.keys or ()]
        elif mask is None:
            mask = [None] * len(self.parts)
        elif not (isinstance(mask, tuple | list) and len(mask) == len(self.parts)):
            return _checked(_flatten(mask), sum(self.sizes))
        return np.concatenate([part.flat_mask(own) for part, own in zip(self.parts, mask, strict=True)])

    def to_json(self) -> dict[str, Any]:
        return {"parts": [part.to_json() for part in self.parts], "keys": self.keys}

    def _joined(self, values: Sequence[Any]) -> Any:
        return tuple(values) if self.keys is None else dict(zip(self.keys, values, strict=True))


# `flat_mask` takes a mask as `action_space.sample` does, or as one row of every categorical head's choices
# in turn, as sb3-contrib does. It returns the second form. None allows everything.
Actions = ActionArray | ActionGroup


def mask_columns(actions: Actions) -> dict[str, slice]:
    """Where each categorical head lies in a flat mask."""
    names = [name for array in actions.arrays if not array.is_continuous for name in array.heads]
    ends = np.cumsum(actions.sizes).tolist()
    return {name: slice(end - size, end) for name, size, end in zip(names, actions.sizes, ends, strict=True)}


def first_choices(actions: Actions) -> dict[str, int]:
    """The game's own number for choice 0 of each categorical head."""
    arrays = [array for array in actions.arrays if not array.is_continuous]
    return {name: int(low) for array in arrays for name, low in zip(array.heads, array.low, strict=True)}


def actions_from_json(saved: Mapping[str, Any]) -> Actions:
    if "parts" in saved:
        return ActionGroup(
            tuple(map(actions_from_json, saved["parts"])), saved["keys"] and tuple(saved["keys"])
        )
    dtype = saved["dtype"] if saved["is_continuous"] else "int64"
    fields = {name: tuple(saved[name]) for name in ("heads", "shape")}
    bounds = {name: np.array(saved[name]).astype(dtype) for name in ("low", "high")}
    return ActionArray(**{**saved, **fields, **bounds})


def _flatten(mask: Any) -> np.ndarray:
    if isinstance(mask, tuple | list) and len(mask) and not np.isscalar(mask[0]):
        return np.concatenate([_flatten(inner) for inner in mask])
    return np.ravel(mask)


def _checked(flat: np.ndarray, size: int) -> np.ndarray:
    if len(flat) != size or flat.dtype.kind not in "biuf":
        raise UserError(
            f"The action mask does not fit the actions: it has {len(flat):,} entries for {size:,} choices. "
            "Give one true or false for each choice, or give it under another name."
        )
    if not (flat >= 0).all():
        raise UserError(
            f"The action mask holds {flat.min()}, so it is not clear which choices are legal. "
            "Give true for each legal choice, and false for the others."
        )
    return flat.astype(bool)
