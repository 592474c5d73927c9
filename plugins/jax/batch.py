"""Turn one `JaxGame` into a batch that restarts its own episodes. Needs JAX alone."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from playloop.plugins import returns
from playloop.plugins.contract import (
    Array,
    Arrays,
    Describes,
    Draws,
    HasLevels,
    HoldsKeys,
    HostGames,
    JaxGame,
    Level,
    Outcome,
    Scripted,
    State,
    Step,
    View,
)
from playloop.plugins.errors import UserError


class BatchState(NamedTuple):
    """B games and their random keys."""

    games: State  # Each leaf has a leading axis B.
    keys: Array  # [B, 2] uint32. Each game has its own stream, so batches can be split anywhere.


def game_keys(seed: int, count: int) -> np.ndarray:
    """`[count, 2]` uint32 keys. Game i gets the same key however many games there are."""
    return np.random.SeedSequence(seed).generate_state(2 * count).reshape(count, 2)


def start(
    game: JaxGame, keys: Array, levels: Level = None, repeats: int = 1, first_place: Array = 0
) -> tuple[BatchState, View]:
    """Start one game for each key, on its own level if `levels` (leading axis B) are given.

    `first_place` is where these games begin within a larger batch.
    """
    keys, reset_keys = _split(keys, 2)
    if levels is None:
        games = jax.vmap(game.deal)(reset_keys, first_place + jnp.arange(len(keys)) % (len(keys) // repeats))
    else:
        assert isinstance(game, HasLevels)
        games = jax.vmap(game.reset_to_level)(reset_keys, levels)
    games = jax.tree.map(lambda leaf: leaf.astype(leaf.dtype), games)  # Drops weak typing.
    return BatchState(games, keys), _view(game, games)


def step(
    game: JaxGame, state: BatchState, actions: Arrays, levels: Level = None, cut: Array = False
) -> tuple[BatchState, Step]:
    """Step every game. Those that end or are `cut` start again, on the same level if `levels` are given."""
    keys, step_keys, restart_keys = _split(state.keys, 3)

    def step_one(key: Array, before: State, choices: Arrays) -> tuple[State, Arrays]:
        after, outcome = returns.with_outcome(game.step(key, before, choices), "state")
        return _typed_like(before, after), _outcome_arrays(game, outcome)

    games, outcome = jax.vmap(step_one)(step_keys, state.games, actions)
    # A true ending on the very step of a time limit has nothing to bootstrap from.
    outcome["truncated"] = (outcome["truncated"] | cut) & ~outcome["terminated"]
    last_view = _view(game, games)
    ended = outcome["terminated"] | outcome["truncated"]
    games, view = _restart_ended(game, restart_keys, games, last_view, ended, levels)
    return BatchState(games, keys), Step(view=view, last_view=last_view, **outcome)


def _restart_ended(
    game: JaxGame, keys: Array, games: State, view: View, ended: Array, levels: Level
) -> tuple[State, View]:
    """Restart a chunk of the ended games at a time. On most steps none ended, and this costs nothing."""
    count = len(ended)
    chunk = max(1, count // game.reset_ratio)

    def restart_chunk(carry: tuple[State, View, Array]) -> tuple[State, View, Array]:
        games, view, waiting = carry
        # Unused places in the chunk point past the end, where writes are dropped.
        (places,) = jnp.nonzero(waiting, size=chunk, fill_value=count)

        def take(tree: Any) -> Any:
            return jax.tree.map(lambda leaf: jnp.take(leaf, places, axis=0, mode="clip"), tree)

        def put(whole: Array, part: Array) -> Array:
            return whole.at[places].set(part.astype(whole.dtype), mode="drop")

        if levels is None:
            fresh = jax.vmap(game.restart)(take(keys), take(games))
        else:
            assert isinstance(game, HasLevels)
            fresh = jax.vmap(game.reset_to_level)(take(keys), take(levels))
        games, view = jax.tree.map(put, (games, view), (fresh, _view(game, fresh)))
        return games, view, put(waiting, jnp.zeros(chunk, bool))

    games, view, _ = jax.lax.while_loop(lambda carry: carry[2].any(), restart_chunk, (games, view, ended))
    return games, view


def _view(game: JaxGame, games: State) -> View:
    def view_one(state: State) -> View:
        observation = returns.one("observe", game.observe(state), Mapping)
        masks, spec = returns.one("masks", game.masks(state), Mapping), game.spec
        return View(
            {
                name: _declared("observation", observation, name, kind.shape, kind.dtype)
                for name, kind in spec.observations.items()
            },
            {
                name: _declared("mask", masks, name, (head.size,), "bool")
                for name, head in spec.masked_heads.items()
            },
        )

    return jax.vmap(view_one)(games)


def _outcome_arrays(game: JaxGame, outcome: Outcome) -> Arrays:
    def stacked(role: str, values: Any, names: Any) -> Array:
        return jnp.array([_declared(role, values, name, (), "float32") for name in names], jnp.float32)

    return {
        "terms": stacked("reward term", {"score": outcome.score, **outcome.terms}, game.spec.terms),
        "score": jnp.asarray(outcome.score, jnp.float32),
        "terminated": jnp.asarray(outcome.terminated, bool),
        "truncated": jnp.asarray(outcome.truncated, bool),
        "valid": jnp.asarray(outcome.valid, bool),
        "metrics": stacked("metric", outcome.metrics, game.spec.metrics),
    }


def _declared(role: str, arrays: Arrays, name: str, shape: tuple[int, ...], dtype: str) -> Array:
    if name not in arrays:
        raise UserError(f"The game declares the {role} {name!r} but gives only {sorted(arrays)}.")
    array = jnp.asarray(arrays[name])
    if array.shape != tuple(shape):
        raise UserError(f"The game declares the {role} {name!r} with shape {shape} but gives {array.shape}.")
    return array.astype(dtype)


def _typed_like(old: State, new: State) -> State:
    return jax.tree.map(lambda before, after: jnp.asarray(after, before.dtype), old, new)


def _split(keys: Array, count: int) -> Array:
    """`[B, 2]` to `[count, B, 2]`."""
    return jax.vmap(lambda key: jax.random.split(key, count), out_axes=1)(keys)


class JaxGames(HostGames):
    """A `JaxGame` stepped from Python, for evaluating and watching. Training uses `JaxBridge`."""

    def __init__(
        self,
        game: JaxGame,
        count: int,
        seed: int = 0,
        levels: Level = None,
        *,
        repeats: int = 1,
        step_limit: int | None = None,
    ) -> None:
        """`repeats` makes the batch that many copies of the same games. `step_limit` cuts longer episodes."""
        self.game, self.spec, self.count = game, game.spec, count
        self._repeats = repeats
        self.reseed(seed)
        self._levels, self._step_limit = jax.device_put(levels), step_limit or np.inf
        self._start = jax.jit(lambda keys, levels: start(game, keys, levels, repeats))
        self._step = jax.jit(lambda state, actions, levels, cut: step(game, state, actions, levels, cut))
        self._scripted = jax.jit(self._scripted_actions)

    def reseed(self, seed: int) -> None:
        """Choose the games that `start` begins, without compiling again."""
        self._keys = np.tile(game_keys(seed, self.count // self._repeats), (self._repeats, 1))

    def start(self) -> View:
        self.state, view = self._start(self._keys, self._levels)
        self._lengths = np.zeros(self.count, np.int64)
        return jax.device_get(view)

    def step(self, actions: Arrays) -> Step:
        self._lengths += 1
        self.state, result = self._step(self.state, actions, self._levels, self._lengths >= self._step_limit)
        result = jax.device_get(result)
        self._lengths[result.terminated | result.truncated] = 0
        return result

    def draw(self, index: int) -> np.ndarray | None:
        if not isinstance(self.game, Draws):
            return None
        frame = np.asarray(self.game.draw(self._one(index)))
        if frame.dtype != np.uint8 or frame.shape[2:] != (3,):
            raise UserError(
                f"The game's draw must give uint8 [height, width, 3], not {frame.dtype} {list(frame.shape)}."
            )
        return frame

    def describe(self, index: int) -> dict[str, Any]:
        return self.game.describe(self._one(index)) if isinstance(self.game, Describes) else {}

    def keys(self, index: int) -> dict[str, bool]:
        return self.game.keys(self._one(index)) if isinstance(self.game, HoldsKeys) else {}

    def scripted(self) -> Arrays | None:
        return jax.device_get(self._scripted(self.state)) if isinstance(self.game, Scripted) else None

    def summarise(self, episodes: Any) -> dict[str, float]:
        return self.game.summarise(episodes)

    def _one(self, index: int) -> State:
        return jax.tree.map(lambda leaf: np.asarray(leaf)[index], self.state.games)

    def _scripted_actions(self, state: BatchState) -> Arrays:
        assert isinstance(self.game, Scripted)
        actions = jax.vmap(self.game.scripted)(_split(state.keys, 4)[3], state.games)
        return {name: actions[name].astype(head.dtype) for name, head in self.spec.heads.items()}
