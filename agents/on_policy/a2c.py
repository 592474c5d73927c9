"""Advantage actor-critic (Mnih et al. 2016): one gradient step on each rollout.

Axes: T steps, B games, C reward channels.
"""

from playloop.agents.contract import Agent, Setup
from playloop.agents.on_policy.settings import OnPolicySettings


def a2c(setup: Setup, settings: OnPolicySettings) -> Agent:
    # These load TensorFlow, which checking the flags must not wait for.
    from playloop.agents.on_policy import losses
    from playloop.agents.on_policy.agent import OnPolicyAgent
    from playloop.agents.on_policy.batch import Batch, Loss
    from playloop.models.policy import Prediction

    def loss(batch: Batch, prediction: Prediction) -> Loss:
        log_probs = prediction.heads.log_prob(batch.actions)  # [T, B, C]
        entropies = batch.mean_by_head(prediction.heads.entropy())
        return Loss(
            terms={
                "policy": batch.mean(losses.policy_gradient_loss(log_probs, batch.advantages)),
                "value": batch.mean(losses.value_loss(prediction.values, batch.targets)),
                "entropy": batch.entropy_losses(entropies),
            },
            weights={"value": settings.value_weight},
            charts={"entropy": entropies},
        )

    return OnPolicyAgent(setup, settings, loss)
