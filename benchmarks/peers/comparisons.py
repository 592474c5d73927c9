"""What is compared. Each is a Playloop command line, and a peer takes its sizes from the same settings."""

from typing import NamedTuple


class Comparison(NamedTuple):
    flags: str
    peer: str | None = None  # A module of this folder.
    target: float = 0.9  # Playloop's speed over the peer's, or without one over the limit.
    needs_bfloat16: bool = False


# The plain PPO of Craftax_Baselines, at 256 games. Playloop makes each new world only when it is needed.
_CRAFTAX = (
    "--map_name Craftax-Classic-Symbolic-v1 --preset reference --curriculum none --eval_freq none --n_envs 256 "
    "--n_steps_per_batch 64 --ppo_epochs 4 --num_minibatches 8 --learning_rate 2e-4 --discount 0.99 "
    "--gae_lambda 0.8 --reset_ratio 256"
)
# What Playloop does by default for a Gymnasium game, and Stable-Baselines3 does not.
_PLAIN = "--no-normalize_observations --no-normalize_returns --novelty_bonus 0 --target_kl none"
_ROLLOUT = "--n_steps_per_batch 128 --ppo_epochs 4 --num_minibatches 4 --learning_rate 3e-4"
# Stable-Baselines3's default networks, for vectors and for pictures.
_SMALL = (
    f"--network mlp --shared_sizes , --tower_sizes 64,64 --activation tanh --precision float32 {_ROLLOUT}"
)
_NATURE = (
    "--network conv --convolutions 32x8/4v,64x4/2v,64x3/1v --shared_sizes 512 --tower_sizes , "
    f"--activation relu --precision float32 {_ROLLOUT}"
)
_CARTPOLE = f"--game gym:CartPole-v1 {_SMALL} {_PLAIN}"
_MAZE = "--game maze --memory none --no-previous_action --no-action_masks"

COMPARISONS = {
    "all-jax": Comparison(f"{_CRAFTAX} --precision float32", "all_jax", 2.0),
    "all-jax-bfloat16": Comparison(f"{_CRAFTAX} --precision bfloat16", "all_jax", 2.0, needs_bfloat16=True),
    "sb3-maze": Comparison(f"{_MAZE} {_SMALL} --n_envs 64", "stable_baselines", 5.0),
    "sb3-cartpole-8": Comparison(f"{_CARTPOLE} --n_envs 8", "stable_baselines", 3.0),
    "sb3-cartpole-64": Comparison(f"{_CARTPOLE} --n_envs 64", "stable_baselines", 2.5),
    "sb3-pong": Comparison(f"--game gym:ALE/Pong-v5 {_NATURE} {_PLAIN} --n_envs 8", "stable_baselines", 2.0),
    "beacon": Comparison("--map_name MoveToBeacon"),
    "craftax": Comparison("--game craftax"),
    "terra": Comparison("--game terra"),
    "boss": Comparison("--game isaac --network centred"),
}
