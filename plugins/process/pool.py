"""Launches of a solo game that step together, each replaced when it fails."""

import atexit
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from playloop.plugins import registry
from playloop.plugins.contract import Outcome, View
from playloop.plugins.errors import UserError
from playloop.plugins.process.failures import FailureRecord, GameFailed
from playloop.plugins.process.hosts import POLL_SECONDS, Host, Inline, Worker
from playloop.plugins.process.solo import Played, ProcessSettings, Recipe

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
    record: FailureRecord = field(default_factory=FailureRecord)


class Pool:
    """`count` launches of a recipe, in workers or, if `inline`, in this process.

    `seed_of(index, launches)` seeds a place after so many earlier launches, and `check` sees each first view.
    """

    def __init__(
        self,
        recipe: Recipe,
        count: int,
        settings: ProcessSettings,
        seed_of: Callable[[int, int], int],
        check: Callable[[View], None] = lambda view: None,
        inline: bool = False,
        noun: str = "game",
    ) -> None:
        self._recipe = recipe._replace(build=registry.located(recipe.build))
        self._count, self._settings, self._inline = count, settings, inline
        self._seed_of, self._check, self._noun = seed_of, check, noun
        self._slots: list[_Slot] = []
        self._retired: list[Host] = []
        self._picture: np.ndarray | None = None
        if not inline:
            _require_json(recipe)

    @property
    def views(self) -> list[View]:
        """What to act on next."""
        return [slot.view for slot in self._slots]

    @property
    def has_restarted(self) -> bool:
        return any(slot.launches > 1 for slot in self._slots)

    def start(self) -> None:
        atexit.register(self.close)
        for index in range(self._count):
            self._slots.append(_Slot(index, self._launch(index, 0)))
        self._join(self._count)

    def step(self, actions: Sequence[Any]) -> list[Played]:
        """A launch that fails, or is still starting, gives an invalid outcome."""
        for slot, own in zip(self._slots, actions, strict=True):
            if slot.playing_since is not None:
                slot.host.send(own)
        played = [self._finish_step(slot) for slot in self._slots]
        self._tend()
        return played

    def forgive(self, index: int) -> None:
        """For a launch that finishes episodes without saying so in its outcome."""
        self._slots[index].record.forgive()

    def draw(self, index: int, *which: int) -> np.ndarray | None:
        """While a game restarts, the last picture stands in for it."""
        slot = self._slots[index]
        if slot.playing_since is not None:
            try:
                self._picture = slot.host.draw(*which)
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
        seed = self._seed_of(index, launches)
        try:
            return (Inline if self._inline else Worker)(self._recipe, index, seed, self._settings)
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
                    slot.record.forgive()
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
                        slot.record.note_start()
                except GameFailed as failure:
                    self._restart(slot, failure)
            if sum(slot.playing_since is not None for slot in self._slots) >= wanted:
                return
            time.sleep(POLL_SECONDS)

    def _restart(self, slot: _Slot, failure: GameFailed) -> None:
        slot.playing_since = None
        slot.host.dismiss()
        slot.host.end(time.monotonic())
        slot.record.note_failure(f"{self._noun} {slot.index}", failure)
        self._retired.append(slot.host)
        slot.host, slot.launches = self._launch(slot.index, slot.launches), slot.launches + 1


def _require_json(recipe: Recipe) -> None:
    for name, value in recipe.options.items():
        try:
            json.dumps(value)
        except (TypeError, ValueError) as error:
            raise UserError(
                f"The option {name!r} of {recipe.build} cannot be sent to a worker: {error}. "
                "Give text, numbers, lists or dicts."
            ) from None
