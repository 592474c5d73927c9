"""Proximal policy optimisation (Schulman et al. 2017): several passes over each rollout.

Axes: T steps, B games, C reward channels.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from playloop.agents.contract import Agent, Setup
from playloop.agents.on_policy.defaults import ppo_defaults
from playloop.agents.on_policy.settings import OnPolicySettings, Passes
from playloop.plugins.contract import Game
from playloop.plugins.errors import UserError
from playloop.plugins.settings import setting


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


@dataclass(frozen=True, kw_only=True)
class PPOSettings(MinibatchSettings):
    """How far PPO's loss lets the policy and the values move."""

    clip_eps: float = setting(
        0.2, "How far the probability ratio may leave 1.", above=0, aliases=("surrogate_objective_clip",)
    )
    clip_value: bool = setting(False, "Also hold each value within clip_eps of the one that acted.")


def ppo(setup: Setup, settings: PPOSettings) -> Agent:
    # These load TensorFlow, which checking the flags above must not wait for.
    from playloop.agents.on_policy import losses
    from playloop.agents.on_policy.agent import OnPolicyAgent
    from playloop.agents.on_policy.batch import Batch, Loss
    from playloop.models.policy import Prediction

    clip = settings.clip_eps

    def loss(batch: Batch, prediction: Prediction) -> Loss:
        log_ratios = prediction.heads.log_prob(batch.actions) - batch.behaviour_log_probs  # [T, B, C]
        policy_loss = batch.mean(losses.clipped_surrogate_loss(log_ratios, batch.advantages, clip))
        value_loss = batch.mean(
            losses.clipped_value_loss(prediction.values, batch.behaviour_values, batch.targets, clip)
            if settings.clip_value
            else losses.value_loss(prediction.values, batch.targets)
        )
        entropies = batch.mean_by_head(prediction.heads.entropy())
        return Loss(
            terms={"policy": policy_loss, "value": value_loss, "entropy": batch.entropy_losses(entropies)},
            weights={"value": settings.value_weight},
            charts={
                "entropy": entropies,
                "policy/clipped_share": batch.mean(losses.is_clipped(log_ratios, batch.advantages, clip)),
            },
        )

    return OnPolicyAgent(setup, settings, loss)
