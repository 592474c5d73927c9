"""Choose actions for observations that a program passes, in the game's own spaces. Axes: B games."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from playloop.agents.actor import Actor, sampling_seeds
from playloop.models.timestep import Timestep, first_timestep
from playloop.plugins.contract import Arrays, View
from playloop.plugins.conversion import Translation
from playloop.plugins.conversion.actions import mask_columns
from playloop.plugins.conversion.observations import Conversion, Path, find, row_of
from playloop.plugins.errors import UserError
from playloop.plugins.specs import Continuous, Layer
from playloop.system.environment import say

if TYPE_CHECKING:
    from playloop.models.policy import Policy


class State(NamedTuple):
    """What an agent with memory carries from one step of B games to the next."""

    memory: np.ndarray
    previous_actions: Arrays


class Predictor:
    """Call it from one thread at a time."""

    def __init__(self, policy: "Policy", translation: Translation, seed: int, xla: bool) -> None:
        self._policy, self._spec, self._translation = policy, policy.spec, translation
        self._sources, self._columns = translation.sources, mask_columns(translation.actions)
        self._has_state = any(not name.startswith(("observation", "given")) for name in policy.model.input)
        self._random = np.random.default_rng(seed)
        self._actors: dict[tuple[int, bool, tuple[str, ...]], Actor] = {}
        # XLA makes a small network's step about four times cheaper, but slows convolutions on a CPU.
        self._xla = xla and not policy.convolves
        self._has_warned = False

    def __call__(
        self,
        observation: Any,
        state: State | None,
        deterministic: bool,
        episode_start: Any,
        action_masks: Any,
    ) -> tuple[Any, State | None]:
        if isinstance(observation, View):
            observation, action_masks = observation.observation, observation.masks or action_masks
        if isinstance(observation, np.ndarray) and len(self._sources) == 1:
            for key in reversed(next(iter(self._sources))):  # A lone part may come without its name.
                observation = {key: observation}
        batches, count = self._read(observation)
        games = count or 1
        seen = self._translation.observe(self._spec, batches)
        self._check(seen)
        timestep = first_timestep(self._spec, View(seen, self._masks(observation, action_masks, count)))
        memory = self._policy.first_memory(games)
        if state is not None and self._has_state:
            if not isinstance(state, State) or state.memory.shape != memory.shape:
                raise UserError("state must be None, or what predict returned for the same number of games.")
            starts = np.zeros(games, bool) if episode_start is None else _flags(episode_start, games)
            timestep, memory = Timestep(timestep.view, state.previous_actions, starts), state.memory

        actions, memory = self._decide(timestep, memory, deterministic)
        own = self._translation.actions
        return own.batch(actions) if count else own.one(actions), State(
            memory, actions
        ) if self._has_state else None

    def _decide(
        self, timestep: Timestep, memory: np.ndarray, deterministic: bool
    ) -> tuple[Arrays, np.ndarray]:
        """An actor is compiled for one size of batch, so a batch is filled up to a power of two."""
        games, masked = len(memory), tuple(timestep.view.masks)
        size = 1 << (games - 1).bit_length()
        if (key := (size, deterministic, masked)) not in self._actors:
            policy = copy.copy(self._policy)  # The same network, which also obeys masks that it never had.
            heads = {
                name: head
                if isinstance(head, Continuous)
                else dataclasses.replace(head, masked=name in masked)
                for name, head in self._spec.heads.items()
            }
            policy.spec = dataclasses.replace(self._spec, heads=heads)
            self._actors[key] = Actor(policy, size, 0, deterministic, self._xla)
        if size != games:
            import jax

            rows = np.arange(size) % games
            timestep, memory = jax.tree.map(lambda array: array[rows], (timestep, memory))
        actor = self._actors[key]
        actor.memory = memory
        seeds = None if deterministic else sampling_seeds(self._spec, self._random, 1)[0]
        decision = actor.decide(timestep, seeds)
        return {name: own[:games] for name, own in decision.actions.items()}, decision.memory[:games]

    def _read(self, observation: Any) -> tuple[dict[Any, np.ndarray], int | None]:
        """A batch of each of the game's arrays, and its size. None stands for one observation."""
        first = next(iter(self._sources.values()))
        is_pair = isinstance(observation, tuple) and len(observation) == 2
        if is_pair and _ends_with_info(observation, self._sources):
            raise UserError(
                "predict takes the observation alone, not the (observation, info) that reset returns."
            )
        if not _is_listed(observation, first) and (count := _count(find(observation, first.path), first)):
            if first.path and isinstance(observation, np.ndarray):
                raise UserError(
                    "One array of several Tuple observations could be read by rows or by columns. "
                    "Give a list of tuples, or a tuple with a batch of each part."
                )
            return {
                path: source.cast(source.read_batch(observation, count))
                for path, source in self._sources.items()
            }, count
        each = observation if _is_listed(observation, first) else [observation]
        batches = {
            path: source.cast(np.array([source.read(own) for own in each]))
            for path, source in self._sources.items()
        }
        return batches, len(each) if each is observation else None

    def _check(self, seen: Arrays) -> None:
        for name, array in seen.items():
            kind = self._spec.observations[name]
            if isinstance(kind, Layer) and not 0 <= array.min() <= array.max() < kind.classes:
                raise UserError(
                    f"The observation {name!r} lies outside the space that the agent was trained on."
                )
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                raise UserError(
                    f"The observation {name!r} is not finite, so no action can be chosen from it."
                )

    def _masks(self, observation: Any, given: Any, count: int | None) -> Arrays:
        path, games = self._translation.mask_path, count or 1
        if given is None and path:
            if _is_listed(observation, next(iter(self._sources.values()))):
                given = [find(own, path) for own in observation]
            else:
                given = find(observation, path)
                given = [row_of(given, row) for row in range(count)] if count else given
        if given is None:
            if self._spec.masked_heads and not self._has_warned:
                say("Warning: this agent learnt with action masks, so give predict its action_masks= too.")
                self._has_warned = True
            return {}
        if isinstance(given, Mapping) and all(
            np.shape(own)[-1:] == self._width(name) for name, own in given.items()
        ):
            return {name: _flags(own, games, self._spec.heads[name].size) for name, own in given.items()}
        if count is None:
            rows = [given]
        elif isinstance(given, list | tuple | np.ndarray) and len(given) == count and self._fits(given[0]):
            rows = list(given)
        elif isinstance(given, Mapping | tuple):
            rows = [row_of(given, row) for row in range(count)]
        else:
            raise UserError(
                f"There are {count} observations, so action_masks must hold a mask for each of them."
            )
        flat = np.array([self._translation.actions.flat_mask(row) for row in rows])
        return {name: flat[:, columns] for name, columns in self._columns.items()}

    def _width(self, head: str) -> tuple[int, ...] | None:
        return (self._spec.heads[head].size,) if head in self._columns else None

    def _fits(self, mask: Any) -> bool:
        try:
            self._translation.actions.flat_mask(mask)
        except UserError:
            return False
        return True


def _ends_with_info(pair: tuple[Any, Any], sources: Mapping[Path, Conversion]) -> bool:
    """Whether its second part is a dict where the observation has none."""
    return isinstance(pair[1], Mapping) and not any(path[:1] == (1,) and path[1:] for path in sources)


def _is_listed(observation: Any, first: Conversion) -> bool:
    """Whether this is a list of nested observations, as opposed to nested arrays."""
    is_list = bool(first.path and isinstance(observation, list) and observation)
    return is_list and all(isinstance(own, Mapping | tuple) for own in observation)


def _count(value: Any, source: Conversion) -> int | None:
    """How many games one part of an observation holds, or None if it has no axis for them."""
    if source.is_text:
        return None if isinstance(value, str) else len(value)
    try:
        shape = np.shape(value)
    except ValueError:
        return None  # Reading it will say what is wrong.
    return shape[0] if len(shape) == len(source.shape) + 1 and shape[1:] == source.shape else None


def _flags(given: Any, *shape: int) -> np.ndarray:
    try:
        return np.broadcast_to(np.asarray(given, bool), shape)
    except ValueError:
        raise UserError(
            f"predict needs flags of shape {shape} for these games, not {np.shape(given)}."
        ) from None
