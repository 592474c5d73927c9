"""Add up steps into episodes. Axes: T steps, B games, N episodes, K reward terms, M metrics."""

import itertools
from typing import NamedTuple

import numpy as np

from playloop.agents.contract import Outcomes
from playloop.plugins.contract import Game
from playloop.plugins.specs import GameSpec


class Episodes(NamedTuple):
    """Finished episodes, in the order in which they ended."""

    game: np.ndarray  # [N] Its place in the batch.
    score: np.ndarray  # [N]
    length: np.ndarray  # [N]
    terms: np.ndarray  # [N, K], unweighted.
    metrics: np.ndarray  # [N, M]

    @classmethod
    def none(cls, spec: GameSpec) -> "Episodes":
        return cls(
            np.zeros(0, np.int64),
            np.zeros(0),
            np.zeros(0),
            np.zeros((0, len(spec.terms))),
            np.zeros((0, len(spec.metrics))),
        )

    def then(self, *later: "Episodes") -> "Episodes":
        return Episodes(*map(np.concatenate, zip(self, *later, strict=True)))

    def select(self, which: slice | np.ndarray) -> "Episodes":
        return Episodes(*(field[which] for field in self))

    def latest(self, count: int) -> "Episodes":
        return self.select(slice(-count, None))

    @property
    def mean_score(self) -> float | None:
        return float(self.score.mean()) if len(self.score) else None

    def summary(self, game: Game) -> dict[str, float]:
        """The game's own metrics over these episodes."""
        if not len(self.score):
            return {}
        summary = game.summarise(dict(zip(game.spec.metrics, self.metrics.T, strict=True)))
        return {name: float(value) for name, value in summary.items()}


class EpisodeCounter:
    """Keeps each game's running totals, and hands out its episodes as they end."""

    def __init__(self, spec: GameSpec, games: int) -> None:
        self._spec = spec
        self.running = np.zeros((games, 2 + len(spec.terms)))  # Score, length and terms so far.

    def add(self, outcomes: Outcomes) -> Episodes:
        """The episodes that these `[T, B]` steps finish, except any that end on an invalid step or score NaN."""
        gains = np.concatenate(
            [outcomes.score[..., None], outcomes.valid[..., None], outcomes.terms], axis=-1
        )
        gains = np.where(outcomes.valid[..., None], gains, 0.0)
        gains[np.isnan(outcomes.score), 0] = np.nan
        totals = np.concatenate([self.running[None], gains])
        # Add up each stretch in which no game starts anew, onto what came before it.
        breaks = 1 + np.flatnonzero(outcomes.episode_start[1:].any(axis=1))
        for first, end in itertools.pairwise([0, *breaks, len(gains)]):
            totals[first + 1] += np.where(outcomes.episode_start[first, :, None], 0.0, totals[first])
            np.add.accumulate(totals[first + 1 : end + 1], out=totals[first + 1 : end + 1])
        self.running, totals = totals[-1].copy(), totals[1:]
        counts = outcomes.valid & ~np.isnan(totals[..., 0])
        times, games = np.nonzero((outcomes.terminated | outcomes.truncated) & counts)
        ended = totals[times, games]
        return Episodes(
            games, ended[:, 0], ended[:, 1], ended[:, 2:], outcomes.metrics[times, games].astype(float)
        )
