"""Proximal policy optimisation (Schulman et al. 2017): several passes over each rollout.

Axes: T steps, B games, C reward channels.
"""

from dataclasses import dataclass

from playloop.agents.contract import Agent, Setup
from playloop.agents.on_policy.settings import MinibatchSettings
from playloop.plugins.settings import setting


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
