"""Hold a game still under the real clock, by stopping its processes."""

import os
import struct
import sys
import time
from contextlib import ExitStack, suppress

import psutil

from playloop.plugins.errors import UserError
from playloop.plugins.screen.description.game import ScreenGame
from playloop.plugins.screen.runtime.preload.library import library, short_path
from playloop.plugins.screen.runtime.processes import GameProcess, Preload

_NANOSECONDS = struct.Struct("=q")
# This much of a freeze stays on the game's clock, which would go backwards if the game stopped later than asked.
_STOPPING_SECONDS = 0.005


def can_freeze(game: ScreenGame) -> bool:
    """Windows takes a stopped program for a hung one, and covers its window."""
    return game.is_ours and sys.platform != "win32"


class Freezer:
    """Stops one launch of a game. With the preloaded library, the game's clock stops too."""

    def __init__(self, process: GameProcess) -> None:
        self._folder = process.folder
        self._stopped: list[psutil.Process] = []
        self._since = self._seconds = 0.0
        self._total = self._folder / "frozen"  # The library takes this off every reading of the clock.
        self._total.write_bytes(_NANOSECONDS.pack(0))

    def preload(self, seed: int, resources: ExitStack) -> Preload | None:
        try:
            path = short_path(library(), resources)
        except UserError:
            return None
        return Preload(path, {"PLAYLOOP_CLOCK_FROZEN": str(self._total), "PLAYLOOP_CLOCK_SEED": str(seed)})

    def freeze(self) -> bool:
        """Returns False if the command has left no process to stop, having handed the game to another."""
        for process in self._family():
            with suppress(psutil.Error):
                process.suspend()
                self._stopped.append(process)
        self._since = time.monotonic()
        return bool(self._stopped)

    def thaw(self) -> None:
        self._seconds += max(time.monotonic() - self._since - _STOPPING_SECONDS, 0)
        # The library has the file mapped, so it must not shrink.
        with suppress(OSError), self._total.open("r+b") as file:
            file.write(_NANOSECONDS.pack(round(self._seconds * 1e9)))
        while self._stopped:  # Children first, so that a shell never finds its job stopped.
            with suppress(psutil.Error):
                self._stopped.pop().resume()

    def _family(self) -> list[psutil.Process]:
        """The command's session, which holds the children of a launcher that has exited, and their children."""
        family: list[psutil.Process] = []
        with suppress(OSError, ValueError):
            leader = int((self._folder / "pid").read_text())
            for pid in psutil.pids():
                with suppress(OSError, psutil.Error):
                    if os.getsid(pid) == leader and (member := psutil.Process(pid)) not in family:
                        family += [member, *member.children(recursive=True)]
        return list(dict.fromkeys(family))
