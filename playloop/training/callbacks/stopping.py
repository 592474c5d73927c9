"""When training stops: at its budget, at its deadline, at its target score, or on a signal."""

from collections import deque
from typing import Any

import numpy as np

from playloop.config.settings import TrainSettings
from playloop.system.deadline import Deadline
from playloop.system.environment import say
from playloop.system.signals import asking_to_stop
from playloop.training.callbacks import Callback
from playloop.training.callbacks.evaluation import Evaluation
from playloop.training.state import Training


class StopAtSteps(Callback):
    """Stops after the rollout that reaches a count of steps."""

    def __init__(self, steps: int | None) -> None:
        self._steps = steps

    def on_rollout(self, training: Training) -> None:
        if self._steps is not None and training.steps >= self._steps:
            training.stop("budget")


class StopAtDeadline(Callback):
    """Stops when --max_minutes is up. It can also drive the schedules, so that they end when the run does."""

    def __init__(self, deadline: Deadline, drives_schedules: bool = False) -> None:
        self._deadline, self._drives_schedules = deadline, drives_schedules

    def on_first_rollout(self, training: Training) -> None:
        # Schedules span the time that is left now, so that a long compilation does not use up their start.
        self._left_at_first = self._deadline.seconds_left

    def on_step(self, training: Training, *played: Any) -> None:
        if self._deadline.has_passed:
            training.stop("max_minutes")

    def on_rollout(self, training: Training) -> None:
        if self._deadline.has_passed:
            training.stop("max_minutes")
        elif self._drives_schedules:
            training.time_share = 1 - self._deadline.seconds_left / self._left_at_first


class StopOnSignal(Callback):
    """Turns Ctrl-C, SIGTERM and SIGHUP into a request to stop, once there is something to save."""

    def on_first_rollout(self, training: Training) -> None:
        training.cleanup.enter_context(asking_to_stop(lambda: training.stop("signal")))


class StopAtScore(Callback):
    """Stops once the mean score reaches --target_score. Under a curriculum, that is an evaluation's score."""

    def __init__(self, settings: TrainSettings, evaluation: Evaluation) -> None:
        assert settings.target_score is not None
        self._target, self._episodes = settings.target_score, settings.target_episodes
        self._evaluation = evaluation

    def on_start(self, training: Training) -> None:
        # Short episodes end first, so among many games a small window could hold only the lucky ones.
        window = max(self._episodes, training.parts.n_envs)
        self._scores = deque(training.tracker.recent.score, maxlen=window)

    def on_rollout(self, training: Training) -> None:
        self._scores.extend(training.scores)
        if training.parts.has_curriculum:
            score, basis = self._evaluation.score_at(training.steps), "on the fixed levels"
        else:
            is_full = len(self._scores) == self._scores.maxlen
            score = float(np.mean(self._scores)) if is_full and len(training.scores) else None
            basis = f"over the last {len(self._scores):,} episodes"
        if score is not None and score >= self._target:
            say(f"Reached --target_score {self._target:g}, with a mean score of {score:.2f} {basis}.")
            training.stop("target_score")
