"""The two ways to write a game: pure JAX functions, or a batch of games stepped on the host.

Axes: B games in a batch, K reward terms and M metrics in the spec's order.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from playloop.plugins.specs import GameSpec

Array = Any  # A NumPy, JAX or TensorFlow array, whichever the bridge works in.
Arrays = dict[str, Array]
State = Any  # A pytree of JAX arrays of fixed shapes and dtypes, with no typed PRNG keys.
Level = Any  # A pytree like State.


class View(NamedTuple):
    """What the agent acts on."""

    observation: Arrays  # [B, *shape] for each observation.
    masks: Arrays = {}  # noqa: RUF012  # [B, size] booleans for each masked head, true where the action is legal.


class Step(NamedTuple):
    """A batch of games after one action each. A game that ended has already started again."""

    view: View  # What to act on next: the first view of a new episode, where one ended.
    last_view: View  # What the action led to, before any restart.
    terms: Array  # [B, K] float32, unweighted.
    score: Array  # [B] float32: the raw score gained, which is what results report.
    terminated: Array  # [B] The episode ended by the game's rules.
    truncated: Array  # [B] The episode was cut short, as by a time limit.
    # [B] False where the action led to nothing that can be learnt from: a restarting game or an
    # unreadable frame. An episode that ends on an invalid step is dropped from the results.
    valid: Array
    metrics: Array  # [B, M] float32, read only where an episode ended. NaN means "does not apply".


class Outcome(NamedTuple):
    """What one step of one `JaxGame` earned, all scalars."""

    score: Array
    terminated: Array
    truncated: Array = False
    # A value for each of the spec's reward terms. A term named "score" defaults to the score.
    terms: Mapping[str, Array] = {}
    metrics: Mapping[str, Array] = {}
    valid: Array = True


class Game(ABC):
    """What every game has. Subclass `JaxGame` or `HostGames`."""

    spec: GameSpec

    def summarise(self, episodes: Mapping[str, np.ndarray]) -> dict[str, float]:
        """The metrics to report, from each metric's value in each episode. Defaults to their means."""
        known = {name: values[~np.isnan(values)] for name, values in episodes.items()}
        return {name: float(values.mean()) for name, values in known.items() if values.size}

    def facts(self) -> dict[str, str | float]:
        """How the game is run, for the output, the charts and --json.

        Words, such as {"clock": "stepped"}, are shown beside every score. Numbers are the run's totals so far.
        """
        return {}


def conditions(game: Game) -> dict[str, str]:
    """Those of a game's facts that are words."""
    return {name: value for name, value in game.facts().items() if isinstance(value, str)}


class JaxGame(Game):
    """One game as pure functions. The bridge batches it, restarts it and compiles it.

    It gains abilities by having the methods of `Draws`, `Describes`, `HoldsKeys`, `Scripted` or `HasLevels`.
    """

    # Restarts are computed for 1 / reset_ratio of the batch at a time, until every ended game has
    # its own. Raise it where a reset costs much more than a step.
    reset_ratio: int = 1
    # Set where compiling takes long enough that users should be told.
    slow_to_compile: bool = False
    # Set where `restart` makes the levels harder as the agent improves. Evaluations then choose the best weights.
    has_curriculum: bool = False

    @abstractmethod
    def reset(self, key: Array) -> State:
        """The start of a first episode."""

    @abstractmethod
    def step(self, key: Array, state: State, actions: Arrays) -> tuple[State, Outcome]:
        """Apply an int32 choice, or a continuous head's float32 numbers, for each head. Never restarts."""

    @abstractmethod
    def observe(self, state: State) -> Arrays:
        """An array for each of the spec's observations."""

    def masks(self, state: State) -> Arrays:
        """The legal actions of each masked head."""
        return {}

    def deal(self, key: Array, place: Array) -> State:
        """The first episode of game number `place` in a batch. Override it to hand out maps in turn."""
        return self.reset(key)

    def restart(self, key: Array, ended: State) -> State:
        """The start of the episode after `ended`. Override it to carry a curriculum across."""
        return self.reset(key)


@runtime_checkable
class Draws(Protocol):
    """A `JaxGame` that can be watched and recorded."""

    def draw(self, state: State) -> np.ndarray:
        """An RGB uint8 picture for people, of one fixed size. `state` holds NumPy arrays."""


@runtime_checkable
class Describes(Protocol):
    """A `JaxGame` whose states can be written into `eval --plan`."""

    def describe(self, state: State) -> dict[str, Any]:
        """Facts about a state for a written plan, as JSON values. `state` holds NumPy arrays."""


@runtime_checkable
class HoldsKeys(Protocol):
    """A `JaxGame` whose keys the stream can show."""

    def keys(self, state: State) -> dict[str, bool]:
        """For a simulator of a keyboard game: whether each key is held. `state` holds NumPy arrays."""


@runtime_checkable
class Scripted(Protocol):
    """A `JaxGame` that `--policy scripted` can play."""

    def scripted(self, key: Array, state: State) -> Arrays:
        """A scripted player's choice for each head, as a pure JAX function."""


@runtime_checkable
class HasLevels(Protocol):
    """A `JaxGame` that a level curriculum can train on."""

    def generate_level(self, key: Array) -> Level:
        """A new level. The same key always gives the same level."""

    def mutate_level(self, key: Array, level: Level) -> Level:
        """A child of `level`."""

    def reset_to_level(self, key: Array, level: Level) -> State:
        """The start of an episode on `level`."""


class HostGames(Game):
    """A batch of games stepped from Python with NumPy arrays: windows, processes, or anything else.

    Building one only declares its spec. `start` launches it, and `close` must then be called.
    """

    count: int
    # True where the games run by the wall clock, so that one more episode costs real time.
    real_time: bool = False
    # The most games of this kind that are worth running at once on this machine, if that is few.
    most_useful: int | None = None

    @abstractmethod
    def start(self) -> View:
        """Launch the games and return their first views."""

    @abstractmethod
    def step(self, actions: Arrays) -> Step:
        """Apply `[B]` int32 choices for each head, or `[B, size]` float32 numbers for a continuous one.

        The arrays returned must not be written to again.
        """

    def pause(self) -> bool:
        """Called before learning. Returns False if the games ran on, which leaves their episodes unscored."""
        return True

    def resume(self) -> View | None:
        """Called after learning. Games that could not pause return the views to go on from."""
        return None

    def draw(self, index: int) -> np.ndarray | None:
        """An RGB uint8 picture of one game as it is now, or None if the game draws none."""
        return None

    def describe(self, index: int) -> dict[str, Any]:
        """Facts about one game as it is now, for a written plan, as JSON values."""
        return {}

    def keys(self, index: int) -> dict[str, bool]:
        """For a game played by keyboard and mouse: each key that the agent may hold, and whether it is down."""
        return {}

    def scripted(self) -> Arrays | None:
        """A scripted player's choices in every game, or None if the game has no such player."""
        return None

    def close(self) -> None:
        """Release keys, windows and processes. Safe to call twice, and before `start`."""
        return None
