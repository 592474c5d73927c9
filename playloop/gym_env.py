"""Playloop's games as Gymnasium environments.

gymnasium.make("playloop.gym_env:Playloop-v0", map_name="MoveToBeacon", resolution=16)
"""

import copy
import dataclasses
import weakref
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from playloop.config.commands import CommandSpec
from playloop.config.flags import Given, normalize
from playloop.config.resolution import Config, resolve
from playloop.config.settings import PlaySettings
from playloop.plugins.contract import HostGames, JaxGame, View
from playloop.plugins.errors import UserError, match
from playloop.plugins.specs import Layer, Observable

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
        self._first_seed = self._config.values["seed"] if "seed" in self._config.typed else None
        game = _one_game(self._config, evaluation)
        self._games, self._running = game, False
        self._next_episode: View | None = None  # Batches restart by themselves.
        spec = self._spec = game.spec
        self.render_mode = render_mode and match("render mode", render_mode, self.metadata["render_modes"])
        self.metadata = self.metadata | {"render_fps": spec.steps_per_second}
        self.observation_space = spaces.Dict({name: _box(kind) for name, kind in spec.observations.items()})
        sizes = [head.size for head in spec.heads.values()]
        self.action_space = spaces.Discrete(sizes[0]) if len(sizes) == 1 else spaces.MultiDiscrete(sizes)
        self.heads = tuple(spec.heads)  # What each number of an action chooses.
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
        if not self.action_space.contains(np.asarray(action)):
            raise UserError(f"The action {action!r} is not in {self.action_space}.")
        step = self._games.step(dict(zip(self.heads, np.array(action, np.int32).reshape(-1, 1), strict=True)))
        terminated, truncated = bool(step.terminated[0]), bool(step.truncated[0])
        observation, info = self._seen(step.last_view)
        info |= {"score": float(step.score[0]), "valid": bool(step.valid[0])}
        if terminated or truncated:
            self._running, self._next_episode = False, step.view
            metrics = zip(self._spec.metrics, step.metrics[0].tolist(), strict=True)
            info["metrics"] = {name: value for name, value in metrics if not np.isnan(value)}
        return observation, float(step.terms[0] @ self._weights), terminated, truncated, info

    def render(self) -> Any:
        return self._games.draw(0) if self.render_mode else None

    def close(self) -> None:
        self._games.close()
        self._running, self._next_episode = False, None

    def _start(self, seed: int) -> View:
        if hasattr(self._games, "reseed"):
            self._games.reseed(seed)
        else:  # Games on the host take their seed at launch, and cannot abandon an episode.
            self._games.close()
            config = dataclasses.replace(self._config, values=self._config.values | {"seed": seed})
            games = config.build_game(1, self._evaluation)
            assert isinstance(games, HostGames)
            self._games = games
        return self._games.start()

    def _seen(self, view: View) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        observation = {name: np.array(batch[0]) for name, batch in view.observation.items()}
        if not view.masks:
            return observation, {}
        masks = tuple(
            view.masks[name][0].astype(np.int8) if head.masked else np.ones(head.size, np.int8)
            for name, head in self._spec.heads.items()
        )
        return observation, {"action_mask": masks[0] if len(masks) == 1 else masks}


def _one_game(config: Config, evaluation: bool) -> HostGames:
    """JAX games with the same settings share their compiled code, so a vector of them compiles once."""
    key = repr([config.values, evaluation])
    if (twin := _COMPILED.get(key)) is not None:
        return copy.copy(twin)
    game = config.build_game(1, evaluation)
    if isinstance(game, JaxGame):
        from playloop.plugins.jax.batch import JaxGames

        game = _COMPILED[key] = JaxGames(game, 1)
    assert isinstance(game, HostGames)
    return game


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
