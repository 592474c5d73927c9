"""Proximal policy optimisation: several passes over each rollout, held near the policy that played it."""

from playloop.agents.contract import Setup
from playloop.agents.on_policy import losses
from playloop.agents.on_policy.agent import OnPolicyAgent
from playloop.agents.on_policy.learner import Algorithm, Batch
from playloop.agents.settings import PPOSettings
from playloop.models.inputs import Tensor


def ppo(setup: Setup, settings: PPOSettings) -> OnPolicyAgent:
    clip = settings.clip_eps

    def objective(batch: Batch, log_probs: Tensor, values: Tensor) -> dict[str, Tensor]:
        log_ratios = log_probs - batch.behaviour_log_probs
        if settings.clip_value:
            value_loss = losses.clipped_value_loss(values, batch.behaviour_values, batch.targets, clip)
        else:
            value_loss = losses.value_loss(values, batch.targets)
        return {
            "loss/policy": losses.clipped_surrogate_loss(log_ratios, batch.advantages, clip),
            "loss/value": value_loss,
            "policy/clipped_share": losses.is_clipped(log_ratios, batch.advantages, clip),
        }

    minibatches = settings.minibatches(setup.n_envs)
    return OnPolicyAgent(
        setup, settings, Algorithm(objective, settings.ppo_epochs, minibatches, settings.minibatch_by_game)
    )
