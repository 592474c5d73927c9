"""Deep recurrent Q-learning (Hausknecht and Stone 2015), from a replay of sequences."""

import logging
import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from playloop.agents.contract import Agent, Setup
from playloop.agents.settings import AgentSettings
from playloop.plugins.capacity import require_memory
from playloop.plugins.contract import Game, JaxGame
from playloop.plugins.errors import UserError
from playloop.plugins.settings import setting
from playloop.plugins.specs import Categorical, GameSpec


@dataclass(frozen=True)
class DRQNSettings(AgentSettings):
    """How DRQN explores, what it keeps for replay, and how it learns from that."""

    q_network: ClassVar[bool] = True
    preset_of: ClassVar[str] = "drqn"

    epsilon: float = setting(0.1, "Chance of a random legal action while training.", at_least=0, at_most=1)
    epsilon_decay_steps: int = setting(0, "Steps over which that chance first falls from 1.", at_least=0)
    replay_size: int = setting(
        50_000, "Steps kept for replay, over all games.", at_least=1, at_most=1_000_000_000
    )
    warm_up: int = setting(1000, "Steps stored before learning begins.", at_least=0)
    batch_size: int = setting(32, "Sequences in each gradient step.", at_least=1, at_most=2**20)
    truncation: int = setting(8, "Steps in a sequence, at most.", at_least=1, at_most=100_000)
    update_wait: int = setting(4, "Steps, over all games, between gradient steps.", at_least=1, at_most=2**31)
    target_update_wait: int = setting(1000, "Steps between copies to the target network.", at_least=1)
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

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.warm_up > self.replay_size:
            raise UserError(
                f"A replay of {self.replay_size:,} steps never holds a warm-up of {self.warm_up:,}, so learning "
                "would never begin. Lower --warm_up or raise --replay_size."
            )

    def replay_length(self, n_envs: int) -> int:
        """Rows kept for each game: its share of the replay, and room to finish a sequence."""
        return -(-self.replay_size // n_envs) + self.truncation - 1

    def steps_per_gradient(self, n_envs: int) -> int:
        return self.batch_size * (self.truncation + 1)

    def check_batch(self, n_envs: int, replicas: int, recurrent: bool) -> None:
        if replicas > 1:
            raise UserError(
                f"drqn learns on one device, not {replicas}: its gradient steps are small and follow one "
                "another. Give --num_devices 1, or choose --agent_mode ppo."
            )

    def check_spec(self, spec: GameSpec) -> None:
        if len(spec.heads) > 1 or not all(isinstance(head, Categorical) for head in spec.heads.values()):
            heads = ", ".join(f"{name} ({type(head).__name__.lower()})" for name, head in spec.heads.items())
            raise UserError(
                f"drqn needs a game with one categorical head, and this one has {heads}. Choose --agent_mode ppo."
            )

    def check_run(self, game: Game, n_envs: int, budget: int | None) -> None:
        if budget and budget < self.warm_up:
            logging.getLogger(__name__).warning(
                "Warning: the run ends within its --warm_up, so it learns nothing. Lower that, or raise --total_steps."
            )

    def check_network(self, policy: Any, n_envs: int) -> None:
        row_bytes = 2 * policy.spec.view_bytes + 4 * policy.memory_size + 16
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
    from playloop.agents.off_policy.agent import HostQAgent, JaxQAgent

    return (JaxQAgent if isinstance(setup.game, JaxGame) else HostQAgent)(setup, settings)
