"""Turn a rollout into gradient steps on an agent's loss, the same way on one device or many.

Axes: T steps, B games, C reward channels. Without memory, the steps are laid out as T = 1 step of T * B
games, so that a minibatch is always a choice of columns.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from playloop.agents import replicas, statistics
from playloop.agents.contract import SavedState, Setup
from playloop.agents.graphs import compiled, gatherer, merge_time
from playloop.agents.on_policy import losses
from playloop.agents.on_policy.advantages import generalized_advantages
from playloop.agents.on_policy.batch import Batch, Loss, LossFunction
from playloop.agents.on_policy.rollouts import Rollout
from playloop.agents.on_policy.settings import OnPolicySettings
from playloop.agents.optimizer import Optimizer, scheduled
from playloop.models.distributions import Heads, heads_in_use
from playloop.models.inputs import Tensor
from playloop.models.policy import Outputs, Policy
from playloop.models.timestep import Timestep
from playloop.plugins.contract import Arrays
from playloop.plugins.errors import UserError

_KL_TAG = "policy/approximate_kl"
_KL_MARGIN = 1.5  # An update ends once its KL passes the target by this factor.


class _Samples(NamedTuple):
    """A rollout made ready for learning. Every array has the games along its second axis."""

    timestep: Timestep
    actions: Arrays
    rewards: Tensor
    log_probs: Tensor
    values: Tensor
    advantages: Tensor
    targets: Tensor
    valid: Tensor  # [T, B, 1] floats
    memory: Tensor  # [1, B, S], from before the first step.
    parameters: Arrays  # Of the distributions that acted. Empty unless the agent keeps them.
    extras: Arrays


class Learner:
    """Owns the optimiser, and runs all the epochs of an update in one graph call.

    Given `only` some variables, it changes nothing else: not even the statistics of the observations.
    """

    def __init__(
        self,
        setup: Setup,
        settings: OnPolicySettings,
        loss: LossFunction,
        layers: Sequence[keras.Layer] = (),
        keep_behaviour: bool = False,
        only: Sequence[keras.Variable] | None = None,
    ) -> None:
        self._policy: Policy = setup.policy
        self._strategy, self._settings, self._spec = setup.strategy, settings, self._policy.spec
        self._loss, self._keep_behaviour, self._observes = loss, keep_behaviour, only is None
        self._passes, self._minibatches = settings.passes, settings.minibatches(setup.n_envs)
        self._whole_games = bool(self._policy.memory_size) or self._passes.whole_games
        self._columns = setup.n_envs * (1 if self._whole_games else settings.n_steps_per_batch)
        if unbuilt := [layer for layer in layers if not layer.built]:
            raise UserError(
                f"The agent's layer {unbuilt[0].name} has no weights yet. Call its build method first."
            )
        self._loss_weights = [weight for layer in layers for weight in layer.weights]
        with self._strategy.scope():
            variables = [*self._policy.variables.values(), *self._loss_weights] if only is None else only
            self.optimizer = Optimizer([variable for variable in variables if variable.trainable], settings)
        self.advantages = compiled(lambda *arguments: self._strategy.run(self._advantages, arguments))
        self._gather_columns = gatherer(setup.platform, axis=1)
        self._gradients = compiled(self._loss_gradients, setup.xla)
        self._update = compiled(self._run_epochs)

    def update(
        self, rollout: Rollout, advantages: Tensor, progress: float, random: np.random.Generator
    ) -> dict[str, float]:
        """Learn from a rollout, and return the diagnostics by chart tag."""
        rate = self.optimizer.set_progress(progress)
        schedule = [min(progress, 1), scheduled(self._settings.entropy_schedule, progress)]
        shares = self._strategy.num_replicas_in_sync
        orders = [random.permutation(self._columns // shares) for _ in range(shares * self._passes.epochs)]
        minibatches = np.reshape(orders, (len(orders) * self._minibatches, -1))
        statistics.seed_noise(self._policy, random)
        diagnostics, moments = self._update(
            rollout,
            advantages,
            replicas.split(self._strategy, minibatches),
            tf.constant(schedule, tf.float32),
        )
        # The inputs' scale changes only now, so that the update began from the policy that acted.
        statistics.observe(self._policy, moments if self._observes else {})
        return {tag: float(value) for tag, value in diagnostics.items()} | {"optimizer/learning_rate": rate}

    def state(self) -> SavedState:
        layers = {str(index): weight.numpy() for index, weight in enumerate(self._loss_weights)}
        return {"optimizer": self.optimizer.state(), "loss_layers": layers}

    def restore(self, saved: SavedState) -> None:
        self.optimizer.restore(saved["optimizer"])
        for index, weight in enumerate(self._loss_weights):
            weight.assign(saved["loss_layers"][str(index)])

    def _rewards(self, rollout: Rollout) -> Tensor:
        """`[T, B, C]`. An invalid step earns 0, even if the game gave it NaN."""
        outcomes = rollout.steps.outcomes
        return tf.tensordot(
            tf.where(outcomes.valid[..., None], outcomes.terms, 0.0), self._spec.reward_matrix, 1
        )

    def _advantages(self, rollout: Rollout, bonus: Tensor | None = None) -> Tensor:
        """`[T, B, C]`, in the reward's own units. A `[T, B, 1]` bonus is paid into every channel."""
        steps, outcomes = rollout.steps, rollout.steps.outcomes
        following = tf.concat([steps.values[1:], rollout.final_values], axis=0)
        return generalized_advantages(
            rewards=self._rewards(rollout) + (0.0 if bonus is None else bonus),
            values=steps.values,
            next_values=tf.where(outcomes.truncated[..., None], steps.cut_values, following),
            terminated=outcomes.terminated,
            truncated=outcomes.truncated,
            valid=outcomes.valid,
            discount=self._settings.discount,
            gae_lambda=self._settings.gae_lambda,
        )

    def _run_epochs(
        self, rollout: Rollout, advantages: Tensor, minibatches: Tensor, schedule: Tensor
    ) -> tuple[Arrays, Any]:
        """The loop stays outside `strategy.run`, since replicas cannot meet inside a loop of their own."""
        strategy, count = self._strategy, self._passes.epochs * self._minibatches
        samples, moments = strategy.run(self._prepare, (rollout, advantages))
        tags: list[str] = []

        def body(index: Tensor, _: Tensor, history: tf.TensorArray) -> tuple[Tensor, Tensor, tf.TensorArray]:
            results = strategy.run(self._gradient_step, (samples, minibatches, index, schedule))
            diagnostics = strategy.experimental_local_results(results)[0]
            tags[:] = diagnostics
            kls = [value for tag, value in diagnostics.items() if tag.startswith(_KL_TAG)]
            too_far = tf.reduce_max(kls) > _KL_MARGIN * (self._passes.target_kl or np.inf)
            return index + 1, too_far, history.write(index, tf.stack(list(diagnostics.values())))

        taken, _, history = tf.while_loop(
            lambda index, too_far, _: (index < count) & ~too_far,
            body,
            (0, False, tf.TensorArray(tf.float32, count)),
            parallel_iterations=1,
        )
        strategy.run(lambda: statistics.average_statistics(self._policy))
        means = tf.unstack(tf.reduce_mean(history.gather(tf.range(taken)), axis=0), len(tags))
        diagnostics = dict(zip(tags, means, strict=True))
        if self._passes.target_kl:
            diagnostics["optimizer/steps_per_update"] = taken
        return diagnostics, strategy.experimental_local_results(moments)[0]

    def _prepare(self, rollout: Rollout, advantages: Tensor) -> tuple[_Samples, Any]:
        """Also returns the moments of the observations that the policy standardises."""
        steps, policy = rollout.steps, self._policy
        valid = tf.cast(steps.outcomes.valid, tf.float32)[..., None]
        values, advantages = self._standardized(steps.values), advantages / self._return_scale()
        targets = values + advantages
        if self._settings.normalize_advantages == "rollout":
            advantages = replicas.standardize(advantages, replicas.mean_weights(valid))
        parameters: Arrays = {}
        if self._keep_behaviour:
            parameters = self._outputs(steps.timestep, steps.actions, rollout.first_memory).parameters
        samples = _Samples(
            steps.timestep,
            steps.actions,
            self._rewards(rollout) / self._return_scale(),
            steps.log_probs,
            values,
            advantages,
            targets,
            valid,
            valid[..., :0],  # An empty memory, unless whole games are kept below.
            parameters,
            rollout.extras,
        )
        if self._whole_games:
            samples = samples._replace(memory=rollout.first_memory)
        else:
            samples = tf.nest.map_structure(lambda tensor: merge_time(tensor)[None], samples)
        observation = steps.timestep.view.observation
        return samples, statistics.observation_moments(policy, observation, steps.outcomes.valid)

    def _gradient_step(
        self, samples: _Samples, minibatches: Tensor, index: Tensor, schedule: Tensor
    ) -> Arrays:
        if self._minibatches > 1:
            samples = self._gather_columns(samples, minibatches[index])
        step_weights = replicas.mean_weights(samples.valid)
        head_weights = replicas.mean_weights(samples.valid * heads_in_use(self._spec, samples.actions))
        if self._settings.normalize_advantages == "minibatch":
            samples = samples._replace(advantages=replicas.standardize(samples.advantages, step_weights))
        gradients, diagnostics = self._gradients(samples, step_weights, head_weights, schedule)
        totals = tf.unstack(replicas.global_sum(tf.stack(list(diagnostics.values()))))
        norm = self.optimizer.apply(gradients)
        return dict(zip(diagnostics, totals, strict=True)) | {"optimizer/gradient_norm": norm}

    def _loss_gradients(
        self, samples: _Samples, step_weights: Tensor, head_weights: Tensor, schedule: Tensor
    ) -> tuple[list[Tensor], Arrays]:
        spec, policy, view = self._spec, self._policy, samples.timestep.view
        progress, entropy_share = tf.unstack(schedule)
        entropy_weights = self._settings.entropy_weights(spec)
        batch = Batch(
            view.observation,
            samples.actions,
            samples.rewards,
            samples.log_probs,
            samples.values,
            Heads(spec, samples.parameters, view.masks) if samples.parameters else None,
            samples.advantages,
            samples.targets,
            progress,
            step_weights,
            dict(zip(spec.heads, tf.unstack(head_weights, axis=-1), strict=True)),
            {name: entropy_share * weight for name, weight in entropy_weights.items() if weight},
            samples.extras,
        )
        with tf.GradientTape() as tape:
            outputs = self._outputs(samples.timestep, samples.actions, samples.memory, learning=True)
            prediction = policy.interpret(
                outputs._replace(values=self._standardized(outputs.values)), view.masks
            )
            loss = self._loss(batch, prediction)
            terms = dict(loss.terms)
            if policy.model.losses:
                terms["network"] = policy.penalty() / self._strategy.num_replicas_in_sync
            log_ratios = prediction.heads.log_prob(samples.actions) - samples.log_probs
            loss = Loss(
                terms, loss.weights, {**loss.charts, _KL_TAG: batch.mean(losses.approximate_kl(log_ratios))}
            )
            total = loss.total()
        return self.optimizer.gradients(tape, total), {"loss/total": total} | loss.scalars(spec)

    def _outputs(
        self, timestep: Timestep, actions: Arrays, first_memory: Tensor, learning: bool = False
    ) -> Outputs:
        """The network's outputs for `[T, B]` timesteps on which `actions` were taken, with those axes."""
        merged, given = tf.nest.map_structure(merge_time, (timestep, actions))
        outputs = self._policy.outputs(merged, first_memory[0], learning, given)
        parameters, values, features = tf.nest.map_structure(
            lambda tensor: tf.reshape(tensor, [*timestep.episode_start.shape, *tensor.shape[1:]]),
            (outputs.parameters, outputs.values, tf.cast(outputs.features, tf.float32)),
        )
        return Outputs(parameters, values, outputs.memory, features)

    def _standardized(self, values: Tensor) -> Tensor:
        return self._policy.popart.standardize(values) if self._policy.popart else values

    def _return_scale(self) -> Tensor:
        return self._policy.popart.scale if self._policy.popart else 1.0
