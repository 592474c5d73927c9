"""What is particular to the well-known suites: where they are registered, and how Atari and MiniGrid are read."""

import contextlib
import functools
import importlib
import logging
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from playloop.games.gym.spaces import Part, planes
from playloop.plugins import RewardTerm, UserError
from playloop.plugins.conversion.observations import Conversion, Path
from playloop.plugins.errors import how_to_install
from playloop.plugins.vector.batch import LOST_LIFE

logger = logging.getLogger(__name__)

# The package that registers a suite's ids, its extra, and a mark of those ids.
_SUITES = {"ale_py": ("atari", ("ALE/", "NoFrameskip-")), "minigrid": ("minigrid", ("MiniGrid-", "BabyAI-"))}
_BUILT_IN = {"gymnasium.envs.box2d": "box2d", "gymnasium.envs.mujoco": "mujoco"}
# The score is the game's own. The agent learns from its sign, which is alike in every game.
# A lost life costs nothing, or the agent would learn never to serve. It ends dqn's return.
ATARI_TERMS = {"score": RewardTerm(0.0), "clipped": RewardTerm(1.0), "lost_life": RewardTerm(0.0)}
_FRAME_SKIP = 4
_SCREEN = {"img_height": 210, "img_width": 160, "grayscale": False, "stack_num": 1}
_MINIGRID_PLANES = {"object": 11, "colour": 6, "state": 4}  # The agent's own state is its direction.


def register_suite(env_id: str) -> None:
    """Import whichever suite an unknown id may belong to."""
    marked = [package for package, (_, marks) in _SUITES.items() if any(mark in env_id for mark in marks)]
    for package in marked or _SUITES:
        try:
            importlib.import_module(package)
        except ModuleNotFoundError:
            if marked:
                advice = how_to_install(_SUITES[package][0])
                raise UserError(f"{env_id} needs the package {package!r}. {advice}") from None


def extra_of(spec: EnvSpec) -> str | None:
    """The extra that installs what one of Gymnasium's own games needs."""
    return next(
        (extra for module, extra in _BUILT_IN.items() if str(spec.entry_point).startswith(module)), None
    )


def prepare(spec: EnvSpec) -> None:
    """MuJoCo repeats a warning for each copy of a game, on standard output and in a file of its own."""
    if extra_of(spec) == "mujoco":
        import mujoco

        if mujoco.get_mju_user_warning() is None:
            mujoco.set_mju_user_warning(_warn_once)


@functools.lru_cache(maxsize=64)
def _warn_once(message: str) -> None:
    if "deprecated" not in message:  # Only the makers of the game can act on that.
        logger.warning(f"MuJoCo warns: {message.strip()}")


def is_atari(spec: EnvSpec, options: Mapping[str, Any]) -> bool:
    is_plain = not spec.additional_wrappers and "obs_type" not in {**spec.kwargs, **options}
    return is_plain and str(spec.entry_point).startswith("ale_py")


def make_atari(
    spec: EnvSpec, count: int, options: Mapping[str, Any], step_limit: int | None, pictures: bool
) -> gymnasium.vector.VectorEnv:
    """Four grey 84x84 frames, each the brighter of two, four frames apart. An episode is a whole game."""
    from ale_py.vector_env import AtariVectorEnv

    # An id that skips no frames leaves that to the preprocessing.
    arguments: dict[str, Any] = {**spec.kwargs, "frameskip": _FRAME_SKIP, "reward_clipping": False, **options}
    arguments |= {"num_envs": count, "autoreset_mode": "SameStep"}
    if step_limit:
        arguments["max_num_frames_per_episode"] = step_limit * arguments["frameskip"]
    in_colour: dict[str, Any] = {**arguments, **_SCREEN}
    return _DrawnAtari(AtariVectorEnv(**arguments), AtariVectorEnv(**in_colour) if pictures else None)


class _DrawnAtari(gymnasium.vector.VectorWrapper):
    """ale-py's vector environment cannot draw. A `twin` plays the same games in colour, where that is wanted."""

    def __init__(self, env: gymnasium.vector.VectorEnv, twin: gymnasium.vector.VectorEnv | None) -> None:
        super().__init__(env)
        self._twin = twin
        env.render_mode = "rgb_array"

    def reset(self, **arguments: Any) -> Any:
        returned = self.env.reset(**arguments)
        self._lives = returned[1]["lives"].copy()
        self._frames = (self._twin.reset(**arguments) if self._twin else returned)[0]
        return returned

    def step(self, actions: np.ndarray) -> Any:
        *returned, info = self.env.step(actions)
        self._frames = (self._twin.step(actions) if self._twin else returned)[0]
        # After an ending, the lives and the other counters are those of the episode that has just begun.
        *_, terminated, truncated = returned
        lost_life = np.where(terminated, self._lives == 1, ~truncated & (info["lives"] < self._lives))
        self._lives = info["lives"].copy()
        return *returned, {LOST_LIFE: lost_life} | {name: info[name] for name in info.keys() & {"final_obs"}}

    def render(self) -> np.ndarray:
        latest = self._frames[:, -1]
        return latest if latest.ndim == 4 else np.stack([latest] * 3, axis=-1)


def minigrid_parts(game: Any, space: spaces.Space, path: Path, value: Any) -> list[Part] | None:
    """What an array of a MiniGrid game becomes, or None where the general reading will do."""
    if not any(kind.__name__ == "MiniGridEnv" for kind in type(game).__mro__):
        return None
    # Its grid is declared as a picture, but holds an object, a colour and a state for each cell.
    is_picture = isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.shape[2:] == (3,)
    if is_picture and (np.asarray(value) < list(_MINIGRID_PLANES.values())).all():
        return planes(Conversion(space.shape, "uint8", path), space.shape[:2], _MINIGRID_PLANES)
    with contextlib.suppress(AttributeError):
        if not space.ordered_placeholders and value == space.mission_func():
            return []  # A mission that never changes says nothing.
    return None
