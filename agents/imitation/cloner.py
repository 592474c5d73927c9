"""Fit a policy to demonstrations, until its loss on held-out episodes stops falling.

Axes: T steps in a row, B sequences side by side, H heads, S numbers of recurrent state.
"""

import functools
import itertools
import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import tensorflow as tf

from playloop.agents import aiming, replicas, statistics
from playloop.agents.contract import DivergedError, Outcomes, Report, SavedState, Setup
from playloop.agents.graphs import compiled, merge_time
from playloop.agents.imitation.demonstrations import Demonstrations
from playloop.agents.imitation.losses import as_fitted, cloning_sums
from playloop.agents.imitation.minibatches import Examples, Minibatches, Span, split
from playloop.agents.imitation.settings import CloningSettings
from playloop.agents.optimizer import Optimizer
from playloop.agents.optimizer_settings import OptimizerSettings
from playloop.models.inputs import Tensor
from playloop.models.normalizers import Moments
from playloop.models.policy import Policy
from playloop.models.widening import as_floats
from playloop.plugins.errors import UserError
from playloop.plugins.specs import Continuous

logger = logging.getLogger(__name__)

Sums = dict[str, np.ndarray]  # What `cloning_sums` gives, over several minibatches.

_BETWEEN_CHECKS = (
    50,
    400,
)  # Gradient steps. Within these limits, the held-out loss is checked once an epoch.
_LEAST_GAIN, _LEAST_RELATIVE_GAIN = 0.002, 0.005  # A loss must fall by this much to count as progress.
_STATISTICS_MINIBATCHES = 400
# Noise on recorded continuous actions, as a share of half their range. Without it, the clone of a script
# would narrow until fine-tuning could no longer explore.
_JITTER = 0.05
# A continuous head's log deviation is one weight with far to go, so its steps are made this much longer.
_DEVIATION_SPEED = 10
_CORRECTION_EPOCHS, _CORRECTION_RATE_SHARE = 4, 0.25


@dataclass
class _Progress:
    """Where cloning has come to."""

    episodes: int  # Those that the recording held when it began.
    steps: int = 0
    gradient_steps: int = 0
    epoch: int = 0
    minibatch: int = 0
    best_loss: float = math.inf
    stale_checks: int = 0
    rate_share: float = 1.0
    finished: bool = False


