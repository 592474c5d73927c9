"""Playloop's games as Gymnasium environments.

gymnasium.make("playloop.gym_env:Playloop-v0", map_name="MoveToBeacon", resolution=16)
"""

import contextlib
import copy
import weakref
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from playloop.config.commands import CommandSpec
from playloop.config.flags import Given, normalize
from playloop.config.resolution import Config, resolve
from playloop.config.settings import PlaySettings
from playloop.plugins.contract import Arrays, HostGames, JaxGame, View
from playloop.plugins.errors import UserError, match
from playloop.plugins.specs import Continuous, GameSpec, Head, Layer, Observable

_SETTINGS = CommandSpec("", "", (PlaySettings,))
_COMPILED: "weakref.WeakValueDictionary[str, HostGames]" = weakref.WeakValueDictionary()


class PlayloopEnv(gymnasium.Env):
    """One game. `settings` are the command line's, such as `game`, `map_name`, `backend` and the game's own.

    With `evaluation`, it plays held-out maps where the game has them, and no curriculum.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, evaluation: bool = False, **settings: Any) -> None:
        given = [Given(normalize(name), value, name) for name, value in settings.items()]
        self._config, self._evaluation = resolve(_SETTINGS, given, find_source=False), evaluation
        self._first_seed = self._config.seed if "seed" in self._config.typed else None
        game = _one_game(self._config, evaluation, bool(render_mode))
        self._games, self._running = game, False
        self._next_episode: View | None = None  # Batches restart by themselves.
        spec = self._spec = game.spec
        self.render_mode = render_mode and match("render mode", render_mode, self.metadata["render_modes"])
        self.metadata = self.metadata | {"render_fps": spec.steps_per_second}
        self.observation_space = spaces.Dict({name: _box(kind) for name, kind in spec.observations.items()})
        self.action_space = _action_space(spec)
        self.heads = tuple(spec.heads)  # What each part of an action chooses.
        self._weights = np.array([term.weight for term in spec.terms.values()])

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        seed, self._first_seed = self._first_seed if seed is None else seed, None
        super().reset(seed=seed)
        view = self._next_episode if seed is None else None
        view = view or self._start(int(self.np_random.integers(2**31)))
        self._running, self._next_episode = True, None
        return self._seen(view)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise gymnasium.error.ResetNeeded("No episode is in play. Call reset.")
        step = self._games.step(self._choices(action))
        terminated, truncated = bool(step.terminated[0]), bool(step.truncated[0])
        observation, info = self._seen(step.last_view)
        info |= {"score": float(step.score[0]), "valid": bool(step.valid[0])}
        if terminated or truncated:
            self._running, self._next_episode = False, step.view
            metrics = zip(self._games.spec.metrics, step.metrics[0].tolist(), strict=True)
            info["metrics"] = {name: value for name, value in metrics if not np.isnan(value)}
        return observation, float(step.terms[0] @ self._weights), terminated, truncated, info

    def render(self) -> Any:
        return self._games.draw(0) if self.render_mode else None

    def close(self) -> None:
        self._games.close()
        self._running, self._next_episode = False, None

    def _choices(self, action: Any) -> Arrays:
        """A batch of one for each head. Continuous numbers are clipped to their bounds, as is usual."""
        heads = self._spec.heads
        with contextlib.suppress(TypeError, ValueError):
            parts = [action] if len(heads) == 1 else action
            choices = {
                name: np.clip(np.array(part, np.float32).reshape(head.size), *head.bounds)
                if isinstance(head, Continuous)
                else np.asarray(part)
                for (name, head), part in zip(heads.items(), parts, strict=True)
            }
            if all(_head_space(heads[name]).contains(choice) for name, choice in choices.items()):
                return {name: choice.astype(heads[name].dtype)[None] for name, choice in choices.items()}
        raise UserError(f"The action {action!r} is not in {self.action_space}.")

    def _start(self, seed: int) -> View:
        if hasattr(self._games, "reseed"):
            self._games.reseed(seed)
        else:  # Games on the host take their seed at launch, and cannot abandon an episode.
            self._games.close()
            config = self._config.replaced(seed=seed)
            games = config.build_game(1, self._evaluation, bool(self.render_mode))
            assert isinstance(games, HostGames)
            self._games = games
        return self._games.start()

    def _seen(self, view: View) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        observation = {name: np.array(batch[0]) for name, batch in view.observation.items()}
        if not view.masks:
            return observation, {}
        masks = tuple(
            view.masks[name][0].astype(np.int8) if head.masked else _no_mask(head)
            for name, head in self._spec.heads.items()
        )
        return observation, {"action_mask": masks[0] if len(masks) == 1 else masks}


def _one_game(config: Config, evaluation: bool, pictures: bool) -> HostGames:
    """JAX games with the same settings share their compiled code, so a vector of them compiles once."""
    key = repr([config.values, evaluation])
    if (twin := _COMPILED.get(key)) is not None:
        return copy.copy(twin)
    game = config.build_game(1, evaluation, pictures)
    if isinstance(game, JaxGame):
        from playloop.plugins.jax.batch import JaxGames

        game = _COMPILED[key] = JaxGames(game, 1)
    assert isinstance(game, HostGames)
    return game


def _action_space(spec: GameSpec) -> gymnasium.Space:
    heads = list(spec.heads.values())
    if len(heads) == 1:
        return _head_space(heads[0])
    if any(isinstance(head, Continuous) for head in heads):
        return spaces.Tuple(list(map(_head_space, heads)))
    return spaces.MultiDiscrete([head.size for head in heads])


def _head_space(head: Head) -> gymnasium.Space:
    if not isinstance(head, Continuous):
        return spaces.Discrete(head.size)
    exact = head.low, head.high
    return spaces.Box(
        *(
            np.where(np.isinf(own), np.array(own, np.float32), near)
            for own, near in zip(exact, head.bounds, strict=True)
        )
    )


def _no_mask(head: Head) -> np.ndarray | None:
    return None if isinstance(head, Continuous) else np.ones(head.size, np.int8)


def _box(kind: Observable) -> spaces.Box:
    dtype: Any = np.dtype(kind.dtype)
    if isinstance(kind, Layer):
        return spaces.Box(0, kind.classes - 1, kind.shape, dtype)
    # A spec's `high` is a scale, which values may pass.
    if dtype.kind == "f":
        return spaces.Box(-np.inf, np.inf, kind.shape, dtype)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return spaces.Box(low, high, kind.shape, dtype)


gymnasium.register("Playloop-v0", f"{__name__}:PlayloopEnv")
