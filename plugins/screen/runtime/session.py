"""One launch of a game: its display, process, window, camera and controls."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Self

from playloop.plugins.errors import UserError
from playloop.plugins.process.guarded import Guarded
from playloop.plugins.screen.description.conditions import Readings, Watch
from playloop.plugins.screen.description.game import ScreenGame, ScreenSettings
from playloop.plugins.screen.desktop.camera import Camera, Frame
from playloop.plugins.screen.desktop.controls import Controls
from playloop.plugins.screen.desktop.finding import choose_window, missing_window
from playloop.plugins.screen.desktop.interface import (
    Closed,
    Desktop,
    Disturbed,
    Hung,
    Interruption,
    WindowInfo,
    open_desktop,
)
from playloop.plugins.screen.desktop.placement import SETTLE_SECONDS, Placement
from playloop.plugins.screen.runtime.freezing import Freezer
from playloop.plugins.screen.runtime.processes import (
    GameProcess,
    Preload,
    VirtualDisplay,
    ask_steam,
    check_headless,
)
from playloop.plugins.screen.runtime.timing import Clock, Timing

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.1
_FRAME_SECONDS = 30.0
_GRACE_SECONDS = 10.0
_EXIT_SECONDS = 2.0  # For a game whose window has closed to exit.


class Stopped(Exception):
    """The run is closing."""


class Session:
    """Use it from one thread. Anything that waits may raise an `Interruption`.

    with Session(game, ScreenSettings(headless=True)) as session:
        run_macro(session, (Tap("enter"),))
        print(game.read(session.frame().pixels))
    """

    desktop: Desktop
    camera: Camera
    controls: Controls
    _handle: int
    _placement: Placement

    def __init__(
        self,
        game: ScreenGame,
        settings: ScreenSettings,
        index: int = 0,
        seed: int = 0,
        clock: Clock | None = None,
        timing: Timing | None = None,
        stop: threading.Event | None = None,
        preloads: bool = False,
    ) -> None:
        self.game, self._settings, self._index, self._seed = game, settings, index, seed
        period = 1 / game.decisions_per_second
        self._clock = clock or Clock(period, game.picture.ages(period))
        self._timing, self._stop = timing or Timing(), stop or threading.Event()
        self._resources = ExitStack()
        self._processes: list[Guarded] = []
        self.awaits_person, self.last_active = False, time.monotonic()
        self._grace_until = 0.0
        self.display: str | None = None
        self.process: GameProcess | None = None
        self._preloads = preloads
        self.freezer: Freezer | None = None
        self._is_command_running = False  # Once the window has opened. A launcher may have exited by then.

    def __enter__(self) -> Self:
        try:
            self.attach(self.launch())
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def launch(self) -> set[int]:
        """Open the display and start the game. Returns the windows that cannot be this launch's."""
        program = self.game.launch
        if self._settings.headless:
            check_headless(program)
            display = VirtualDisplay()
            self._own(display)
            self.desktop = self._open_display(display)
            self.display = display.name
        else:
            self.desktop = open_desktop()
        self._resources.callback(self.desktop.close)
        self._timing.launches += 1
        already_open = self._candidates()
        if program and program.command:
            self.process = GameProcess()
            self._own(self.process)
            self.process.open(program, self.display, self._index, self._seed, self._preload(self.process))
            return {window.handle for window in already_open}
        if program and program.steam_id and not already_open:
            ask_steam(program.steam_id)
        return set()

    def _open_display(self, display: VirtualDisplay) -> Desktop:
        display.open(self.game.window.shape)
        return open_desktop(display.name)

    def _preload(self, process: GameProcess) -> Preload | None:
        if not self._preloads:
            return None
        self.freezer = Freezer(process)
        # On the user's own desktop, the game's date stays true.
        return self.freezer.preload(self._seed if self.display else 0, self._resources)

    def launch_and_list(self) -> list[WindowInfo]:
        """For learning a game's title: the visible windows, once one has appeared, whatever its title."""
        self.launch()
        deadline = time.monotonic() + self.game.window.wait_seconds
        before = set() if self.display else self._handles()
        while self._handles() <= before and not self._candidates() and time.monotonic() < deadline:
            if failure := self.process_failure():
                raise UserError(f"{failure} Check launch.command.")
            self.rest(POLL_SECONDS)
        return self.desktop.windows()

    def attach(self, others: set[int]) -> None:
        """Wait for the window, put it in order, and start capturing it."""
        deadline = time.monotonic() + self.game.window.wait_seconds
        while True:
            try:
                return self._attach(self._find(others, deadline), deadline)
            except Closed as closed:
                # Many games replace their first window, as a splash screen or to change its mode.
                if time.monotonic() > deadline or self.process_failure():
                    raise UserError(
                        f"The window {self.game.window.title!r} {closed} as it opened. "
                        f"{self.process_failure() or 'Start the game by hand to see why.'}"
                    ) from None
                self.rest(POLL_SECONDS)

    def _attach(self, window: WindowInfo, deadline: float) -> None:
        shape = self.game.window.shape or (window.box.height, window.box.width)
        self.game.check_fits(shape)
        self._handle = handle = window.handle
        self._placement = placement = Placement(self.desktop, handle, self.game.window.title, shape)
        self.controls = Controls(self.desktop, handle, placement.locate)
        placement.put_right(self.rest)
        self.desktop.focus(handle)
        with ExitStack() as resources:
            self._start_capturing(resources)
            resources.callback(self.controls.release)
            self._wait_for_light(deadline)
            self._resources.push(resources.pop_all())
        self._is_command_running = self.process is not None and self.process.exit_code() is None

    def _start_capturing(self, resources: ExitStack) -> None:
        self.camera = Camera(
            self.desktop, self._handle, self._placement.locate, self.game.picture, self._clock, self._timing
        )
        resources.callback(self.camera.close)

    def _wait_for_light(self, deadline: float) -> None:
        # Slow starts must not use up the time that a game gets to draw something.
        deadline = max(deadline, time.monotonic() + min(SETTLE_SECONDS, self.game.window.wait_seconds))
        while True:
            try:
                if self.frame().pixels.any():
                    return
                trouble = f"is all black. {self.desktop.black_advice}"
            except Disturbed as disturbance:
                trouble = f"{disturbance}. Keep it open and wholly on the screen."
                self._placement.put_right(self.rest)
            if time.monotonic() > deadline:
                raise UserError(f"The window {self.game.window.title!r} {trouble}")
            self.rest(self._clock.period)

    def _handles(self) -> set[int]:
        return {window.handle for window in self.desktop.windows()}

    def _candidates(self) -> list[WindowInfo]:
        return [window for window in self.desktop.windows() if self.game.window.is_titled(window.title)]

    def _find(self, others: set[int], deadline: float) -> WindowInfo:
        wanted = self.game.window
        while not (found := [window for window in self._candidates() if window.handle not in others]):
            if failure := self.process_failure():
                raise UserError(f"No window {wanted.title!r} appeared. {failure} Check launch.command.")
            if time.monotonic() > deadline:
                printed = self.process.last_lines() if self.process else ""
                raise missing_window(wanted, self.desktop.windows(), printed)
            self.rest(POLL_SECONDS)
        return choose_window(wanted, found)

    def process_failure(self) -> str | None:
        failure = self.process.failure() if self.process else None
        return f"The game {failure}." if failure else None

    def has_quit(self, trouble: Interruption) -> bool:
        """Whether the cause is that the game exited without an error, as many do when they are over.

        On a desktop, a person may have closed it instead.
        """
        is_gone = isinstance(trouble, Closed) and not isinstance(trouble, Hung)
        if not (is_gone and self.display and self.process and self._is_command_running):
            return False
        deadline = time.monotonic() + _EXIT_SECONDS
        with suppress(Closed):
            while self.process.exit_code() is None and time.monotonic() < deadline:
                self.rest(POLL_SECONDS / 5)
            self.desktop.windows()  # A game may also exit with 0 when its display has gone.
            return self.process.exit_code() == 0
        return False

    def regain(self) -> None:
        """Wait until the window can be played. The focus is never taken back from a person."""
        began = time.monotonic()
        while True:
            self._placement.put_right(self.rest)
            if self.display:
                self.desktop.focus(self._handle)
            try:
                self.controls.check_focus()
                self.frame()
                self.awaits_person = False
                return self.desktop.unlock_capitals()
            except Disturbed as disturbance:
                trouble = f"The window {self.game.window.title!r} {disturbance}"
            waited = time.monotonic() - began
            if waited > self._settings.focus_seconds:
                raise UserError(
                    f"{trouble} for {waited:.0f} seconds. Keep it in front, raise --focus_seconds, "
                    "or add --headless to use the desktop meanwhile."
                )
            if waited > 5 * POLL_SECONDS and not self.awaits_person:
                logger.warning("%s, so play is paused and no keys are sent. Click on it to go on.", trouble)
                self.awaits_person = True
            self.rest(POLL_SECONDS)

    def capture_again(self) -> None:
        """Undo whatever an interrupted pause has left of the camera's mode."""
        self.camera.set_mode()

    def check(self) -> None:
        """Raise whatever keeps the window from being played."""
        if self.camera.problem:
            raise self.camera.problem
        self.controls.check_focus()

    def frame(self) -> Frame:
        """A frame taken from now on."""
        began = time.monotonic()
        while not (frame := self.camera.frame(began, time.monotonic() + self._clock.period + POLL_SECONDS)):
            self.rest(0)
            if self.camera.problem:
                raise self.camera.problem
            if time.monotonic() > began + _FRAME_SECONDS + self._clock.period:
                raise Closed("stopped giving frames")
        self.rest(0)
        return frame

    def read(self) -> Readings:
        """What the readers make of a frame taken from now on."""
        return self.game.read(self.frame().pixels)

    def watch(self, conditions: Sequence[str], seconds: float) -> Iterator[tuple[Readings, bool]]:
        """For this much game time, the readings at each tick and whether the conditions hold."""
        deadline, watch = self.now() + seconds, Watch(conditions)
        before: Readings = {}
        while True:
            readings = self.read()
            yield readings, watch.holds(before, readings)
            if self.now() > deadline:
                return
            before = readings
            self.wait_for_tick()

    def now(self) -> float:
        """The game's time, in seconds."""
        return time.monotonic()

    def wait(self, seconds: float) -> None:
        """Let this much game time pass."""
        self.rest(seconds)

    def wait_for_tick(self) -> None:
        """Wait until just before the next tick, so that `frame` gives the tick's own."""
        self.rest(self._clock.next_tick(time.monotonic()) - time.monotonic() - 0.005)

    def rest(self, seconds: float) -> None:
        """Wait in real time, unless the run is closing. It also shows other threads that this one is not stuck."""
        self.last_active = until = time.monotonic() + max(seconds, 0)
        if self._stop.wait(max(seconds, 0)):
            if until > self._grace_until:
                raise Stopped
            time.sleep(max(until - time.monotonic(), 0))

    @contextmanager
    def unhurried(self) -> Iterator[None]:
        """In a game that outlives the run, give what is begun some seconds to finish though the run closes."""
        self._grace_until = 0.0 if self.process else time.monotonic() + _GRACE_SECONDS
        try:
            yield
        finally:
            self._grace_until = 0.0

    def _own(self, process: Guarded) -> None:
        self._processes.append(process)
        self._resources.callback(process.close)

    def end_processes(self) -> None:
        """Safe from any thread. It frees one that is stuck talking to a hung display."""
        for process in self._processes:
            process.end()

    def close(self) -> None:
        self._resources.close()
