"""What a game declares about itself. Networks, buffers and charts are derived from these."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

import numpy as np

from playloop.plugins.errors import UserError, unknown

Scaling = Literal["unit", "signed", "log"]
# Begins the name of a metric that the game will name only as it is played.
UNNAMED_METRIC = "_unnamed_"
_WIDEST_RANGE = 1e8  # Games write "no bound" as a huge number, such as the largest float.


class SpecError(UserError):
    """Specs that contradict themselves: a fault of the game, whatever the user asked for."""


@dataclass(frozen=True)
class Image:
    """Quantities on a grid, `[height, width, channels]`.

    The network sees x / high (`unit`), 2x / high - 1 (`signed`) or log(1 + 8x / high) (`log`).
    Images and layers that name the same `grid` are stacked as the channels of one picture.
    """

    shape: tuple[int, int, int]
    dtype: str = "uint8"
    high: float = 255.0
    scaling: Scaling = "unit"
    grid: str = "screen"


@dataclass(frozen=True)
class Layer:
    """Class ids below `classes`: `[height, width]` on a grid, or `[]` or `[count]` off it.

    The network sees one channel for each class in `one_hot` (all of them by default), or a learnt
    vector of width `embedding` when that is set.
    """

    shape: tuple[int, ...]
    classes: int
    one_hot: tuple[int, ...] | None = None
    embedding: int = 0
    grid: str = "screen"

    @property
    def dtype(self) -> str:
        return "uint8" if self.classes <= 2**8 else "int16" if self.classes <= 2**15 else "int32"


@dataclass(frozen=True)
class Vector:
    """Quantities with no geometry, `[count]`, scaled like an `Image`."""

    shape: tuple[int]
    dtype: str = "float32"
    high: float = 1.0
    scaling: Scaling = "unit"


Observable = Image | Layer | Vector


@dataclass(frozen=True)
class UsedBy:
    """A head counts only on steps where the head named `head` chose one of `choices`."""

    head: str
    choices: tuple[int, ...]


class _OneChoice:
    """What the discrete heads share: one game's action is one whole number."""

    shape_of_action: ClassVar[tuple[int, ...]] = ()
    dtype: ClassVar[str] = "int32"


@dataclass(frozen=True)
class Categorical(_OneChoice):
    """A choice among `size` actions, optionally named by `labels` for people."""

    size: int
    masked: bool = False
    channel: str = "reward"
    used_by: UsedBy | None = None
    labels: tuple[str, ...] = ()
    cells: tuple[int, int] | None = None  # The rows and columns that the choices lie on, if any.
    # Where those cells lie on the game's first picture: top, left, bottom and right, as shares of its size.
    area: tuple[float, float, float, float] | None = None


@dataclass(frozen=True)
class Spatial(_OneChoice):
    """A choice of one cell of a `[height, width]` grid, as the flat index `row * width + column`."""

    shape: tuple[int, int]
    grid: str = "screen"
    masked: bool = False
    channel: str = "reward"
    used_by: UsedBy | None = None

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]


