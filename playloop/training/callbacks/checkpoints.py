"""Save the run: now and then, at its end, and when its game fails. Keep its best weights too."""

import contextlib
import functools
import math
import time
from typing import Any

import numpy as np

from playloop.agents.contract import DivergedError
from playloop.compute.cluster import copies
from playloop.config.settings import TrainSettings
from playloop.plugins.contract import conditions
from playloop.plugins.conversion import Translation
from playloop.plugins.errors import RunError
from playloop.runs.checkpoints import Checkpoint, describe_specs
from playloop.runs.run_folder import RunFolder
from playloop.runs.stored_game import StoredGame
from playloop.training.callbacks import Callback
from playloop.training.callbacks.evaluation import Evaluation
from playloop.training.state import Training


class Checkpoints(Callback):
    """Writes the run's folder. Every worker takes part in a save, and the chief alone writes it."""

    def __init__(self, folder: RunFolder, settings: TrainSettings, evaluation: Evaluation) -> None:
        self._folder, self._settings, self._evaluation = folder, settings, evaluation

    def on_start(self, training: Training) -> None:
        self._note_saved(training, training.steps)
        training.cleanup.push(functools.partial(self._explain_divergence, training))
        # Training's scores and evaluation's cannot be compared, and a run may have gained a curriculum since.
        counters = training.tracker.counters
        best_by = "evaluation" if training.parts.has_curriculum else "training"
        if counters.best_by != best_by:
            counters.best_by, counters.best_score = best_by, None

    def on_first_rollout(self, training: Training) -> None:
        if training.team.is_chief:
            if self._settings.if_output_exists == "overwrite":
                self._folder.clear()
            self._folder.begin(training.config.remembered, training.steps, training.config.title)
        training.cleanup.push(functools.partial(self._save_after_failure, training))

    def on_rollout(self, training: Training) -> None:
        score = self._evaluation.score_at(training.steps)
        if score is not None and training.parts.has_curriculum:
            self._keep_if_best(training, score)
        if training.team.broadcast(self._is_due(training)):
            self._save(training)

    def on_end(self, training: Training) -> None:
        self._save(training)

    def _is_due(self, training: Training) -> bool:
        settings, evaluation_index = self._settings, self._evaluation_index(training)
        return (
            # Killed before its first save, a run would continue without the weights that it began with.
            (settings.init_from is not None and not self._saved_rollouts)
            or time.monotonic() - self._saved_time >= (settings.checkpoint_seconds or math.inf)
            or (training.report.ends_update and _is_multiple(training.updates, settings.checkpoint_interval))
            or (
                evaluation_index is not None
                and _is_multiple(evaluation_index, settings.checkpoint_save_interval)
            )
        )

    def _save(self, training: Training, has_failed: bool = False) -> None:
        parts, team = training.parts, training.team
        # An agent may learn without a step, as when it clones before it plays.
        has_learnt = training.scalars and training.tracker.counters.rollouts != self._saved_rollouts
        if training.steps == self._saved_steps and not has_learnt:
            return
        if copies.take_chiefs_weights(team, parts.policy):
            training.warn(
                "The workers' weights drifted apart, as on unlike processors. Each save makes them equal."
            )
        weights = _finite_weights(training)
        arrays = parts.agent.state() | {"weights": weights, "episodes": training.tracker.state()}
        if team.is_chief:
            self._judge(training, in_a_hurry=has_failed or training.stopped == "signal")
            self._folder.save(
                Checkpoint(self._header(training), arrays), self._settings.max_number_of_checkpoints
            )
        self._note_saved(training, team.broadcast(training.steps))

    def _judge(self, training: Training, in_a_hurry: bool) -> None:
        """At a save, find out whether these weights are the best so far."""
        if not training.parts.has_curriculum:
            if training.mean_score is not None:
                self._keep_if_best(training, training.mean_score)
            return
        # A curriculum changes how hard the training episodes are, so their scores would favour easy levels.
        # Evaluations choose instead: the periodic ones, or else one at each save.
        has_best = training.tracker.counters.best_score is not None
        if in_a_hurry or (self._evaluation.is_periodic and not training.stopped):
            if not has_best:
                self._write_best(training)
        elif self._evaluation.score_at(training.steps) is None:
            self._keep_if_best(training, float(self._evaluation.play(training).score.mean()))

    def _keep_if_best(self, training: Training, score: float) -> None:
        counters = training.tracker.counters
        if counters.best_score is None or score >= counters.best_score:
            counters.best_score = score
            self._write_best(training)

    def _write_best(self, training: Training) -> None:
        self._folder.save_best(Checkpoint(self._header(training), {"weights": _finite_weights(training)}))

    def _header(self, training: Training) -> dict[str, Any]:
        parts = training.parts
        return training.tracker.header() | {
            "settings": training.config.remembered,
            "specs": describe_specs(parts.policy.spec),
            "stored_game": StoredGame(
                parts.policy.spec, Translation.of(parts.game), parts.policy.q_network
            ).to_json(),
            "compute": [parts.devices.model, *parts.compute],
            "conditions": conditions(parts.game),
            "evaluation_index": self._evaluation_index(training),
        }

    def _evaluation_index(self, training: Training) -> int | None:
        """Which periodic evaluation, counted from 0, was made of the current weights."""
        count = training.tracker.counters.evaluations
        return None if self._evaluation.score_at(training.steps) is None else count - 1

    def _note_saved(self, training: Training, steps: int) -> None:
        self._saved_steps, self._saved_time = steps, time.monotonic()
        self._saved_rollouts = training.tracker.counters.rollouts
        # What the workers are told if one of them is lost.
        training.team.advice = (
            f"To go on from {steps:,} steps, start every worker with: {self._folder.flags_to_continue}"
            if steps
            else "Nothing was saved yet."
        )

    def _save_after_failure(self, training: Training, kind: object, error: object, traceback: object) -> None:
        """When a game or a callback fails, what was learnt is still sound. A cluster's save needs every worker."""
        if isinstance(error, Exception) and not isinstance(error, DivergedError) and training.team.size == 1:
            with contextlib.suppress(RunError):
                self._save(training, has_failed=True)

    def _explain_divergence(self, training: Training, kind: object, error: object, traceback: object) -> None:
        if isinstance(error, DivergedError):
            steps = self._saved_steps
            kept = f"The checkpoint at {steps:,} steps is kept." if steps else "Nothing was saved."
            raise DivergedError(f"{error} Stopped after {training.steps:,} steps. {kept}") from None


def _finite_weights(training: Training) -> dict[str, np.ndarray]:
    weights = training.parts.policy.get_weights()
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise DivergedError("The weights are not finite. Lower --learning_rate.")
    return weights


def _is_multiple(count: int, interval: int | None) -> bool:
    return count % interval == 0 if interval else False
