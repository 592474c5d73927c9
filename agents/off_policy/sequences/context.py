"""Carry a recurrent Q-network's memory from step to step. Axes: B games, S numbers of state."""

from typing import NamedTuple

from playloop.agents.off_policy import acting
from playloop.agents.off_policy.acting import Move, Row
from playloop.models.inputs import Tensor
from playloop.models.policy import Policy
from playloop.models.timestep import Timestep, first_timestep
from playloop.plugins.contract import Array, Step, View


class Context(NamedTuple):
    """The last two timesteps, and the `[B, S]` memory from before both.

    Each step reads both again, so the state that it acts on and stores is fresher by one step.
    """

    memory: Array
    earlier: Timestep
    timestep: Timestep


def first_context(policy: Policy, view: View) -> Context:
    timestep = first_timestep(policy.spec, view)
    return Context(policy.first_memory(len(timestep.episode_start)), timestep, timestep)


def choose(policy: Policy, context: Context, explores: Tensor, draws: Tensor) -> Move:
    memory = policy.q_values(context.earlier, context.memory)[1] if policy.memory_size else context.memory
    return acting.choose(policy, context.timestep, memory, explores, draws)


def after(policy: Policy, context: Context, move: Move, step: Step) -> tuple[Context, Row]:
    """The next context, and the rows to store. Takes tensors or NumPy arrays."""
    timestep = context.timestep
    following = Context(move.memory, timestep, timestep.followed_by(move.actions, step))
    return following, acting.rows_of(policy.spec, timestep, move, step)
