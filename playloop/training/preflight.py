"""Refuse a run that cannot work, before anything is compiled or written."""

import jax

from playloop.agents.settings import AgentSettings
from playloop.config.settings import WatchSettings
from playloop.models.policy import Policy
from playloop.plugins.capacity import require_memory
from playloop.plugins.contract import Game, JaxGame
from playloop.plugins.errors import UserError
from playloop.plugins.jax.batch import game_keys

# A rollout exists step by step, stacked, and in part as a minibatch.
_ROLLOUT_COPIES = 2.5
_SMALLER = "Lower --n_envs or --n_steps_per_batch."


def check_game(
    game: Game,
    agent: AgentSettings,
    watch: WatchSettings,
    n_envs: int,
    budget: int | None,
    has_clock: bool = False,
) -> None:
    spec = game.spec
    step_bytes = spec.view_bytes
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
    agent.check_run(game, n_envs, budget)
    if agent.is_scheduled and not (agent.schedule_steps or budget or has_clock):
        raise UserError(
            "A schedule needs a length, and this run has no budget. Give --schedule_steps or --total_steps."
        )


def check_network(policy: Policy, agent: AgentSettings, n_envs: int, minibatch: int) -> None:
    agent.check_network(policy, n_envs)
    fix = agent.how_to_shrink_gradients
    # Each float32 output is kept for the backward pass, which makes another.
    require_memory(
        8 * policy.activations_per_step * minibatch, f"A gradient step on {minibatch:,} steps", fix
    )
