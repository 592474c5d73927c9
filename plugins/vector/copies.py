"""Single environments, stepped one after another in this process."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from playloop.plugins.contract import Arrays
from playloop.plugins.errors import UserError
from playloop.plugins.process.failures import FailureRecord, GameFailed
from playloop.plugins.vector.batch import Batch, Reader, Seen, Stepped, info_numbers
from playloop.plugins.vector.drawing import Painter

OLD_API = (
    "The game is written for the old Gym API: {}. Gymnasium's reset(self, *, seed=None, options=None) returns "
    "(observation, info), and its step returns (observation, reward, terminated, truncated, info). "
    "Change the game, or wrap it in shimmy's GymV21CompatibilityV0."
)


@dataclass(slots=True)
class _Copy:
    """One place in the batch."""

    env: Any = None
    action_masks: Callable[[], Any] | None = None
    steps: int = 0  # Of this episode.
    launches: int = 0
    record: FailureRecord = field(default_factory=FailureRecord)


class Copies(Batch):
    """The games at these `places` of a batch. A game that raises loses its episode and is made anew.

    `make(place, launches)` gives an environment and the seed of its first episode, and `release` closes one.
    """

    def __init__(
        self,
        make: Callable[[int, int], tuple[Any, int]],
        release: Callable[[Any], None],
        places: range,
        reader: Reader,
        step_limit: int = 0,
    ) -> None:
        self.count, self._places, self._reader = len(places), places, reader
        self._make, self._release, self._step_limit = make, release, step_limit
        self._copies = [_Copy() for _ in places]
        self._painter = Painter()

    def start(self) -> Seen:
        seen = self._reader.blank(self.count)
        for row in range(self.count):
            self._launch(row, seen)
        return seen

    def step(self, choices: Arrays) -> Stepped:
        """This loop is most of a cheap game's cost, so it does little for a game that plays on."""
        reader, limit = self._reader, self._step_limit
        last_seen, rewards = reader.blank(self.count), [0.0] * self.count
        terminated, truncated, failed = np.zeros((3, self.count), bool)
        numbers, failures = [], []
        for row, action in enumerate(reader.translation.actions.each(choices)):
            copy = self._copies[row]
            try:
                returned = copy.env.step(action)
                try:
                    observation, reward, ended, cut, info = returned
                    rewards[row] = float(reward)
                except (TypeError, ValueError):
                    observation, rewards[row], ended, cut, info = unpack_step(returned)
                if ended:
                    reader.store_ending(last_seen, row, observation)
                else:
                    reader.store(last_seen, row, observation, info, copy.action_masks)
                if info:
                    reader.refuse_late_mask(info)
                copy.steps += 1
                if ended or cut or copy.steps == limit:
                    (terminated if ended else truncated)[row] = True
                    numbers.append((row, info_numbers(info)))
            except UserError:
                raise
            except Exception as error:
                rewards[row], truncated[row], failed[row] = 0.0, True, True
                failures.append((row, error))

        seen = [batch.copy() for batch in last_seen] if numbers or failures else last_seen
        for row, _ in numbers:
            self._copies[row].record.forgive()
            with self._restarting(row, seen):
                self._reset(row, seen, None)
        for row, failure in failures:
            with self._restarting(row, seen):
                raise failure
        before = None if seen is last_seen else last_seen
        paid, never = np.array(rewards, np.float32), np.zeros_like(failed)
        return Stepped(seen, before, paid, terminated, truncated, ~failed, numbers, never)

    def draw(self, index: int) -> np.ndarray | None:
        return self._painter.draw(self._copies[index].env)

    def close(self) -> None:
        for copy in self._copies:
            self._discard(copy)

    def _launch(self, row: int, seen: Seen) -> None:
        copy = self._copies[row]
        copy.launches += 1
        with self._restarting(row, seen):
            copy.env, seed = self._make(self._places[row], copy.launches - 1)
            games = [id(each.env.unwrapped) for each in self._copies if each.env is not None]
            if games.count(id(copy.env.unwrapped)) > 1:
                raise UserError(
                    "The game's function gave the same environment twice. Have it make a new one each time, "
                    "or pass the environment itself."
                )
            self._reset(row, seen, seed)
            copy.record.note_start()

    def _reset(self, row: int, seen: Seen, seed: int | None) -> None:
        """Later episodes take no seed, and so go on with the stream that the first began."""
        copy = self._copies[row]
        copy.steps = 0
        observation, info = reset(copy.env, seed)
        if self._reader.mask_place == "method":  # Only now, since reset may be what sets it.
            copy.action_masks = mask_method(copy.env)
        self._reader.store(seen, row, observation, info, copy.action_masks)

    @contextlib.contextmanager
    def _restarting(self, row: int, seen: Seen) -> Iterator[None]:
        """If the game raises within this, make it anew and put its first observation into `seen`."""
        try:
            yield
        except UserError:
            raise
        except Exception as error:
            copy, self.has_restarted = self._copies[row], True
            self._discard(copy)
            copy.record.note_failure(f"game {self._places[row]}", GameFailed.by_exception(error))
            self._launch(row, seen)

    def _discard(self, copy: _Copy) -> None:
        env, copy.env = copy.env, None
        if env is not None:
            with contextlib.suppress(Exception):  # It may be broken already, and the others must still close.
                self._release(env)


def layers(env: Any) -> Iterator[Any]:
    """Each wrapper from the outside in, and then the game itself."""
    yield env
    if env is not env.unwrapped and (inner := vars(env).get("env")) is not None:
        yield from layers(inner)


def mask_method(env: Any) -> Callable[[], Any] | None:
    """The game's `action_masks`, also from behind wrappers. Some games keep an array under that name."""
    for layer in layers(env):
        if hasattr(layer, "action_masks"):
            method = layer.action_masks
            return method if callable(method) else functools.partial(getattr, layer, "action_masks")
    return None


def reset(env: Any, seed: int | None) -> tuple[Any, Any]:
    try:
        returned = env.reset(seed=seed)
    except TypeError:
        for layer in layers(env):
            # Gymnasium's wrappers pass options on, even when there are none.
            for name in ("seed",) if layer is env else ("seed", "options"):
                try:
                    inspect.signature(layer.reset).bind_partial(**{name: None})
                except TypeError:
                    raise UserError(OLD_API.format(f"its reset takes no {name}")) from None
        raise
    is_pair = isinstance(returned, tuple | list) and len(returned) == 2
    # A wrapper may have made a vector environment's infos a list.
    if not (is_pair and isinstance(returned[1], Mapping | list | None)):
        raise UserError(OLD_API.format("its reset returns no info"))
    return returned[0], returned[1]


def unpack_step(returned: Any) -> tuple[Any, float, Any, Any, Any]:
    count = len(returned) if isinstance(returned, tuple | list) else 1
    if count != 5:
        raise UserError(OLD_API.format(f"its step returns {count} value{'s' * (count != 1)}"))
    observation, reward, terminated, truncated, info = returned
    number = np.asarray(reward)
    if number.size != 1 or number.dtype.kind not in "biuf":
        raise UserError(
            f"The game's reward must be one number, not {str(reward)[:60]}. Return their sum, or 0."
        )
    return observation, float(number.item()), terminated, truncated, info
