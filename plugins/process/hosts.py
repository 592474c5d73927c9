"""Where one launch of a game runs: in a worker process, or in the trainer's own."""

import json
import logging
import os
import secrets
import socket
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Protocol

import numpy as np

from playloop.plugins import registry
from playloop.plugins.contract import Outcome, View
from playloop.plugins.errors import UserError
from playloop.plugins.process import worker
from playloop.plugins.process.channel import Channel
from playloop.plugins.process.failures import GameFailed, GaveUp
from playloop.plugins.process.guarded import Guarded
from playloop.plugins.process.solo import Played, ProcessSettings, Recipe, SoloGame, begin, play

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.02
# A reply may be larger than a socket holds, so one that waited behind a stalled game needs time to arrive.
_READING_SECONDS = 1.0
_EXIT_SECONDS = 2.0  # For the exit code of a worker whose connection has closed.


class Host(Protocol):
    """One launch of a game. Its methods raise `GameFailed`, or the game's own `UserError`."""

    def first_view(self) -> View | None:
        """None until the game has started."""

    def send(self, actions: Mapping[str, Any]) -> None:
        """Begin a step."""

    def receive(self) -> Played:
        """Finish it."""

    def draw(self, *which: int) -> np.ndarray | None:
        """`which` is for a launch that holds several games."""

    def dismiss(self) -> None:
        """Ask the game to close, without waiting."""

    def end(self, deadline: float) -> None:
        """Give it until `deadline` to do so, and then have it ended, without waiting."""

    def reap(self, wait: bool) -> bool:
        """Clear up after `end`. Returns whether that is done."""


class Inline:
    """The cheapest way to step a fast game. Its errors are survived, but not a crash or a stall."""

    def __init__(self, recipe: Recipe, index: int, seed: int, settings: ProcessSettings) -> None:
        self._build = lambda: registry.load(recipe.build)(index, seed, **recipe.options)
        self.game: Any = None

    def first_view(self) -> View:
        self.game = self._call(self._build)
        return self._call(begin, self.game)

    def send(self, actions: Mapping[str, Any]) -> None:
        self._actions = actions

    def receive(self) -> Played:
        return self._call(play, self.game, self._actions)

    def draw(self, *which: int) -> np.ndarray | None:
        return self._call(self.game.draw, *which)

    def dismiss(self) -> None:
        game: SoloGame | None = self.game
        self.game = None
        if game:
            with suppress(Exception):  # It may be broken already, and the others must still close.
                game.close()

    def end(self, deadline: float) -> None:
        return None

    def reap(self, wait: bool) -> bool:
        return True

    @staticmethod
    def _call(function: Any, *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except UserError:
            raise
        except Exception as error:
            raise GameFailed.by_exception(error) from None


class Worker:
    """A fresh interpreter under a guardian, which also ends whatever the game launches."""

    def __init__(self, recipe: Recipe, index: int, seed: int, settings: ProcessSettings) -> None:
        self._settings, self._token, self._process = settings, secrets.token_hex(16), Guarded()
        self._channel: Channel | None = None
        self._deadline = time.monotonic() + settings.start_timeout
        folder = self._process.folder
        job = {"build": recipe.build, "options": dict(recipe.options), "index": index, "seed": seed}
        # Not PYTHONPATH, which would put site-packages ahead of the standard library.
        job |= {"path": list(map(str, sys.path)), "token": self._token}
        (folder / "job.json").write_text(json.dumps(job))
        # Workers share the cores, and a killed game cannot delete its own temporary files.
        environment = {"OMP_NUM_THREADS": "1", **os.environ, "TMPDIR": str(folder), "PYTHONUNBUFFERED": "1"}
        self._process.run([sys.executable, "-P", "-m", worker.__name__, str(folder)], environment)

    def first_view(self) -> View | None:
        with suppress(TimeoutError):
            if self._channel or self._connect():
                return View(*self._reply(time.monotonic()))
        if time.monotonic() > self._deadline:
            seconds = self._settings.start_timeout
            raise self._failure(f"did not start within --start_timeout {seconds:g} seconds.")
        return None

    def send(self, actions: Mapping[str, Any] | list[Any]) -> None:
        assert self._channel is not None
        self._deadline = time.monotonic() + self._settings.step_timeout
        with suppress(OSError):  # Reading the reply will tell what went wrong.
            self._channel.send(actions, self._deadline)

    def receive(self) -> Played:
        view, outcome, next_episode = self._reply_in_time()
        return Played(View(*view), Outcome(*outcome), next_episode and View(*next_episode))

    def draw(self, *which: int) -> np.ndarray | None:
        self.send(["draw", *which])
        return self._reply_in_time()

    def dismiss(self) -> None:
        if self._channel:
            with suppress(OSError):
                self._channel.socket.shutdown(socket.SHUT_WR)

    def end(self, deadline: float) -> None:
        if self._channel:
            with suppress(OSError), self._channel.socket:
                while True:  # Until the worker hangs up, having closed its game.
                    self._channel.receive(deadline)
        self._process.end()

    def reap(self, wait: bool) -> bool:
        if done := wait or self._process.has_ended:
            self._process.close()
        return done

    def _connect(self) -> bool:
        if self._process.exit_code() is not None:
            raise self._death()
        try:
            port = int((self._process.folder / "port").read_text())
        except FileNotFoundError:
            return False
        try:
            self._channel = Channel(socket.create_connection((worker.LOOPBACK, port), _READING_SECONDS))
            self._channel.socket.sendall(self._token.encode())
        except ConnectionError:
            raise self._death() from None
        self._deadline = max(self._deadline, time.monotonic() + _READING_SECONDS)
        return True

    def _reply_in_time(self) -> Any:
        try:
            return self._reply(max(self._deadline, time.monotonic() + _READING_SECONDS))
        except TimeoutError:
            seconds = self._settings.step_timeout
            raise self._failure(f"did not answer within --step_timeout {seconds:g} seconds.") from None

    def _reply(self, deadline: float) -> Any:
        assert self._channel is not None
        try:
            kind, value, warnings = self._channel.receive(deadline)
        except ConnectionError:
            raise self._death() from None
        for warning in warnings:
            logger.warning(warning)
        if kind == "refused":
            raise UserError(value)
        if kind == "gave up":
            raise GaveUp(value)
        if kind == "failed":
            raise self._failure(f"failed: {value}")
        return value

    def _failure(self, how: str) -> GameFailed:
        printed = self._process.output().strip()
        return GameFailed(f"{how}\nIt had printed:\n{printed}" if printed else how)

    def _death(self) -> GameFailed:
        deadline = time.monotonic() + _EXIT_SECONDS
        while self._process.exit_code() is None and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        return GameFailed(f"{self._process.failure() or 'exited without a reason'}.")
