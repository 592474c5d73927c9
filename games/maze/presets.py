"""The maze's settings for each preset."""

from typing import Any

from playloop.plugins import Choice

# JaxUED's maze script, whose defaults are Robust PLR.
_REFERENCE = {
    "network": "conv",
    "convolutions": ("16x3/1v",),
    "memory": "lstm",
    "memory_size": 256,
    "tower_sizes": (32,),
    "n_envs": 32,
    "n_steps_per_batch": 256,
    "num_updates": 30_000,
    "learning_rate": 1e-4,
    "learning_rate_schedule": "linear",
    "discount": 0.995,
    "gae_lambda": 0.98,
    "ppo_epochs": 5,
    "num_minibatches": 1,
    "clip_value": True,
    "halve_value_loss": True,
    "entropy_coef": 1e-3,
    "curriculum": "custom",
    "exploratory_grad_updates": False,
    "replay_prob": 0.8,
    "outer_rollout_steps": 1,
    "temperature": 0.3,
}

_FAST = {
    "n_walls": 60,
    "action_masks": True,
    "network": "mlp",
    "shared_sizes": (64,),
    "memory": "gru",
    "memory_size": 64,
    "previous_action": True,
    "tower_sizes": (32,),
    "n_envs": 128,
    "n_steps_per_batch": 32,
    "total_steps": 5_000_000,
    "learning_rate": 5e-3,
    "learning_rate_schedule": "linear",
    "discount": 0.99,
    "gae_lambda": 0.8,
    "value_coef": 2.0,
    "ppo_epochs": 2,
    "num_minibatches": 2,
    "entropy_coef": 0.03,
    "outer_rollout_steps": 8,  # A cycle outlasts the time limit, so that every level is scored.
    "level_buffer_capacity": 1000,
    # With MaxMC at a lower temperature, Robust PLR and ACCEL solve almost no held-out maze in this budget.
    "score_function": "learnability",
    "temperature": 2.0,
}


def preset(choice: Choice) -> dict[str, Any]:
    return _FAST if choice.preset == "fast" else _REFERENCE
