"""Solo games as a batch that steps together and outlives any one of them."""

import atexit
import json
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from playloop.plugins import registry
from playloop.plugins.capacity import require_memory
from playloop.plugins.contract import Arrays, HostGames, Outcome, Step, View
from playloop.plugins.errors import RunError, UserError
from playloop.plugins.plugin import Launch
from playloop.plugins.process.hosts import POLL_SECONDS, GameFailed, Host, Inline, Worker
from playloop.plugins.process.solo import Played, ProcessSettings, Recipe
from playloop.plugins.specs import GameSpec

logger = logging.getLogger(__name__)

_MOST_FAILURES = 3  # In a row, with no finished episode between them.
_FORGIVEN_SECONDS = 600.0  # Of play, for games whose episodes are longer than their lives.
_CLOSE_SECONDS = 5.0
_RESTARTING = Outcome(0.0, terminated=False, valid=False)
_CUT = _RESTARTING._replace(truncated=True)


@dataclass
class _Slot:
    """A place in the batch, which one launch of the game after another fills."""

    index: int
    host: Host
    view: View = View({}, {})
    playing_since: float | None = None  # None while its game is starting.
    in_episode: bool = False  # As far as the caller knows.
    launches: int = 1
    failures: int = 0


class ProcessGames(HostGames):
    """`launch.n_envs` games, each in a worker of its own, or all in this process if `inline`.

    A game that fails, dies or misses its deadline loses its episode, and gives invalid steps until it
    has started again. Only while all are starting does `step` wait for one.
    """

    def __init__(self, spec: GameSpec, recipe: Recipe, launch: Launch, inline: bool = False) -> None:
        self.spec, self.count, self.inline = spec, launch.n_envs, inline
        self._recipe = recipe._replace(build=registry.located(recipe.build))
        self._seed = (launch.seed, int(launch.evaluation))
        given = launch.backend_settings
        self._settings = given if isinstance(given, ProcessSettings) else ProcessSettings()
        self._slots: list[_Slot] = []
        self._retired: list[Host] = []
        self._picture: np.ndarray | None = None
        self._given: Sequence[Played] = ()
        if not inline:
            _require_json(recipe)
            require_memory(self.count * recipe.memory, f"Running {self.count:,} games", "Lower --n_envs.")

    def start(self) -> View:
        atexit.register(self.close)
        for index in range(self.count):
            self._slots.append(_Slot(index, self._launch(index, 0)))
        self._join(self.count)
        return self._batch([slot.view for slot in self._slots])

    def step(self, actions: Arrays) -> Step:
        names = list(self.spec.heads)
        for slot, *choices in zip(self._slots, *(actions[name].tolist() for name in names), strict=True):
            if slot.playing_since is not None:
                slot.host.send(dict(zip(names, choices, strict=True)))
        self._given = [self._finish_step(slot) for slot in self._slots]
        last_views, outcomes, _ = zip(*self._given, strict=True)
        self._tend()
        scores, terminated, truncated, terms, metrics, valid = zip(*outcomes, strict=True)
        views = [slot.view for slot in self._slots]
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
        slot = self._slots[index]
        if slot.playing_since is not None:
            try:
                self._picture = slot.host.draw()
            except GameFailed as failure:
                self._restart(slot, failure)
        return self._picture

    def close(self) -> None:
        hosts, self._slots = [slot.host for slot in self._slots], []
        deadline = time.monotonic() + _CLOSE_SECONDS
        for host in hosts:
            host.dismiss()
        for host in hosts:
            host.end(deadline)
        self._retired = [host for host in self._retired + hosts if not host.reap(wait=True)]
        atexit.unregister(self.close)

    def _launch(self, index: int, launches: int) -> Host:
        # A new seed each time, or a game that crashed would replay its way to the same crash.
        seed = int(np.random.SeedSequence([*self._seed, index, launches]).generate_state(1)[0] >> 1)
        try:
            return (Inline if self.inline else Worker)(self._recipe, index, seed, self._settings)
        except OSError as error:
            raise UserError(f"Cannot start a process for game {index}: {error}. Lower --n_envs.") from None

    def _finish_step(self, slot: _Slot) -> Played:
        if slot.playing_since is not None:
            try:
                played = slot.host.receive()
            except GameFailed as failure:
                self._restart(slot, failure)
            else:
                slot.view = played.next_episode or played.view
                if played.next_episode:
                    slot.failures = 0
                return played
        outcome, slot.in_episode = _CUT if slot.in_episode else _RESTARTING, False
        return Played(slot.view, outcome)

    def _tend(self) -> None:
        """After a step: take up the games that have started again, and clear up after those that ended."""
        self._join(1)
        self._retired = [host for host in self._retired if not host.reap(wait=False)]

    def _join(self, wanted: int) -> None:
        """Take up the games that have started, waiting until `wanted` are in play."""
        while starting := [slot for slot in self._slots if slot.playing_since is None]:
            for slot in starting:
                try:
                    if view := slot.host.first_view():
                        self._check(view)
                        slot.view, slot.playing_since, slot.in_episode = view, time.monotonic(), True
                except GameFailed as failure:
                    self._restart(slot, failure)
            if sum(slot.playing_since is not None for slot in self._slots) >= wanted:
                return
            time.sleep(POLL_SECONDS)

    def _restart(self, slot: _Slot, failure: GameFailed) -> None:
        now = time.monotonic()
        played_long = now - (slot.playing_since or now) > _FORGIVEN_SECONDS
        slot.failures, slot.playing_since = 1 if played_long else slot.failures + 1, None
        slot.host.dismiss()
        slot.host.end(now)
        if slot.failures >= _MOST_FAILURES:
            raise RunError(
                f"Game {slot.index} broke down {slot.failures} times without finishing an episode. "
                f"The last time, it {failure}"
            )
        logger.warning(f"Restarting game {slot.index}, which {failure}")
        self._retired.append(slot.host)
        slot.host, slot.launches = self._launch(slot.index, slot.launches), slot.launches + 1

    def _check(self, view: View) -> None:
        declared = (
            (
                "observation",
                view.observation,
                {name: kind.shape for name, kind in self.spec.observations.items()},
            ),
            ("mask", view.masks, {name: (head.size,) for name, head in self.spec.masked_heads.items()}),
        )
        for role, arrays, shapes in declared:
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
    return any(slot.launches > 1 for slot in games._slots)


def _require_json(recipe: Recipe) -> None:
    for name, value in recipe.options.items():
        try:
            json.dumps(value)
        except (TypeError, ValueError) as error:
            raise UserError(
                f"The option {name!r} of {recipe.build} cannot be sent to a worker: {error}. "
                "Give text, numbers, lists or dicts."
            ) from None


def _columns(rows: Sequence[Arrays], defaults: Arrays) -> np.ndarray:
    """`[B, len(defaults)]`, from each game's values by name."""
    table = np.empty((len(rows), len(defaults)), np.float32)
    for column, (name, default) in enumerate(defaults.items()):
        table[:, column] = default
        for index, row in enumerate(rows):
            if name in row:
                table[index, column] = row[name]
    return table
