"""The maths of Q-learning, as pure functions.

Axes: T steps, N samples, A actions of one head, H heads, C reward channels.
"""

import tensorflow as tf

from playloop.models.inputs import Tensor
from playloop.models.q_network import (
    best_action,
    best_actions,
    channel_values,
    chosen_values,
    heads_counted,
    legal_actions,
)
from playloop.plugins.contract import Arrays
from playloop.plugins.specs import GameSpec


def epsilon_greedy(q_values: Tensor, mask: Tensor | None, explores: Tensor, draws: Tensor) -> Tensor:
    """The best legal action, or where a game `explores`, the legal one that its draw from [0, 1) picks."""
    legal = tf.ones_like(q_values) if mask is None else tf.cast(legal_actions(mask), tf.float32)
    ranks = tf.cumsum(legal, axis=-1)
    passed = ranks <= tf.minimum(draws[..., None] * ranks[..., -1:], ranks[..., -1:] - 1)
    return tf.where(explores, tf.reduce_sum(tf.cast(passed, tf.int32), axis=-1), best_action(q_values, mask))


def q_targets(
    spec: GameSpec,
    rewards: Tensor,
    discounts: Tensor,
    next_q_values: Arrays,
    next_ranking: Arrays,
    next_masks: Arrays,
) -> Tensor:
    """`[..., C]`: r + discount Q(s', a'), where a' holds the legal actions that `next_ranking` puts first.

    Ranking by the same values is Q-learning. Ranking by the online network's is double Q-learning
    (van Hasselt et al. 2016). The `[...]` discounts are 0 where an episode terminated.
    """
    next_values = channel_values(spec, next_q_values, best_actions(next_ranking, next_masks))
    discounts = discounts[..., None]
    return tf.stop_gradient(rewards + tf.where(discounts > 0, discounts * next_values, 0.0))


def td_errors(spec: GameSpec, q_values: Arrays, actions: Arrays, targets: Tensor) -> tuple[Tensor, Tensor]:
    """`[..., H]`: how far each head's Q-value is above its channel's target, and whether that head counts."""
    channels = [spec.channels.index(head.channel) for head in spec.heads.values()]
    errors = chosen_values(spec, q_values, actions) - tf.gather(targets, channels, axis=-1)
    return errors, heads_counted(spec, actions) > 0


def action_gaps(spec: GameSpec, q_values: Arrays, actions: Arrays, masks: Arrays) -> Tensor:
    """`[..., H]`: how far each action trails its head's best legal one, with no gradient.

    Taking a share of this off each target widens the gaps, and leaves the best actions' values as they are
    (Bellemare et al. 2016, "Increasing the Action Gap").
    """
    best = chosen_values(spec, q_values, best_actions(q_values, masks))
    return tf.stop_gradient(best - chosen_values(spec, q_values, actions))


def margin_losses(spec: GameSpec, q_values: Arrays, actions: Arrays, masks: Arrays, margin: float) -> Tensor:
    """`[..., H]`: how far each action is from leading all other legal ones by `margin` (Hester et al. 2018).

    An action that a reaction delay has moved onto a view where it is illegal has no loss.
    """
    raised = {
        name: own + tf.one_hot(actions[name], own.shape[-1], 0.0, margin) for name, own in q_values.items()
    }
    rivals = chosen_values(spec, raised, best_actions(raised, masks))
    legal = {
        name: tf.cast(legal_actions(masks[name]), tf.float32) if name in masks else tf.ones_like(own)
        for name, own in q_values.items()
    }
    return chosen_values(spec, legal, actions) * tf.nn.relu(rivals - chosen_values(spec, q_values, actions))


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
