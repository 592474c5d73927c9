"""How much a level could still teach, streamed so that no rollout outlives its update.

Two scores estimate regret, as a mean over finished episodes of a time average: of R_max - V for MaxMC, and of
max(A, 0) for the positive value loss, pvl (Jiang et al. 2021, "Replay-Guided Adversarial Environment Design").
The third is learnability (Rutherford et al. 2024, "No Regrets").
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
    returns: np.ndarray
    squared_returns: np.ndarray

    @property
    def results(self) -> np.ndarray:
        """`[B, 3]`: the count of finished episodes, the sum of their returns and the sum of the squares."""
        return np.stack([self.episodes, self.returns, self.squared_returns], axis=-1)


def empty_tally(games: int) -> Tally:
    return Tally(*np.zeros((len(Tally._fields), games)))


def add_rollout(
    tally: Tally, rewards: np.ndarray, values: np.ndarray, advantages: np.ndarray, ended: np.ndarray
) -> Tally:
    """The tally after `[T, B]` more steps."""
    length, reward, value, gain, episodes, max_return, mean_values, mean_gains, returns, squares = tally
    for time, ends in enumerate(ended):
        length, reward = length + 1, reward + rewards[time]
        value, gain = value + values[time], gain + np.maximum(advantages[time], 0)
        episodes = episodes + ends
        max_return = np.where(ends, np.maximum(max_return, reward), max_return)
        mean_values, mean_gains = mean_values + ends * value / length, mean_gains + ends * gain / length
        returns, squares = returns + ends * reward, squares + ends * reward**2
        length, reward, value, gain = (running * ~ends for running in (length, reward, value, gain))
    return Tally(length, reward, value, gain, episodes, max_return, mean_values, mean_gains, returns, squares)


def best_returns(tally: Tally, stored: np.ndarray | float = -np.inf) -> np.ndarray:
    """R_max. A replayed level also has the best return `stored` from its earlier cycles."""
    return np.maximum(tally.max_return, stored)


def max_monte_carlo(tally: Tally, max_returns: np.ndarray) -> np.ndarray:
    return _where_finished(tally, max_returns - tally.mean_values / np.maximum(tally.episodes, 1))


def positive_value_loss(tally: Tally) -> np.ndarray:
    return _where_finished(tally, tally.mean_gains / np.maximum(tally.episodes, 1))


def learnability(results: np.ndarray, usual_variance: float) -> np.ndarray:
    """The variance of each level's returns, from its `[B, 3]` results. If returns are 0 or 1, that is p(1 - p).

    One imagined episode of the usual variance is added, since a single result would show none.
    """
    episodes, returns, squares = results.T
    scatter = np.maximum(squares - returns**2 / np.maximum(episodes, 1), 0)
    return np.where(episodes > 0, (scatter + usual_variance) / (episodes + 1), -np.inf).astype(np.float32)


def variance_across_levels(results: np.ndarray) -> float:
    """Of the mean returns of the levels in `[B, 3]` results."""
    episodes, returns, _ = results[results[:, 0] > 0].T
    return float(np.var(returns / episodes)) if len(episodes) else 0.0


def _where_finished(tally: Tally, scores: np.ndarray) -> np.ndarray:
    return np.where(tally.episodes > 0, scores, -np.inf).astype(np.float32)
