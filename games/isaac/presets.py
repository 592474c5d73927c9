"""Settings for each preset."""

from typing import Any

from playloop.plugins import Choice

# The source's own. Its rate was halved by hand after about 150,000 optimiser steps of 32 decisions each.
_REFERENCE = {
    "network": "conv",
    "convolutions": ("64x8/4v", "128x4/2", "256x4/2", "512x4/2", "1024x3/1"),
    "tower_sizes": (),
    "initializer": "he_normal",
    "n_envs": 1,
    "n_steps_per_batch": 4096,
    "total_steps": None,
    "ppo_epochs": 2,
    "ppo_batch_size": 64,
    "clip_eps": 0.2,
    "discount": 0.75,
    "gae_lambda": 1.0,
    "normalize_advantages": "rollout",
    "value_coef": 0.5,
    "entropy_coef": 5e-3,
    "max_gradient_norm": None,
    "learning_rate": 1e-4,
    "learning_rate_schedule": "step",
    "final_learning_rate_share": 0.5,
    "schedule_steps": 4_800_000,
    "adam_beta1": 0.5,
    "adam_epsilon": 1e-8,
}
_FAST = {
    "convolutions": ("16x4/4v",),  # For the networks that take them.
    "shared_sizes": (160,),
    "tower_sizes": (96,),
    "n_steps_per_batch": 32,
    "discount": 0.95,
    "gae_lambda": 0.8,
    "entropy_coef": 0.01,
    "learning_rate": 1e-3,
    "learning_rate_schedule": "linear",
    "final_learning_rate_share": 0.1,
}
_VISION = {
    "network": "vision",
    "foci": 3,
    "normalize_observations": True,
    "normalize_returns": True,
    "n_envs": 32,
    "total_steps": 409_600,
    "ppo_epochs": 3,
    "num_minibatches": 4,
    "value_coef": 0.1,
}
_CENTRED = {
    "network": "centred",
    "n_envs": 128,
    "total_steps": 1_500_000,
    "ppo_epochs": 2,
    "num_minibatches": 8,
}
# One window gives 8 steps a second, so it learns about once a minute.
_ON_SCREEN = {
    "n_envs": 1,
    "n_steps_per_batch": 512,
    "num_minibatches": 4,
    "learning_rate": 1e-4,
    "total_steps": 28_672,
}


def preset(choice: Choice) -> dict[str, Any]:
    if choice.preset == "reference":
        return _REFERENCE
    is_centred = choice.network == "centred"
    values = _FAST | (_CENTRED if is_centred else _VISION)
    if choice.backend != "sim":
        return values | _ON_SCREEN
    # centred follows the brightest point, which is the hero only in Bogwick's own look.
    return values if is_centred else values | {"training_looks": "varied"}
