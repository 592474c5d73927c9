"""Play epsilon-greedily, and turn each step into a row of the replay. Axes: B games, S numbers of state."""

from typing import NamedTuple

import tensorflow as tf

from playloop.agents.q import losses
from playloop.agents.q.replay import Row
from playloop.models.inputs import Tensor
from playloop.models.percept import Percept, first_percept
from playloop.models.policy import Policy
from playloop.plugins.contract import Array, Step, View


class Context(NamedTuple):
    """The last two percepts, and the `[B, S]` memory from before both.

    Each step reads both again, so the state that it acts on and stores is fresher by one step.
    """

    memory: Array
    earlier: Percept
    percept: Percept


class Move(NamedTuple):
    action: Array  # [B]
    memory: Array  # [B, S], from before the percept that the action answers.
    value: Array  # [B] The action's Q-value.


def first_context(policy: Policy, view: View) -> Context:
    percept = first_percept(policy.spec, view)
    return Context(policy.first_memory(len(percept.episode_start)), percept, percept)


def choose(policy: Policy, context: Context, explores: Tensor, draws: Tensor) -> Move:
    (head,) = policy.spec.heads
    memory = policy.q_values(context.earlier, context.memory)[1] if policy.memory_size else context.memory
    q_values, _ = policy.q_values(context.percept, memory)
    action = losses.epsilon_greedy(q_values, context.percept.view.masks.get(head), explores, draws)
    return Move(action, tf.identity(memory), losses.chosen(q_values, action))


def after(policy: Policy, context: Context, move: Move, step: Step) -> tuple[Context, Row]:
    """The next context, and the row to store. Takes tensors or NumPy arrays."""
    (head,) = policy.spec.heads
    percept, weights = context.percept, policy.spec.reward_matrix[:, 0]
    reward = sum(weight * step.terms[:, index] for index, weight in enumerate(weights))
    ended = step.terminated | step.truncated
    row = Row(percept, move.memory, move.action, reward, step.last_view, step.terminated, ended, step.valid)
    return Context(move.memory, percept, percept.followed_by({head: move.action}, step)), row
