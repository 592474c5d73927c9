"""Refuse a run that cannot work, before anything is compiled or written."""

import math

import jax
import numpy as np

from playloop.agents.levels.curriculum import check_curriculum
from playloop.agents.settings import A2CSettings, AgentSettings, DRQNSettings
from playloop.config.settings import WatchSettings
from playloop.models.policy import Policy
from playloop.plugins.capacity import require_memory
from playloop.plugins.contract import Game, JaxGame
from playloop.plugins.errors import UserError
from playloop.plugins.jax.batch import game_keys
from playloop.plugins.specs import GameSpec
from playloop.system.environment import say

# A rollout exists step by step, stacked, and in part as a minibatch.
_ROLLOUT_COPIES = 2.5
_SMALLER = "Lower --n_envs or --n_steps_per_batch."


def check_game(
    game: Game, agent: AgentSettings, watch: WatchSettings, n_envs: int, budget: int | None
) -> None:
    spec = game.spec
    step_bytes = _view_bytes(spec)
    step_bytes += 4 * (2 * len(spec.heads) + 6 * len(spec.channels) + len(spec.terms) + len(spec.metrics) + 4)
    size = _ROLLOUT_COPIES * step_bytes * n_envs * agent.n_steps_per_batch
    require_memory(size, f"A rollout of {n_envs:,} games x {agent.n_steps_per_batch:,} steps", _SMALLER)
    if isinstance(game, JaxGame):
        state = jax.tree.leaves(jax.eval_shape(game.reset, game_keys(0, 1)[0]))
        size += 3 * n_envs * sum(leaf.size * leaf.dtype.itemsize for leaf in state)
        require_memory(size, f"Playing {n_envs:,} games at once", _SMALLER)
    elif watch.eval_freq:
        raise UserError(
            "--eval_freq needs a game that runs in JAX. Evaluate this one with `playloop eval` instead."
        )
    if isinstance(agent, A2CSettings) and agent.curriculum != "none":
        check_curriculum(game, agent, n_envs, (budget or math.inf) / agent.steps_per_update(n_envs))
    if isinstance(agent, DRQNSettings) and budget and budget < agent.warm_up:
        say(
            "Warning: the run ends within its --warm_up, so it learns nothing. Lower that, or raise --total_steps."
        )
    if agent.is_scheduled and not (agent.schedule_steps or budget):
        raise UserError(
            "A schedule needs a length, and this run has no budget. Give --schedule_steps or --total_steps."
        )


def check_network(policy: Policy, agent: AgentSettings, n_envs: int, minibatch: int) -> None:
    fix = "Lower --n_envs or --n_steps_per_batch, or with PPO raise --num_minibatches."
    if isinstance(agent, DRQNSettings):
        fix = "Lower --batch_size or --truncation."
        row_bytes = 2 * _view_bytes(policy.spec) + 4 * policy.memory_size + 16
        rows = n_envs * agent.replay_length(n_envs)
        # Saving makes a copy.
        require_memory(2 * row_bytes * rows, f"A replay of {rows:,} steps", "Lower --replay_size.")
        samples = agent.batch_size * math.ceil(agent.steps_per_update(n_envs) / agent.update_wait)
        require_memory(48 * samples, f"Drawing {samples:,} sequences for each rollout", _SMALLER)
    # Each float32 output is kept for the backward pass, which makes another.
    require_memory(
        8 * policy.activations_per_step * minibatch, f"A gradient step on {minibatch:,} steps", fix
    )


def _view_bytes(spec: GameSpec) -> int:
    arrays = [math.prod(kind.shape) * np.dtype(kind.dtype).itemsize for kind in spec.observations.values()]
    return sum(arrays) + sum(head.size for head in spec.masked_heads.values())
