"""A vector environment, which steps its own batch, in any of Gymnasium's three ways to restart a game."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from playloop.plugins.contract import Arrays
from playloop.plugins.conversion.observations import find, row_of
from playloop.plugins.errors import RunError, UserError, own_trail
from playloop.plugins.vector.batch import LOST_LIFE, Batch, Reader, Seen, Stepped, info_numbers
from playloop.plugins.vector.copies import OLD_API, mask_method, reset
from playloop.plugins.vector.drawing import Painter

_MOST_DRAWN = 4  # A vector environment draws all its games at once.
_LAST_OBSERVATION = ("final_obs", "final_observation")  # The second is its name before Gymnasium 1.0.


class Native(Batch):
    """`make` gives the vector environment, and `release` closes it. No episode may last `most_steps`, if given."""

    def __init__(
        self,
        make: Callable[[], Any],
        release: Callable[[Any], None],
        count: int,
        seed: int,
        reader: Reader,
        most_steps: int = 0,
    ) -> None:
        self.count, self._seed, self._reader = count, seed, reader
        self._make, self._release, self._most_steps = make, release, most_steps
        self._env: Any = None
        self._painter = Painter()

    def start(self) -> Seen:
        with _naming_failures():
            self._env = self._make()
            self._mode, self._action_masks = autoreset_mode(self._env), vector_mask_method(self._env)
            self._restarting, self._steps = np.zeros(self.count, bool), np.zeros(self.count, int)
            return self._seen(*reset(self._env, self._seed))

    def step(self, choices: Arrays) -> Stepped:
        with _naming_failures():
            return self._step(choices)

    def draw(self, index: int) -> np.ndarray | None:
        is_cheap = self.count <= _MOST_DRAWN or self._env.unwrapped.render_mode
        pictures = self._painter.draw(self._env) if is_cheap else None
        return pictures if pictures is None or pictures.ndim == 3 else pictures[index]

    def close(self) -> None:
        env, self._env = self._env, None
        if env is not None:
            self._release(env)

    def _step(self, choices: Arrays) -> Stepped:
        reader = self._reader
        observations, rewards, terminated, truncated, info = step_all(
            self._env, reader.translation.actions.batch(choices)
        )
        # A game that restarts on the step after its ending ignores that step's action.
        valid = ~self._restarting
        rewards = np.array(rewards, np.float32).reshape(self.count)
        if self._mode is None and rewards[self._restarting].any():
            raise UserError(
                "The vector environment gave a reward on the step after an ending, which should only restart "
                "that game. If it restarts games at once, set metadata['autoreset_mode'] = 'SameStep'."
            )
        rewards = np.where(valid, rewards, np.float32(0))
        terminated = np.array(terminated, bool).reshape(self.count) & valid
        truncated = np.array(truncated, bool).reshape(self.count) & valid & ~terminated
        ended, seen, last_seen = terminated | truncated, self._seen(observations, info), None
        last_infos = {row: info_of(info, row) for row in np.flatnonzero(ended).tolist()}
        if self._most_steps:
            self._refuse_endless(ended)
        if self._mode is None and any(own.keys() & _LAST_OBSERVATION for own in last_infos.values()):
            self._mode = "SameStep"
        if self._mode in ("NextStep", None):
            self._restarting = ended
        elif last_infos and self._mode == "Disabled":
            last_seen, seen = seen, self._seen(*self._env.reset(options={"reset_mask": ended.copy()}))
            for new, old in zip(seen, last_seen, strict=True):  # A reset's info covers only its own games.
                new[~ended] = old[~ended]
        elif last_infos:
            last_seen = [batch.copy() for batch in seen]
            for row, own in last_infos.items():
                last = next((own[name] for name in _LAST_OBSERVATION if name in own), None)
                if terminated[row]:
                    reader.store_ending(last_seen, row, last)
                elif last is None:
                    raise UserError(
                        "The vector environment restarted a truncated game without giving its last observation, "
                        "which learning needs. Put that in info['final_obs']."
                    )
                else:
                    for source, batch in zip(reader.sources, last_seen, strict=False):
                        batch[row] = source.read(last)
            last_infos = {row: own.get("final_info", {}) for row, own in last_infos.items()}
        numbers = [(row, info_numbers(own)) for row, own in last_infos.items()]
        lost_life = info[LOST_LIFE] if LOST_LIFE in info else np.zeros(self.count, bool)
        return Stepped(seen, last_seen, rewards, terminated, truncated, valid, numbers, lost_life)

    def _refuse_endless(self, ended: np.ndarray) -> None:
        self._steps = np.where(ended, 0, self._steps + 1)
        if self._steps.max() == self._most_steps:
            raise UserError(
                f"An episode of the vector environment has not ended in {self._most_steps:,} steps, so it cannot "
                "be scored. Give its games a time limit, such as gymnasium.wrappers.TimeLimit."
            )

    def _seen(self, observations: Any, info: Any) -> Seen:
        reader, rows = self._reader, range(self.count)
        seen = [source.read_batch(observations, self.count).astype(source.dtype) for source in reader.sources]
        if reader.mask_place is None:
            reader.refuse_late_mask(info)
            return seen
        if reader.mask_place == "method":
            assert self._action_masks
            masks = list(self._action_masks())
        elif reader.mask_place == "observation":
            masks = [row_of(find(observations, reader.translation.mask_path or ()), row) for row in rows]
        else:
            masks = [reader.info_mask(row, info_of(info, row)) for row in rows]
        return [*seen, np.array([reader.flat_mask(mask) for mask in masks], bool)]


def autoreset_mode(env: Any) -> str | None:
    """The attribute comes first, since `metadata` is often one dict that a whole class shares."""
    mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
    return getattr(mode, "value", mode)


def vector_mask_method(env: Any) -> Callable[[], Any] | None:
    """A function that gives each game's `action_masks`, if they have that."""
    game = env.unwrapped
    if hasattr(game, "call") and game.call("has_wrapper_attr", "action_masks")[0]:
        return lambda: game.call("action_masks")
    return mask_method(env)


def step_all(env: Any, actions: Any) -> Any:
    if len(returned := env.step(actions)) != 5:
        raise UserError(OLD_API.format(f"its step returns {len(returned)} values"))
    return returned


def info_of(info: Any, row: int) -> Any:
    """One game's share of a vector environment's info, where `_NAME` says which games have a `NAME`."""
    if not isinstance(info, Mapping):
        return info[row] if info else {}
    own = {}
    for key, value in info.items():
        present = info.get(f"_{key}")
        if str(key).startswith("_") or (present is not None and not present[row]):
            continue
        if isinstance(value, Mapping):
            own[key] = info_of(value, row)
        elif isinstance(value, list | tuple) or np.ndim(value):
            own[key] = value[row] if row < len(value) else None
    return own


@contextlib.contextmanager
def _naming_failures() -> Iterator[None]:
    """One game of a vector environment cannot be made anew alone, so a failure ends the run."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise RunError(f"The vector environment failed: {own_trail(error)}") from None
