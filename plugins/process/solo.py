"""One game stepped from Python, and how to build it in any process."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from playloop.plugins import returns
from playloop.plugins.contract import Outcome, View
from playloop.plugins.settings import setting

_DAY = 86_400
_IN_WORKERS = "workers!=off"  # For a backend that offers --workers to choose.


class SoloGame(ABC):
    """One game. Its views have no batch axis, and their arrays are not written to again."""

    @abstractmethod
    def reset(self) -> View:
        """Start an episode."""

    @abstractmethod
    def step(self, actions: Mapping[str, Any]) -> tuple[View, Outcome]:
        """Apply an int for each head, or a float32 array for a continuous one. Never restarts by itself.

        A reward term that the outcome leaves out is 0, and a metric does not apply.
        """

    def draw(self) -> np.ndarray | None:
        """An RGB uint8 picture for people, of one fixed size."""
        return None

    def close(self) -> None:
        return None


class Recipe(NamedTuple):
    """A game as text, so that nothing needs pickling."""

    build: str  # The "module:name" or "file.py:name" of `build(index, seed, **options) -> SoloGame`.
    options: Mapping[str, Any] = {}  # JSON values.
    memory: float = 100e6  # Roughly the bytes that one takes in a worker.


@dataclass(frozen=True)
class ProcessSettings:
    """Games in worker processes"""

    step_timeout: float = setting(
        30.0,
        "Restart a game whose step takes over this many seconds.",
        above=0,
        at_most=_DAY,
        needs=_IN_WORKERS,
    )
    start_timeout: float = setting(
        180.0,
        "Restart a game whose launch takes over this many seconds.",
        above=0,
        at_most=_DAY,
        needs=_IN_WORKERS,
    )


class Played(NamedTuple):
    """What one step of a game led to."""

    view: View
    outcome: Outcome
    next_episode: View | None = None  # Where the step ended one.


def game_seed(run_seed: int, evaluation: bool, index: int, launches: int) -> int:
    """A new seed for each launch, or a game that crashed would replay its way to the same crash."""
    return int(np.random.SeedSequence([run_seed, int(evaluation), index, launches]).generate_state(1)[0] >> 1)


def begin(game: SoloGame) -> View:
    return returns.one("reset", game.reset(), View)


def play(game: SoloGame, actions: Mapping[str, Any]) -> Played:
    view, outcome = returns.with_outcome(game.step(actions), "View")
    returns.one("step, before its Outcome,", view, View)
    return Played(view, outcome, begin(game) if outcome.terminated or outcome.truncated else None)
