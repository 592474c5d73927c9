"""Craftax's settings for each preset."""

from typing import Any

from playloop.games.craftax.settings import is_classic, is_pixels
from playloop.plugins import Choice

# The defaults on JaxUED's Craftax page, and the network and losses of its script.
_REFERENCE = {
    "network": "mlp",
    "tower_sizes": (512, 512, 512),
    "activation": "tanh",
    "n_envs": 1024,
    "n_steps_per_batch": 64,
    "num_updates": 256,
    "learning_rate": 1e-4,
    "learning_rate_schedule": "linear",
    "max_gradient_norm": 1.0,
    "discount": 0.995,
    "gae_lambda": 0.9,
    "ppo_epochs": 5,
    "num_minibatches": 2,
    "clip_value": True,
    "halve_value_loss": True,
    "entropy_coef": 0.01,
    "curriculum": "custom",
    "exploratory_grad_updates": False,
    "replay_prob": 0.8,
    "outer_rollout_steps": 64,
    "level_buffer_capacity": 4000,
    "temperature": 0.3,
    "eval_freq": 10,
    "n_eval_levels": 5,
    "eval_num_attempts": 1,
    "num_eval_steps": 2048,
    "max_number_of_checkpoints": 60,
    "checkpoint_seconds": None,
}

_FAST = {
    "network": "conv",
    "action_masks": True,
    "n_envs": 64,
    "reset_ratio": 64,  # A CPU makes worlds no faster in batches, so make only those that are needed.
    "n_steps_per_batch": 32,
    "total_steps": 1_000_000,
    "learning_rate": 1e-3,
    "learning_rate_schedule": "linear",
    "discount": 0.97,
    "gae_lambda": 0.6,
    "ppo_epochs": 3,
    "num_minibatches": 4,
    "entropy_coef": 0.04,
    "value_coef": 2.0,
    "reward_weights": {"stock": 0.2},
    "outer_rollout_steps": 16,
    "level_buffer_capacity": 500,
}
_FAST_SYMBOLIC = {
    "precision": "float32",  # The game takes most of the time, so bfloat16 gains little, and it may cost score.
    "egocentric": True,
    "inventory_scaling": "log",
    "convolutions": ("16x1/1",),
    "shared_sizes": (256,),
    "tower_sizes": (128,),
}
_FAST_PIXELS = {
    "normalize_observations": True,
    "normalize_returns": True,
    "discount": 0.95,
    "entropy_coef": 0.02,
    "value_coef": 1.0,
}


def preset(choice: Choice) -> dict[str, Any]:
    is_fast = choice.preset == "fast"
    if not is_pixels(choice.map_name):
        return _FAST | _FAST_SYMBOLIC if is_fast else _REFERENCE
    # JaxUED refuses pixels, so both presets use this network. Its first layer reads one tile at a time.
    tile = 7 if is_classic(choice.map_name) else 10
    network = {
        "network": "conv",
        "convolutions": (f"32x{tile}/{tile}v", "16x3/1"),
        "activation": "relu",
        "shared_sizes": (256,),
        "tower_sizes": (128,),
    }
    return (_FAST | _FAST_PIXELS if is_fast else _REFERENCE) | network
