"""Estimates of a level's regret, streamed so that no rollout outlives its update.

Both are a mean over finished episodes of a time average: of R_max - V for MaxMC, and of max(A, 0)
for the positive value loss, pvl (Jiang et al. 2021, "Replay-Guided Adversarial Environment Design").
Axes: T steps, B games.
"""

from typing import NamedTuple

import numpy as np


class Tally(NamedTuple):
    """`[B]` running sums over one cycle."""

    # Of the episode in progress.
    length: np.ndarray
    reward: np.ndarray
    value: np.ndarray
    gain: np.ndarray  # The positive part of the advantage.
    # Of the finished episodes.
    episodes: np.ndarray
    max_return: np.ndarray  # Never below 0.
    mean_values: np.ndarray
    mean_gains: np.ndarray


def empty_tally(games: int) -> Tally:
    return Tally(*np.zeros((len(Tally._fields), games)))


def add_rollout(
    tally: Tally, rewards: np.ndarray, values: np.ndarray, advantages: np.ndarray, ended: np.ndarray
) -> Tally:
    """The tally after `[T, B]` more steps."""
    length, reward, value, gain, episodes, max_return, mean_values, mean_gains = tally
    for time, ends in enumerate(ended):
        length, reward = length + 1, reward + rewards[time]
        value, gain = value + values[time], gain + np.maximum(advantages[time], 0)
        episodes = episodes + ends
        max_return = np.where(ends, np.maximum(max_return, reward), max_return)
        mean_values, mean_gains = mean_values + ends * value / length, mean_gains + ends * gain / length
        length, reward, value, gain = (running * ~ends for running in (length, reward, value, gain))
    return Tally(length, reward, value, gain, episodes, max_return, mean_values, mean_gains)


def best_returns(tally: Tally, stored: np.ndarray | float = -np.inf) -> np.ndarray:
    """R_max. A replayed level also has the best return `stored` from its earlier cycles."""
    return np.maximum(tally.max_return, stored)


def max_monte_carlo(tally: Tally, max_returns: np.ndarray) -> np.ndarray:
    return _where_finished(tally, max_returns - tally.mean_values / np.maximum(tally.episodes, 1))


def positive_value_loss(tally: Tally) -> np.ndarray:
    return _where_finished(tally, tally.mean_gains / np.maximum(tally.episodes, 1))


def _where_finished(tally: Tally, scores: np.ndarray) -> np.ndarray:
    return np.where(tally.episodes > 0, scores, -np.inf).astype(np.float32)
