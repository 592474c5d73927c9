"""The agents and their settings. Reading these loads no TensorFlow."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from playloop.agents.levels.settings import CurriculumSettings
from playloop.plugins.errors import UserError
from playloop.plugins.settings import setting


@dataclass(frozen=True)
class OptimizerSettings:
    learning_rate: float = setting(3e-4, "Adam's step size at the start.", above=0, aliases=("lr",))
    learning_rate_schedule: Literal["constant", "linear", "step"] = setting(
        "constant", "linear slides to the final rate over schedule_steps; step drops to it there."
    )
    final_learning_rate_share: float = setting(
        0.0, "The final rate, as a share of the first.", at_least=0, needs="learning_rate_schedule!=constant"
    )
    schedule_steps: int | None = setting(
        None,
        "Steps that schedules span; by default the budget.",
        above=0,
        needs="learning_rate_schedule!=constant|entropy_schedule!=constant",
    )
    adam_beta1: float = setting(0.9, "Adam's momentum.", at_least=0, at_most=0.9999, aliases=("momentum",))
    adam_beta2: float = setting(0.999, "Decay of Adam's second moment.", at_least=0, at_most=0.999999)
    adam_epsilon: float = setting(1e-5, "Added to the denominator of Adam's step.", above=0)
    max_gradient_norm: float | None = setting(
        0.5, "Clip the whole gradient to this norm, or none.", above=0, aliases=("max_grad_norm",)
    )


@dataclass(frozen=True)
class A2CSettings(CurriculumSettings, OptimizerSettings):
    n_steps_per_batch: int = setting(
        32, "Steps that each game plays between updates.", at_least=1, aliases=("num_steps",)
    )
    discount: float = setting(0.99, "Discount on each step.", at_least=0, at_most=1, aliases=("gamma",))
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

    @property
    def is_scheduled(self) -> bool:
        return self.learning_rate_schedule != "constant" or self.entropy_schedule != "constant"

    def steps_per_update(self, n_envs: int) -> int:
        """A level curriculum's whole cycle counts as one update."""
        return (
            n_envs * self.n_steps_per_batch * (1 if self.curriculum == "none" else self.outer_rollout_steps)
        )

    def minibatches(self, n_envs: int) -> int:
        return 1

    def check_batch(self, n_envs: int, replicas: int, recurrent: bool) -> None:
        """Refuse a batch that cannot be shared equally."""
        if n_envs % replicas:
            raise UserError(
                f"{n_envs} games cannot be shared equally among {replicas} devices. "
                f"Make --n_envs a multiple of {replicas}."
            )


@dataclass(frozen=True)
class PPOSettings(A2CSettings):
    ppo_epochs: int = setting(
        4, "Passes over each rollout.", at_least=1, aliases=("epochs", "epoch_ppo", "update_epochs")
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


class AgentMode(NamedTuple):
    settings: type
    build: str


AGENTS = {
    "a2c": AgentMode(A2CSettings, "playloop.agents.a2c:a2c"),
    "ppo": AgentMode(PPOSettings, "playloop.agents.ppo:ppo"),
}
