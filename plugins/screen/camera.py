"""Capture one window on a thread of its own, and keep the recent small frames by time."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import cv2
import numpy as np

from playloop.plugins.screen.desktop import Closed, Desktop, Disturbed, Interruption
from playloop.plugins.screen.picture import Box, Picture
from playloop.plugins.screen.timing import Clock, Timing


class Frame(NamedTuple):
    time: float  # When its capture began.
    pixels: np.ndarray  # [height, width, 3] RGB


def grab(grabber: Any, box: Box) -> np.ndarray:
    """The RGB pixels of a box on the screen."""
    shot = grabber.grab({"top": box.top, "left": box.left, "width": box.width, "height": box.height})
    rgb = cv2.cvtColor(
        np.frombuffer(shot.raw, np.uint8).reshape(shot.height, shot.width, 4), cv2.COLOR_BGRA2RGB
    )
    if rgb.shape[:2] != (
        box.height,
        box.width,
    ):  # A scaled display has several pixels to each of the window's.
        rgb = cv2.resize(rgb, (box.width, box.height), interpolation=cv2.INTER_NEAREST)
    return rgb


class Camera:
    """`locate` gives the window's place before each capture, or raises the `Interruption` in the way."""

    def __init__(
        self, desktop: Desktop, locate: Callable[[], Box], picture: Picture, clock: Clock, timing: Timing
    ) -> None:
        self._desktop, self._locate, self._picture = desktop, locate, picture
        self._clock, self._timing = clock, timing
        self._ages = picture.ages(clock.period)
        self._recent: deque[Frame] = deque()  # Shrunk frames, back as far as a stack reaches.
        self._changed = threading.Condition()
        self._running, self._closing = True, False
        self.latest: Frame | None = None
        self.problem: Exception | None = None  # Why the last capture failed.
        self._thread = threading.Thread(target=self._run, name="playloop-camera", daemon=True)
        self._thread.start()

    def frame(self, since: float, deadline: float) -> Frame | None:
        """The newest frame, once there is one taken at or after `since`. None if there is none in time."""
        with self._changed:
            fresh = self._changed.wait_for(
                lambda: self.latest is not None and self.latest.time >= since, deadline - time.monotonic()
            )
            return self.latest if fresh else None

    def stack(self, frame: Frame, first: bool = False) -> np.ndarray:
        """The network's view as of `frame`. The `first` of an episode forgets all that came before it."""
        with self._changed:
            while first and len(self._recent) > 1 and self._recent[0].time < frame.time:
                self._recent.popleft()
            chosen = [
                min(self._recent, key=lambda each: abs(frame.time - age - each.time)) for age in self._ages
            ]
        return np.concatenate([each.pixels for each in chosen], axis=-1)

    def suspend(self) -> None:
        with self._changed:
            self._running = False

    def resume(self) -> None:
        """Go on as if no time had passed, so that a stack runs across a pause without showing it."""
        with self._changed:
            gap = time.monotonic() - self._recent[-1].time if self._recent else 0.0
            self._recent = deque(Frame(each.time + gap, each.pixels) for each in self._recent)
            self._running = True
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join(5.0)

    def _run(self) -> None:
        try:
            grabber = self._desktop.grabber()
        except Exception as error:
            self.problem = Closed(f"cannot be captured ({error})")
            return
        try:
            due = time.monotonic()
            while (due := self._wait_until(due)) is not None:
                while (following := self._clock.next_capture(due)) <= time.monotonic():
                    self._timing.dropped_frames += 1
                    due = following
                self._capture(grabber)
                due = following
        except Exception as error:
            self.problem = error
        finally:
            with suppress(Exception):  # Its display may have gone.
                grabber.close()

    def _wait_until(self, due: float) -> Any:
        """The time of the capture to take now, or None to stop."""
        with self._changed:
            self._changed.wait_for(lambda: self._closing, due - time.monotonic())
            if not self._running:
                self._changed.wait_for(lambda: self._running or self._closing)
                due = time.monotonic()
            return None if self._closing else due

    def _capture(self, grabber: Any) -> None:
        try:
            began = time.monotonic()
            box = self._locate()
            try:
                pixels = grab(grabber, box)
            except Exception as error:  # mss lets each system's own errors through.
                raise Disturbed(f"cannot be captured ({error})") from None
        except Interruption as interruption:
            self.problem = interruption
            return
        small = self._picture.shrink(pixels)
        with self._changed:
            self.problem = None
            if self._running:
                self._timing.frames += 1
                self.latest = Frame(began, pixels)
                self._recent.append(Frame(began, small))
                while self._recent[0].time < began - self._ages[0] - 2 * self._clock.period:
                    self._recent.popleft()
                self._changed.notify_all()
