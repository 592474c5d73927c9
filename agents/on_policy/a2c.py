"""Advantage actor-critic: one gradient step on each rollout."""

from playloop.agents.contract import Setup
from playloop.agents.on_policy import losses
from playloop.agents.on_policy.agent import OnPolicyAgent
from playloop.agents.on_policy.learner import Algorithm, Batch
from playloop.agents.settings import A2CSettings
from playloop.models.inputs import Tensor


def a2c(setup: Setup, settings: A2CSettings) -> OnPolicyAgent:
    def objective(batch: Batch, log_probs: Tensor, values: Tensor) -> dict[str, Tensor]:
        return {
            "loss/policy": losses.policy_gradient_loss(log_probs, batch.advantages),
            "loss/value": losses.value_loss(values, batch.targets),
        }

    return OnPolicyAgent(setup, settings, Algorithm(objective))
