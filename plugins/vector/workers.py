"""A batch shared among worker processes, each of which steps several games."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from playloop.plugins import registry
from playloop.plugins.capacity import require_memory
from playloop.plugins.contract import Arrays, Outcome, View
from playloop.plugins.process.pool import Pool
from playloop.plugins.process.solo import Played, ProcessSettings, Recipe, SoloGame
from playloop.plugins.vector.batch import Batch, Seen, Stepped


class Workers(Batch):
    """`recipe` names a `build(places, launches, **options) -> Batch`, which each worker calls for its share.

    A worker that dies or misses its deadline loses the episodes of all its games.
    """

    def __init__(self, recipe: Recipe, count: int, workers: int, settings: ProcessSettings) -> None:
        require_memory(workers * recipe.memory, f"Running {workers:,} workers", "Raise --games_per_worker.")
        self.count = count
        self._edges = [count * worker // workers for worker in range(workers + 1)]
        options = {"build": recipe.build, "options": dict(recipe.options), "edges": self._edges}
        # A share seeds its own games, so all that it needs from the pool is how often it has been launched.
        self._pool = Pool(
            Recipe(f"{__name__}:Share", options),
            workers,
            settings,
            lambda _, launches: launches,
            noun="worker",
        )

    def start(self) -> Seen:
        self._pool.start()
        return _joined([view.observation["seen"] for view in self._pool.views])

    def step(self, choices: Arrays) -> Stepped:
        spans = list(itertools.pairwise(self._edges))
        played = self._pool.step(
            [{name: own[first:end] for name, own in choices.items()} for first, end in spans]
        )
        shares = [_stepped(own, end - first) for own, (first, end) in zip(played, spans, strict=True)]
        numbers = []
        for worker, share in enumerate(shares):
            numbers += [(self._edges[worker] + row, own) for row, own in share.numbers]
            if share.numbers:
                self._pool.forgive(worker)
        columns = _joined([[*share[2:6], share.lost_life] for share in shares])
        rewards, terminated, truncated, valid, lost_life = columns
        self.has_restarted = self.has_restarted or not valid.all()
        # A worker that has just started again has a newer view than its step gave.
        seen = _joined([view.observation["seen"] for view in self._pool.views])
        last_seen = _joined([share.last_seen or share.seen for share in shares]) if numbers else None
        return Stepped(seen, last_seen, rewards, terminated, truncated, valid, numbers, lost_life)

    def draw(self, index: int) -> np.ndarray | None:
        worker = int(np.searchsorted(self._edges, index, side="right")) - 1
        return self._pool.draw(worker, index - self._edges[worker])

    def close(self) -> None:
        self._pool.close()


class Share(SoloGame):
    """One worker's games, which pass through the process bridge as one game that never ends."""

    def __init__(
        self, index: int, launches: int, build: str, options: Mapping[str, Any], edges: list[int]
    ) -> None:
        self._batch: Batch = registry.load(build)(range(edges[index], edges[index + 1]), launches, **options)

    def reset(self) -> View:
        return View({"seen": self._batch.start()})

    def step(self, actions: Mapping[str, Any]) -> tuple[View, Outcome]:
        return View(self._batch.step(dict(actions))._asdict()), Outcome(0.0, False)

    def draw(self, index: int = 0) -> np.ndarray | None:
        return self._batch.draw(index)

    def close(self) -> None:
        self._batch.close()


def _stepped(played: Played, count: int) -> Stepped:
    if played.outcome.valid:
        return Stepped(**played.view.observation)
    never, cut = np.zeros(count, bool), np.full(count, played.outcome.truncated)
    seen, rewards = played.view.observation["seen"], np.zeros(count, np.float32)
    return Stepped(seen, None, rewards, never, cut, never, [], never)


def _joined(shares: list[list[np.ndarray]]) -> list[np.ndarray]:
    return [np.concatenate(arrays) for arrays in zip(*shares, strict=True)]
