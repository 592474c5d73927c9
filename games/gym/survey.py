"""Play a few steps of an environment, to learn what its spaces do not say and to find its mistakes early."""

import contextlib
import copy
import math
import random
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from playloop.games.gym import suites
from playloop.games.gym.actions import heads_of, read_actions
from playloop.games.gym.spaces import Part, leaves, parts_of
from playloop.plugins import GameSpec, UserError
from playloop.plugins.contract import Arrays
from playloop.plugins.conversion import Translation
from playloop.plugins.conversion.actions import mask_columns
from playloop.plugins.conversion.observations import find, row_of
from playloop.plugins.vector import copies, native
from playloop.plugins.vector.batch import MASK_NAMES, MaskPlace, mask_in

_STEPS = 8
_MASK_STEPS, _MASK_SECONDS = 300, 0.3
_WINDOWS_TICKS_SECONDS = 0.05
_SLOW_STEPS_SECONDS = 1.0  # After this long, no more steps are tried.
_RUNNING_STATISTICS = {"obs_rms": "NormalizeObservation", "return_rms": "NormalizeReward"}


class Survey(NamedTuple):
    """What is known about a game before it is started."""

    spec: GameSpec
    translation: Translation
    mask_place: MaskPlace
    notices: tuple[str, ...]
    vector_size: int | None  # For a vector environment.
    step_seconds: float  # The least that a step took, which a busy machine hardly moves.
    waits: bool  # Whether a step mostly waits, as for another program, instead of computing.
    can_be_copied: bool = True


def survey(env: Any, version: int, try_copying: bool = False, is_fragile: bool = False) -> Survey:
    """A game that `is_fragile` is meant to run under deadlines, so it plays only one step here."""
    if version > 1:
        _refuse_running_statistics(env)
    trial = _Trial(env, version)
    can_be_copied = not try_copying or _copies_alike(trial)
    trial.play(1 if is_fragile else _STEPS)
    if not (is_fragile or trial.count):
        trial.look_for_masks()
    conversions = trial.translation.conversions.values()
    notices = [
        f"{conversion.title} is text. The network reads how often each of its words occurs."
        for conversion in conversions
        if conversion.is_text
    ]
    if trial.mask_place == "reset":
        notices.append("The game gives an action mask only at reset, so it holds for the whole episode.")
    spec = GameSpec(
        {part.name: part.kind for part in trial.parts},
        heads_of(trial.translation.actions, masked=trial.mask_place is not None),
        steps_per_second=min(env.metadata.get("render_fps") or 10, 50),
    )
    wall, computing = min(trial.times)
    # Windows counts a process's time in ticks that are longer than most steps.
    waits = computing < wall / 2 and (sys.platform != "win32" or wall > _WINDOWS_TICKS_SECONDS)
    found = trial.count, wall, waits, can_be_copied
    return Survey(spec, trial.translation, trial.mask_place, tuple(notices), *found)


@contextlib.contextmanager
def closing(env: Any) -> Iterator[None]:
    """A game's `close` may fail for want of a window that it never opened, which does no harm."""
    try:
        yield
    finally:
        with contextlib.suppress(Exception):
            env.close()


