"""The T-maze's settings for each preset, map and agent."""

from typing import Any

from playloop.plugins import Choice

# One cell and a linear layer. So small a network gains nothing from a narrower type, and much from XLA.
_NETWORK = {"network": "mlp", "tower_sizes": (), "keras_cell": False, "precision": "float32", "xla": "on"}

# The defaults of ActionRNNs.jl's two experiments.
_SOURCE = {
    "plain": {"seed": 1, "total_steps": 80_000, "size": 6, "memory": "MARNN", "memory_size": 6},
    "directional": {"seed": 2, "total_steps": 150_000, "size": 10, "memory": "MAGRU", "memory_size": 10},
}
_SOURCE_LEARNING = {
    "n_envs": 1,
    "n_steps_per_batch": 1000,
    "optimizer": "RMSProp",
    "learning_rate": 5e-4,
    "rho": 0.99,
    "max_gradient_norm": None,
    "discount": 0.99,
    "epsilon": 0.1,
    "warm_up": 1000,
    "lupdate": "QLearning",
    "loss_steps": "last",
    "td_loss": "sum",
    "update_wait": 4,
    "target_update_wait": 1000,
    "hs_strategy": "minimize",
}
_SOURCE_REPLAY = {
    "plain": {"replay_size": 1000, "batch_size": 4, "truncation": 8},
    "directional": {"replay_size": 20_000, "batch_size": 8, "truncation": 12},
}

_FAST = {
    "plain": {"total_steps": 80_000, "size": 6, "memory": "MAGRU", "memory_size": 8},
    "directional": {"total_steps": 300_000, "size": 10, "memory": "MAGRU", "memory_size": 16},
}
_FAST_LEARNING = {
    "n_envs": 8,
    "n_steps_per_batch": 125,
    "learning_rate": 5e-3,
    "learning_rate_schedule": "linear",
    "lupdate": "DoubleQLearning",
    "update_wait": 16,
    "target_update_wait": 500,
}
_FAST_REPLAY = {
    "plain": {"replay_size": 10_000, "batch_size": 16, "truncation": 8},
    "directional": {"replay_size": 50_000, "batch_size": 16, "truncation": 15},
}

# The source has no policy-gradient agent, so both presets share these.
_ON_POLICY = {
    "n_envs": 32,
    "n_steps_per_batch": 32,
    "learning_rate": 1e-2,
    "learning_rate_schedule": "linear",
    "entropy_coef": 0.03,
    "num_minibatches": 2,
}
_ON_POLICY_STEPS = {"plain": 200_000, "directional": 1_000_000}


def preset(choice: Choice) -> dict[str, Any]:
    task, learning, replay = (
        (_FAST, _FAST_LEARNING, _FAST_REPLAY)
        if choice.preset == "fast"
        else (_SOURCE, _SOURCE_LEARNING, _SOURCE_REPLAY)
    )
    common = _NETWORK | task[choice.map_name]
    if choice.agent_mode == "drqn":
        return common | learning | replay[choice.map_name]
    return common | _ON_POLICY | {"total_steps": _ON_POLICY_STEPS[choice.map_name]}
