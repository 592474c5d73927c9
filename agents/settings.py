"""The agents and their settings. Reading these loads no TensorFlow."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from playloop.agents.levels.settings import CurriculumSettings
from playloop.agents.optimizer_settings import OptimizerSettings
from playloop.plugins.errors import UserError
from playloop.plugins.settings import setting
from playloop.plugins.specs import Categorical, GameSpec


@dataclass(frozen=True)
class AgentSettings(OptimizerSettings):
    """What every agent has, and what the trainer asks of its settings."""

    n_steps_per_batch: int = setting(
        32, "Steps that each game plays in one rollout.", at_least=1, aliases=("num_steps",)
    )
    discount: float = setting(0.99, "Discount on each step.", at_least=0, at_most=1, aliases=("gamma",))

    @property
    def is_scheduled(self) -> bool:
        return self.learning_rate_schedule != "constant"

    def steps_per_update(self, n_envs: int) -> int:
        return n_envs * self.n_steps_per_batch

    def steps_per_gradient(self, n_envs: int) -> int:
        """How many steps go through the network for one gradient, over all devices."""
        return n_envs * self.n_steps_per_batch

    def check_batch(self, n_envs: int, replicas: int, recurrent: bool) -> None:
        """Refuse a batch that cannot be shared equally."""
        if n_envs % replicas:
            raise UserError(
                f"{n_envs} games cannot be shared equally among {replicas} devices. "
                f"Make --n_envs a multiple of {replicas}."
            )

    def check_spec(self, spec: GameSpec) -> None:
        """Refuse a game that this agent cannot play."""


@dataclass(frozen=True)
class A2CSettings(CurriculumSettings, AgentSettings):
    gae_lambda: float = setting(
        0.95,
        "Lambda of the advantage; 1 gives n-step returns.",
        at_least=0,
        at_most=1,
        aliases=("ppo_lambda",),
    )
    normalize_advantages: Literal["off", "rollout", "minibatch"] = setting(
        "minibatch", "Standardise each channel's advantages over this much, across all devices."
    )
    value_coef: float = setting(
        0.5,
        "Weight of the value loss.",
        at_least=0,
        aliases=("loss_value_weight", "value_loss_coefficient", "critic_coeff", "vf_coef"),
    )
    halve_value_loss: bool = setting(False, "Make the value loss half the mean squared error, as some do.")
    entropy_coef: float = setting(
        0.01,
        "Weight of each head's entropy bonus.",
        at_least=0,
        aliases=("entropy_weight_action", "entropy_coeff", "ent_coef"),
    )
    spatial_entropy_coef: float | None = setting(
        None, "Another entropy weight for spatial heads.", at_least=0, aliases=("entropy_weight_spatial",)
    )
    head_entropy_coef: dict[str, float] = setting({}, "Other entropy weights for named heads.", at_least=0)
    entropy_schedule: Literal["constant", "linear"] = setting(
        "constant", "linear fades the entropy weights to 0 over schedule_steps."
    )

    def __post_init__(self) -> None:
        CurriculumSettings.__post_init__(self)
        AgentSettings.__post_init__(self)

    @property
    def is_scheduled(self) -> bool:
        return super().is_scheduled or self.entropy_schedule != "constant"

    def steps_per_update(self, n_envs: int) -> int:
        """A level curriculum's whole cycle counts as one update."""
        return (
            n_envs * self.n_steps_per_batch * (1 if self.curriculum == "none" else self.outer_rollout_steps)
        )

    def steps_per_gradient(self, n_envs: int) -> int:
        return n_envs * self.n_steps_per_batch // self.minibatches(n_envs)

    def minibatches(self, n_envs: int) -> int:
        return 1


@dataclass(frozen=True)
class PPOSettings(A2CSettings):
    ppo_epochs: int = setting(
        4,
        "Passes over each rollout.",
        at_least=1,
        at_most=1000,
        aliases=("epochs", "epoch_ppo", "update_epochs"),
    )
    num_minibatches: int | None = setting(
        4,
        "Gradient steps in each pass; none makes as many as there are games.",
        at_least=1,
        group="minibatch",
    )
    ppo_batch_size: int | None = setting(
        None,
        "Steps in a minibatch, over all devices.",
        at_least=1,
        group="minibatch",
        aliases=("batch_size",),
    )
    clip_eps: float = setting(
        0.2, "How far the probability ratio may leave 1.", above=0, aliases=("surrogate_objective_clip",)
    )
    clip_value: bool = setting(False, "Also hold each value within clip_eps of the one that acted.")
    minibatch_by_game: bool = setting(
        False, "Keep each game's steps in one minibatch, as memory always does."
    )

    def minibatches(self, n_envs: int) -> int:
        steps = n_envs * self.n_steps_per_batch
        if self.ppo_batch_size is None:
            return self.num_minibatches or n_envs
        if steps % self.ppo_batch_size:
            raise UserError(
                f"--ppo_batch_size {self.ppo_batch_size} does not divide a rollout of {steps:,} steps "
                f"({n_envs} games x {self.n_steps_per_batch}). Choose a size that does."
            )
        return steps // self.ppo_batch_size

    def check_batch(self, n_envs: int, replicas: int, recurrent: bool) -> None:
        super().check_batch(n_envs, replicas, recurrent)
        minibatches = self.minibatches(n_envs)
        whole_games = recurrent or self.minibatch_by_game
        count = n_envs // replicas * (1 if whole_games else self.n_steps_per_batch)
        if count % minibatches:
            unit = "games, each kept whole," if whole_games else "steps"
            raise UserError(
                f"A device's {count:,} {unit} do not divide into {minibatches} minibatches. "
                f"Change --n_envs, or make --num_minibatches a divisor of {count:,}."
            )


@dataclass(frozen=True)
class DRQNSettings(AgentSettings):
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


class AgentMode(NamedTuple):
    settings: type[AgentSettings]
    build: str
    q_network: bool = False  # Its network gives Q-values, not a policy and a value.


AGENTS = {
    "a2c": AgentMode(A2CSettings, "playloop.agents.on_policy.a2c:a2c"),
    "ppo": AgentMode(PPOSettings, "playloop.agents.on_policy.ppo:ppo"),
    "drqn": AgentMode(DRQNSettings, "playloop.agents.off_policy.drqn:drqn", q_network=True),
}
