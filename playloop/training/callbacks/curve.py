"""Keep the run's learning curve in curve.csv."""

from pathlib import Path

from playloop.plugins.contract import conditions
from playloop.runs import curve
from playloop.runs.run_folder import RunFolder
from playloop.system.deadline import Deadline
from playloop.training.callbacks import Callback
from playloop.training.state import Training


class Curve(Callback):
    """Adds a row for each rollout in which an episode ended."""

    def __init__(self, folder: RunFolder, charts_folder: Path, clock: Deadline) -> None:
        self._folder, self._charts_folder, self._clock = folder, charts_folder, clock

    def on_first_rollout(self, training: Training) -> None:
        self._backend = training.config.selected.choice.backend
        self._conditions = ", ".join(f"{word} {name}" for name, word in conditions(training.game).items())
        kept = curve.rewind(self._folder, self._charts_folder, self._backend, training.steps)
        self._seconds_before = max((point.seconds for point in kept), default=0.0)

    def on_rollout(self, training: Training) -> None:
        if len(training.scores):
            point = curve.Point(
                steps=training.steps,
                episodes=training.episodes,
                seconds=self._seconds_before + self._clock.seconds,
                score=float(training.scores.mean()),
                length=float(training.finished.length.mean()),
                conditions=self._conditions,
                backend=self._backend,
            )
            curve.append(self._folder, point)
