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
_FAST_A2C = {"n_steps_per_batch": 8, "total_steps": 384_000}
_FAST_PPO = {"n_steps_per_batch": 32, "total_steps": 399_360}  # Some seeds take 200,000 steps to begin.

_LANDMARKS = {
    "network": "landmarks",
    "gae_lambda": 0.8,
    "entropy_coef": 0.005,
    # Keeps the minimap's clicks random, or the agent settles on them for aiming, and they are too coarse.
    "head_entropy_coef": {"minimap": 0.1},
}
_ATTENTION = _LANDMARKS | {"network": "attention"}
# With the usual step size and rollout, A2C's noisy gradients keep this network from learning.
_ATTENTION_A2C = {"n_steps_per_batch": 16, "learning_rate": 1e-3, "entropy_coef": 0.01}
_BATTLE = _ATTENTION | {"discount": 0.97, "gae_lambda": 0.85, "normalize_returns": True}
_BASE = _LANDMARKS | {
    "screen_layers": ("unit_type", "selected", "active", "build_progress"),
    "player_vector": True,
    "entropy_coef": 0.01,
    "discount": 0.97,
}
_FAST_BY_MAP: dict[str, dict[str, Any]] = {
    "MoveToBeacon": _LANDMARKS | {"total_steps": 61_440},
    "CollectMineralShards": _ATTENTION | {"total_steps": 1_024_000, "discount": 0.93, "entropy_coef": 0.003},
    "FindAndDefeatZerglings": _BATTLE
    | {
        "total_steps": 819_200,
        "discount": 0.98,
        "screen_layers": ("player_relative", "selected"),
        "minimap_layers": ("player_relative", "visibility_map", "pathable"),
        "head_entropy_coef": {},
    },
    "DefeatRoaches": _BATTLE
    | {
        "total_steps": 819_200,
        "condition_arguments": True,
        "discount": 0.99,
        "gae_lambda": 0.9,
        "entropy_coef": 0.01,
        "screen_layers": ("player_relative", "selected", "unit_hit_points_ratio"),
    },
    "DefeatZerglingsAndBanelings": _BATTLE
    | {"total_steps": 614_400, "condition_arguments": True, "screen_layers": ("unit_type", "selected")},
    "CollectMineralsAndGas": _BASE
    | {
        "total_steps": 409_600,
        "reward_weights": {"score": 0.005, "gatherers": 0.1, "workers": 0.3, "depots": 1.0},
    },
    "BuildMarines": _BASE
    | {
        "total_steps": 409_600,
        "n_envs": 16,
        "reward_weights": {
            "score": 0.1,
            "gatherers": 0.1,
            "workers": 0.1,
            "depots": 2.0,
            "barracks": 2.0,
            "marines_queued": 0.5,
        },
    },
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
_REFERENCE_BATTLE = {"entropy_coef": 1e-4, "spatial_entropy_coef": 1e-4, "n_steps_per_batch": 5}
_REFERENCE_BY_MAP = dict.fromkeys(("DefeatRoaches", "DefeatZerglingsAndBanelings"), _REFERENCE_BATTLE)
_REFERENCE_PPO = {
    "n_steps_per_batch": 128,
    "gae_lambda": 0.95,
    "ppo_epochs": 3,
    "num_minibatches": None,
    "clip_eps": 0.2,
}


def preset(choice: Choice) -> dict[str, Any]:
    if choice.preset == "fast":
        agent = _FAST_PPO if choice.agent_mode == "ppo" else _FAST_A2C
        values = _FAST | agent | _FAST_BY_MAP.get(choice.map_name, {})
        if values["network"] == "attention" and choice.agent_mode != "ppo":
            values |= _ATTENTION_A2C
        if choice.network not in (None, values["network"]):  # Not every network can condition its arguments.
            values.pop("condition_arguments", None)
        # The schedule keeps its length under another budget, so a run can be extended without a jump.
        return values | {"schedule_steps": values["total_steps"]}
    battle = _REFERENCE_BY_MAP.get(choice.map_name, {})
    # The source ran only A2C on the battles, so PPO keeps its own rollout length there.
    if choice.agent_mode == "ppo":
        return _REFERENCE | battle | _REFERENCE_PPO
    return _REFERENCE | _REFERENCE_A2C | battle
