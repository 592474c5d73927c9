"""The cloning loss and its diagnostics, as pure functions. Axes: N steps, H heads."""

import tensorflow as tf

from playloop.agents.imitation.minibatches import Examples
from playloop.agents.imitation.settings import is_pointer
from playloop.models.distributions import Heads, heads_in_use
from playloop.models.inputs import Tensor
from playloop.models.q_network import legal_actions
from playloop.plugins.specs import Continuous, GameSpec, Head

_NEAR = 0.1  # A continuous action is right if each number is within this share of half its range.


def counted(spec: GameSpec, examples: Examples) -> Tensor:
    """`[N, H]` floats: 1 where a head's recorded action is one to learn.

    An action that a reaction delay has moved onto a view where it is illegal cannot be learnt.
    """
    in_use = heads_in_use(spec, examples.actions)
    usable = examples.valid
    for index, (name, head) in enumerate(spec.heads.items()):
        if head.masked:
            mask = legal_actions(examples.timestep.view.masks[name])
            usable &= tf.gather(mask, examples.actions[name], batch_dims=1) | (in_use[:, index] == 0)
    return in_use * tf.cast(usable, tf.float32)[:, None]


def as_fitted(spec: GameSpec, parameters: dict[str, Tensor], pointer_temperature: float) -> dict[str, Tensor]:
    """The distributions that are fitted to the recording. In play, a pointer's is sharper than that.

    A clone that is unsure when to move would otherwise jump to and fro, which the player never did.
    """
    return {
        name: each * pointer_temperature if is_pointer(spec.heads[name]) else each
        for name, each in parameters.items()
    }


def cloning_sums(spec: GameSpec, heads: Heads, examples: Examples, change_weight: float) -> dict[str, Tensor]:
    """`[H]` sums over the steps. The loss is the weighted negative log-likelihood, summed over the heads.

    A player mostly holds an action, so a network can score well by inferring the last one from the
    picture. Weighing the changes more makes it attend to what causes them (Wen et al. 2021). It also makes
    it change too soon, so that is not done for a pointer, whose last place `echoes.py` hides.
    """
    counts, actions = counted(spec, examples), examples.actions
    changes = counts * tf.cast(tf.stack([examples.changed[name] for name in heads], -1), tf.float32)
    extra = [0.0 if is_pointer(spec.heads[name]) else change_weight - 1.0 for name in heads]
    weights = counts + tf.constant(extra) * changes
    log_probs = tf.stack([head.log_prob(actions[name]) for name, head in heads.items()], -1)
    right = tf.stack(
        [_is_right(spec.heads[name], head.mode(), actions[name]) for name, head in heads.items()], -1
    )
    per_step = {
        "loss": -tf.where(counts > 0, weights * log_probs, 0.0),
        "steps": counts,
        "right": counts * right,
        "changes": changes,
        "right_changes": changes * right,
    }
    return {name: tf.reduce_sum(values, 0) for name, values in per_step.items()}


def _is_right(head: Head, likeliest: Tensor, action: Tensor) -> Tensor:
    if isinstance(head, Continuous):
        near = tf.abs(likeliest - action) <= _NEAR * head.centre_and_reach[1]
        return tf.cast(tf.reduce_all(near, -1), tf.float32)
    return tf.cast(tf.cast(likeliest, tf.int32) == action, tf.float32)