class Cloner:
    """Behaviour cloning. It needs no game to be running. Build it within the strategy's scope."""

    def __init__(self, setup: Setup, settings: CloningSettings, optimizer: OptimizerSettings) -> None:
        self._setup, self._settings, self._strategy = setup, settings, setup.strategy
        self._policy: Policy = setup.policy
        self._shape = settings.minibatch_shape(
            bool(self._policy.memory_size), self._strategy.num_replicas_in_sync
        )
        self._optimizer = Optimizer(
            [each for each in self._policy.variables.values() if each.trainable], optimizer
        )
        self._gradients = compiled(self._loss_gradients, setup.xla)
        self._learn = compiled(lambda *batch: self._strategy.run(self._gradient_step, batch))
        self._judge = compiled(lambda *batch: self._strategy.run(self._held_out_step, batch))
        self._has_compiled = False
        self._log_deviations = self._policy.log_deviations

    def start(self, demonstrations: Demonstrations, saved: SavedState) -> None:
        """Go on from `saved`. If the recording has changed since, begin again from the policy as it is."""
        self._demonstrations, policy = demonstrations, self._policy
        aiming.stop_aiming(policy)  # Moving a focus later would spoil the clone.
        self.progress, self._best = _Progress(len(demonstrations)), policy.get_weights()
        self._memory = self._first_memory()
        if "cloning" in saved and saved["cloning"]["episodes"] == len(demonstrations):
            self.progress = _Progress(**{name: array.item() for name, array in saved["cloning"].items()})
            self._best = saved["best_clone"]
            self._optimizer.restore(saved["clone_optimizer"])
            if (memory := saved["clone_lanes"]["memory"]).shape[0] == self._shape[1]:
                self._memory = replicas.split(self._strategy, memory)
        lengths = [entry.steps for entry in demonstrations.entries]
        self._spans, held_out = split(lengths, self._settings.held_out_share)
        self._learnt, self._held_out = self._minibatches(self._spans), self._minibatches(held_out)
        self._stream = self._endless()
        fewest, most = _BETWEEN_CHECKS
        self._between_checks = max(fewest, min(len(self._learnt), most), 4 * len(self._held_out))

    def learn(self, steps: int, progress: float = 0.0) -> Report:
        """Learn from about this many recorded steps, and check the held-out ones when that is due."""
        state, before = self.progress, self.progress.steps
        report = Report(Outcomes.none(self._policy.spec, self._setup.n_envs), compiled=not self._has_compiled)
        if not state.gradient_steps:
            self._fit_statistics()
            report.scalars |= self._check()  # Weights that were good to begin with are then never lost.
        sums = []
        while state.steps < before + steps and not state.finished:
            self._optimizer.rate_share = state.rate_share
            report.scalars["optimizer/learning_rate"] = self._optimizer.set_progress(progress)
            examples = next(self._stream)
            self._memory, found = self._step(examples, self._memory)
            sums.append(found)
            state.steps += max(1, int(examples.valid.sum()))
            state.gradient_steps += 1
            if state.gradient_steps % self._between_checks == 0:
                report.scalars |= self._check()
                if state.stale_checks >= self._settings.clone_patience:
                    report.scalars |= self.finish()
        report.scalars |= self._scalars("clone", sums)
        report.recorded_steps, self._has_compiled = state.steps - before, True
        return report

    def finish(self) -> dict[str, float]:
        """Keep the weights that did best on the held-out episodes. Returns their diagnostics."""
        self._check()
        self._policy.set_weights(self._best)
        self.progress.finished = True
        scalars = self._scalars("held_out", self._held_out_sums())
        shares = [
            f"{name} {share:.0%}"
            for name in self._policy.spec.heads
            if (share := scalars.get(f"accuracy/held_out/{name}")) is not None
        ]
        logger.warning(
            f"Cloned, after {self.progress.steps:,} recorded steps. Held-out accuracy: {', '.join(shares)}."
        )
        return scalars

    def correct(self, episodes: range) -> None:
        """A few gentle passes over episodes that were added, mixed with as many earlier steps."""
        entries, random = (
            self._demonstrations.entries,
            np.random.default_rng([self._setup.seed, episodes.stop]),
        )
        spans = [Span(index, 0, entries[index].steps) for index in episodes]
        for span in list(spans):
            episode, start, stop = self._spans[random.integers(len(self._spans))]
            start = int(random.integers(start, max(start, stop - span.steps) + 1))
            spans.append(Span(episode, start, min(start + span.steps, stop)))
        self._optimizer.rate_share = _CORRECTION_RATE_SHARE
        self._optimizer.set_progress(0.0)
        minibatches, memory = self._minibatches(spans), self._first_memory()
        for epoch in range(_CORRECTION_EPOCHS):
            for examples in minibatches.epoch(epoch):
                memory, _ = self._step(examples, memory)

    def release(self) -> None:
        """Free the pools of recorded steps, once cloning has finished."""
        del self._learnt, self._held_out, self._stream

    def state(self) -> SavedState:
        return {
            "cloning": {name: np.array(value) for name, value in asdict(self.progress).items()},
            "best_clone": self._best,
            "clone_optimizer": self._optimizer.state(),
            "clone_lanes": {"memory": replicas.join(self._strategy, self._memory)},
        }

    def _minibatches(self, spans: Sequence[Span]) -> Minibatches:
        recurrent = bool(self._policy.memory_size)
        return Minibatches(
            self._demonstrations, spans, self._settings, self._shape, recurrent, self._setup.seed
        )

    def _first_memory(self) -> Tensor:
        return replicas.split(self._strategy, self._policy.first_memory(self._shape[1]))

    def _endless(self) -> Iterator[Examples]:
        state = self.progress
        while True:
            for examples in self._learnt.epoch(state.epoch, skip=state.minibatch):
                state.minibatch += 1
                yield examples
            state.epoch, state.minibatch = state.epoch + 1, 0

    def _fit_statistics(self) -> None:
        """Give the policy the scale of the recorded observations, unless its weights came with one."""
        empty = {
            name: layer.kind for name, layer in self._policy.standardizers.items() if not layer.moments.count
        }
        found: dict[str, list[Moments]] = {name: [] for name in empty}
        for examples in itertools.islice(self._learnt.epoch(0), _STATISTICS_MINIBATCHES if empty else 0):
            for name, kind in empty.items():
                if len(arrays := examples.timestep.view.observation[name][examples.valid]):
                    found[name].append(Moments.of(np.asarray(as_floats(kind, arrays))))
        merged = {name: functools.reduce(Moments.merged, each) for name, each in found.items() if each}
        statistics.observe(self._policy, merged)

    def _check(self) -> dict[str, float]:
        """Note the best weights. When progress stalls, halve the step size."""
        state, scalars = self.progress, self._scalars("held_out", self._held_out_sums())
        if (loss := scalars.get("loss/held_out")) is None:
            raise UserError(f"{self._demonstrations.path} has too few steps to hold any out. Record more.")
        has_gained = state.best_loss - loss > _LEAST_GAIN + _LEAST_RELATIVE_GAIN * abs(loss)
        state.stale_checks = 0 if has_gained else state.stale_checks + 1
        state.rate_share *= 0.5 if state.stale_checks > 1 else 1.0
        if loss < state.best_loss:
            state.best_loss, self._best = loss, self._policy.get_weights()
        return scalars

    def _held_out_sums(self) -> Iterator[Sums]:
        memory = self._first_memory()
        for examples in self._held_out.epoch(0):
            memory, sums = self._judge(replicas.split(self._strategy, examples, axis=1), memory)
            yield self._on_host(sums)

    def _step(self, examples: Examples, memory: Tensor) -> tuple[Tensor, Sums]:
        random = np.random.default_rng([self._setup.seed, self.progress.gradient_steps])
        statistics.seed_noise(self._policy, random)
        for name, head in self._policy.spec.heads.items():
            if isinstance(head, Continuous):
                noise = _JITTER * head.centre_and_reach[1] * random.normal(size=examples.actions[name].shape)
                examples.actions[name] = np.clip(np.float32(examples.actions[name] + noise), *head.bounds)
        before = [variable.numpy() for variable in self._log_deviations]
        memory, sums = self._learn(replicas.split(self._strategy, examples, axis=1), memory)
        for variable, old in zip(self._log_deviations, before, strict=True):
            variable.assign(old + _DEVIATION_SPEED * (variable.numpy() - old))
        return memory, self._on_host(sums)

    def _on_host(self, sums: Tensor) -> Sums:
        return {
            name: each.numpy() for name, each in self._strategy.experimental_local_results(sums)[0].items()
        }

    def _scalars(self, part: str, sums: Iterable[Sums]) -> dict[str, float]:
        """The loss for each step, and each head's accuracy: over all steps, and where the action changed."""
        listed = list(sums)
        total = {name: np.sum([each[name] for each in listed], 0) for name in listed[0]} if listed else {}
        if not (total and total["steps"].any()):
            return {}
        scalars = {f"loss/{part}": float(total["loss"].sum() / total["steps"].max())}
        if not math.isfinite(scalars[f"loss/{part}"]):
            raise DivergedError("Cloning diverged: its loss is not finite. Lower the learning rate.")
        for tag, right, count in ((part, "right", "steps"), (f"{part}_changes", "right_changes", "changes")):
            for index, name in enumerate(self._policy.spec.heads):
                if total[count][index]:
                    scalars[f"accuracy/{tag}/{name}"] = float(total[right][index] / total[count][index])
        return scalars

    def _gradient_step(self, examples: Examples, memory: Tensor) -> tuple[Tensor, Tensor]:
        gradients, memory, sums = self._gradients(examples, memory)
        self._optimizer.apply(gradients)
        statistics.average_statistics(self._policy)
        return memory, replicas.global_sum(sums)

    def _held_out_step(self, examples: Examples, memory: Tensor) -> tuple[Tensor, Tensor]:
        memory, sums = self._sums(examples, memory, learning=False)
        return memory, replicas.global_sum(sums)

    def _loss_gradients(self, examples: Examples, memory: Tensor) -> tuple[list[Tensor], Tensor, Tensor]:
        with tf.GradientTape() as tape:
            memory, sums = self._sums(examples, memory, learning=True)
            loss = tf.reduce_sum(sums["loss"]) / math.prod(self._shape)
            loss += self._policy.penalty() / self._strategy.num_replicas_in_sync
        return self._optimizer.gradients(tape, loss), memory, sums

    def _sums(self, examples: Examples, memory: Tensor, learning: bool) -> tuple[Tensor, Tensor]:
        policy, examples = self._policy, tf.nest.map_structure(merge_time, examples)
        outputs = policy.outputs(examples.timestep, memory, learning, examples.actions)
        fitted = as_fitted(policy.spec, outputs.parameters, self._settings.pointer_temperature)
        heads = policy.interpret(outputs._replace(parameters=fitted), examples.timestep.view.masks).heads
        return outputs.memory, cloning_sums(policy.spec, heads, examples, self._settings.change_weight)
