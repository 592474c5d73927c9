"""The settings and presets of Gymnasium games. Needs no Gymnasium."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from playloop.plugins import Choice, UserError, setting
from playloop.plugins.process import ProcessSettings

_INLINE_STEP_SECONDS = 3e-4  # A few times what a message to a worker and its reply cost.
_RESERVED_OPTIONS = {"id", "render_mode", "max_episode_steps", "disable_env_checker"}


@dataclass(frozen=True)
class GymSettings:
    """The Gymnasium game"""

    gym_options: dict[str, str] = setting(
        {}, "Arguments for gymnasium.make: numbers, true, false, none or single words.", fixed=True
    )
    max_episode_steps: int | None = setting(None, "A time limit in place of the game's own.", at_least=1)

    @property
    def make_arguments(self) -> dict[str, Any]:
        options = {name: _typed(text) for name, text in self.gym_options.items()}
        return options | {"max_episode_steps": self.max_episode_steps}

    def __post_init__(self) -> None:
        for name, text in self.gym_options.items():
            if name in _RESERVED_OPTIONS:
                advice = "Use --max_episode_steps." if name == "max_episode_steps" else "Leave it out."
                raise UserError(f"Playloop sets {name} itself, so --gym_options cannot. {advice}")
            # A run stores these, and a path or a module:name in one could make opening it load code.
            if not re.fullmatch(r"[\w.+-]+", text):
                raise UserError(
                    f"--gym_options takes numbers and single words, not {name}={text!r}. "
                    "Register an id of your own with that argument, and give it as gym:MODULE:ID."
                )


@dataclass(frozen=True)
class WorkerSettings(ProcessSettings):
    """Where the games run"""

    workers: Literal["auto", "on", "off"] = setting(
        "auto", "Give each game a process, with deadlines. auto does so unless its steps are very fast."
    )

    def inline(self, step_seconds: Callable[[], float]) -> bool:
        """Whether to step the games in the trainer's process. Whoever changes a deadline wants it kept."""
        if self.workers != "auto":
            return self.workers == "off"
        return self == WorkerSettings() and step_seconds() < _INLINE_STEP_SECONDS


def _typed(text: str) -> Any:
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


# The PPO paper's settings for its small networks.
_REFERENCE = {
    "n_envs": 1,
    "total_steps": 1_000_000,
    "n_steps_per_batch": 2048,
    "activation": "tanh",
    "learning_rate": 3e-4,
    "discount": 0.99,
    "gae_lambda": 0.95,
    "entropy_coef": 0.0,
    "ppo_epochs": 10,
    "ppo_batch_size": 64,
}


def preset(choice: Choice) -> dict[str, Any]:
    """The fast preset is empty, so the general defaults choose everything from the spaces."""
    return _REFERENCE if choice.preset == "reference" else {}
