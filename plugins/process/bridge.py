"""Solo games as a batch that steps together and outlives any one of them."""

import functools
from collections.abc import Sequence

import numpy as np

from playloop.plugins.capacity import require_memory
from playloop.plugins.contract import Arrays, HostGames, Step, View
from playloop.plugins.errors import UserError
from playloop.plugins.plugin import Launch
from playloop.plugins.process.pool import Pool
from playloop.plugins.process.solo import Played, ProcessSettings, Recipe, game_seed
from playloop.plugins.specs import Continuous, GameSpec


class ProcessGames(HostGames):
    """`launch.n_envs` games, each in a worker of its own, or all in this process if `inline`.

    A game that fails, dies or misses its deadline loses its episode, and gives invalid steps until it
    has started again. Only while all are starting does `step` wait for one.
    """

    def __init__(self, spec: GameSpec, recipe: Recipe, launch: Launch, inline: bool = False) -> None:
        self.spec, self.count, self.inline = spec, launch.n_envs, inline
        given = launch.backend_settings
        settings = given if isinstance(given, ProcessSettings) else ProcessSettings()
        seed_of = functools.partial(game_seed, launch.seed, launch.evaluation)
        self._pool = Pool(recipe, self.count, settings, seed_of, self._check, inline)
        self._given: Sequence[Played] = ()
        if not inline:
            require_memory(self.count * recipe.memory, f"Running {self.count:,} games", "Lower --n_envs.")

    def start(self) -> View:
        self._pool.start()
        return self._batch(self._pool.views)

    def step(self, actions: Arrays) -> Step:
        columns = [
            np.array(actions[name], np.float32) if isinstance(head, Continuous) else actions[name].tolist()
            for name, head in self.spec.heads.items()
        ]
        each = [dict(zip(self.spec.heads, row, strict=True)) for row in zip(*columns, strict=True)]
        self._given = self._pool.step(each)
        last_views, outcomes, _ = zip(*self._given, strict=True)
        scores, terminated, truncated, terms, metrics, valid = zip(*outcomes, strict=True)
        views = self._pool.views
        view = self._batch(views)
        unchanged = all(now is last for now, last in zip(views, last_views, strict=True))
        score, ended = np.array(scores, np.float32), np.array(terminated, bool)
        return Step(
            view=view,
            last_view=view if unchanged else self._batch(last_views),
            terms=_columns(terms, {name: score if name == "score" else 0.0 for name in self.spec.terms}),
            score=score,
            terminated=ended,
            truncated=np.array(truncated, bool) & ~ended,  # A true ending has nothing to bootstrap from.
            valid=np.array(valid, bool),
            metrics=_columns(metrics, dict.fromkeys(self.spec.metrics, np.nan)),
        )

    def draw(self, index: int) -> np.ndarray | None:
        """While a game restarts, the last picture stands in for it."""
        return self._pool.draw(index)

    def close(self) -> None:
        self._pool.close()

    def _check(self, view: View) -> None:
        observations = {name: kind.shape for name, kind in self.spec.observations.items()}
        masks = {name: (head.size,) for name, head in self.spec.masked_heads.items()}
        for role, arrays, shapes in (
            ("observation", view.observation, observations),
            ("mask", view.masks, masks),
        ):
            for name, shape in shapes.items():
                given = np.shape(arrays[name]) if name in arrays else f"only {sorted(arrays)}"
                if given != tuple(shape):
                    raise UserError(
                        f"The game declares the {role} {name!r} with shape {shape} but gives {given}."
                    )

    def _batch(self, views: Sequence[View]) -> View:
        try:
            observation = {
                name: np.array([view.observation[name] for view in views], kind.dtype)
                for name, kind in self.spec.observations.items()
            }
            masks = {
                name: np.array([view.masks[name] for view in views], bool) for name in self.spec.masked_heads
            }
        except (KeyError, ValueError):  # Checking every view beforehand would slow each step.
            for view in views:
                self._check(view)
            raise
        return View(observation, masks)


def as_given(games: ProcessGames) -> Sequence[Played]:
    """The latest step of each game, before batching cast its arrays and dropped what was not declared."""
    return games._given


def has_restarted(games: ProcessGames) -> bool:
    return games._pool.has_restarted


def _columns(rows: Sequence[Arrays], defaults: Arrays) -> np.ndarray:
    """`[B, len(defaults)]`, from each game's values by name."""
    table = np.empty((len(rows), len(defaults)), np.float32)
    for column, (name, default) in enumerate(defaults.items()):
        table[:, column] = default
        for index, row in enumerate(rows):
            if name in row:
                table[index, column] = row[name]
    return table
