"""What a game declares about itself. Networks, buffers and charts are derived from these."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from playloop.plugins.errors import UserError, unknown

Scaling = Literal["unit", "signed", "log"]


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


@dataclass(frozen=True)
class Categorical:
    """A choice among `size` actions, optionally named by `labels` for people."""

    size: int
    masked: bool = False
    channel: str = "reward"
    used_by: UsedBy | None = None
    labels: tuple[str, ...] = ()
    cells: tuple[int, int] | None = None  # For people: the rows and columns that the choices lie on, if any.


@dataclass(frozen=True)
class Spatial:
    """A choice of one cell of a `[height, width]` grid, as the flat index `row * width + column`."""

    shape: tuple[int, int]
    grid: str = "screen"
    masked: bool = False
    channel: str = "reward"
    used_by: UsedBy | None = None

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]


Head = Categorical | Spatial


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
