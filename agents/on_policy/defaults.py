"""How the on-policy agents learn a game that nobody has tuned. The choices follow from its specs alone."""

import math
from collections.abc import Mapping
from typing import Any

from playloop.models.settings import has_pictures
from playloop.plugins.contract import Game, HostGames
from playloop.plugins.specs import Continuous

_MINIBATCH = 256
_FEWEST_UPDATES = 75  # A short run makes its rollouts smaller, to have at least this many.


def on_policy_defaults(game: Game, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """For one gradient step on each short rollout."""
    is_continuous = any(isinstance(head, Continuous) for head in game.spec.heads.values())
    has_end = chosen.get("total_steps") or chosen.get("num_updates") or (chosen.get("K_batches") or 0) > 0
    is_skilled = chosen.get("demonstrations") or chosen.get("init_from")
    return {
        "normalize_returns": True,
        "novelty_bonus": 0.0 if chosen.get("demonstrations") else 0.5,  # A clone already finds the rewards.
        "n_steps_per_batch": max(8, 128 // chosen["n_envs"]),
        # On pictures the critic shares the policy's layers, and its noisy targets must not crowd them.
        "value_coef": 0.1 if has_pictures(game.spec) else 0.5,
        "learning_rate": 1e-3,
        "learning_rate_schedule": "linear" if has_end else "constant",
        "final_learning_rate_share": 0.05,
        # Enough to keep noise that costs little. Without any, a long run ends with a policy that is brittle.
        "continuous_entropy_coef": 0.005 if is_continuous and "entropy_coef" not in chosen else None,
        "least_deviation": 0.5 if is_continuous and has_end and not is_skilled else 0.0,
    }


def ppo_defaults(game: Game, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """For several passes over each rollout. A pass over pictures costs more, so they get fewer."""
    n_envs, pictures = chosen["n_envs"], has_pictures(game.spec)
    real_time = isinstance(game, HostGames) and game.real_time
    rollout: float = 256 if real_time else 1024 if pictures else 2048
    rollout = min(rollout, max(256, (chosen.get("total_steps") or math.inf) / _FEWEST_UPDATES))
    length = chosen.get("n_steps_per_batch") or 2 ** max(4, round(math.log2(rollout / n_envs)))
    # Minibatches must be of one size, and with memory they must hold whole games.
    whole_games = chosen.get("memory", "none") != "none" or chosen.get("minibatch_by_game")
    columns = n_envs * (1 if whole_games else length) // max(1, chosen.get("num_devices", 1))
    minibatches = 2 ** max(2, round(math.log2(n_envs * length / _MINIBATCH)))
    return on_policy_defaults(game, chosen) | {
        "n_steps_per_batch": length,
        "num_minibatches": math.gcd(columns, minibatches),
        "ppo_epochs": 4 if pictures else 10,
        # Learning to see needs advantages with little noise, even at the price of some bias.
        "gae_lambda": 0.85 if pictures else 0.95,
        "target_kl": 0.05,
    }
