"""The stream's figures and score curve, in bounded memory however long it runs."""

from collections import deque
from collections.abc import Iterable

import numpy as np

from playloop.play.episodes import Episodes
from playloop.plugins.specs import GameSpec
from playloop.stream.scene import CurvePoint, Figure, compact, counted

# A game has wins if it reports one of these metrics, as 1 or 0 for each episode.
_WIN_METRICS = ("win_rate", "success_rate", "completion_rate", "solved")
_RECENT_EPISODES = 100
_MOST_POINTS = 160


class Scoreboard:
    """Counts steps, episodes and wins, and keeps a curve of the scores."""

    def __init__(self, spec: GameSpec, steps: int = 0, episodes: int = 0) -> None:
        self.steps, self.episodes = steps, episodes
        self.speed: float | None = None
        self._win_column = next(
            (spec.metrics.index(name) for name in _WIN_METRICS if name in spec.metrics), None
        )
        self._scores, self._won = deque[float](maxlen=_RECENT_EPISODES), deque[bool](maxlen=_RECENT_EPISODES)
        self._wins, self._best = 0, -np.inf
        self._saw_all = True  # A continued run remembers only its latest episodes.
        # Each point holds the run's steps, and the total score and number of the episodes since the last.
        self._points: list[tuple[int, float, int]] = []
        self._additions, self._additions_per_point = 0, 1

    def add(self, finished: Episodes) -> None:
        """Episodes that ended by `self.steps`."""
        if not len(finished.score):
            return
        self.episodes += len(finished.score)
        self._note(finished)
        self._plot((self.steps, float(finished.score.sum()), len(finished.score)))

    def resume(self, curve: Iterable[CurvePoint], recent: Episodes) -> None:
        """Take up a continued run's curve and latest episodes. The counts already include them."""
        for steps, score, episodes in curve:
            self._plot((steps, score * episodes, episodes))
        self._saw_all = len(recent.score) >= self.episodes
        if len(recent.score):
            self._note(recent)

    def _note(self, finished: Episodes) -> None:
        self._scores.extend(finished.score[-_RECENT_EPISODES:].tolist())
        self._best = max(self._best, float(finished.score.max()))
        if self._win_column is not None:
            won = finished.metrics[:, self._win_column] > 0.5
            self._wins += int(won.sum())
            self._won.extend(won[-_RECENT_EPISODES:].tolist())

    @property
    def mean_score(self) -> float | None:
        return float(np.mean(self._scores)) if self._scores else None

    @property
    def curve(self) -> list[CurvePoint]:
        return [(steps, total / count, count) for steps, total, count in self._points]

    @property
    def figures(self) -> list[Figure]:
        def figure(label: str, number: float | None, note: str = "") -> Figure:
            return Figure(label=label, value="-" if number is None else compact(number), note=note)

        recent = f"last {len(self._scores)}" if self._scores else ""
        if self._win_column is None:
            label = "Best" if self._saw_all else "Recent best"
            record = figure(label, self._best if self._scores else None, "episode" if recent else "")
        else:
            label = "Wins" if self._saw_all else "Recent wins"
            record = figure(label, self._wins, f"{np.mean(self._won):.0%} of {recent}" if recent else "")
        return [
            figure("Steps", self.steps),
            figure("Episodes", self.episodes),
            figure("Mean score", self.mean_score, recent and f"last {counted(len(self._scores), 'episode')}"),
            record,
            figure("Speed", self.speed and round(self.speed, 1), "steps/s"),
        ]

    def _plot(self, point: tuple[int, float, int]) -> None:
        """Once the curve is full, neighbours merge and each later point takes twice as many additions."""
        if self._additions % self._additions_per_point:
            point = _merged(self._points.pop(), point)
        self._points.append(point)
        self._additions += 1
        if self._additions == _MOST_POINTS * self._additions_per_point:
            self._points = list(map(_merged, self._points[::2], self._points[1::2]))
            self._additions_per_point *= 2


def _merged(first: tuple[int, float, int], second: tuple[int, float, int]) -> tuple[int, float, int]:
    return second[0], first[1] + second[1], first[2] + second[2]
