"""The settings of the on-policy agents. Reading them loads no TensorFlow."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

from playloop.agents.imitation.settings import FineTuningSettings
from playloop.agents.levels.settings import CurriculumSettings
from playloop.agents.on_policy.defaults import on_policy_defaults, ppo_defaults
from playloop.agents.settings import AgentSettings
from playloop.plugins.contract import Game
from playloop.plugins.errors import UserError, unknown
from playloop.plugins.settings import setting
from playloop.plugins.specs import Continuous, GameSpec, Spatial


class Passes(NamedTuple):
    """How the learner goes over each rollout."""

    epochs: int = 1
    # Keep each game's steps in one minibatch, as a network with memory always does.
    whole_games: bool = False
    target_kl: float | None = None  # Stop early once the policy has moved well past this.


@dataclass(frozen=True, kw_only=True)
class OnPolicySettings(FineTuningSettings, CurriculumSettings, AgentSettings):
    """What the agents that learn from their latest rollout have in common."""

    spans_machines: ClassVar[bool] = True
    updates_statistics: ClassVar[bool] = True
    aims_foci: ClassVar[bool] = True
    preset_of: ClassVar[str] = "a2c"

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
    continuous_entropy_coef: float | None = setting(
        None, "Another entropy weight for continuous heads.", at_least=0
    )
    least_deviation: float = setting(
        0.0,
        "Continuous actions keep this much noise, as a share of half their range. It falls to 0 by half of the budget.",
        at_least=0,
        at_most=1,
        formerly=0.0,
    )
    head_entropy_coef: dict[str, float] = setting({}, "Other entropy weights for named heads.", at_least=0)
    entropy_schedule: Literal["constant", "linear"] = setting(
        "constant", "linear fades the entropy weights to 0 over schedule_steps."
    )
    novelty_bonus: float = setting(
        0.0, "Weight of a reward for rare observations, until real rewards arrive.", at_least=0, formerly=0.0
    )

    def __post_init__(self) -> None:
        CurriculumSettings.__post_init__(self)
        AgentSettings.__post_init__(self)

    @classmethod
    def defaults_for(cls, game: Game, chosen: Mapping[str, Any]) -> dict[str, Any]:
        return on_policy_defaults(game, chosen)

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
        """How many gradient steps make one pass over a rollout."""
        return 1

    @property
    def passes(self) -> Passes:
        return Passes()

    @property
    def value_weight(self) -> float:
        return self.value_coef * (0.5 if self.halve_value_loss else 1.0)

    def entropy_weights(self, spec: GameSpec) -> dict[str, float]:
        """The weight of each head's entropy bonus, before any schedule."""
        by_kind = {Spatial: self.spatial_entropy_coef, Continuous: self.continuous_entropy_coef}
        own = {name: by_kind.get(type(head)) for name, head in spec.heads.items()} | self.head_entropy_coef
        return {name: self.entropy_coef if weight is None else weight for name, weight in own.items()}

    def check_spec(self, spec: GameSpec) -> None:
        self.check_cloned_heads(spec)
        for name in self.head_entropy_coef:
            if name not in spec.heads:
                raise unknown("head in --head_entropy_coef", name, spec.heads)
        kinds = {type(head) for head in spec.heads.values()}
        for kind, weight in (
            (Spatial, self.spatial_entropy_coef),
            (Continuous, self.continuous_entropy_coef),
        ):
            if weight is not None and kind not in kinds:
                word = kind.__name__.lower()
                raise UserError(
                    f"--{word}_entropy_coef would be ignored: this game has no {word} head. Leave it out."
                )
        if self.least_deviation and Continuous not in kinds:
            raise UserError(
                "--least_deviation would be ignored: this game has no continuous head. Leave it out."
            )

    def check_run(self, game: Game, n_envs: int, budget: int | None) -> None:
        if self.curriculum != "none":
            from playloop.agents.levels.curriculum import check_curriculum

            check_curriculum(game, self, n_envs, (budget or math.inf) / self.steps_per_update(n_envs))


@dataclass(frozen=True, kw_only=True)
class MinibatchSettings(OnPolicySettings):
    """How an agent makes several passes over each rollout, a minibatch at a time."""

    preset_of: ClassVar[str] = "ppo"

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
    minibatch_by_game: bool = setting(
        False, "Keep each game's steps in one minibatch, as memory always does."
    )
    target_kl: float | None = setting(
        None, "End an update early once its approximate KL passes 1.5 times this.", above=0, formerly=None
    )

    @classmethod
    def defaults_for(cls, game: Game, chosen: Mapping[str, Any]) -> dict[str, Any]:
        return ppo_defaults(game, chosen)

    @property
    def passes(self) -> Passes:
        return Passes(self.ppo_epochs, self.minibatch_by_game, self.target_kl)

    @property
    def how_to_shrink_gradients(self) -> str:
        return "Lower --n_envs or --n_steps_per_batch, or raise --num_minibatches."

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
        count = self._columns(n_envs // replicas, recurrent)
        if count % minibatches:
            unit = "games, each kept whole," if recurrent or self.minibatch_by_game else "steps"
            raise UserError(
                f"A device's {count:,} {unit} do not divide into {minibatches} minibatches. "
                f"Change --n_envs, or make --num_minibatches a divisor of {count:,}."
            )

    def fitted_to(self, n_envs: int, replicas: int, recurrent: bool) -> dict[str, Any]:
        """The nearest number of minibatches that divides a replica's share."""
        count, size = self._columns(n_envs // replicas, recurrent), self.ppo_batch_size
        wanted = n_envs * self.n_steps_per_batch / size if size else self.minibatches(n_envs)
        divisors = [number for number in range(1, int(2 * wanted) + 2) if count % number == 0]
        nearest = min(divisors, key=lambda number: abs(number - wanted))
        return {"num_minibatches": nearest, "ppo_batch_size": None}

    def _columns(self, games: int, recurrent: bool) -> int:
        """How many steps, or whole games, there are to deal into minibatches."""
        return games * (1 if recurrent or self.minibatch_by_game else self.n_steps_per_batch)
