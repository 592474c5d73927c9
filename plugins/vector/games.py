"""A batch of environments as Playloop's `HostGames`."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from playloop.plugins.contract import Arrays, HostGames, Step, View
from playloop.plugins.conversion import Translation
from playloop.plugins.conversion.actions import mask_columns
from playloop.plugins.errors import RunError
from playloop.plugins.specs import GameSpec, Layer
from playloop.plugins.vector.batch import Batch, Seen, Stepped
from playloop.plugins.vector.metrics import InfoMetrics
from playloop.plugins.vector.workers import Workers

logger = logging.getLogger(__name__)

_LONG_EPISODE = 2_000
# How each reward term that the spec may have is made from a step.
_TERMS: dict[str, Callable[[Stepped], np.ndarray]] = {
    "score": lambda step: step.rewards,
    "clipped": lambda step: np.sign(step.rewards),
    "lost_life": lambda step: step.lost_life,
}


class VectorGames(HostGames):
    """Converts the batch's arrays, once for all its games. `notices` are said when it starts."""

    def __init__(
        self,
        spec: GameSpec,
        translation: Translation,
        batch: Batch,
        has_metrics: bool = True,
        notices: Sequence[str] = (),
    ) -> None:
        self.translation, self.batch, self.count = translation, batch, batch.count
        self.inline = not isinstance(batch, Workers)
        self._metrics, self._notices = InfoMetrics(has_metrics), notices
        self.spec = replace(spec, metrics=self._metrics.names)
        self._sources = translation.sources
        self._mask_columns = mask_columns(translation.actions) if spec.masked_heads else {}
        self._classes = {
            name: kind.classes for name, kind in spec.observations.items() if isinstance(kind, Layer)
        }
        self._no_metrics = self._metrics.table(self.count, [])
        self._steps, self._has_ended = 0, False

    def start(self) -> View:
        for notice in self._notices:
            logger.warning(notice)
        return self._view(self.batch.start())

    def step(self, actions: Arrays) -> Step:
        stepped = self.batch.step(actions)
        seen, last_seen, rewards, terminated, truncated, valid, numbers, _ = stepped
        if not np.isfinite(rewards).all():
            raise RunError(
                f"The game gave the reward {rewards[~np.isfinite(rewards)][0]}. It must be finite."
            )
        if numbers:
            _blank_divergence(last_seen or seen, terminated)
        view = self._view(seen)
        last_view = view if last_seen is None else self._view(last_seen)
        terms = np.empty((self.count, len(self.spec.terms)), np.float32)
        for column, name in enumerate(self.spec.terms):
            terms[:, column] = _TERMS[name](stepped)
        metrics = self._no_metrics
        if numbers:
            metrics, self._has_ended = self._metrics.table(self.count, numbers), True
            if self._metrics.names is not self.spec.metrics:
                self.spec = replace(self.spec, metrics=self._metrics.names)
        self._steps += 1
        if self._steps == _LONG_EPISODE and not self._has_ended:
            logger.warning(
                f"No episode has ended in {_LONG_EPISODE:,} steps, so there is no score yet. "
                "If the game has no end, give --max_episode_steps."
            )
        return Step(view, last_view, terms, rewards, terminated, truncated, valid, metrics)

    def summarise(self, episodes: Mapping[str, np.ndarray]) -> dict[str, float]:
        return self._metrics.summarise(episodes)

    def draw(self, index: int) -> np.ndarray | None:
        return self.batch.draw(index)

    def close(self) -> None:
        self.batch.close()

    def _view(self, seen: Seen) -> View:
        batches = dict(zip(self._sources, seen, strict=False))
        for path, batch in batches.items():
            if batch.dtype.kind == "f" and not np.isfinite(batch).all():
                game, *place = np.argwhere(~np.isfinite(batch))[0].tolist()
                raise RunError(
                    f"{self._sources[path].title} of game {game} is not finite: it holds {batch[game, *place]} at "
                    f"{place}. Have the game give a number there, for example with numpy.nan_to_num."
                )
        observation = self.translation.observe(self.spec, batches)
        for name, classes in list(self._classes.items()):
            if observation[name].max() >= classes:
                del self._classes[name]
                logger.warning(
                    f"The observation {name!r} has values outside its space, which the network cannot tell apart. "
                    "Widen observation_space."
                )
        return View(observation, {name: seen[-1][:, columns] for name, columns in self._mask_columns.items()})


def _blank_divergence(last_seen: Seen, terminated: np.ndarray) -> None:
    """Simulations often end because their state is no longer finite. Nothing is chosen from that state."""
    for batch in last_seen:
        if batch.dtype.kind == "f" and not np.isfinite(ended := batch[terminated]).all():
            batch[terminated] = np.nan_to_num(ended, posinf=0, neginf=0)