class _Trial:
    """Plays the first legal action in a single or a vector environment, and watches its first game."""

    def __init__(self, env: Any, version: int) -> None:
        self.env, self.times, self._version = env, list[tuple[float, float]](), version
        self.count = env.num_envs if isinstance(env, gymnasium.vector.VectorEnv) else None
        observation_space, action_space = (
            self._space(name) for name in ("observation_space", "action_space")
        )
        actions = read_actions(action_space)
        observation, _ = self._of_game(0, *copies.reset(env, 0))
        game = getattr(env.unwrapped, "envs", [env])[0].unwrapped if self.count else env.unwrapped
        self.parts: list[Part] = []
        mask_path = None
        for path, space in leaves(observation_space):
            special = (
                suites.minigrid_parts(game, space, path, find(observation, path)) if version > 1 else None
            )
            self.parts += parts_of(space, path, version) if special is None else special
            for depth, key in enumerate(path, 1):  # A mask may be a Dict or Tuple of its own.
                if key in MASK_NAMES and actions.sizes and version > 1:
                    mask_path = path[:depth]
        self.translation = Translation(
            {part.name: part.conversion for part in self.parts}, actions, mask_path
        )
        self.mask_place: MaskPlace = "observation" if mask_path else None
        self._held_masks: list[Any] = [None] * (self.count or 1)
        if actions.sizes and self._method():
            self.mask_place = "method"

    def play(self, steps: int) -> list[list[np.ndarray]]:
        """What was seen and earned from seed 0, up to the end of the episode."""
        observation, info = copies.reset(self.env, 0)
        self._note_mask(info, is_reset=True)
        trail, began = [self._read(observation)], time.monotonic()
        for _ in range(steps):
            choices, actions = self._legal(observation, info), self.translation.actions
            action = actions.batch(choices) if self.count else actions.each(choices)[0]
            wall, computing = time.perf_counter(), time.process_time()
            returned = native.step_all(self.env, action) if self.count else self.env.step(action)
            self.times.append((time.perf_counter() - wall, time.process_time() - computing))
            observation, reward, *endings, info = returned if self.count else copies.unpack_step(returned)
            is_over = any(map(np.any, endings))
            self._note_mask(info, is_reset=bool(self.count and is_over))  # It may have restarted at once.
            # A terminal state is never acted on, so it may be anything.
            seen = [] if np.any(endings[0]) else self._read(observation)
            trail.append([*map(np.array, (reward, *endings)), *seen])
            if is_over or time.monotonic() - began > _SLOW_STEPS_SECONDS:
                break
        return trail

    def look_for_masks(self) -> None:
        """Play on at random, since some games give a mask in their info only where an action is illegal."""
        actions, choose = self.translation.actions, np.random.default_rng(0).random
        deadline, is_over = time.monotonic() + _MASK_SECONDS, True
        # Training survives a game that raises now and then, so this must too.
        with contextlib.suppress(Exception):
            for _ in range(_MASK_STEPS):
                if self.mask_place not in (None, "reset") or not actions.sizes or time.monotonic() > deadline:
                    return
                if is_over:
                    (observation, info), is_over = copies.reset(self.env, None), False
                    self._note_mask(info, is_reset=True)
                else:
                    choices = self._legal(observation, info, 1 + choose(sum(actions.sizes)))
                    observation, _, *endings, info = self.env.step(actions.each(choices)[0])
                    is_over = any(endings)
                    self._note_mask(info, is_reset=False)

    def _space(self, name: str) -> gymnasium.Space:
        name = f"single_{name}" if self.count else name
        space = getattr(self.env, name, None)
        if not isinstance(space, gymnasium.Space):
            raise UserError(
                f"The game's {name} must be one of gymnasium.spaces, not {space!r}. Set it in __init__."
            )
        return space

    def _method(self) -> Any:
        return (native.vector_mask_method if self.count else copies.mask_method)(self.env)

    def _of_game(self, row: int, observation: Any, info: Any) -> tuple[Any, Any]:
        return (row_of(observation, row), native.info_of(info, row)) if self.count else (observation, info)

    def _read(self, observation: Any) -> list[np.ndarray]:
        """The first game's arrays."""
        observation = row_of(observation, 0) if self.count else observation
        return [source.cast(source.read(observation)) for source in self.translation.sources.values()]

    def _note_mask(self, info: Any, is_reset: bool) -> None:
        info = native.info_of(info, 0) if self.count else info
        if (
            self.mask_place in (None, "reset")
            and self.translation.actions.sizes
            and mask_in(info) is not None
        ):
            self.mask_place = "reset" if is_reset and self._version > 1 else "info"

    def _legal(self, observation: Any, info: Any, liking: Any = 1) -> Arrays:
        """Each head's first legal choice, or the one for which `liking` is highest."""
        actions, count = self.translation.actions, self.count or 1
        games = [self._of_game(row, observation, info) for row in range(count)]
        if self.mask_place == "method":
            masks = self._method()() if self.count else [self._method()()]
        elif self.mask_place == "observation":
            masks = [find(own, self.translation.mask_path or ()) for own, _ in games]
        else:
            masks = [mask_in(own) for _, own in games]
        if self.mask_place == "reset":
            masks = self._held_masks = masks if masks[0] is not None else self._held_masks
        flat = np.array([actions.flat_mask(mask) for mask in masks]) * liking
        choices = {name: flat[:, columns].argmax(-1) for name, columns in mask_columns(actions).items()}
        sizes = {array.heads[0]: math.prod(array.shape) for array in actions.arrays if array.is_continuous}
        return choices | {name: np.zeros((count, size), np.float32) for name, size in sizes.items()}


def _same(first: list[list[np.ndarray]], second: list[list[np.ndarray]]) -> bool:
    steps = zip(first, second, strict=False)
    return all(
        np.array_equal(one, other, equal_nan=True)
        for step in steps
        for one, other in zip(*step, strict=False)
    )


def _copies_alike(trial: _Trial) -> bool:
    """Whether a deep copy plays as the original does. Some are built anew, and so lose what was changed since."""
    if trial.count or trial.env.render_mode == "human":
        return False
    twin, python_state, numpy_state = copy.copy(trial), random.getstate(), np.random.get_state()
    try:
        twin.env = copy.deepcopy(trial.env)
        with closing(twin.env):
            copied = twin.play(_STEPS)
    except Exception:  # It holds a lock, a socket or a window.
        return False
    random.setstate(python_state)
    np.random.set_state(numpy_state)
    original = trial.play(_STEPS)
    # A game that does not even repeat itself cannot be compared.
    return _same(copied, original) or not all(_same(trial.play(_STEPS), original) for _ in range(3))


def _refuse_running_statistics(env: Any) -> None:
    """Such a wrapper starts afresh in every process, so a trained agent would be shown other numbers."""
    found = [
        type(layer).__name__
        for layer in copies.layers(env)
        if vars(layer).keys() & _RUNNING_STATISTICS and getattr(layer, "update_running_mean", True)
    ]
    if isinstance(env, gymnasium.vector.VectorEnv) and hasattr(games := env.unwrapped, "call"):
        found += [
            wrapper
            for name, wrapper in _RUNNING_STATISTICS.items()
            if games.call("has_wrapper_attr", name)[0] and games.call("update_running_mean")[0]
        ]
    if found:
        raise UserError(
            f"The game is wrapped in {' and '.join(found)}, whose running statistics would not be saved with the "
            "agent, so its scores would be wrong. Drop the wrapper, and any clipping of what it gives: Playloop "
            "normalises observations and rewards itself."
        )
