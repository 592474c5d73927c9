"""The maths of Q-learning on sequences, as pure functions. Axes: T steps, N samples, A actions."""

import tensorflow as tf

from playloop.models.inputs import Tensor
from playloop.models.policy import best_action, legal_actions


def chosen(q_values: Tensor, actions: Tensor) -> Tensor:
    """From `[..., A]` values, those of `[...]` actions."""
    return tf.reduce_sum(tf.one_hot(actions, q_values.shape[-1]) * q_values, axis=-1)


def epsilon_greedy(q_values: Tensor, mask: Tensor | None, explores: Tensor, draws: Tensor) -> Tensor:
    """The best legal action, or where a game `explores`, the legal one that its draw from [0, 1) picks."""
    legal = tf.ones_like(q_values) if mask is None else tf.cast(legal_actions(mask), tf.float32)
    ranks = tf.cumsum(legal, axis=-1)
    passed = ranks <= tf.minimum(draws[..., None] * ranks[..., -1:], ranks[..., -1:] - 1)
    return tf.where(explores, tf.reduce_sum(tf.cast(passed, tf.int32), axis=-1), best_action(q_values, mask))


def q_targets(
    rewards: Tensor,
    terminated: Tensor,
    next_q_values: Tensor,
    next_ranking: Tensor,
    next_mask: Tensor | None,
    discount: float,
) -> Tensor:
    """r + discount Q(s', a'), where a' is the legal action that `next_ranking` puts first.

    Ranking by the same values is Q-learning. Ranking by the online network's is double Q-learning
    (van Hasselt et al. 2016).
    """
    next_values = chosen(next_q_values, best_action(next_ranking, next_mask))
    return rewards + discount * tf.where(terminated, 0.0, next_values)


def within_episode(ended: Tensor, episode_start: Tensor, stored: Tensor) -> Tensor:
    """Which of `[T, N]` consecutive rows belong to the first row's episode, and are among the `[N]` stored."""
    times = tf.range(ended.shape[0])[:, None]
    # A start with no ending before it marks a game that was cut while it could not be paused, or resumed.
    breaks = ended[:-1] | episode_start[1:]
    lengths = tf.reduce_min(tf.where(breaks, times[1:], ended.shape[0]), axis=0)
    return times < tf.minimum(lengths, stored)


def last_only(within: Tensor) -> Tensor:
    """The last true row of each of `[T, N]` columns that are true up to some row."""
    return within & ~tf.concat([within[1:], tf.zeros_like(within[:1])], axis=0)


def td_loss(errors: Tensor, counted: Tensor, kind: str) -> Tensor:
    """Over the `counted` errors: the sum or the mean of squares, or the sum of Huber's loss with delta 1."""
    errors = tf.where(counted, errors, 0.0)
    if kind == "huber":
        return tf.reduce_sum(tf.where(tf.abs(errors) < 1, tf.square(errors) / 2, tf.abs(errors) - 0.5))
    count = tf.maximum(tf.reduce_sum(tf.cast(counted, tf.float32)), 1.0) if kind == "mean" else 1.0
    return tf.reduce_sum(tf.square(errors)) / count
