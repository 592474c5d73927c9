"""Play epsilon-greedily, and turn each step into a row of the replay. Axes: B games, S numbers of state."""

from typing import NamedTuple

import tensorflow as tf

from playloop.agents.off_policy import losses
from playloop.agents.off_policy.replay import Row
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


class Move(NamedTuple):
    action: Array  # [B]
    memory: Array  # [B, S], from before the timestep that the action answers.
    value: Array  # [B] The action's Q-value.


def first_context(policy: Policy, view: View) -> Context:
    timestep = first_timestep(policy.spec, view)
    return Context(policy.first_memory(len(timestep.episode_start)), timestep, timestep)


def choose(policy: Policy, context: Context, explores: Tensor, draws: Tensor) -> Move:
    (head,) = policy.spec.heads
    memory = policy.q_values(context.earlier, context.memory)[1] if policy.memory_size else context.memory
    q_values, _ = policy.q_values(context.timestep, memory)
    action = losses.epsilon_greedy(q_values, context.timestep.view.masks.get(head), explores, draws)
    return Move(action, tf.identity(memory), losses.chosen(q_values, action))


def after(policy: Policy, context: Context, move: Move, step: Step) -> tuple[Context, Row]:
    """The next context, and the row to store. Takes tensors or NumPy arrays."""
    (head,) = policy.spec.heads
    timestep, weights = context.timestep, policy.spec.reward_matrix[:, 0]
    reward = sum(weight * step.terms[:, index] for index, weight in enumerate(weights))
    ended = step.terminated | step.truncated
    row = Row(timestep, move.memory, move.action, reward, step.last_view, step.terminated, ended, step.valid)
    return Context(move.memory, timestep, timestep.followed_by({head: move.action}, step)), row
