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
    "tower_sizes": (64,),
    "previous_action": True,
    # Beside the score alone, the trench penalty outweighs finishing a long trench.
    "reward_weights": {"completion": 1.5, "progress": 2.5, "approach": 1.0},
    "patience": 60,
    "increase_level_threshold": 1,
    "decrease_level_threshold": 3,
    "n_envs": 512,
    "n_steps_per_batch": 32,
    "ppo_epochs": 2,
    "num_minibatches": 16,
    "learning_rate": 1.2e-3,
    "learning_rate_schedule": "linear",
    "discount": 0.993,
    "gae_lambda": 0.88,
    "entropy_coef": 0.01,
}
_SMALL_JOBS = ("squares", "trenches_easy")
# Level replay scores finished episodes, so its cycle of 32-step rollouts must outlast the time limit.
_LEVEL_REPLAY = {"outer_rollout_steps": 10}


def preset(choice: Choice) -> Mapping[str, Any]:
    if choice.preset == "reference":
        return _REFERENCE | _LEVEL_REPLAY
    return (
        _FAST | _LEVEL_REPLAY | {"total_steps": 2_000_000 if choice.map_name in _SMALL_JOBS else 15_000_000}
    )
