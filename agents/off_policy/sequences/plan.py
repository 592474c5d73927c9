"""When a round explores, updates and copies its target, and what it samples. None of it depends on play.

A tick is one step of each of B games, and a round is T ticks. Axes: H heads, U updates, N samples in each.
"""

from typing import NamedTuple

import numpy as np

from playloop.agents.off_policy.drqn import DRQNSettings
from playloop.plugins.contract import Array


class Plan(NamedTuple):
    """Every random choice and every due update of one round."""

    explores: Array  # [T, B, H]
    draws: Array  # [T, B, H] from [0, 1): which action an exploring head takes.
    places: Array  # [T] Where in the replay each tick goes.
    updates_due: Array  # [T] How many of the round's updates are made by the end of each tick.
    # The rest are padded to one length, so that all rounds share a compiled program.
    copies_target: Array  # [U] Copy the network to the target before this update.
    starts: Array  # [U, N] Each sample's first place in the replay.
    stored: Array  # [U, N] How many rows there are from that one to its game's newest.


def plan_round(
    settings: DRQNSettings,
    games: int,
    heads: int,
    ticks_before: int,
    empty_at: int,
    random: np.random.Generator,
) -> Plan:
    """The round that follows `ticks_before` ticks. The replay holds nothing from before tick `empty_at`."""
    wait, length = settings.update_wait, settings.replay_length(games)
    ticks = ticks_before + np.arange(settings.n_steps_per_batch)
    explores = random.random((len(ticks), games, heads)) < settings.epsilon_at(ticks * games)[:, None, None]
    draws = random.random(explores.shape, np.float32)

    # An update is due at each multiple of the wait, counted in steps, once the warm-up is stored.
    earliest = max(ticks_before * games + 1, empty_at * games + settings.warm_up)
    steps = (-(-earliest // wait) + np.arange(-(-len(ticks) * games // wait))) * wait
    newest = (steps - 1) // games
    # The weights do not change between updates, so a copy can wait for the next one.
    periods = (np.array([steps - wait, steps]) - 1) // settings.target_update_wait

    shape = len(steps), settings.batch_size
    ages = random.integers(np.minimum(newest + 1 - empty_at, length)[:, None], size=shape)
    starts = (newest[:, None] - ages) % length * games + random.integers(games, size=shape)
    return Plan(
        explores,
        draws,
        np.int32(ticks % length * games),
        np.int32(np.searchsorted(newest, ticks, side="right")),
        periods[0] != periods[1],
        np.int32(starts),
        np.int32(ages + 1),
    )
