"""One launch of a game under the stepped clock."""

import os
import time
from contextlib import ExitStack

import cv2
import numpy as np

from playloop.plugins.errors import UserError
from playloop.plugins.screen import reading
from playloop.plugins.screen.description.conditions import Readings
from playloop.plugins.screen.desktop.camera import Frame
from playloop.plugins.screen.desktop.interface import Closed, Desktop, Hung
from playloop.plugins.screen.desktop.private import PrivateDesktop, map_screen
from playloop.plugins.screen.runtime.preload.library import library, short_path
from playloop.plugins.screen.runtime.processes import GameProcess, Preload, VirtualDisplay
from playloop.plugins.screen.runtime.session import POLL_SECONDS, Session
from playloop.plugins.screen.runtime.stepped.clock import SteppedClock

# The screen's memory must hold just what a capture would give: no pointer, and no window drawn elsewhere first.
# The library relies on the server not breaking off one client's requests for another's.
_SERVER_OPTIONS = "-nocursor -extension Composite -schedInterval 10000 -schedMax 10000"
_LONGEST_SLICE = 1.0  # Seconds of game time, so that a long wait is not taken for a hang.
_OPENING_PAUSE_SECONDS = 0.02
_LOADING_SECONDS = 30.0


class SteppedSession(Session):
    """The game stands still unless `begin` or a wait has granted it time, so it needs no camera."""

    desktop: PrivateDesktop
    _screen: np.ndarray
    # For each reader: the pixels that it last read, and its reading.
    _read: dict[str, tuple[bytes, float | None]]
    _game_clock: SteppedClock

    def _open_display(self, display: VirtualDisplay) -> Desktop:
        # Xvfb keeps its screen in a file of this name. One that is only in memory is never written to disk.
        memory = os.memfd_create("screen")
        try:
            (display.folder / "Xvfb_screen0").symlink_to(f"/proc/{os.getpid()}/fd/{memory}")
            display.open(self.game.window.shape, ["-fbdir", str(display.folder), *_SERVER_OPTIONS.split()])
            self._screen = map_screen(memory)
        finally:
            os.close(memory)
        return PrivateDesktop(display.name)

    def _preload(self, process: GameProcess) -> Preload:
        path = f"{short_path(process.folder, self._resources)}/clock"
        self._game_clock = SteppedClock(path)
        # Closed first, it ends a game that stands still and so would act on no signal.
        self._resources.callback(self._game_clock.close)
        variables = {"SOCKET": path, "SEED": str(self._seed), "UNPRIVILEGED": "1"}
        variables = {f"PLAYLOOP_CLOCK_{name}": value for name, value in variables.items()}
        # Mesa's drawing threads only add work when other windows keep the cores busy.
        return Preload(short_path(library(), self._resources), variables | {"LP_NUM_THREADS": "0"})

    def _start_capturing(self, resources: ExitStack) -> None:
        if not self._game_clock.has_game:
            raise UserError(
                "The game does not load the clock's library: it may be static, 32-bit or in a sandbox."
            )
        self._read = {}
        self.desktop.watch(self._handle)
        self.finish(max(self.game.window.wait_seconds, _LOADING_SECONDS))

    def begin(self, seconds: float) -> None:
        """Send the queued input and grant this much game time, without waiting for it to pass."""
        self.finish()
        self._game_clock.grant(seconds, self.desktop.take_requests())

    def finish(self, patience: float | None = None) -> None:
        """Wait until the game stands still, for at most `patience` real seconds."""
        if not self._game_clock.is_running:
            return
        deadline = time.monotonic() + (patience or self.game.unreadable_seconds)
        while not self._game_clock.finish(POLL_SECONDS):
            super().rest(0)
            if not self._game_clock.has_game:
                raise Closed("was closed")
            if time.monotonic() > deadline:
                raise Hung("has hung")
        self.last_active = time.monotonic()
        self.desktop.known_pointer = self._game_clock.pointer
        self.desktop.take_news()

    def now(self) -> float:
        return self._game_clock.seconds

    def wait(self, seconds: float) -> None:
        for _ in range(slices := int(seconds / _LONGEST_SLICE) + 1):
            super().rest(0)
            self.begin(seconds / slices)
            self.finish(max(self.game.unreadable_seconds, _LOADING_SECONDS))

    def wait_for_tick(self) -> None:
        self.wait(self._clock.period)

    def rest(self, seconds: float) -> None:
        """Those who wait for a window to open or settle keep real deadlines, and the game must run meanwhile."""
        if seconds > 0:
            if not self._game_clock.is_running:
                self._game_clock.grant(seconds, b"")
            self._game_clock.finish(seconds)
            self.desktop.take_news()
        super().rest(min(seconds, _OPENING_PAUSE_SECONDS))

    def capture_again(self) -> None:
        return None

    def pixels(self) -> np.ndarray:
        """The window's part of the live screen, as blue, green, red and padding. The next slice changes it."""
        self.finish()
        return self._placement.locate().cut(self._screen)

    def frame(self) -> Frame:
        return Frame(self.now(), cv2.cvtColor(self.pixels(), cv2.COLOR_BGRA2RGB), focused=True)

    def read(self) -> Readings:
        """Playloop's own readers depend on their box alone, so they run only when that has changed."""
        pixels, whole, readings = self.pixels(), None, {}
        for name, reader in self.game.readers.items():
            box = getattr(reader, "box", None)
            if box and type(reader).__module__.startswith(reading.__name__):
                inside = box.cut(pixels).tobytes()
                if name not in self._read or self._read[name][0] != inside:
                    self._read[name] = inside, reader(pixels[..., 2::-1])
                readings[name] = self._read[name][1]
            else:
                whole = whole or self.frame()
                readings[name] = reader(whole.pixels)
        return readings
