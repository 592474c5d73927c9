"""The settings that the Q-learning agents share. Reading them loads no TensorFlow."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from playloop.agents.settings import AgentSettings
from playloop.models.settings import has_pictures
from playloop.plugins.contract import Game
from playloop.plugins.errors import UserError
from playloop.plugins.settings import setting
from playloop.plugins.specs import Continuous, GameSpec

# Unless the user asks for more. Every step is replayed many times, so few games and steps go far.
MOST = {"n_envs": 8, "total_steps": 100_000}


@dataclass(frozen=True, kw_only=True)
class QSettings(AgentSettings):
    """How a Q-learning agent explores, what it keeps for replay, and how often it learns from that."""

    q_network: ClassVar[bool] = True
    updates_statistics: ClassVar[bool] = True

    epsilon: float = setting(0.1, "Chance of a random legal action while training.", at_least=0, at_most=1)
    epsilon_decay_steps: int = setting(0, "Steps over which that chance first falls from 1.", at_least=0)
    replay_size: int = setting(
        50_000, "Steps kept for replay, over all games.", at_least=1, at_most=1_000_000_000
    )
    warm_up: int = setting(1000, "Steps stored before learning begins.", at_least=0)
    batch_size: int = setting(32, "Samples from the replay in each gradient step.", at_least=1, at_most=2**20)
    update_wait: int = setting(4, "Steps, over all games, between gradient steps.", at_least=1, at_most=2**31)
    target_update_wait: int = setting(1000, "Steps between copies to the target network.", at_least=1)

    @classmethod
    def defaults_for(cls, game: Game, chosen: Mapping[str, Any]) -> dict[str, Any]:
        sizes = {name: min(chosen[name], most) for name, most in MOST.items() if name in chosen}
        steps = sizes.get("total_steps", MOST["total_steps"])
        return sizes | {
            "normalize_returns": True,
            "activation": "relu",
            "learning_rate": 3e-4 if has_pictures(game.spec) else 1e-3,
            "learning_rate_schedule": "linear" if "total_steps" in chosen else "constant",
            "final_learning_rate_share": 0.1,
            "max_gradient_norm": 10.0,
            "epsilon": 0.02,
            "epsilon_decay_steps": steps // 10,
            "warm_up": min(1000, steps // 10, chosen.get("replay_size", steps)),
        }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.warm_up > self.replay_size:
            raise UserError(
                f"A replay of {self.replay_size:,} steps never holds a warm-up of {self.warm_up:,}, so learning "
                "would never begin. Lower --warm_up or raise --replay_size."
            )

    def epsilon_at(self, steps: np.ndarray | int) -> np.ndarray:
        if not self.epsilon_decay_steps:
            return np.full(np.shape(steps), self.epsilon)
        return np.asarray(np.interp(steps, [0, self.epsilon_decay_steps], [1, self.epsilon]))

    def check_batch(self, n_envs: int, replicas: int, recurrent: bool) -> None:
        if replicas > 1:
            raise UserError(
                f"Q-learning runs on one device, not {replicas}: its gradient steps are small and follow one "
                "another. Give --num_devices 1, or choose --agent_mode ppo."
            )

    def check_spec(self, spec: GameSpec) -> None:
        for name, head in spec.heads.items():
            if isinstance(head, Continuous):
                raise UserError(
                    f"Q-learning values each choice of a head, and this game's {name!r} is continuous. "
                    "Choose --agent_mode ppo."
                )

    def check_run(self, game: Game, n_envs: int, budget: int | None) -> None:
        if budget and budget < self.warm_up:
            logging.getLogger(__name__).warning(
                "Warning: the run ends within its --warm_up, so it learns nothing. Lower that, or raise --total_steps."
            )
