"""Deep recurrent Q-learning (Hausknecht and Stone 2015), from a replay of sequences."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from playloop.agents.contract import Agent, Setup
from playloop.agents.off_policy.settings import QSettings
from playloop.plugins.capacity import require_memory
from playloop.plugins.contract import Game, JaxGame
from playloop.plugins.settings import setting


@dataclass(frozen=True, kw_only=True)
class DRQNSettings(QSettings):
    """How DRQN learns from sequences, and what becomes of the states stored with them."""

    preset_of: ClassVar[str] = "drqn"

    truncation: int = setting(8, "Steps in a sequence, at most.", at_least=1, at_most=100_000)
    lupdate: Literal["QLearning", "DoubleQLearning"] = setting(
        "QLearning",
        "Double Q lets the online network choose the action that the target network values.",
        synonyms={"doubleq": "DoubleQLearning", "double_q": "DoubleQLearning", "q_learning": "QLearning"},
    )
    loss_steps: Literal["every", "last"] = setting("every", "Which steps of a sequence have a loss.")
    td_loss: Literal["sum", "mean", "huber"] = setting(
        "sum", "The sum or the mean of squared errors, or the sum of Huber's loss."
    )
    hs_strategy: Literal["stale", "minimize", "refill"] = setting(
        "stale",
        "Stored states stay as they are, follow the loss's gradient, or are replaced by recomputed ones.",
        needs="memory",
        aliases=("hs_learnable",),
        synonyms={"refil": "refill", "true": "minimize", "false": "stale"},
    )

    @classmethod
    def defaults_for(cls, game: Game, chosen: Mapping[str, Any]) -> dict[str, Any]:
        return super().defaults_for(game, chosen) | {
            "lupdate": "DoubleQLearning",
            "td_loss": "huber",
            "update_wait": 8,
            "target_update_wait": 256,
        }

    def replay_length(self, n_envs: int) -> int:
        """Rows kept for each game: its share of the replay, and room to finish a sequence."""
        return -(-self.replay_size // n_envs) + self.truncation - 1

    def steps_per_gradient(self, n_envs: int) -> int:
        return self.batch_size * (self.truncation + 1)

    def check_network(self, policy: Any, n_envs: int) -> None:
        row_bytes = 2 * policy.spec.view_bytes + 4 * policy.memory_size + 20 * len(policy.spec.heads) + 4
        rows = n_envs * self.replay_length(n_envs)
        # Saving makes a copy.
        require_memory(2 * row_bytes * rows, f"A replay of {rows:,} steps", "Lower --replay_size.")
        samples = self.batch_size * math.ceil(self.steps_per_update(n_envs) / self.update_wait)
        fix = "Lower --n_envs or --n_steps_per_batch."
        require_memory(48 * samples, f"Drawing {samples:,} sequences for each rollout", fix)

    @property
    def how_to_shrink_gradients(self) -> str:
        return "Lower --batch_size or --truncation."


def drqn(setup: Setup, settings: DRQNSettings) -> Agent:
    from playloop.agents.off_policy.sequences.agent import HostQAgent, JaxQAgent

    return (JaxQAgent if isinstance(setup.game, JaxGame) else HostQAgent)(setup, settings)
