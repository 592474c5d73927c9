"""Chart the run: always for TensorBoard, and in Weights & Biases when a project is named."""

import contextlib
from collections import defaultdict
from pathlib import Path

import numpy as np

from playloop.config.settings import TrainSettings, WatchSettings
from playloop.play.episodes import Episodes
from playloop.plugins.contract import conditions
from playloop.plugins.moving import delete
from playloop.runs.run_folder import chart_files
from playloop.system.files import make_folder
from playloop.training.callbacks import Callback
from playloop.training.callbacks.profile import delete_traces
from playloop.training.chart_writers import TensorBoard, WeightsAndBiases
from playloop.training.state import Training


class Charts(Callback):
    """Writes the means of each --scalar_summary_freq rollouts, and at once whatever other callbacks chart."""

    tensorboard: TensorBoard

    def __init__(self, folder: Path, settings: WatchSettings) -> None:
        self._folder, self._settings = folder, settings
        self._writers: list[TensorBoard | WeightsAndBiases] = []
        # What has happened since the last point.
        self._episodes: list[Episodes] = []
        self._scalars: dict[str, list[float]] = defaultdict(list)

    def on_start(self, training: Training) -> None:
        make_folder(self._folder)
        if self._settings.project:  # Now, so that a missing login is refused before anything compiles.
            run_id = training.tracker.counters.run_id
            mirror = WeightsAndBiases(self._settings, self._folder, training.config.remembered, run_id)
            self._writers.append(training.cleanup.enter_context(contextlib.closing(mirror)))

    def on_first_rollout(self, training: Training) -> None:
        config = training.config
        if config.section(TrainSettings).if_output_exists == "overwrite":
            for path in chart_files(self._folder):
                delete(path)
            delete_traces(self._folder)
        self.tensorboard = TensorBoard(self._folder, training.steps)
        self._writers.append(training.cleanup.enter_context(contextlib.closing(self.tensorboard)))
        self.tensorboard.settings(training.steps, config.title_with(training.game.facts()), config.remembered)
        self._flush(training)

    def on_rollout(self, training: Training) -> None:
        rollouts = training.tracker.counters.rollouts
        self._episodes.append(training.finished)
        for tag, value in training.report.scalars.items():
            self._scalars[tag].append(value)
        if rollouts % self._settings.scalar_summary_freq == 0:
            self._add_point(training)
        if (rollouts - 1) % self._settings.all_summary_freq == 0:
            self.tensorboard.histograms(training.steps, training.report.histograms)
        self._flush(training)

    def on_end(self, training: Training) -> None:
        if self._episodes:
            self._add_point(training)
        self._flush(training)

    def _flush(self, training: Training) -> None:
        """Write what has been given to `training.chart`."""
        finite = {tag: value for tag, value in training.charted.items() if np.isfinite(value)}
        training.charted.clear()
        for writer in self._writers if finite else ():
            writer.scalars(training.steps, finite)

    def _add_point(self, training: Training) -> None:
        tracker, episodes = training.tracker, Episodes.then(*self._episodes)
        scalars = {tag: float(np.mean(values)) for tag, values in self._scalars.items()}
        scalars |= {"count/episodes": training.episodes, "count/updates": training.updates}
        if tracker.is_up_to_speed:
            scalars["speed/steps_per_second"] = tracker.steps_per_second
        if len(episodes.score):
            scalars[f"score/{training.config.selected.choice.backend}"] = episodes.score.mean()
            for name, word in conditions(training.game).items():
                scalars[f"score/{word}_{name}"] = episodes.score.mean()
            scalars["episode/length"] = episodes.length.mean()
            terms = training.parts.policy.spec.terms
            for total, (name, term) in zip(episodes.terms.mean(0), terms.items(), strict=True):
                scalars[f"reward/{name}"] = term.weight * total
            scalars |= {f"metrics/{name}": value for name, value in training.metrics.items()}
        training.charted = scalars | training.charted
        self._episodes.clear()
        self._scalars.clear()
