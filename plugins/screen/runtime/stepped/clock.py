"""Playloop's end of the link to the preloaded library. preload/link.c describes the messages."""

import select
import socket
import struct
import time
from contextlib import suppress
from dataclasses import dataclass

from playloop.plugins.screen.description.picture import Point

_GRANT = struct.Struct("=qq")  # Nanoseconds, and how many bytes of X requests follow.
_REPORT = struct.Struct("=16xhh12x")  # X11's reply to QueryPointer, for the column and the row.


@dataclass
class _Process:
    """One of the game's processes that has loaded the library."""

    link: socket.socket
    is_running: bool = False  # It has been granted a slice, and has not reported its end.


class SteppedClock:
    """Grants slices of game time to one launch of a game.

    Every process that opens the display connects, and the newest is taken to be the game. The others, such
    as a launcher's own window, stand still until it has exited.
    """

    def __init__(self, path: str) -> None:
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(path)
        self._listener.listen()
        self._processes: list[_Process] = []
        self._length, self._requests = 0, b""
        self.is_running = False
        self.seconds = 0.0  # Game time, at the end of the latest slice.
        self.pointer = Point(0, 0)  # Where it was then.

    @property
    def has_game(self) -> bool:
        return bool(self._processes)

    def grant(self, seconds: float, requests: bytes) -> None:
        """Begin a slice once the X server has carried out these requests. It does not wait."""
        self._length, self._requests = round(seconds * 1e9), requests
        self.is_running = True
        self.seconds += seconds
        self._send()

    def finish(self, timeout: float) -> bool:
        """Wait for the slice's end, or for the game's. Returns whether the game now stands still."""
        deadline = time.monotonic() + timeout
        while self.is_running:
            waiting = select.poll()
            for link in (self._listener, *(process.link for process in self._processes[-1:])):
                waiting.register(link, select.POLLIN)
            ready = [file for file, _ in waiting.poll(1000 * max(deadline - time.monotonic(), 0))]
            if self._listener.fileno() in ready:
                self._processes.append(_Process(self._listener.accept()[0]))
            elif not ready or not (self._receive() or self._processes):
                return False
            self._send()
        return True

    def _send(self) -> None:
        if self.is_running and self._processes and not (game := self._processes[-1]).is_running:
            with suppress(OSError):  # Reading its report will show that it has gone.
                game.link.sendall(_GRANT.pack(self._length, len(self._requests)) + self._requests)
            game.is_running, self._requests = True, b""

    def _receive(self) -> bool:
        """Returns False if the newest process has exited instead of reporting."""
        game = self._processes[-1]
        try:
            column, row = _REPORT.unpack(game.link.recv(_REPORT.size))
        except (OSError, struct.error):
            self._processes.pop().link.close()
            return False
        self.pointer = Point(row, column)
        self.is_running = game.is_running = False
        return True

    def close(self) -> None:
        """The library ends a game whose link has closed."""
        for link in (self._listener, *(process.link for process in self._processes)):
            link.close()
