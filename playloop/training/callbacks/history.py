"""Keep in memory what `agent.learn` returns."""

from collections import defaultdict

import numpy as np

from playloop.play.episodes import Episodes
from playloop.plugins.specs import UNNAMED_METRIC, GameSpec
from playloop.training.callbacks import Callback
from playloop.training.state import Training


class History(Callback):
    """Collects every episode that ends, and whatever the callbacks before it chart."""

    def __init__(self) -> None:
        self._episodes: list[Episodes] = []
        self._charted: dict[str, list[float]] = defaultdict(list)

    def on_rollout(self, training: Training) -> None:
        self._episodes.append(training.finished)
        self._take_charted(training)

    def on_start(self, training: Training) -> None:
        self._take_charted(training)

    def on_end(self, training: Training) -> None:
        self._take_charted(training)

    def arrays(self, spec: GameSpec) -> dict[str, np.ndarray]:
        episodes = Episodes.none(spec).then(*self._episodes)
        charted = {tag: np.array(values) for tag, values in self._charted.items()}
        metrics = dict(zip(spec.metrics, episodes.metrics.T, strict=True))
        metrics = {name: values for name, values in metrics.items() if not name.startswith(UNNAMED_METRIC)}
        return charted | metrics | {"score": episodes.score, "length": episodes.length}

    def _take_charted(self, training: Training) -> None:
        for tag, value in training.charted.items():
            self._charted[tag].append(value)
        training.charted.clear()
