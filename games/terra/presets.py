"""Terra's presets."""

from collections.abc import Mapping
from typing import Any

from playloop.plugins import Choice

# Terra Baselines' TrainConfig as its README gives it, and the choices that its code makes.
_REFERENCE = {
    "network": "branched",
    "convolutions": ("8x8/4", "16x4/2", "16x3/1"),
    "tower_sizes": (128, 32),
    "initializer": "lecun_normal",
    "observation": "source",
    "mask_illegal_actions": False,
    "mask_out_arm_extension": True,
    "bootstrap_timeouts": False,
    "num_envs_per_device": 4096,
    "n_steps_per_batch": 32,
    "ppo_epochs": 3,
    "num_minibatches": 32,
    "minibatch_by_game": True,
    "total_steps": 3_000_000_000,
    "learning_rate": 3e-4,
    "clip_eps": 0.5,
    "clip_value": True,
    "halve_value_loss": True,
    "discount": 0.995,
    "gae_lambda": 0.95,
    "entropy_coef": 0.01,
    "value_coef": 5.0,
    "max_gradient_norm": 0.5,
    "seed": 42,
    "eval_episodes": 100,
    "scalar_summary_freq": 1,
    "eval_freq": 50,
    "checkpoint_interval": 50,
    "num_rollouts_eval": 300,
}

_FAST = {
    "network": "mlp",
    "shared_sizes": (256, 128),
    "tower_sizes": (),
    "reward_weights": {"progress": 1.0, "approach": 0.5},
    "patience": 60,
    "increase_level_threshold": 1,
    "decrease_level_threshold": 3,
    "n_envs": 512,
    "n_steps_per_batch": 32,
    "ppo_epochs": 2,
    "num_minibatches": 16,
    "learning_rate": 1.5e-3,
    "learning_rate_schedule": "linear",
    "discount": 0.985,
    "gae_lambda": 0.85,
    "entropy_coef": 0.01,
    "total_steps": 4_000_000,
    "outer_rollout_steps": 8,
}


def preset(choice: Choice) -> Mapping[str, Any]:
    return _REFERENCE if choice.preset == "reference" else _FAST
