"""Turn a rollout into gradient steps, the same way on one device or many.

Axes: T steps, B games, C reward channels, H heads. Without memory, a batch is laid out as T = 1
step of T * B games, so that a minibatch is always a choice of columns.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from playloop.agents import replicas
from playloop.agents.contract import Setup
from playloop.agents.graphs import compiled
from playloop.agents.on_policy import losses
from playloop.agents.on_policy.advantages import generalized_advantages
from playloop.agents.on_policy.rollouts import Rollout
from playloop.agents.optimizer import Optimizer, scheduled
from playloop.agents.settings import A2CSettings
from playloop.models import heads
from playloop.models.inputs import Tensor
from playloop.models.policy import Policy
from playloop.models.timestep import Timestep
from playloop.plugins.contract import Arrays
from playloop.plugins.errors import UserError, unknown
from playloop.plugins.specs import GameSpec, Spatial


class Batch(NamedTuple):
    timestep: Timestep
    actions: Arrays
    behaviour_log_probs: Tensor  # [T, B, C]
    behaviour_values: Tensor  # [T, B, C]
    advantages: Tensor  # [T, B, C]
    targets: Tensor  # [T, B, C]
    valid: Tensor  # [T, B, 1] floats
    memory: Tensor  # [1, B, S], from before the first step.


@dataclass(frozen=True)
class Algorithm:
    """What tells one policy-gradient method from another."""

    # From a batch and the current log-probabilities and values, to `[T, B, C]` quantities by chart
    # tag. They include "loss/policy" and "loss/value".
    objective: Callable[[Batch, Tensor, Tensor], dict[str, Tensor]]
    epochs: int = 1
    minibatches: int = 1
    whole_games: bool = False  # Keep each game's steps together, as a network with memory always does.


def entropy_weights(spec: GameSpec, settings: A2CSettings) -> np.ndarray:
    """`[H]`."""
    for name in settings.head_entropy_coef:
        if name not in spec.heads:
            raise unknown("head in --head_entropy_coef", name, spec.heads)
    if settings.spatial_entropy_coef is not None and not any(
        isinstance(head, Spatial) for head in spec.heads.values()
    ):
        raise UserError(
            "--spatial_entropy_coef would be ignored: this game has no spatial head. Leave it out."
        )
    spatial = (
        settings.entropy_coef if settings.spatial_entropy_coef is None else settings.spatial_entropy_coef
    )
    weights = [
        settings.head_entropy_coef.get(name, spatial if isinstance(head, Spatial) else settings.entropy_coef)
        for name, head in spec.heads.items()
    ]
    return np.array(weights, np.float32)


class Learner:
    def __init__(self, setup: Setup, settings: A2CSettings, algorithm: Algorithm) -> None:
        self._policy: Policy = setup.policy
        self._strategy, self._settings, self._algorithm = setup.strategy, settings, algorithm
        self._spec = self._policy.spec
        self._entropy_weights = entropy_weights(self._spec, settings)
        self._whole_games = bool(self._policy.memory_size) or algorithm.whole_games
        self._columns = setup.n_envs * (1 if self._whole_games else settings.n_steps_per_batch)
        with self._strategy.scope():
            variables = [variable for variable in self._policy.variables.values() if variable.trainable]
            self.optimizer = Optimizer(variables, settings)
        self.advantages = compiled(lambda rollout: self._strategy.run(self._advantages, (rollout,)))
        self._gradients = compiled(self._loss_gradients, setup.xla)
        self._update = compiled(self._run_epochs)

    def update(
        self, rollout: Rollout, advantages: Tensor, progress: float, random: np.random.Generator
    ) -> dict[str, float]:
        """Learn from a rollout, and return the diagnostics by chart tag."""
        rate = self.optimizer.set_progress(progress)
        entropy_scale = np.float32(scheduled(self._settings.entropy_schedule, progress))
        shares = self._strategy.num_replicas_in_sync
        orders = [random.permutation(self._columns // shares) for _ in range(shares * self._algorithm.epochs)]
        minibatches = np.reshape(orders, (shares * self._algorithm.epochs * self._algorithm.minibatches, -1))
        diagnostics = self._update(
            rollout, advantages, replicas.split(self._strategy, minibatches), tf.constant(entropy_scale)
        )
        return {tag: float(value) for tag, value in diagnostics.items()} | {"optimizer/learning_rate": rate}

    def _advantages(self, rollout: Rollout) -> Tensor:
        steps, outcomes = rollout.steps, rollout.steps.outcomes
        following = tf.concat([steps.values[1:], rollout.final_values], axis=0)
        return generalized_advantages(
            rewards=tf.tensordot(outcomes.terms, self._spec.reward_matrix, 1),
            values=steps.values,
            next_values=tf.where(outcomes.truncated[..., None], steps.cut_values, following),
            terminated=outcomes.terminated,
            truncated=outcomes.truncated,
            valid=outcomes.valid,
            discount=self._settings.discount,
            gae_lambda=self._settings.gae_lambda,
        )

    def _run_epochs(
        self, rollout: Rollout, advantages: Tensor, minibatches: Tensor, entropy_scale: Tensor
    ) -> dict[str, Tensor]:
        """The loop stays outside `strategy.run`, since replicas cannot meet inside a loop of their own."""
        strategy, count = self._strategy, self._algorithm.epochs * self._algorithm.minibatches
        batch, explained = strategy.run(self._prepare, (rollout, advantages))
        tags: list[str] = []

        def body(index: Tensor, history: tf.TensorArray) -> tuple[Tensor, tf.TensorArray]:
            results = strategy.run(self._gradient_step, (batch, minibatches, index, entropy_scale))
            diagnostics = strategy.experimental_local_results(results)[0]
            tags[:] = diagnostics
            return index + 1, history.write(index, tf.stack(list(diagnostics.values())))

        _, history = tf.while_loop(
            lambda index, _: index < count,
            body,
            (0, tf.TensorArray(tf.float32, count)),
            parallel_iterations=1,
        )
        means = tf.unstack(tf.reduce_mean(history.stack(), axis=0), len(tags))
        return dict(zip(tags, means, strict=True)) | strategy.experimental_local_results(explained)[0]

    def _prepare(self, rollout: Rollout, advantages: Tensor) -> tuple[Batch, dict[str, Tensor]]:
        steps = rollout.steps
        valid = tf.cast(steps.outcomes.valid, tf.float32)[..., None]
        weights, targets = replicas.mean_weights(valid), advantages + steps.values
        unexplained = tf.math.divide_no_nan(
            replicas.global_moments(advantages, weights)[1], replicas.global_moments(targets, weights)[1]
        )
        if self._settings.normalize_advantages == "rollout":
            advantages = replicas.standardize(advantages, weights)
        batch = Batch(
            steps.timestep,
            steps.actions,
            steps.log_probs,
            steps.values,
            advantages,
            targets,
            valid,
            valid[..., :0],
        )
        if self._whole_games:
            batch = batch._replace(memory=rollout.first_memory)
        else:
            batch = tf.nest.map_structure(lambda tensor: _merge_time(tensor)[None], batch)
        return batch, self._by_channel("value/explained_variance", 1 - unexplained)

    def _gradient_step(
        self, batch: Batch, minibatches: Tensor, index: Tensor, entropy_scale: Tensor
    ) -> dict[str, Tensor]:
        if self._algorithm.minibatches > 1:
            batch = tf.nest.map_structure(lambda tensor: tf.gather(tensor, minibatches[index], axis=1), batch)
        # Each loss is a mean over the steps of all replicas, so their gradients simply add up.
        step_weights = replicas.mean_weights(batch.valid)
        head_weights = replicas.mean_weights(batch.valid * heads.heads_in_use(self._spec, batch.actions))
        if self._settings.normalize_advantages == "minibatch":
            batch = batch._replace(advantages=replicas.standardize(batch.advantages, step_weights))
        gradients, diagnostics = self._gradients(batch, step_weights, head_weights, entropy_scale)
        totals = tf.unstack(replicas.global_sum(tf.stack(list(diagnostics.values()))))
        norm = self.optimizer.apply(gradients)
        return dict(zip(diagnostics, totals, strict=True)) | {"optimizer/gradient_norm": norm}

    def _loss_gradients(
        self, batch: Batch, step_weights: Tensor, head_weights: Tensor, entropy_scale: Tensor
    ) -> tuple[list[Tensor], dict[str, Tensor]]:
        spec, settings = self._spec, self._settings

        def with_time(tensor: Tensor) -> Tensor:
            return tf.reshape(tensor, [*batch.valid.shape[:2], *tensor.shape[1:]])

        with tf.GradientTape() as tape:
            prediction = self._policy.predict(
                tf.nest.map_structure(_merge_time, batch.timestep), batch.memory[0]
            )
            logits, values = tf.nest.map_structure(with_time, (prediction.logits, prediction.values))
            log_probs = heads.action_log_probs(spec, logits, batch.actions)
            per_step = self._algorithm.objective(batch, log_probs, values)
            per_step["policy/approximate_kl"] = losses.approximate_kl(log_probs - batch.behaviour_log_probs)
            means = {tag: tf.reduce_sum(step_weights * value, [0, 1]) for tag, value in per_step.items()}
            entropies = tf.reduce_sum(head_weights * self._entropies(logits), [0, 1])

            value_weight = settings.value_coef * (0.5 if settings.halve_value_loss else 1.0)
            entropy_losses = -entropy_scale * self._entropy_weights * entropies
            loss = tf.reduce_sum(means["loss/policy"] + value_weight * means["loss/value"])
            loss += tf.reduce_sum(entropy_losses)

        gradients = tape.gradient(loss, self.optimizer.variables, unconnected_gradients="zero")
        diagnostics = {"loss/total": loss}
        for tag, mean in means.items():
            diagnostics |= self._by_channel(tag, mean)
        for index, name in enumerate(spec.heads):
            diagnostics |= {
                f"entropy/{name}": entropies[index],
                f"loss/entropy/{name}": entropy_losses[index],
            }
        return [tf.convert_to_tensor(gradient) for gradient in gradients], diagnostics

    def _entropies(self, logits: dict[str, Tensor]) -> Tensor:
        """`[T, B, H]`. A head without a bonus is spared the backward pass."""
        entropies = [
            heads.entropy(logits[name] if weight else tf.stop_gradient(logits[name]))
            for name, weight in zip(self._spec.heads, self._entropy_weights, strict=True)
        ]
        return tf.stack(entropies, axis=-1)

    def _by_channel(self, tag: str, values: Tensor) -> dict[str, Tensor]:
        channels = self._spec.channels
        if len(channels) == 1:
            return {tag: values[0]}
        return {f"{tag}/{channel}": values[index] for index, channel in enumerate(channels)}


def _merge_time(tensor: Tensor) -> Tensor:
    """`[T, B, ...]` to `[T * B, ...]`."""
    return tf.reshape(tensor, [tensor.shape[0] * tensor.shape[1], *tensor.shape[2:]])
