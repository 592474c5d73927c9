"""What every way of stepping environments gives. Axes: B games."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from playloop.plugins.contract import Arrays
from playloop.plugins.conversion import Translation
from playloop.plugins.conversion.observations import find
from playloop.plugins.errors import UserError

_LARGEST = float(np.finfo(np.float32).max)
LOST_LIFE = "_playloop_lost_life"  # The entry of a vector environment's info that gives `Stepped.lost_life`.
MASK_NAMES = ("action_mask", "action_masks")
# What Gymnasium's own wrappers add, and Playloop counts or knows already.
_NO_METRICS = {"episode", "TimeLimit.truncated", *MASK_NAMES}

# A `[B, ...]` array for each of the translation's sources, and last the flat masks if the game has any.
Seen = list[np.ndarray]
# "reset" is the info of reset alone, whose mask then holds for the whole episode.
MaskPlace = Literal["method", "observation", "info", "reset"] | None


class Stepped(NamedTuple):
    """A batch after one action each, in the game's own arrays."""

    seen: Seen  # What to act on next.
    last_seen: Seen | None  # What the actions led to, if that differs because a game has started again.
    rewards: np.ndarray  # [B] float32
    terminated: np.ndarray  # [B]
    truncated: np.ndarray  # [B]
    valid: np.ndarray  # [B]
    numbers: list[tuple[int, dict[str, Any]]]  # For each game that ended: its place, and its `info_numbers`.
    lost_life: np.ndarray  # [B] Only Atari says so.


class Batch(ABC):
    """Environments that step together. The arrays that it returns are not written to again."""

    count: int
    has_restarted = False  # Whether a game has failed and been made anew.

    @abstractmethod
    def start(self) -> Seen: ...

    @abstractmethod
    def step(self, choices: Arrays) -> Stepped: ...

    @abstractmethod
    def draw(self, index: int) -> np.ndarray | None: ...

    @abstractmethod
    def close(self) -> None: ...


class Reader:
    """Copies what one game shows into a row of a batch."""

    def __init__(self, translation: Translation, mask_place: MaskPlace, refuses_late_masks: bool) -> None:
        self.translation, self.mask_place = translation, mask_place
        self.sources = list(translation.sources.values())
        self._choices = sum(translation.actions.sizes)
        self._refuses_masks = refuses_late_masks and self._choices and not mask_place
        # With one head, a mask that has the right shape is flat already.
        self._flat_shape = (self._choices,) if len(translation.actions.sizes) == 1 else None
        self._held_masks: dict[int, np.ndarray] = {}

    def blank(self, count: int) -> Seen:
        seen = [np.zeros((count, *source.shape), source.dtype) for source in self.sources]
        return [*seen, np.ones((count, self._choices), bool)] if self.mask_place else seen

    def store(self, seen: Seen, row: int, observation: Any, info: Any, method: Any = None) -> None:
        """`method` is the game's `action_masks`, if its masks come from there."""
        for source, batch in zip(self.sources, seen):  # noqa: B905
            batch[row] = source.read(observation)
        if self.mask_place == "method":
            seen[-1][row] = self.flat_mask(method())
        elif self.mask_place == "observation":
            seen[-1][row] = self.flat_mask(find(observation, self.translation.mask_path or ()))
        elif self.mask_place:
            seen[-1][row] = self.flat_mask(self.info_mask(row, info))

    def store_ending(self, seen: Seen, row: int, observation: Any) -> None:
        """Nothing is chosen from a terminal state, so a game may give None there, or have no mask for it."""
        with contextlib.suppress(UserError):
            for source, batch in zip(self.sources, seen):  # noqa: B905
                batch[row] = source.read(observation)

    def info_mask(self, row: int, info: Any) -> Any:
        mask = mask_in(info)
        if self.mask_place != "reset":
            return mask
        if mask is not None:
            self._held_masks[row] = self.flat_mask(mask).astype(bool)
        return self._held_masks.get(row)

    def flat_mask(self, mask: Any) -> np.ndarray:
        if type(mask) is np.ndarray and mask.shape == self._flat_shape:
            return mask
        return self.translation.actions.flat_mask(mask)

    def refuse_late_mask(self, info: Any) -> None:
        """The network was built without masks, so one that appears now would be ignored."""
        if self._refuses_masks and mask_in(info) is not None:
            raise UserError(
                "The game gave an action mask in its info only after its first steps. Give one from reset on."
            )


def mask_in(info: Any) -> Any:
    if info:
        for name in MASK_NAMES:
            if name in info:
                return info[name]
    return None


def info_numbers(info: Any) -> dict[str, Any]:
    """The numbers and truth values of an `info`, as Python's. Those of nested dicts are named `outer/inner`."""
    return dict(_numbers(info, "")) if isinstance(info, Mapping) else {}


def _numbers(info: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in info.items():
        if key in _NO_METRICS or str(key).startswith("_"):
            continue
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if isinstance(value, Mapping):
            yield from _numbers(value, f"{prefix}{key}/")
        elif isinstance(value, int | float) and abs(value) <= _LARGEST:
            yield f"{prefix}{key}", value if isinstance(value, bool) else float(value)
