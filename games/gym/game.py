"""A Gymnasium environment on the process bridge."""

import logging
import os
import statistics
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import gymnasium
import numpy as np

from playloop.games.gym.batch import GymGames
from playloop.games.gym.spaces import Actions, observation_parts
from playloop.plugins import GameSpec, Launch, Outcome, RunError, UserError, View
from playloop.plugins.errors import own_trail
from playloop.plugins.process import Recipe, SoloGame
from playloop.plugins.process.solo import play

logger = logging.getLogger(__name__)

_TIMED_STEPS = 15
_LONGEST_EVALUATION = 100_000  # Steps, for a game with no time limit and an agent that walks in circles.


class GymGame(SoloGame):
    def __init__(self, index: int, seed: int, env_id: str, arguments: dict[str, Any], masked: bool) -> None:
        self.env, self._draws = _make(env_id, arguments), "render_mode" in arguments
        self._seed: int | None = seed
        self.parts = list(observation_parts(self.env.observation_space))
        self.actions = Actions(self.env.action_space, masked)
        self.spec = GameSpec(
            {part.name: part.kind for part in self.parts},
            self.actions.heads,
            steps_per_second=min(self.env.metadata.get("render_fps") or 10, 50),
        )

    def reset(self) -> View:
        seed, self._seed = self._seed, None  # Later episodes go on with the stream that the seed began.
        return self._view(*self.env.reset(seed=seed))

    def step(self, actions: Mapping[str, int]) -> tuple[View, Outcome]:
        (action,) = self.actions.batch({name: [choice] for name, choice in actions.items()})
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self._view(observation, info), Outcome(float(reward), bool(terminated), bool(truncated))

    def draw(self) -> np.ndarray | None:
        try:
            with _off_screen():
                return np.array(self.env.render(), np.uint8) if self._draws else None
        except Exception as error:  # Many games need more packages to draw than to play.
            logger.warning(f"The game cannot draw, so there will be no pictures: {error}")
            self._draws = False
            return None

    def close(self) -> None:
        self.env.close()

    def _view(self, observation: Any, info: Mapping[str, Any]) -> View:
        return View({part.name: part.read(observation) for part in self.parts}, self.actions.masks(info))


def build(env_id: str, launch: Launch) -> GymGames:
    """Makes the game once here, since only an instance knows its spaces."""
    arguments = launch.settings.make_arguments
    try:
        with closing(_make(env_id, arguments)) as env:
            masked = "action_mask" in env.reset(seed=0)[1]
            if "rgb_array" in env.metadata.get("render_modes", ()):
                arguments["render_mode"] = "rgb_array"
            if launch.evaluation and not (env.spec and env.spec.max_episode_steps):
                arguments["max_episode_steps"] = _LONGEST_EVALUATION
        options = {"env_id": env_id, "arguments": arguments, "masked": masked}
        with closing(GymGame(0, 0, env_id, arguments, masked)) as game:
            inline = launch.backend_settings.inline(lambda: _step_seconds(game))
    except UserError:
        raise
    except Exception as error:
        raise RunError(f"{env_id} failed: {own_trail(error)}") from None
    return GymGames(
        game.spec, game.parts, game.actions, Recipe(f"{__name__}:GymGame", options), launch, inline
    )


def _make(env_id: str, arguments: Mapping[str, Any]) -> gymnasium.Env:
    try:
        return gymnasium.make(env_id, **arguments)
    except (gymnasium.error.Error, ImportError) as error:
        missing = isinstance(error, ImportError | gymnasium.error.NamespaceNotFound)
        advice = " Install the game's package, and name it as in gym:MODULE:ID." if missing else ""
        raise UserError(
            f"Gymnasium cannot make {env_id}: {str(error).rstrip('.')}.{advice}".replace("?.", "?")
        ) from None
    except Exception as error:
        if options := sorted(arguments.keys() - {"max_episode_steps", "render_mode"}):
            raise UserError(
                f"{env_id} cannot be made with that {' and '.join(options)}: {type(error).__name__}: {error}. "
                "Correct --gym_options."
            ) from None
        raise


@contextmanager
def _off_screen() -> Iterator[None]:
    """Games that draw with pygame would look for a display, and complain where there is none."""
    added = [name for name in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER") if name not in os.environ]
    os.environ.update(dict.fromkeys(added, "dummy"))
    try:
        yield
    finally:
        for name in added:  # The window of --visualize must not inherit them.
            del os.environ[name]


def _step_seconds(game: GymGame) -> float:
    """The median, which a busy machine hardly moves. A slow game shows itself in a few steps."""
    view = game.reset()
    times: list[float] = []
    while len(times) < _TIMED_STEPS and sum(times) < 1:
        legal = {name: int(np.argmax(view.masks.get(name, 0))) for name in game.spec.heads}
        began = time.perf_counter()
        played = play(game, legal)
        times.append(time.perf_counter() - began)
        view = played.next_episode or played.view
    return statistics.median(times)
