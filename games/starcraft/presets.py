"""Settings for the minigames: `fast` for a laptop, and `reference` as in pekaalto's sc2aibot."""

from typing import Any

from playloop.plugins import Choice

_FAST = {
    "network": "small_fully_conv",
    "arguments": "all",
    "screen_layers": ("player_relative", "selected"),
    "minimap_layers": ("player_relative",),
    "layer_classes": "map",
    "n_envs": 32,
    "learning_rate": 2e-3,
    "learning_rate_schedule": "linear",
    "final_learning_rate_share": 0.1,
    "adam_epsilon": 1e-6,
    "discount": 0.95,
    "gae_lambda": 0.9,
    "ppo_epochs": 2,
    "num_minibatches": 4,
    # Any less, and some seeds settle on one function before they have learnt where to click.
    "entropy_coef": 0.03,
    "entropy_schedule": "linear",
    "spatial_entropy_coef": 0.0,
}
_FAST_ROLLOUT_STEPS = {"a2c": 8, "ppo": 32}
_FAST_BUDGETS = {
    "MoveToBeacon": {"a2c": 384_000, "ppo": 307_200},
    "CollectMineralShards": {"a2c": 2_048_000, "ppo": 2_048_000},
}

_REFERENCE = {
    "network": "fully_conv",
    "arguments": "spatial",
    "screen_layers": (
        "height_map",
        "unit_hit_points",
        "unit_hit_points_ratio",
        "unit_energy",
        "unit_energy_ratio",
        "unit_shields",
        "unit_shields_ratio",
        "unit_density",
        "unit_density_aa",
        "creep",
        "power",
        "selected",
        "visibility_map",
        "unit_type",
        "player_relative",
    ),
    "minimap_layers": ("height_map", "creep", "camera", "selected", "visibility_map", "player_relative"),
    "layer_classes": "all",
    "n_envs": 1,
    "K_batches": -1,
    "learning_rate": 1e-4,
    "adam_epsilon": 5e-7,
    "max_gradient_norm": 500.0,
    "discount": 0.95,
    "normalize_advantages": "off",
    "value_coef": 1.0,
    "entropy_coef": 1e-6,
    "spatial_entropy_coef": 1e-6,
    "checkpoint_interval": 4000,
    "max_number_of_checkpoints": 2,
    "scalar_summary_freq": 5,
    "all_summary_freq": 50,
}
_REFERENCE_A2C = {"n_steps_per_batch": 8, "gae_lambda": 1.0}
_REFERENCE_PPO = {
    "n_steps_per_batch": 128,
    "gae_lambda": 0.95,
    "ppo_epochs": 3,
    "num_minibatches": None,
    "clip_eps": 0.2,
}


def preset(choice: Choice) -> dict[str, Any]:
    if choice.preset == "fast":
        budget = _FAST_BUDGETS[choice.map_name][choice.agent_mode]
        # The schedule keeps its length under another budget, so a run can be extended without a jump.
        lengths = {"total_steps": budget, "schedule_steps": budget}
        return _FAST | lengths | {"n_steps_per_batch": _FAST_ROLLOUT_STEPS[choice.agent_mode]}
    return _REFERENCE | (_REFERENCE_PPO if choice.agent_mode == "ppo" else _REFERENCE_A2C)
