"""What an on-policy loss is given, and what it returns.

Axes: T steps, B games, C reward channels, H heads. Without memory, a minibatch is laid out as T = 1 step
of many games.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import tensorflow as tf

from playloop.models.distributions import Heads
from playloop.models.inputs import Tensor
from playloop.models.policy import Prediction
from playloop.plugins.contract import Arrays
from playloop.plugins.errors import UserError, unknown
from playloop.plugins.specs import GameSpec


@dataclass(frozen=True)
class Batch:
    """One replica's share of a minibatch.

    With --normalize_returns, its rewards, values, targets and advantages are in deviations of the return,
    and so are the values of the prediction that comes with it.
    """

    observation: Arrays  # [T, B, ...] as the game gave them.
    actions: Arrays  # [T, B, ...] for each head.
    rewards: Tensor  # [T, B, C]
    behaviour_log_probs: Tensor  # [T, B, C], under the policy that acted.
    behaviour_values: Tensor  # [T, B, C]
    behaviour: Heads | None  # That policy's distributions, if the agent asked to keep them.
    advantages: Tensor  # [T, B, C]
    targets: Tensor  # [T, B, C], for the values.
    progress: Tensor  # From 0 to 1 along the run's schedules.
    step_weights: Tensor  # [T, B, 1]: each step's share in a mean, which is 0 for an invalid step.
    head_weights: Arrays  # [T, B] for each head, likewise.
    entropy_weights: Arrays  # For each head that has an entropy bonus.
    extras: Arrays = field(default_factory=dict)  # [T, B, ...]: those of the rollout.

    def mean(self, values: Tensor) -> Tensor:
        """From `[T, B, C]` to `[C]`, or from `[T, B]` to one number: the mean over the valid steps.

        The mean covers all replicas, and this is one replica's part of it. So their gradients simply add up.
        """
        weights = self.step_weights[..., 0] if values.shape.rank == 2 else self.step_weights
        return tf.reduce_sum(weights * values, [0, 1])

    def mean_by_head(self, values: Arrays) -> Arrays:
        """As `mean`, for each head's `[T, B]` values over the steps on which that head is in use."""
        return {name: tf.reduce_sum(self.head_weights[name] * own) for name, own in values.items()}

    def entropy_losses(self, entropies: Arrays) -> Arrays:
        """Each head's mean entropy times minus its weight, as the settings and their schedule give it."""
        weights = self.entropy_weights
        # A head without a weight is left out of the sum, which spares it the backward pass.
        return {name: -weights[name] * own if name in weights else 0.0 for name, own in entropies.items()}


@dataclass(frozen=True)
class Loss:
    """What to minimise: the sum of `terms`, each times its entry in `weights`, or 1.

    A term or a chart is one number, `[C]` numbers or a dict by head, made with the batch's means.
    Each term is charted as loss/NAME, and each of `charts` under its own tag.
    """

    terms: Mapping[str, Tensor]
    weights: Mapping[str, Tensor] = field(default_factory=dict)
    charts: Mapping[str, Tensor] = field(default_factory=dict)

    def total(self) -> Tensor:
        return sum(
            self.weights.get(name, 1.0) * tf.reduce_sum(part)
            for name, term in self.terms.items()
            for part in tf.nest.flatten(term)
        )

    def scalars(self, spec: GameSpec) -> Arrays:
        """Every term and chart as single numbers, by tag."""
        scalars: Arrays = {}
        for tag, value in (
            {f"loss/{name}": term for name, term in self.terms.items()} | dict(self.charts)
        ).items():
            if isinstance(value, Mapping):
                scalars |= {f"{tag}/{name}": part for name, part in value.items()}
            elif tf.convert_to_tensor(value).shape.as_list() == [len(spec.channels)]:
                scalars |= by_channel(spec, tag, value)
            else:
                scalars[tag] = tf.reduce_sum(value)
        return scalars


LossFunction = Callable[[Batch, Prediction], Loss]


def checked(loss: LossFunction) -> LossFunction:
    """`loss`, with a check for the slips that would otherwise train on something else than was meant."""

    def checked_loss(batch: Batch, prediction: Prediction) -> Loss:
        result = loss(batch, prediction)
        if not isinstance(result, Loss):
            raise UserError(
                f"An agent's loss must return a playloop.agents.Loss, not {type(result).__name__}."
            )
        for name in result.weights:
            if name not in result.terms:
                raise unknown("term in the loss's weights", name, result.terms)
        for name, term in result.terms.items():
            if name in ("total", "network"):
                raise UserError(f"The chart loss/{name} is Playloop's own. Give your term another name.")
            if any(len(getattr(part, "shape", ())) > 1 for part in tf.nest.flatten(term)):
                raise UserError(
                    f"The loss's term {name!r} has a number for each step. Pass it through batch.mean."
                )
        return result

    return checked_loss


def by_channel(spec: GameSpec, tag: str, values: Tensor) -> Arrays:
    """`[C]` values by chart tag. The tag of a game's only channel needs no suffix."""
    if len(spec.channels) == 1:
        return {tag: values[0]}
    return {f"{tag}/{channel}": values[index] for index, channel in enumerate(spec.channels)}
