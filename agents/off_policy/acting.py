"""Play epsilon-greedily, and turn each step into a row of a replay.

Axes: B games, H heads, C reward channels, S numbers of recurrent state.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from playloop.agents.off_policy import losses
from playloop.models.inputs import Tensor
from playloop.models.policy import Policy
from playloop.models.q_network import channel_values
from playloop.models.timestep import Timestep, blank_timestep
from playloop.plugins.contract import Array, Arrays, Step, View
from playloop.plugins.specs import GameSpec


class Move(NamedTuple):
    """What a Q-network does at one step."""

    actions: Arrays  # [B] for each head.
    memory: Array  # [B, S], from before the timestep that the actions answer.
    values: Array  # [B, C] The actions' Q-values.


class Row(NamedTuple):
    """One step of one game. Checkpoints number its arrays in this order."""

    timestep: Timestep
    memory: Array  # [..., S], from before the timestep.
    actions: Arrays
    rewards: Array  # [..., C]
    next_view: View  # Before any restart.
    terminated: Array
    ended: Array  # Terminated or cut short.
    valid: Array


def choose(policy: Policy, timestep: Timestep, memory: Tensor, explores: Tensor, draws: Tensor) -> Move:
    """Each head takes its best legal action, or where it `explores`, the one that its draw picks. Both are `[B, H]`."""
    q_values, _ = policy.q_values(timestep, memory)
    actions = {
        name: losses.epsilon_greedy(own, timestep.view.masks.get(name), explores[:, index], draws[:, index])
        for index, (name, own) in enumerate(q_values.items())
    }
    return Move(actions, tf.identity(memory), channel_values(policy.spec, q_values, actions))


def rows_of(spec: GameSpec, timestep: Timestep, move: Move, step: Step) -> Row:
    """The `[B]` rows to store. Takes tensors or NumPy arrays."""
    rewards = sum(step.terms[:, index, None] * weights for index, weights in enumerate(spec.reward_matrix))
    ended = step.terminated | step.truncated
    return Row(
        timestep, move.memory, move.actions, rewards, step.last_view, step.terminated, ended, step.valid
    )


def ended_by(names: Collection[str], spec: GameSpec, rows: Row, terms: np.ndarray) -> Row:
    """`[B]` rows whose returns also end wherever one of the named `[B, terms]` reward terms is not 0."""
    ends = terms[:, [name in names for name in spec.terms]].any(-1)
    return rows._replace(terminated=rows.terminated | ends, ended=rows.ended | ends)


def blank_rows(policy: Policy, count: int) -> Row:
    timestep, flags = blank_timestep(policy.spec, count), np.zeros(count, bool)
    rewards, memory = np.zeros((count, len(policy.spec.channels)), np.float32), policy.first_memory(count)
    return Row(timestep, memory, timestep.previous_actions, rewards, timestep.view, flags, flags, flags)