@dataclass(frozen=True)
class Continuous:
    """Real numbers, one for each pair of bounds in `low` and `high`. A bound may be infinite.

    The game receives float32 numbers in its own units, which always lie within the bounds.
    """

    low: tuple[float, ...]
    high: tuple[float, ...]
    channel: str = "reward"
    used_by: UsedBy | None = None
    labels: tuple[str, ...] = ()

    masked: ClassVar[bool] = False
    dtype: ClassVar[str] = "float32"

    def __post_init__(self) -> None:
        low, high = np.ravel(self.low).astype(float), np.ravel(self.high).astype(float)
        if not low.size or low.size != high.size or not (low <= high).all():
            raise SpecError(
                f"A Continuous head needs a high bound at or above each low one, not {self.low} and {self.high}."
            )
        object.__setattr__(self, "low", tuple(low.tolist()))
        object.__setattr__(self, "high", tuple(high.tolist()))

    @property
    def size(self) -> int:
        return len(self.low)

    @property
    def shape_of_action(self) -> tuple[int, ...]:
        return (self.size,)

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The float32 numbers nearest to `low` and `high` that lie within them."""
        largest = np.finfo(np.float32).max
        exact_low, exact_high = np.clip((self.low, self.high), -largest, largest)
        low, high = exact_low.astype(np.float32), exact_high.astype(np.float32)
        low = np.where(low < exact_low, np.nextafter(low, high), low)
        return low, np.where(high > exact_high, np.nextafter(high, low), high)

    @property
    def centre_and_reach(self) -> tuple[np.ndarray, np.ndarray]:
        """The middle of each range and half its width. A range without two bounds is explored 1 each way."""
        low, high = (bound.astype(float) for bound in self.bounds)
        is_bounded = high - low < _WIDEST_RANGE
        centre = np.where(is_bounded, (low + high) / 2, np.clip(0, low + 1, high - 1))
        reach = np.where(is_bounded & (low < high), (high - low) / 2, 1)
        return centre.astype(np.float32), reach.astype(np.float32)


Head = Categorical | Spatial | Continuous


@dataclass(frozen=True)
class RewardTerm:
    """One named part of the reward. `weight` times its value is paid into each of `channels`."""

    weight: float = 1.0
    channels: tuple[str, ...] = ("reward",)


@dataclass(frozen=True)
class GameSpec:
    """A game's observations, action heads, reward terms and episode metrics, each by name."""

    observations: Mapping[str, Observable]
    heads: Mapping[str, Head]
    terms: Mapping[str, RewardTerm] = field(default_factory=lambda: {"score": RewardTerm()})
    metrics: tuple[str, ...] = ()
    # The pace at which people watch the game, used for recordings.
    steps_per_second: float = 10.0
    # How many of the latest episodes the metrics of a training run cover.
    metrics_episodes: int = 100

    def __post_init__(self) -> None:
        for name in ("observations", "heads", "terms"):
            if not isinstance(given := getattr(self, name), Mapping):
                raise SpecError(f"A game's {name} are a dict by name, not {type(given).__name__}.")
        if not self.observations or not self.heads:
            raise SpecError("A game needs at least one observation and one action head.")
        for name, kind in self.observations.items():
            if not (isinstance(kind, Observable) and isinstance(kind.shape, tuple | list)):
                raise SpecError(
                    f"The observation {name!r} must be an Image, Layer or Vector with a tuple for its shape."
                )
        if isinstance(self.metrics, str):
            raise SpecError(f"Metrics are a tuple of names, such as ({self.metrics!r},).")
        for name, head in self.heads.items():
            if head.used_by and head.used_by.head not in self.heads:
                raise SpecError(f"Head {name!r} is used by {head.used_by.head!r}, which is no head.")
            if head.used_by and isinstance(self.heads[head.used_by.head], Continuous):
                raise SpecError(f"Head {name!r} is used by {head.used_by.head!r}, which has no choices.")
        for grid, names in self.grids.items():
            sizes = sorted({self.observations[name].shape[:2] for name in names})
            if len(sizes) > 1:
                raise SpecError(
                    f"The grid {grid!r} has arrays of sizes {sizes}. Give each size its own grid."
                )
        paid = {channel for term in self.terms.values() for channel in term.channels}
        if paid != set(self.channels):
            raise SpecError(
                f"Reward terms pay into {sorted(paid)}, but the heads learn from {sorted(self.channels)}."
            )

    @property
    def channels(self) -> tuple[str, ...]:
        """The reward channels, in the order of the heads that learn from them."""
        return tuple(dict.fromkeys(head.channel for head in self.heads.values()))

    @property
    def grids(self) -> dict[str, list[str]]:
        """The names of the observations that lie on each grid."""
        grids: dict[str, list[str]] = {}
        for name, kind in self.observations.items():
            if not isinstance(kind, Vector) and len(kind.shape) > 1:
                grids.setdefault(kind.grid, []).append(name)
        return grids

    @property
    def masked_heads(self) -> dict[str, Head]:
        return {name: head for name, head in self.heads.items() if head.masked}

    @property
    def view_bytes(self) -> int:
        """The size of one game's observation and masks."""
        arrays = [
            math.prod(kind.shape) * np.dtype(kind.dtype).itemsize for kind in self.observations.values()
        ]
        return sum(arrays) + sum(head.size for head in self.masked_heads.values())

    @property
    def reward_matrix(self) -> np.ndarray:
        """`[terms, channels]`, so that a step's rewards are `step.terms @ reward_matrix`."""
        rows = [
            [term.weight * (channel in term.channels) for channel in self.channels]
            for term in self.terms.values()
        ]
        return np.array(rows, np.float32)

    def reweighted(self, weights: Mapping[str, float]) -> "GameSpec":
        """This spec with new weights for the named reward terms."""
        terms = dict(self.terms)
        for name, weight in weights.items():
            if name not in terms:
                raise unknown("reward term", name, terms)
            terms[name] = replace(terms[name], weight=weight)
        return replace(self, terms=terms)
