"""The settings and presets of Gymnasium games. Needs no Gymnasium."""

import contextlib
import math
import re
from dataclasses import dataclass
from typing import Any, Literal

from playloop.plugins import Choice, UserError, setting
from playloop.plugins.capacity import usable_cores
from playloop.plugins.process import ProcessSettings

_WORK_OF_A_WORKER = (
    5e-3  # Seconds for each step of the batch. With less, its messages cost too much of the gain.
)
_MOST_WAITING_WORKERS = 16
_RESERVED_OPTIONS = {"id", "render_mode", "max_episode_steps", "disable_env_checker"}


@dataclass(frozen=True)
class GymSettings:
    """The Gymnasium game"""

    gym_options: dict[str, str] = setting(
        {}, "Arguments for gymnasium.make: numbers, true, false, none or single words.", fixed=True
    )
    max_episode_steps: int | None = setting(None, "A time limit in place of the game's own.", at_least=1)
    spaces_version: int = setting(
        2,
        "How the game's spaces are read. 1 is for runs that began that way.",
        at_least=1,
        at_most=2,
        fixed=True,
        formerly=1,
    )

    @property
    def options(self) -> dict[str, Any]:
        return {name: _typed(text) for name, text in self.gym_options.items()}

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
        "auto", "Share the games among processes, with deadlines. auto does so where it is faster."
    )
    games_per_worker: int | None = setting(
        None,
        "Games in each process. By default there is a process for each core.",
        at_least=1,
        needs="workers!=off",
    )

    @property
    def needs_workers(self) -> bool:
        """Whoever changes a deadline wants it kept, and only a worker can keep one."""
        return self.workers != "off" and self != WorkerSettings()

    def worker_count(self, games: int, step_seconds: float, waits: bool) -> int:
        """0 keeps the games in the trainer's process. A game that `waits` in its steps needs no core of its own."""
        if self.games_per_worker and self.needs_workers:
            return math.ceil(games / self.games_per_worker)
        most = min(games, max(usable_cores(), _MOST_WAITING_WORKERS if waits else 1))
        useful = min(most, int(games * step_seconds / _WORK_OF_A_WORKER))
        if self.needs_workers:
            return max(useful, min(games, usable_cores()))
        return useful if self.workers == "auto" and useful > 1 else 0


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
