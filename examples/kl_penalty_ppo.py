"""PPO with a KL penalty in place of clipping (Schulman et al. 2017, section 4), and an auxiliary loss.

    playloop --game gym:CartPole-v1 --agent_mode examples/kl_penalty_ppo.py:kl_penalty_ppo --kl_coef 2

The auxiliary loss asks the policy's features to predict each step's reward.
Axes: T steps, B games, C reward channels.
"""

from dataclasses import dataclass

import keras
from keras import ops

from playloop.agents import Agent, Batch, Loss, MinibatchSettings, OnPolicyAgent, Setup
from playloop.models import Prediction
from playloop.plugins import setting


@dataclass(frozen=True)
class Settings(MinibatchSettings):
    """Each field becomes a checked flag, beside PPO's flags for epochs and minibatches."""

    kl_coef: float = setting(1.0, "Weight of the KL from the policy that acted.", at_least=0)
    reward_coef: float = setting(0.1, "Weight of the error in predicted rewards.", at_least=0)


def kl_penalty_ppo(setup: Setup, settings: Settings) -> Agent:
    predict_rewards = keras.layers.Dense(len(setup.game.spec.channels))
    predict_rewards.build((None, setup.policy.feature_size))

    def loss(batch: Batch, prediction: Prediction) -> Loss:
        assert batch.behaviour is not None
        ratios = ops.exp(prediction.heads.log_prob(batch.actions) - batch.behaviour_log_probs)  # [T, B, C]
        entropies = batch.mean_by_head(prediction.heads.entropy())
        return Loss(
            terms={
                "policy": batch.mean(-ratios * batch.advantages),
                "kl": batch.mean_by_head(batch.behaviour.kl(prediction.heads)),
                "value": batch.mean(ops.square(prediction.values - batch.targets)),
                "reward": batch.mean(ops.square(predict_rewards(prediction.features) - batch.rewards)),
                "entropy": batch.entropy_losses(entropies),
            },
            weights={"kl": settings.kl_coef, "value": settings.value_weight, "reward": settings.reward_coef},
            charts={"entropy": entropies},
        )

    return OnPolicyAgent(setup, settings, loss, layers=[predict_rewards], keep_behaviour=True)
