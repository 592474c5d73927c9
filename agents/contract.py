"""What the training loop and an agent know of each other. Axes: T steps, B games."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from playloop.plugins.contract import Array, Game, Step
from playloop.plugins.errors import RunError
from playloop.plugins.specs import GameSpec

# Arrays by part and name. Each part becomes a folder within a checkpoint.
SavedState = dict[str, dict[str, np.ndarray]]


class DivergedError(RunError):
    """A number that is not finite has reached the learning, so its state must not be saved."""


class Outcomes(NamedTuple):
    """What `[T, B]` steps earned: the fields of a `Step` without its views."""

    episode_start: Array
    terms: Array
    score: Array
    terminated: Array
    truncated: Array
    valid: Array
    metrics: Array

    @classmethod
    def of(cls, episode_start: Array, step: Step) -> "Outcomes":
        return cls(
            episode_start, step.terms, step.score, step.terminated, step.truncated, step.valid, step.metrics
        )

    @classmethod
    def none(cls, spec: GameSpec, games: int) -> "Outcomes":
        """For a round without play: one step, which is not valid."""
        no, zeros = np.zeros((1, games), bool), np.zeros((1, games), np.float32)
        terms, metrics = (
            np.zeros((1, games, len(names)), np.float32) for names in (spec.terms, spec.metrics)
        )
        return cls(no, terms, zeros, no, no, no, metrics)

    def mark_unattended(self, rejoined: bool, cut: np.ndarray) -> None:
        """For games that play on during learning: `rejoined` before these steps, and `[B]` `cut` after them.

        The steps can be learnt from, but their episodes' scores are unknown. NaN keeps those out of the results.
        """
        self.truncated[-1, cut] = True
        self.score[-1, cut] = np.nan
        if rejoined:
            self.score[0] = np.nan


@dataclass
class Report:
    """One round of playing and learning."""

    outcomes: Outcomes
    # False within a level curriculum's cycle, which counts as one update, and after an early stop.
    ends_update: bool = True
    compiled: bool = False  # Some of the time went to compiling.
    scalars: dict[str, float] = field(default_factory=dict)
    histograms: dict[str, np.ndarray] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    recorded_steps: int = 0  # Learnt from without playing. They count toward the budget as played ones do.
    stop: str | None = None  # Why the run should end, if the agent has nothing more to learn.


@dataclass(frozen=True)
class Setup:
    """What an agent is built from, besides its own settings."""

    game: Game
    policy: Any  # A `Policy`, built within the strategy's scope.
    strategy: Any  # A `tf.distribute.Strategy`.
    n_envs: int
    seed: int
    xla: bool = False
    # Called after each step of games that run on the host, with the timestep and memory that the actions
    # were chosen from, the actions and the `Step`. Returning False ends the rollout early.
    on_step: Callable[..., bool] = lambda *played: True
    # Sampling is many small operations, so XLA helps it even where it would slow the network.
    compile_sampling: bool = False

    @property
    def platform(self) -> str:
        """The replicas' kind of device, as JAX names it."""
        return "cuda" if "GPU" in self.strategy.extended.worker_devices[0] else "cpu"


class Agent(Protocol):
    """A way of learning. The training loop calls these methods, and knows nothing else of it."""

    def start(self, saved: SavedState | None) -> bool:
        """Start the games and restore `saved`. Returns whether its episodes go on where they were."""

    def iterate(self, progress: float) -> Report:
        """Play and learn for a moment. `progress` goes from 0 to 1 along the schedules."""

    def state(self) -> SavedState:
        """Everything needed to continue, apart from the policy's weights."""

    def pictures(self) -> Mapping[str, list[np.ndarray]]:
        """RGB pictures worth charting, by tag."""


@runtime_checkable
class Reseedable(Protocol):
    """An agent that can train one seed after another without compiling again."""

    def reseed(self, seed: int) -> None:
        """Make the next `start` that of a new agent with this seed, keeping what has been compiled."""


@runtime_checkable
class PlaysOn(Protocol):
    """An agent whose games may go on being played, by a thread of its own, between calls of `iterate`."""

    def stop_playing(self) -> None:
        """Called when the loop ends, however it does, and before the games close. `iterate` plays on again."""
